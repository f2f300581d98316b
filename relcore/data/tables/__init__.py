"""Tables of text: their cells, the two ends of an edge among them, and targets."""
