"""Zhang and Wang's clustering of hue and intensity."""

from napari_hueseg.methods.hue_intensity.method import Channels, HueIntensity, HueIntensityModel

__all__ = ["Channels", "HueIntensity", "HueIntensityModel"]
