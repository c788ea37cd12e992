"""Measuring labels: areas, surfaces, thickness and objects."""
