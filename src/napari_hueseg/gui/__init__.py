"""The napari plugin. No other package imports Qt or napari."""
