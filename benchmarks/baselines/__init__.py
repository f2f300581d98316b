"""The alternatives, written plainly and as fast as a capable user would."""
