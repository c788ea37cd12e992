"""Bone formation from fluorochrome labels."""
