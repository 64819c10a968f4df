"""The models of the two papers, and frecency."""
