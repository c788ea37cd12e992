"""Lucchese and Mitra's palette of the low-passed image."""

from napari_hueseg.methods.low_frequency.method import LowFrequency, LowFrequencyModel

__all__ = ["LowFrequency", "LowFrequencyModel"]
