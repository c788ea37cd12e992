"""napari layers that show plain arrays and shapes, and report what the user does to them."""
