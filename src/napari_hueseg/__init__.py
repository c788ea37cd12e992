"""Colour segmentation without training, and bone histomorphometry.

The public names are listed in ``__init__.pyi`` and imported on first use, which keeps napari's
start and ``hueseg --help`` quick.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
