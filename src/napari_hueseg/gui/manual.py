"""The manual, which is installed with the plugin, in a window."""

from importlib.resources import files

from qtpy.QtCore import Qt, QUrl
from qtpy.QtWidgets import QTextBrowser, QWidget


def show_page(page: str, parent: QWidget) -> QTextBrowser:
    """Open a page such as "bone.md". Its links to other pages can be followed."""
    window = QTextBrowser(parent)
    window.setWindowFlag(Qt.WindowType.Window)
    window.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    window.setWindowTitle("hueseg manual")
    window.setStyleSheet("QTextBrowser { background: white; color: black; font-size: 11pt; }")
    window.document().setDocumentMargin(20)
    window.setOpenExternalLinks(True)
    window.setSource(QUrl.fromLocalFile(str(files("napari_hueseg_manifest") / "docs" / page)))
    window.resize(parent.screen().availableSize() * 0.9)
    window.show()
    return window
