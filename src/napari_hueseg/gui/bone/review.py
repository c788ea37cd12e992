"""The Bone widget's way through a study: accepting, stepping on, and going to the next dab."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from napari_hueseg.gui import controls
from napari_hueseg.gui.bone.layers import MASK, OUTLINE
from napari_hueseg.gui.controls import button, group

if TYPE_CHECKING:
    from napari_hueseg.gui.bone.widget import BoneWidget

#: Another slide's best place must be worth this many times more, to be worth leaving this one for.
_WORTH_LEAVING = 1.5
#: How many pixels of the working resolution are in view around a suggested place.
_SPAN = 400
#: A key that repeats must not accept a slide that nobody has seen.
_LEAST_LOOK_SECONDS = 0.3


class Review:
    """A row of buttons, and the keys that do the same."""

    def __init__(self, dock: BoneWidget) -> None:
        self._dock = dock
        self._visited: set[tuple[str, float, float]] = set()
        #: Whether to go to a suggested place as soon as the slide's result is there.
        self.wants_suggestion = False
        self.accept_button = button(
            "Accept", self.accept_or_reopen, "Keep this mask, and go on (Y)"
        )
        self.steps = [
            button("◀", partial(self.step, -1), "The slide before (Shift+N)"),
            button("▶", partial(self.step, 1), "The next slide (N)"),
        ]
        for step in self.steps:
            step.max_width = 36
        self.save_button = button(
            "Save as study…",
            partial(controls.ask_for_new_folder, dock, "Name the study's folder", self.save_as),
            "Keep this work in a folder of your own. Until then it is kept as unsaved work.",
        )
        self.form = group(*self.steps, self.accept_button, self.save_button, row=True)

    def bind_keys(self, on: bool) -> None:
        marking = self._dock.marking
        keys = {
            "Q": partial(marking.mark_role, "bone"),
            "W": partial(marking.mark_role, "background"),
            "Shift-Q": partial(marking.mark_role, "bone", True),
            "Shift-W": partial(marking.mark_role, "background", True),
            "J": self.suggest,
            "Y": self.accept,
            "N": partial(self.step, 1),
            "Shift-N": partial(self.step, -1),
        }

        def peek(_: object) -> Iterator[None]:
            layers = self._dock.layers
            covering = (*map(layers.outputs.get, (MASK, OUTLINE)), layers.corrections.layer)
            shown = [layer for layer in covering if layer is not None and layer.visible]
            for layer in shown:
                layer.visible = False
            yield
            for layer in shown:
                layer.visible = True

        self._dock.viewer.bind_key("H", peek if on else None, overwrite=True)
        for key, action in keys.items():
            self._dock.viewer.bind_key(
                key, (lambda _, act=action: act()) if on else None, overwrite=True
            )

    def show(self) -> None:
        session, binding = self._dock.session, self._dock.layers.binding
        self.accept_button.text = "Reopen" if binding and binding.entry.accepted else "Accept"
        self.accept_button.enabled = binding is not None
        self.save_button.visible = session.is_draft
        self.save_button.enabled = session.study is not None
        for step in self.steps:
            step.enabled = session.study is not None and len(session.study.store.entries) > 1

    def step(self, by: int) -> None:
        with self._dock.telling():
            if self._dock.session.study is not None:
                self._dock.session.step(self._here(), by)

    def accept_or_reopen(self) -> None:
        with self._dock.telling():
            if not (binding := self._dock.bound()).entry.accepted:
                return self.accept()
            binding.study.reopen(binding.name)
            return self._dock.session.changed()

    def accept(self) -> None:
        """Keep the slide's mask, and show the next one that is not accepted."""
        dock = self._dock

        def done(name: str, _: None) -> None:
            dock.session.list_soon()
            self.show()
            if dock.layers.binding and dock.layers.binding.name != name:
                return  # the user has gone on already
            if not dock.session.step(name, 1, skip_accepted=True):
                dock.outdate()
                done_all = "Every slide is accepted. The tables and the report are under Study."
                dock.start_on_files(dock.session.needed().measure, lambda _: dock.say(done_all))

        with dock.telling():
            binding, since = dock.layers.binding, dock.layers.seen_since
            is_seen = since is not None and time.monotonic() - since > _LEAST_LOOK_SECONDS
            if binding is not None and is_seen and not (dock.session.is_opening or dock.files.busy):
                dock.start_on_files(
                    partial(binding.study.accept, binding.name), partial(done, binding.name)
                )

    def suggest(self) -> None:
        """Go to the place that the recipe is least sure of, and that has not been shown yet."""
        dock = self._dock
        with dock.telling():
            binding = dock.bound()
            if dock.measured is None:
                self.wants_suggestion = dock.busy
                return None if dock.busy else dock.say("Dab some bone and some of the rest first.")
            arrived, self.wants_suggestion = self.wants_suggestion, False
            store, places = binding.study.store, []
            for name, entry in store.entries.items():
                result, is_here = store.state(name).result, name == binding.name
                if result and (
                    is_here or not (entry.accepted or arrived or name in dock.session.missing)
                ):
                    bonus = _WORTH_LEAVING if is_here else 1
                    places += [
                        (worth * bonus, name, x, y) for x, y, worth in result.mask.suggestions
                    ]
            fresh = [place for place in places if place[1:] not in self._visited]
            if not fresh:
                self._visited.clear()
                return dock.say("No other place is in doubt.")
            _, name, x, y = max(fresh)
            if name != binding.name:
                self.wants_suggestion = True
                return dock.session.show(name)
            self._visited.add((name, x, y))
            factor = binding.placement.shape[1] / dock.measured.labels[0].shape[1]
            binding.look_at(dock.viewer, x, y, _SPAN * factor)
            dock.layers.point_out(dock.measured.result, [(x, y, "dab here")])
            return dock.hint("Dab in the ring, with the class that is really there.")

    def save_as(self, folder: Path) -> None:
        with self._dock.telling():
            self._dock.session.save_as(folder)

    def _here(self) -> str | None:
        binding = self._dock.layers.binding
        return self._dock.session.wanted or (
            binding.name if binding else self._dock.session.current
        )
