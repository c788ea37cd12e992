"""A recipe's result on one slide."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import shapely

from napari_hueseg import cells as cell_finding
from napari_hueseg.assays.inputs import AssayInput
from napari_hueseg.assays.results import Measurements, measure
from napari_hueseg.classify import labelling
from napari_hueseg.classify.cleanup import PixelCleanup
from napari_hueseg.classify.dabs import marks_of
from napari_hueseg.classify.fit.classifier import Classifier
from napari_hueseg.classify.lesson import Lesson
from napari_hueseg.classify.preview import coarse_labels
from napari_hueseg.classify.quality import checks, guidance
from napari_hueseg.classify.quality.explanation import explained
from napari_hueseg.classify.specimen import Specimen
from napari_hueseg.classify.stain.adaptation import Comparison
from napari_hueseg.core.flags import Flag
from napari_hueseg.core.roles import Role, Roles
from napari_hueseg.core.types import AnyArray, PixelSize
from napari_hueseg.image.lazy import LazyArray
from napari_hueseg.image.marks import Marks
from napari_hueseg.image.polygons import Roi
from napari_hueseg.image.resample import nearest
from napari_hueseg.image.slide import sides
from napari_hueseg.image.source import Source
from napari_hueseg.section.outline import Section

#: A preview is exact if it has this share of the labels' side, or if they have no more pixels.
_EXACT_SIDE, EXACT_PIXELS = 0.7, 1 << 22


@dataclass(frozen=True, eq=False, kw_only=True)
class Extraction:
    """What ``Recipe.apply`` returns. Each part is worked out when it is first asked for.

    Arrays are NumPy for an image in memory, and lazy for a lazy one.
    """

    names: tuple[str, ...]
    roles: tuple[Role, ...]
    specimen: Specimen = field(repr=False)
    lessons: tuple[Lesson, ...] = field(repr=False)
    cleanup: PixelCleanup = field(repr=False)
    #: The flags that concern the recipe's settings and the slide's scale.
    setup_flags: tuple[Flag, ...] = field(repr=False)

    @cached_property
    def comparison(self) -> Comparison:
        """The slide beside each taught one."""
        return Comparison.of(self.specimen.sample, self.lessons)

    @cached_property
    def classifier(self) -> Classifier:
        return Classifier.of(self.comparison, self.roles, self.specimen.scales)

    @cached_property
    def flags(self) -> tuple[Flag, ...]:
        """Why the result should be checked by eye. Empty if the slide fitted the recipe well."""
        roles = Roles.of(self.roles)
        found = checks.doubts(self.specimen, self.comparison, self.classifier, self.names, roles)
        return *self.section.flags, *found, *self.setup_flags

    @property
    def reasons(self) -> tuple[str, ...]:
        """The text of each of the ``flags``."""
        return tuple(flag.text for flag in self.flags)

    @property
    def status(self) -> str:
        """``"check"`` if there are ``reasons``, otherwise ``"ok"``."""
        return "check" if self.flags else "ok"

    @property
    def explanation(self) -> str:
        """One line on how the slide's stain differs from the taught one."""
        return explained(self.comparison)

    @property
    def uses_texture(self) -> bool:
        """Whether the dabs hold texture. Those of a version 1 recipe hold only colours."""
        return bool(self.comparison.taught.known[:, 3:].any())

    @property
    def section(self) -> Section:
        return self.specimen.section

    @property
    def within(self) -> shapely.Geometry:
        """The area that is measured when no ROI is given, in full-resolution (x, y)."""
        return self.specimen.within

    @property
    def source(self) -> Source:
        """The image at the working resolution, evenly lit."""
        return self.specimen.source

    @property
    def pixel_size(self) -> PixelSize:
        """Micrometres per pixel at the working resolution, if they are known."""
        return self.specimen.pixel_size

    @property
    def shape(self) -> tuple[int, ...]:
        """(H, W) of the image as it was given."""
        return self.specimen.shape

    @cached_property
    def labels(self) -> AnyArray:
        """uint8 (H, W): label i is ``names[i - 1]``, and 0 is transparent or NaN."""
        return self._at_full_size(self.working_labels)

    @cached_property
    def uncertainty(self) -> AnyArray:
        """float32 (H, W): 0 where the class is certain, up to 1 where it is a toss-up."""
        lazy = self.lazy_uncertainty
        return self._at_full_size(lazy if self.source.lazy else lazy[...])

    @cached_property
    def working_labels(self) -> AnyArray:
        """The labels at the working resolution, which is where they are measured."""
        return self.lazy_labels if self.source.lazy else self.lazy_labels[...]

    @cached_property
    def lazy_labels(self) -> LazyArray:
        """The ``working_labels``, computed only where they are sliced."""
        count, roles = len(self.names), Roles.of(self.roles)
        return labelling.lazy_labels(self.specimen, self.classifier, self.cleanup, count, roles)

    @cached_property
    def lazy_uncertainty(self) -> LazyArray:
        """The uncertainty at the working resolution, computed only where it is sliced."""
        return labelling.lazy_uncertainty(self.specimen, self.classifier)

    def preview(self, shape: tuple[int, ...]) -> LazyArray:
        """Quick, approximate labels at a coarser (h, w), for looking at and not for measuring."""
        shape = tuple(shape)
        exact = self.source.shape
        if shape[0] >= _EXACT_SIDE * exact[0] or math.prod(exact) <= EXACT_PIXELS:
            return nearest(self.lazy_labels, shape)
        return coarse_labels(self.specimen, self.classifier, self.roles, shape)

    @cached_property
    def cell_table(self) -> cell_finding.Cells:
        """The cells of the classes with the role "cells", as columns."""
        lessons, labels = (
            [each.cells for each in self.lessons if each.cells],
            Roles.of(self.roles).cells,
        )
        return cell_finding.find(lessons, self.specimen.slide, labels, self.section, self.within)

    def cells(self) -> list[dict[str, float | str]]:
        """For each cell: its "x" and "y" in full-resolution pixels, its "class" and its "area"."""
        return self.cell_table.rows(self.names, math.prod(sides(self.specimen.slide.pixel_size)))

    def suggest(self, count: int = 3) -> list[tuple[float, float, float]]:
        """Where a dab would help most.

        Returns
        -------
        list of (x, y, worth)
            In full-resolution pixels, best first. The worth is about the share of the tissue
            that the dab would settle, so it can be compared between slides.
        """
        return guidance.suggestions(self.specimen, self.classifier, count)

    def outvoted(self, examples: AnyArray | Marks) -> list[tuple[float, float]]:
        """The full-resolution (x, y) of this image's dabs that the other examples overruled."""
        labels = self.__dict__.get("working_labels", self.lazy_labels)
        return guidance.outvoted_places(self.specimen, labels, marks_of(examples, self.shape))

    def measure(
        self,
        roi: AnyArray | Roi | None = None,
        *,
        obliquity: float | None = None,
        labels: AnyArray | None = None,
        **options: Any,
    ) -> Measurements:
        """The indices of ``measure_bone``, and the area and share of each class.

        Parameters
        ----------
        roi
            An (H, W) mask or one of ``read_rois``. By default it is ``within``.
        labels
            Replaces ``working_labels``, for example with a corrected copy.
        options
            ``thickness`` and ``cortex``, as for ``AssayInput``.
        """
        if not isinstance(roi, Roi | None) and np.shape(roi) == self.shape != self.source.shape:
            roi = nearest(roi, self.source.shape)
        given = AssayInput(
            self.working_labels if labels is None else labels,
            self.names,
            self.roles,
            self.pixel_size,
            Roi("section", self.within) if roi is None else roi,
            self.shape,
            cells=self.cell_table if "cells" in self.roles else None,
            picture=self.source,
            **options,
        )
        return measure(given, obliquity)

    def _at_full_size(self, working: AnyArray) -> AnyArray:
        full = working if working.shape == self.shape else nearest(working, self.shape)
        if isinstance(full, LazyArray) and self.source.lazy:
            return full.to_dask()
        return np.asarray(full)
