"""Translates nvcc's PTX to C. An instruction that it does not know is an error."""
