"""Binding the Bone widget's keys in a viewer."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial

from napari import Viewer
from napari.layers import Image

type Action = Callable[[], object]


def bind(
    viewer: Viewer, keys: Mapping[str, Action], hide: Callable[[bool], None], on: bool
) -> None:
    """Bind or unbind some keys, and H, which calls ``hide`` when it is pressed and released."""
    bindings = {key: _once(action) for key, action in keys.items()}
    bindings["H"] = _once(partial(hide, True), partial(hide, False))
    for key, binding in bindings.items():
        viewer.bind_key(key, binding if on else None, overwrite=True)
    for layer in viewer.layers:
        if isinstance(layer, Image):  # whose own use of Y, in 3D, would come first
            layer.bind_key("Y", bindings["Y"] if on else None, overwrite=True)


def _once(press: Action, release: Action = lambda: None) -> Callable[[Viewer], Iterator[None]]:
    """napari drops the repeats of a held key while its function waits for the release."""

    def pressed(_: Viewer) -> Iterator[None]:
        press()
        yield
        release()

    return pressed
