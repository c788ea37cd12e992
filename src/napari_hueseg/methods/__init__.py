"""The two papers, and the clustering that they use."""
