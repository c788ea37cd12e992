"""Applying recipes of version 1, which hold a few swatches of each class and no examples."""
