"""The manual, which is installed with the plugin, in a window."""

from importlib.resources import files

from qtpy.QtCore import Qt, QUrl
from qtpy.QtGui import QImage, QTextDocument
from qtpy.QtWidgets import QTextBrowser, QWidget

_WIDTH = 900


class _Browser(QTextBrowser):  # type: ignore[misc]
    def loadResource(self, kind: int, name: QUrl) -> object:
        """Pictures are made to fit the page."""
        found = super().loadResource(kind, name)
        if found and kind == QTextDocument.ResourceType.ImageResource.value:
            smooth = Qt.TransformationMode.SmoothTransformation
            return QImage.fromData(found).scaledToWidth(_WIDTH - 80, smooth)
        return found


def show_page(page: str, parent: QWidget) -> QTextBrowser:
    """Open a page such as "bone.md", or "bone.md#Review" to start at that word."""
    window = _Browser(parent)
    window.setWindowFlag(Qt.WindowType.Window)
    window.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    window.setWindowTitle("hueseg manual")
    window.setStyleSheet("QTextBrowser { background: white; color: black; font-size: 11pt; }")
    window.document().setDocumentMargin(20)
    window.setOpenExternalLinks(True)
    name, _, heading = page.partition("#")
    window.setSource(QUrl.fromLocalFile(str(files("napari_hueseg_manifest") / "docs" / name)))
    window.resize(_WIDTH, round(0.9 * parent.screen().availableSize().height()))
    window.show()
    if heading and window.find(heading, QTextDocument.FindFlag.FindCaseSensitively):
        bar = window.verticalScrollBar()
        bar.setValue(bar.value() + window.cursorRect().top())
    return window
