"""The scores of the sweeps that ship: their trial records, and the page that is made from them."""
