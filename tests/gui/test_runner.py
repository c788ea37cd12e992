import gc
import threading

from qtpy.QtCore import QCoreApplication, QEvent

from napari_hueseg.gui import memory
from napari_hueseg.gui.runner import Runner


def test_a_runner_that_a_worker_thread_collects_does_not_crash_qt(qapp):
    gc.collect()
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    before = len(memory._waiting)
    runner = Runner(print)
    runner.cycle = [runner]
    del runner
    (collector := threading.Thread(target=gc.collect)).start()
    collector.join()
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    assert len(memory._waiting) == before
