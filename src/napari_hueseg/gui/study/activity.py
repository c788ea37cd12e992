"""The progress of the study's own work, which both widgets show."""

from magicgui.widgets import Container, ProgressBar, Widget
from qtpy.QtCore import QTimer

from napari_hueseg.gui.controls import button, group, text
from napari_hueseg.gui.study.session import Session


class Activity(Container[Widget]):
    """Shown only while the work is slow."""

    def __init__(self, session: Session) -> None:
        self._session, self._bar, self.text = session, ProgressBar(max=0), text()
        self.cancel_button = button("Cancel", self._cancel, "Stop measuring")
        row = group(self._bar, self.cancel_button, row=True)
        super().__init__(widgets=[self.text, row], labels=False)
        self.margins = (0, 0, 0, 0)
        self.hide()
        self._timer = QTimer(self.native, interval=400, timeout=self._show_progress)

    def draw(self) -> None:
        screen = self._session.screen
        self.text.value = screen.activity if screen else ""
        if not self.text.value:
            self._timer.stop()
            self.hide()
        elif not self._timer.isActive():
            self._timer.start()

    def _show_progress(self) -> None:
        share = self._session.review and self._session.review.progress
        self._bar.native.setRange(0, 0 if share is None else 100)
        self._bar.native.setValue(round(100 * (share or 0)))
        self.show()

    def _cancel(self) -> None:
        if self._session.review is not None:
            self._session.review.cancel()
