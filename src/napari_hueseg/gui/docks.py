"""Finding the widgets in a viewer's window."""

from magicgui.widgets import Widget
from napari import Viewer

PLUGIN = "napari-hueseg"


def dock_of(viewer: Viewer, name: str) -> Widget:
    """One of the widgets, which is docked unless napari's menu or a call has done so."""
    for widget in viewer.window.dock_widgets.values():
        if type(widget).__module__ == f"napari_hueseg.gui.{name.lower()}.widget":
            found: Widget = widget
            return found
    found = viewer.window.add_plugin_dock_widget(PLUGIN, name, tabify=True)[1]
    return found


def share_tabs(viewer: Viewer, widget: Widget) -> None:
    """Make a widget a tab beside the plugin's others. napari's menu would stack them."""
    own = widget.native.parent()
    if own is None or not own.inherits("QDockWidget") or own.isFloating():
        return
    window = own.window()
    for other in viewer.window.dock_widgets.values():
        if other is not widget and type(other).__module__.startswith("napari_hueseg."):
            dock = other.native.parent()
            if dock in window.tabifiedDockWidgets(own):
                return
            if dock.isVisible() and not dock.isFloating():
                window.tabifyDockWidget(dock, own)
                own.raise_()
                return
