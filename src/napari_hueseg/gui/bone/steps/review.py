"""Review: correcting this slide's mask, cells and surface, and accepting it."""

from functools import partial

from magicgui.widgets import ComboBox
from qtpy.QtWidgets import QInputDialog

from napari_hueseg.assays.strokes import SurfaceKind
from napari_hueseg.gui.bone.base import Page, SlideDock
from napari_hueseg.gui.bone.findings import SURFACE_COLOURS
from napari_hueseg.gui.bone.tools import Tool
from napari_hueseg.gui.controls import button, group, menu_button, number, swatch


class ReviewPage(Page):
    """Nothing here teaches the recipe."""

    def __init__(self, dock: SlideDock) -> None:
        super().__init__(dock)
        self.tissue = ComboBox(choices=self._class_names, tooltip="The class to paint or count")
        self.surface = ComboBox(choices=[*SURFACE_COLOURS, "erase"], tooltip="What the stretch is")
        for index, colour in enumerate(SURFACE_COLOURS.values()):
            self.surface.native.setItemIcon(index, swatch(colour))
        for menu, tool in ((self.tissue, self._correcting), (self.surface, self._labelling)):
            menu.native.activated.connect(lambda _, tool=tool: dock.take(tool()))
            menu.native.setMinimumContentsLength(8)
        self.interval = number(
            "Label interval",
            "The days between the fluorochrome labels, for all slides that no sheet gave one",
            " days",
            "unknown",
            max=1000,
        )
        self.interval.changed.connect(self._interval_typed)
        self._interval_row = group(self.interval, labels=True)
        self.scored = menu_button(
            "Scored, none found",
            {},
            "What you have looked for on this slide counts as 0, not blank",
        )
        self.scored.native.menu().aboutToShow.connect(self.list_scored)
        self.accept_button = button(
            "Accept", self._accept_or_reopen, "Keep the mask that you see, and go on (Y)", "check"
        )
        self.leave_button = button("Leave out…", self._leave_out, "Keep it out of the groups")
        correct = "Paint this class over the mask (Shift+Q, Shift+W), or add and remove its cells"
        label = "Drag along the bone's outline to label that stretch"
        clear = {
            "Clear this slide's corrections": partial(self._set, corrections=""),
            "Clear its clicks on cells": partial(self._set, clicks=()),
            "Clear its surface labels": partial(self._set, strokes=()),
        }
        self.form = group(
            group(
                self.tool_button("Correct", self._correcting, correct, "paint"),
                self.tissue,
                row=True,
            ),
            group(
                self.tool_button("Label surface", self._labelling, label, "path"),
                self.surface,
                row=True,
            ),
            self.brush_row(),
            self._interval_row,
            group(self.scored, menu_button("Clear", clear, "Undo takes this back"), row=True),
            group(self.accept_button, self.leave_button, row=True),
        )

    def draw(self) -> None:
        dock, shown, tool = self.dock, self.dock.slide, self.dock.canvas.tool
        self.tissue.reset_choices()
        for index, tissue in enumerate(dock.header.classes):
            self.tissue.native.setItemIcon(index, swatch(tissue.colour))
        if tool.action in ("correct", "count") and tool.subject in self.tissue.choices:
            self.tissue.value = tool.subject
        entry = shown.record.entry if shown else None
        self.accept_button.text = "Reopen" if entry and entry.accepted else "Accept"
        self.accept_button.enabled = bool(shown and shown.mask)
        self.leave_button.text = "Bring back" if entry and entry.left_out else "Leave out…"
        has_labels = entry and any("label" in stroke.kind for stroke in entry.marks.strokes)
        self._interval_row.visible = bool(has_labels) or "first label" in dock.header.roles
        if not self.interval.native.hasFocus():
            with self.interval.changed.blocked():
                self.interval.value = (
                    (entry and entry.interval) or dock.header.settings.interval or 0
                )
        super().draw()

    def accept(self) -> None:
        """Keep the mask that is on screen, and show the next slide that is not accepted."""
        dock, session, shown, mask = (
            self.dock,
            self.dock.session,
            self.dock.slide,
            self.dock.canvas.seen,
        )
        if shown is None or mask is None:
            return dock.say("There is no mask on screen to accept yet.")

        def done(_: None) -> None:
            if dock.slide is None or dock.slide.name != shown.name:
                return  # the user has gone on already
            if not session.step(1, skip_accepted=True) and session.review:
                session.review.measure_all()
                dock.say("Every slide is accepted. The tables and the report are under Study.")

        dock.canvas.finish()
        dock.say()
        return dock.start_on_files(partial(session.study.accept, shown.name, mask.key), done)

    def list_scored(self) -> None:
        """Fill the menu with the kinds of surface and the classes."""
        menu, shown = self.scored.native.menu(), self.dock.slide
        scored = shown.record.entry.marks.scored if shown else ()
        kinds: dict[SurfaceKind | int, str] = {kind: f"{kind} surface" for kind in SURFACE_COLOURS}
        kinds |= {
            c.id: c.name for c in self.dock.header.classes if c.role not in ("bone", "background")
        }
        menu.clear()
        for kind, title in kinds.items():
            action = menu.addAction(title.replace("&", "&&"))
            action.setCheckable(True)
            action.setChecked(kind in scored)
            others = tuple(other for other in scored if other != kind)
            after = others if kind in scored else (*others, kind)
            action.triggered.connect(lambda _=False, after=after: self._set(scored=after))

    def _class_names(self, _: object) -> list[str]:
        return list(self.dock.header.names or ("bone", "other"))

    def _correcting(self) -> Tool:
        name = self.tissue.value
        is_cells = any(c.name == name and c.role == "cells" for c in self.dock.header.classes)
        return Tool("count" if is_cells else "correct", name)

    def _labelling(self) -> Tool:
        return Tool("label surface", self.surface.value)

    def _set(self, **marks: object) -> None:
        self.dock.with_slide(lambda name: self.dock.session.study.set_marks(name, **marks))

    def _interval_typed(self, days: float) -> None:
        """A slide that has its own interval, as from a sheet, keeps one of its own."""
        study, slide = self.dock.session.study, self.dock.slide
        with self.dock.telling():
            if slide and slide.record.entry.interval:
                study.describe({slide.name: {"interval": days}})
            else:
                study.configure(interval=days or None)

    def _accept_or_reopen(self) -> None:
        if self.dock.slide and self.dock.slide.record.entry.accepted:
            self.dock.with_slide(self.dock.session.study.reopen)
        else:
            self.accept()

    def _leave_out(self) -> None:
        dock, reason = self.dock, ""
        if not (dock.slide and dock.slide.record.entry.left_out):
            question = "Why is this slide left out? The report lists the reason."
            if not (reason := QInputDialog.getText(dock.native, "hueseg", question)[0].strip()):
                return
        dock.with_slide(lambda name: dock.session.study.leave_out(name, reason))
