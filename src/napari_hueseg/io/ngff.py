"""OME-Zarr: reading colour images and writing labels."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from zarr.codecs import ZstdCodec

from napari_hueseg.base.errors import HuesegError, reading
from napari_hueseg.base.types import AnyArray, Array
from napari_hueseg.color.overlay import class_colours
from napari_hueseg.io import layout
from napari_hueseg.io.legend import Legend
from napari_hueseg.io.pyramid import TILE, fill, level_shapes
from napari_hueseg.pixels.lazy import BLOCK, LazyArray
from napari_hueseg.pixels.slide import Slide, sides
from napari_hueseg.pixels.windows import Window

_LABELS = "classes"


def read(path: Path) -> Slide:
    """The image at the root, or the main one of a bioformats2raw layout."""
    root = zarr.open_group(path, mode="r")
    groups = [root] if "multiscales" in _attributes(root) else root.group_values()
    images = [group for group in groups if "multiscales" in _attributes(group)]
    if not images:
        raise HuesegError("it is not an OME-Zarr image: it has no multiscales metadata.")
    image = images[layout.main_image([_arrays(group)[0].shape[-2:] for group in images])]
    arrays, multiscale = _arrays(image), _attributes(image)["multiscales"][0]
    axes = [a if isinstance(a, dict) else {"name": a} for a in multiscale.get("axes", "tczyx")]
    letters = "".join("C" if a.get("type") == "channel" else a["name"][0].upper() for a in axes)
    sizes = dict(zip(letters, arrays[0].shape, strict=True))
    layout.check_one_plane(sizes)
    channels = _attributes(image).get("omero", {}).get("channels", [])
    names = [channel.get("label", "") for channel in channels]
    order = layout.channel_order(sizes.get("C", 1), arrays[0].dtype, names)
    y, x = letters.index("Y"), letters.index("X")
    levels = [
        LazyArray(
            (a.shape[y], a.shape[x]), a.dtype, partial(_colours, path, a, letters, order), (3,)
        )
        for a in arrays
    ]
    steps = [
        step
        for holder in (multiscale["datasets"][0], multiscale)
        for step in holder.get("coordinateTransformations", [])
    ]
    scale = np.prod([np.ones(len(axes)), *(s["scale"] for s in steps if "scale" in s)], axis=0)
    height, width = (layout.in_micrometres(scale[i], axes[i].get("unit")) for i in (y, x))
    return Slide(levels, layout.pixel_size(height, width))


def write(path: Path, labels: AnyArray, legend: Legend) -> None:
    """Labels under ``labels/classes``. The root image that they need is the same arrays."""
    root = zarr.open_group(path, mode="w")
    listing = root.create_group("labels")
    group = listing.create_group(_LABELS)
    levels = [
        group.create_array(
            str(depth),
            shape=shape,
            dtype=labels.dtype,
            chunks=(max(BLOCK[0] >> depth + 1, TILE),) * 2,
            dimension_names=["y", "x"],
            compressors=ZstdCodec(level=1),
            config={"write_empty_chunks": True},  # looking for them costs more than writing
        )
        for depth, shape in enumerate(level_shapes(labels))
    ]
    fill(levels, labels)
    unit = {} if legend.pixel_size is None else {"unit": "micrometer"}
    axes = [{"name": name, "type": "space", **unit} for name in "yx"]
    # With no pixel size, the unit is a pixel of the full-resolution image.
    base = np.divide(legend.image_shape, labels.shape) if not unit else sides(legend.pixel_size)
    scales = [[float(side) * 2**depth for side in base] for depth in range(len(levels))]

    def multiscales(prefix: str) -> dict[str, Any]:
        steps = ([{"type": "scale", "scale": scale}] for scale in scales)
        datasets = [
            {"path": f"{prefix}{i}", "coordinateTransformations": s} for i, s in enumerate(steps)
        ]
        return {"multiscales": [{"name": _LABELS, "axes": axes, "datasets": datasets}]}

    colours = enumerate(class_colours(len(legend.names)).tolist(), 1)
    classes = {
        "colors": [{"label-value": label, "rgba": [*rgb, 255]} for label, rgb in colours],
        "properties": [{"label-value": i, "name": name} for i, name in enumerate(legend.names, 1)],
    }
    # Importing ome-zarr to set these three would take as long as writing 300 Mpx.
    parts: list[tuple[zarr.Group, dict[str, Any]]] = [
        (root, multiscales(f"labels/{_LABELS}/")),
        (listing, {"labels": [_LABELS]}),
        (group, multiscales("") | {"image-label": classes if legend.names else {}}),
    ]
    for holder, metadata in parts:
        holder.attrs["ome"] = {"version": "0.5", **metadata}


def _attributes(group: zarr.Group) -> Any:
    return group.attrs.get("ome", group.attrs)


def _arrays(group: zarr.Group) -> list[Any]:
    return [group[level["path"]] for level in _attributes(group)["multiscales"][0]["datasets"]]


def _colours(path: Path, array: Any, letters: str, order: list[int], window: Window) -> Array:
    spans = {"Y": window.slices[0], "X": window.slices[1], "C": slice(None)}
    with reading(path):
        part = array[tuple(spans.get(letter, 0) for letter in letters)]
    kept = [letter for letter in letters if letter in spans]
    planes = part.transpose([kept.index(letter) for letter in "CYX" if letter in kept])
    return layout.as_colour(np.dstack([planes.reshape(-1, *window.shape)[i] for i in order]))
