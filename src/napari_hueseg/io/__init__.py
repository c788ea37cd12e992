"""Opening images and slides; writing labels, outlines and tables."""
