"""A study's classes and settings, and what is known of each slide's animal."""

import secrets
from collections.abc import Mapping, Sequence

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.roles import Role
from napari_hueseg.core.types import AnyPath, PixelSize
from napari_hueseg.io import sheets
from napari_hueseg.study.commands.records import Colour, described, with_classes, with_roles
from napari_hueseg.study.commands.slides import SlideCommands, checked_size
from napari_hueseg.study.model import Header, Settings, TissueClass, changed

_TEXTS, _NUMBERS = ("animal", "group", "factor"), ("pixel_size", "interval")


class SettingCommands(SlideCommands):
    """The part of ``Study`` that holds classes, settings, animals and groups."""

    @property
    def classes(self) -> tuple[TissueClass, ...]:
        """Label i of the study's masks is ``classes[i - 1]``."""
        self.store.refresh()
        return self.store.header.classes

    @property
    def settings(self) -> Settings:
        self.store.refresh()
        return self.store.header.settings

    def configure(self, **settings: object) -> None:
        """Change what holds for every slide, by the names of the fields of ``Settings``."""
        with self.store.changing():
            self.store.save(header=self._configured(settings))

    def add_classes(
        self,
        names: Sequence[str],
        roles: Sequence[Role] | None = None,
        colours: Sequence[Colour] | None = None,
    ) -> list[int]:
        """Add those of these classes that the study lacks, and return the id of each."""
        with self.store.changing():
            header, ids = with_classes(self.store.header, names, roles, colours)
            self.store.save(header=header)
            return ids

    def set_class(
        self,
        name: str,
        *,
        role: Role | None = None,
        new_name: str = "",
        colour: Colour | None = None,
    ) -> None:
        """Give a class another name, colour or role. Most roles are taken from any other class."""
        with self.store.changing():
            header = self.store.header
            if name not in header.names:
                raise HuesegError(f"The study has no class called {name!r}.")
            if role:
                header = with_roles(header, {header.names.index(name) + 1: role})
                given = header.given and changed(header.given, roles_chosen=True)
                header = changed(header, given=given)
            classes = [
                changed(c, name=new_name or name, colour=colour or c.colour)
                if c.name == name
                else c
                for c in header.classes
            ]
            self.store.save(header=changed(header, classes=classes))

    def set_pixel_size(self, name: str | None, pixel_size: PixelSize) -> None:
        """Micrometres for one slide, or with no name for all. A size of None is the file's own."""
        if name is not None:
            return self.change(name, pixel_size=checked_size(pixel_size), width=None)
        with self.store.changing():
            header = self._configured({"pixel_size": checked_size(pixel_size)})
            entries = [changed(e, pixel_size=None, width=None) for e in self.store.entries.values()]
            return self.store.save(*entries, header=header)

    def leave_out(self, name: str, reason: str) -> None:
        """Keep a slide out of its animal's and its group's figures. No reason brings it back."""
        self.change(name, left_out=reason)

    def describe(self, slides: Mapping[str, Mapping[str, object]]) -> None:
        """Set "animal", "group", "factor", "pixel_size", "interval" or your own columns, by slide.

        An empty text clears a cell. All slides are saved together.
        """
        with self.store.changing():
            entries = []
            for name, cells in slides.items():
                texts = {
                    k: "" if v is None else str(v) for k, v in cells.items() if k not in _NUMBERS
                }
                fields: dict[str, object] = {k: cells[k] or None for k in _NUMBERS if k in cells}
                fields |= {key: texts.pop(key) for key in _TEXTS if key in texts}
                entry = self.entry(name)
                entries.append(changed(entry, **fields, columns=entry.columns | texts))
            self.store.save(*entries)

    def read_sheet(
        self, path: AnyPath, meanings: Mapping[str, sheets.Meaning] | None = None
    ) -> list[str]:
        """Take animals, groups and any further columns from a CSV file or a workbook.

        Parameters
        ----------
        meanings
            By a column's heading, in place of what it is taken for: "slide", "animal", "group",
            "factor", "pixel_size", "interval", "own" or "ignored".

        Returns
        -------
        list of str
            Notes on how columns were read, and on rows and slides that found no partner.
        """
        sheet = self.sheet_of(path)
        for heading, meaning in (meanings or {}).items():
            sheet = sheet.with_meaning(heading, meaning)
        return self.use_sheet(sheet)

    def sheet_of(self, path: AnyPath, page: str | None = None) -> sheets.Sheet:
        """A sheet's cells, and what each column is taken for. Nothing is changed yet."""
        self.store.refresh()
        return sheets.read_sheet(path, self.slide_files(), page)

    def use_sheet(self, sheet: sheets.Sheet) -> list[str]:
        """Apply a sheet's rows to the slides, and keep them for slides that are added later."""
        rows, notes = sheets.rows_of(sheet)
        with self.store.changing():
            header, matched = self.store.header, sheets.match(rows, self.slide_files())
            earlier = [row for row in header.sheet if row.sheet != sheet.name]
            entries = [described(self.store.entries[n], row) for n, row in matched.rows.items()]
            self.store.save(*entries, header=changed(header, sheet=(*earlier, *rows)))
        return [*notes, *matched.notes]

    def _configured(self, settings: Mapping[str, object]) -> Header:
        header = self.store.header
        header = changed(header, settings=changed(header.settings, **settings))
        if "pixel_size" in settings:
            images = [job.inputs.image for job in self.state.jobs()]
            kinds = dict.fromkeys((image.shape, image.stated_size) for image in images if image)
            header = changed(header, sized_for=tuple(kinds))
        if header.settings.blind and not self.store.header.settings.blind:
            header = changed(header, blinding_seed=secrets.token_hex(8))
        return header
