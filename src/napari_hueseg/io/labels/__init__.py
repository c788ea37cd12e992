"""Saving and reading labels."""
