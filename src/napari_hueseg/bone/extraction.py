"""A recipe's result on one slide."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely

from napari_hueseg.base.flags import Flag
from napari_hueseg.base.types import AnyArray, Array, PixelSize
from napari_hueseg.bone import features
from napari_hueseg.bone.classifier import Classifier
from napari_hueseg.bone.cleanup import PixelCleanup
from napari_hueseg.measure.bone import Measurements, measure_labels
from napari_hueseg.measure.roles import Role, Roles
from napari_hueseg.pixels.polygons import Roi
from napari_hueseg.pixels.resample import nearest
from napari_hueseg.pixels.source import LocalFilter, Source, Tile
from napari_hueseg.section.outline import Section


@dataclass(frozen=True, eq=False, kw_only=True)
class Extraction:
    """What ``Recipe.apply`` returns. Pixels are labelled when they are first asked for.

    Arrays are NumPy for an image in memory and Dask for a lazy one.
    """

    names: tuple[str, ...]
    #: Why the result should be checked by eye. Empty if the slide fitted the recipe well.
    flags: tuple[Flag, ...]
    roles: tuple[Role, ...]
    section: Section
    #: The area that is labelled, and measured when no ROI is given.
    within: shapely.Geometry
    #: One line on how the slide's stain differs from the taught one.
    explanation: str
    #: The image at the working resolution, and its micrometres per pixel if they are known.
    source: Source
    pixel_size: PixelSize
    #: (H, W) of the image as it was given.
    shape: tuple[int, ...]
    classifier: Classifier
    cleanup: PixelCleanup

    @property
    def reasons(self) -> tuple[str, ...]:
        """The text of each of the ``flags``."""
        return tuple(flag.text for flag in self.flags)

    @property
    def status(self) -> str:
        """``"check"`` if there are ``reasons``, otherwise ``"ok"``."""
        return "check" if self.reasons else "ok"

    @cached_property
    def labels(self) -> AnyArray:
        """uint8 (H, W): label i is ``names[i - 1]``, and 0 is transparent or NaN."""
        return self._at_full_size(self.working_labels)

    @cached_property
    def uncertainty(self) -> AnyArray:
        """float32 (H, W): 0 where the class is certain, up to 1 where it is a toss-up."""
        return self._at_full_size(self._run(self.uncertainty_filter))

    @cached_property
    def working_labels(self) -> AnyArray:
        """The labels at the working resolution, which is where they are measured."""
        return self._run(self.labeller)

    def measure(
        self,
        roi: AnyArray | Roi | None = None,
        *,
        obliquity: float | None = None,
        labels: AnyArray | None = None,
    ) -> Measurements:
        """The indices of ``measure_bone``, and the area and share of each class.

        ``roi`` is an (H, W) mask or one of ``read_rois``. ``labels`` replaces ``working_labels``,
        for example with a corrected copy.
        """
        if getattr(roi, "shape", None) == self.shape != self.source.shape:
            roi = nearest(roi, self.source.shape)
        labels = self.working_labels if labels is None else labels
        roles, roi = Roles.of(self.roles), Roi("section", self.within) if roi is None else roi
        return measure_labels(
            labels, roles, self.names, self.pixel_size, roi, self.shape, obliquity
        )

    @property
    def labeller(self) -> LocalFilter:
        """The filter from colours at the working resolution to clean labels."""
        classifier, cleanup, roles = self.classifier, self.cleanup, self.roles

        def label(tile: Tile) -> Array:
            labels = classifier.classify(features.of_tile(tile)).reshape(tile.rgb.shape[:2])
            if tile.valid is not None:
                labels *= tile.valid
            return cleanup(labels, len(roles), Roles.of(roles))

        return LocalFilter(label, features.HALO + cleanup.halo, align=features.SQUARE)

    @property
    def uncertainty_filter(self) -> LocalFilter:
        """The filter from colours at the working resolution to uncertainty."""
        classifier = self.classifier

        def doubt(tile: Tile) -> Array:
            found = classifier.uncertainty(features.of_tile(tile)).reshape(tile.rgb.shape[:2])
            return found if tile.valid is None else found * tile.valid

        return LocalFilter(doubt, features.HALO, np.float32, align=features.SQUARE)

    def _run(self, local: LocalFilter) -> AnyArray:
        field = self.source.map(local)
        return field if self.source.lazy else np.ascontiguousarray(field[...])

    def _at_full_size(self, working: AnyArray) -> AnyArray:
        full = working if working.shape == self.shape else nearest(working, self.shape)
        return full.to_dask() if self.source.lazy else np.asarray(full)
