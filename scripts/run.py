"""Set up an environment in .venv, then run the demo or the tests. It needs only Python and pip.

python scripts/run.py demo
python scripts/run.py test [pytest arguments]
"""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PYTHON = ROOT / ".venv" / ("Scripts" if os.name == "nt" else "bin") / "python"
#: What a real viewer needs on Debian and Ubuntu, with a virtual screen.
PACKAGES = (
    "xvfb xauth libgl1 libegl1 libgl1-mesa-dri libglx-mesa0 libglib2.0-0 libdbus-1-3 "
    "libfontconfig1 libxkbcommon-x11-0 libxcb-cursor0 libxcb-icccm4 libxcb-image0 "
    "libxcb-keysyms1 libxcb-randr0 libxcb-render-util0 libxcb-shape0"
)
PROBE = (
    "from qtpy import QtGui, QtWidgets; app = QtWidgets.QApplication([]);"
    "assert QtGui.QOpenGLContext().create()"
)


def install(extra):
    if not shutil.which(PYTHON):
        venv.create(ROOT / ".venv", with_pip=True)
    pip = [PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    print("Installing into .venv. The first time takes a few minutes.", flush=True)
    subprocess.run([*pip, "--editable", f".[{extra}]"], cwd=ROOT, check=True)


def viewer_starts(screen):
    """Whether Qt can open an OpenGL window, after installing its libraries if this user may."""

    def starts():
        probe = [*screen, PYTHON, "-c", PROBE]
        return shutil.which(probe[0]) and not subprocess.run(probe, capture_output=True).returncode

    if sys.platform != "linux" or starts():
        return True
    if os.geteuid() == 0 and shutil.which("apt-get"):
        quiet = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
        for command in (["update"], ["install", "--yes", *PACKAGES.split()]):
            subprocess.run(["apt-get", "-qq", *command], env=quiet, stdout=subprocess.DEVNULL)
        if starts():
            return True
    print(f"napari cannot open a window here. To mend that: sudo apt-get install {PACKAGES}")
    return False


def demo():
    install("all")
    on_screen = sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))
    to_files = [] if on_screen and viewer_starts([]) else ["--output", "hueseg-demo"]
    return subprocess.call([PYTHON.with_name("hueseg"), "demo", *to_files])


def test(arguments):
    install("dev")
    screen = ["xvfb-run", "-a", "-s", "-screen 0 1366x768x24"] if sys.platform == "linux" else []
    os.environ.pop("QT_QPA_PLATFORM", None)  # a real viewer cannot draw offscreen
    if not viewer_starts(screen):
        if os.environ.get("CI"):
            return 1
        print("Leaving out the tests of the widgets.", flush=True)
        screen, arguments = [], ["-p", "no:pytest-qt", "--ignore", "tests/gui", *arguments]
    return subprocess.call([*screen, PYTHON, "-m", "pytest", *arguments], cwd=ROOT)


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("napari-hueseg needs Python 3.11 or newer.")
    command, *rest = sys.argv[1:] or [""]
    sys.exit(demo() if command == "demo" else test(rest) if command == "test" else __doc__)
