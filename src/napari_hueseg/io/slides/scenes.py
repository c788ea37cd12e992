"""The images in a file, and which of them are sections rather than pictures of the slide."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from napari_hueseg.core.errors import HuesegError, SeveralScenes, numbered
from napari_hueseg.core.types import AnyArray, PixelSize
from napari_hueseg.image.slide import Slide, sides
from napari_hueseg.io.slides.channels import Channel

#: The whole of a name or its last part, so that a section called "double label" is none of these.
_PREVIEW = re.compile(
    r"(.*( - |/))?(slide)?[\W_]*(label|macro|overview|thumbnail|preview|(sample |focus )(mask|map))"
    r"[\W_]*(image)?[\W\d_]*",
    re.IGNORECASE,
)
_NO_NAME = re.compile(r"(image|series)?[\W\d_]*", re.IGNORECASE)
#: The name of the channel, group or text chunk that marks a file as this package's labels.
CLASSES = "classes"


class Scene(NamedTuple):
    """One image of a file, as far as the file's header tells. Making one decodes no pixels."""

    name: str
    #: (H, W) at full resolution, upright.
    shape: tuple[int, ...]
    pixel_size: PixelSize
    #: Gives the pixels as a slide with no pixel size yet, or refuses them with the cause.
    read: Callable[[], Slide]
    #: In the order in which they are stored.
    channels: Sequence[Channel] = ()
    #: How the stored pixels are turned or mirrored, as in EXIF: 1 is not at all.
    orientation: int = 1
    #: Whether the stored values are not the colours, as in CMYK or where white is zero.
    is_encoded: bool = False
    #: The files that hold its planes and metadata, if they are several.
    files: tuple[Path, ...] = ()
    #: Whether it is labels that this package saved.
    is_labels: bool = False

    def levels(self) -> list[AnyArray]:
        """The (..., H, W, 3|4) levels, largest first."""
        return self.read().levels


class FileVersion(NamedTuple):
    """A file as it is now, by which what has been parsed of it can be cached."""

    path: Path
    modified: int
    size: int
    #: These tell a copy that has replaced the file, and has kept its size and its date.
    changed: int
    inode: int

    @classmethod
    def of(cls, path: Path) -> FileVersion:
        status = path.stat()
        return cls(path, status.st_mtime_ns, status.st_size, status.st_ctime_ns, status.st_ino)


def sections(images: Sequence[Scene]) -> list[Scene]:
    """The images that are not labels, overviews or thumbnails, each with a name of its own."""
    kept = _not_named_as_previews(images)
    if not kept:
        what = "only pictures of the slide and its label" if images else "no image"
        raise HuesegError(f"it holds {what}. The scan may not have been copied whole.")
    counts = Counter(image.name for image in kept)
    return [
        image._replace(name=f"{image.name or 'scene'} ({number})")
        if not image.name or counts[image.name] > 1
        else image
        for number, image in enumerate(kept)
    ]


def without_copies(images: Sequence[Scene]) -> list[Scene]:
    """For formats in which cameras and converters store thumbnails and levels as further images."""
    main = max(_not_named_as_previews(images), key=lambda i: math.prod(i.shape), default=None)
    return [image for image in images if main is None or not _is_preview_of(image, main)]


def chosen(scenes: Sequence[Scene], wanted: str | int | None, file: Path) -> Scene:
    """The section with a name or number. None will do only if there is just one."""
    names = [scene.name for scene in scenes]
    if wanted is None and len(scenes) > 1:
        raise SeveralScenes(file.name, names)
    for known in (names, [str(number) for number in range(len(names))]):
        if str(wanted or 0) in known and (known is not names or isinstance(wanted, str)):
            return scenes[known.index(str(wanted or 0))]
    raise HuesegError(f"it has no scene {wanted!r}, only {numbered(names)}.")


def _not_named_as_previews(images: Sequence[Scene]) -> list[Scene]:
    return [i for i in images if len(images) == 1 or not _PREVIEW.fullmatch(i.name)]


def _is_preview_of(image: Scene, main: Scene) -> bool:
    """Whether an image with no telling name is a thumbnail, or a coarser copy of the main one."""
    down, across = (own / full for own, full in zip(image.shape, main.shape, strict=True))
    if down * across > 0.5:
        return False
    rounding = 0.01 + 2 / min(image.shape)
    # Bio-Formats numbers the levels of a.svs as "a.svs #1", "a.svs #2" and so on.
    is_numbered = re.fullmatch(r".*\.[a-z]\w+.* #\d+", image.name)
    is_nameless = is_numbered or image.name == main.name or _NO_NAME.fullmatch(image.name)
    if is_nameless and image.pixel_size is not None and main.pixel_size is not None:
        coarser = sides(image.pixel_size)[1] / sides(main.pixel_size)[1]
        if all(math.isclose(coarser * share, 1, rel_tol=rounding) for share in (down, across)):
            return True
    if not _NO_NAME.fullmatch(image.name):
        return False
    if image.pixel_size is None and main.pixel_size is not None:
        return True
    # A camera gives its thumbnail no name, and the same resolution tag as the picture.
    tiny = across < 0.26 and math.isclose(down, across, rel_tol=rounding)
    return tiny and (image.pixel_size is None or not image.name)
