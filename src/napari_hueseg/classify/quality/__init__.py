"""Flags on a result, and where to dab next."""
