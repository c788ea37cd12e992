"""The areas and thicknesses of classes, for any tissue."""
