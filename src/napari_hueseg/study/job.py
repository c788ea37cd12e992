"""One slide with everything that its result depends on, and the keys that stand for that."""

from pathlib import Path
from typing import NamedTuple

from napari_hueseg.core.types import PixelSize
from napari_hueseg.image.slide import mean_side
from napari_hueseg.study.model import ROIS_UNUSABLE, Header, Settings, SlideEntry, key_of
from napari_hueseg.study.places import has_changed
from napari_hueseg.study.results import RELEASE, SlideResult
from napari_hueseg.study.store import LABELS
from napari_hueseg.study.teaching import Taught


class Job(NamedTuple):
    """What ``analyse`` needs. It is small, and can be sent to a cluster's worker."""

    #: The study's own folder of data.
    data: Path
    image: Path
    tracing: Path | None
    entry: SlideEntry
    header: Header
    #: None if the examples have changed since the recipe was last taught.
    taught: Taught | None
    earlier: SlideResult | None

    @property
    def mask_key(self) -> str:
        """Stands for what the recipe's labels depend on. An accepted slide keeps the one it had."""
        recipe = self.taught and (self.taught.revision, self.taught.ids)
        fields = self.header.settings.fields
        return self.entry.accepted or key_of(recipe, fields, self._scale_and_areas())

    @property
    def key(self) -> str:
        """Stands for what the whole result depends on, apart from the slide's pixels."""
        settings, tracing = self.header.settings, self.tracing
        return key_of(
            self.mask_key,
            self._scale_and_areas(),
            self.entry.corrections,
            self.has_unusable_rois,
            (self.header.names, self.header.roles, settings.pieces, settings.thickness),
            tracing and tracing.exists() and (tracing.stat().st_size, tracing.stat().st_mtime_ns),
        )

    @property
    def has_unusable_rois(self) -> bool:
        return bool(self.entry.roi_problem and self.entry.roi_problem.code == ROIS_UNUSABLE)

    def is_current(self) -> bool:
        """Whether the earlier result is the one that this slide has now."""
        return bool(self.earlier and self.earlier.key == self.key and self._pixels_hold())

    def is_done(self) -> bool:
        """Whether it is also whole, and either accepted or from this release."""
        earlier = self.earlier
        return bool(
            earlier
            and earlier.key == self.key
            and self.mask_holds()
            and self.labels_file(earlier.file).exists()
        )

    def mask_holds(self) -> bool:
        """Whether the earlier labels can be used again."""
        mask = self.earlier and self.earlier.mask
        return bool(
            mask
            and mask.key == self.mask_key
            and (self.entry.accepted or mask.release == RELEASE)
            and self.labels_file(mask.file).exists()
            and self._pixels_hold()
        )

    def labels_file(self, name: str) -> Path:
        return self.data / LABELS / f"{name}.ome.tif"

    def _pixels_hold(self) -> bool:
        assert self.earlier is not None
        return bool(self.entry.accepted) or not has_changed(
            self.image, self.earlier.mask.fingerprint
        )

    def _scale_and_areas(self) -> tuple[object, ...]:
        entry, settings = self.entry, self.header.settings
        rules = [getattr(settings, area.kind, None) for area in entry.rois]
        scale = entry.pixel_size or settings.pixel_size
        return scale, entry.width, entry.rois, rules, entry.exclusions, entry.skip_artefacts


def pixel_size_of(
    entry: SlideEntry, settings: Settings, stated: PixelSize, shape: tuple[int, ...]
) -> PixelSize:
    """The size typed for the slide, or else for the study, or the one ``stated`` in its file."""
    if typed := entry.pixel_size or settings.pixel_size:
        return typed
    if entry.width is None:
        return stated
    earlier = entry.width / shape[1]
    return stated if stated and abs(mean_side(stated) / earlier - 1) < 0.01 else earlier
