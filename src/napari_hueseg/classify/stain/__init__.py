"""Optical density, and the affine maps between the stains of slides."""
