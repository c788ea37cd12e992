"""Measuring many slides with one recipe."""
