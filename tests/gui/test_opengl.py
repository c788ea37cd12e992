import numpy as np
from qtpy.QtGui import QOffscreenSurface, QOpenGLContext
from qtpy.QtWidgets import QOpenGLWidget


def test_a_layer_is_removed_under_the_canvas_s_own_context(viewer, dock):
    dock("Segment")
    image, current = viewer.add_image(np.zeros((40, 40))), []
    viewer.screenshot(flash=False)
    other, surface = QOpenGLContext(), QOffscreenSurface()
    surface.create()
    assert other.create()
    assert other.makeCurrent(surface)
    viewer.layers.events.removed.connect(
        lambda _: current.append(QOpenGLContext.currentContext()), position="first"
    )
    viewer.layers.remove(image)
    assert current == [viewer.window.main_menu.window().findChild(QOpenGLWidget).context()]
    viewer.screenshot(flash=False)
