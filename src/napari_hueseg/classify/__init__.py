"""Recipes, clean-up and histomorphometry."""
