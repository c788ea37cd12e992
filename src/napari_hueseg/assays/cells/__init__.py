"""Counted cells, and fat cells."""
