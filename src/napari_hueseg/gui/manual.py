"""The manual, which is installed with the plugin, in a window."""

from importlib.resources import files

from qtpy.QtCore import Qt, QUrl
from qtpy.QtGui import QTextDocument
from qtpy.QtWidgets import QTextBrowser, QWidget


def show_page(page: str, parent: QWidget) -> QTextBrowser:
    """Open a page such as "bone.md", or "bone.md#Review" to start at that word."""
    window = QTextBrowser(parent)
    window.setWindowFlag(Qt.WindowType.Window)
    window.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    window.setWindowTitle("hueseg manual")
    window.setStyleSheet("QTextBrowser { background: white; color: black; font-size: 11pt; }")
    window.document().setDocumentMargin(20)
    window.setOpenExternalLinks(True)
    name, _, heading = page.partition("#")
    window.setSource(QUrl.fromLocalFile(str(files("napari_hueseg_manifest") / "docs" / name)))
    window.resize(parent.screen().availableSize() * 0.9)
    window.show()
    if heading and window.find(heading, QTextDocument.FindFlag.FindCaseSensitively):
        bar = window.verticalScrollBar()
        bar.setValue(bar.value() + window.cursorRect().top())
    return window
