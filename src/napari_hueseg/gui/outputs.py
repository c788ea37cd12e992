"""The layers that a widget has made for one image, known by identity and never by name."""

from collections.abc import Iterable, Sequence

import numpy as np
from napari import Viewer
from napari.components import LayerList
from napari.layers import Layer

from napari_hueseg.core.types import AnyArray, Array
from napari_hueseg.gui.inputs import RESULT, levels_of
from napari_hueseg.gui.views import CLASSES, View

#: Looks that a new run updates. The rest, such as opacity, are the user's once the layer exists.
_UPDATED = ("colormap", "features")
#: A key of ``layer.metadata``: the name of the image that a result is tied to, if it is.
OF_IMAGE = "hueseg_image"


def to_top(layers: LayerList, chosen: Iterable[Layer]) -> None:
    """Move some of a viewer's layers above the rest, in this order."""
    for layer in chosen:
        layers.move(layers.index(layer), len(layers))


def fits(layer: Layer, levels: Sequence[AnyArray]) -> bool:
    """Whether a layer can take these levels in place, which is far quicker than a new layer."""
    before, after = ([a.shape for a in arrays] for arrays in (levels_of(layer), levels))
    is_plane = layer.ndim == 2 and before[0][2:] == after[0][2:]
    return before == after or (is_plane and len(before) == len(after))


class Outputs:
    """Adds a layer for each role, and updates it on the next run."""

    def __init__(self, viewer: Viewer, name: str) -> None:
        self._viewer, self._name = viewer, name
        self._layers: dict[str, Layer] = {}
        self._styles: dict[str, dict[str, object]] = {}
        self._unpainted: dict[str, Array] = {}
        self._names: dict[str, str] = {}

    def __contains__(self, layer: Layer) -> bool:
        return any(layer is own for own in self._layers.values())

    def get(self, role: str) -> Layer | None:
        """The layer of a role, or None if there is none or the user has deleted it."""
        if role in self._layers and self._layers[role] not in self._viewer.layers:
            self._forget(role)
        return self._layers.get(role)

    def put(self, view: View, *, keep_painted: bool = True) -> Layer:
        """Show a view. A layer that the user has painted or renamed stays, beside a new one."""
        layer, levels = self.get(view.role), view.levels
        if layer is not None and (not fits(layer, levels) or self._is_the_users(view.role)):
            self.drop(view.role)
            layer = None
        if keep_painted and view.kind == "labels" and isinstance(levels[0], np.ndarray):
            self._unpainted[view.role], levels = levels[0], [levels[0].copy()]
        data = levels if len(levels) > 1 else levels[0]
        if layer is None:
            self._layers[view.role] = self._add(view, data)
            self._styles[view.role] = {k: v for k, v in view.looks.items() if k in _UPDATED}
            if keep_painted:
                self._names[view.role] = self._layers[view.role].name
            return self._layers[view.role]
        layer.data = data
        view.placement.apply_to(layer)
        if view.kind == "labels":
            self.restyle(view.role, view.looks)
        return layer

    def restyle(self, role: str, looks: dict[str, object]) -> None:
        """Give a Labels layer other colours and class names, if they are not what it was given."""
        wanted = {name: looks[name] for name in _UPDATED if name in looks}
        if wanted != self._styles.get(role):
            self._styles[role] = wanted
            for name, value in wanted.items():
                setattr(self._layers[role], name, value)

    def keep_only(self, roles: Iterable[str]) -> None:
        """Drop the layers of all other roles."""
        for role in set(self._layers) - set(roles):
            self.drop(role)

    def drop(self, role: str) -> None:
        """Remove a role's layer, or leave it to the user, hidden, if it is painted or renamed."""
        if (layer := self.get(role)) is None:
            return
        stays, renamed = self._is_the_users(role), self._is_renamed(role)
        self._forget(role)
        if stays:
            layer.visible = layer.name_overlay.visible = False
            layer.name = layer.name if renamed else f"{layer.name} (painted)"
        else:
            self._viewer.layers.remove(layer)

    def _is_the_users(self, role: str) -> bool:
        before = self._unpainted.get(role)
        painted = before is not None and not np.array_equal(self._layers[role].data, before)
        return painted or self._is_renamed(role)

    def _is_renamed(self, role: str) -> bool:
        return role in self._names and self._names[role] != self._layers[role].name

    def _forget(self, role: str) -> None:
        del self._layers[role]
        self._unpainted.pop(role, None)
        self._names.pop(role, None)

    def _add(self, view: View, data: AnyArray | list[AnyArray]) -> Layer:
        selected = self._viewer.layers.selection.active
        layer = getattr(self._viewer, f"add_{view.kind}")(
            data,
            name=f"{view.role} [{self._name}]" if self._name else view.role,
            **({} if view.kind in ("shapes", "points") else {"multiscale": isinstance(data, list)}),
            metadata={RESULT: view.role, OF_IMAGE: self._name},
            **view.placement.properties,
            **view.looks,
        )
        # napari selects a new layer, which would take the brush out of the user's hand.
        if selected is not None and view.role != CLASSES:
            self._viewer.layers.selection.active = selected
        return layer
