"""Slow, plain definitions to test against. Nothing here imports relcore."""
