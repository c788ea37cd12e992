"""Colour spaces and arithmetic on the hue circle."""
