"""The affine maps between the stains of slides."""
