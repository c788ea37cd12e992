"""Set up an environment in .venv, then run the demo or the tests. It needs only Python and pip.

python scripts/run.py demo
python scripts/run.py test [pytest arguments]

Any Python from 3.8 on can run this. uv finds or downloads the one in .python-version.
"""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROGRAMS = "Scripts" if os.name == "nt" else "bin"
PYTHON = ROOT / ".venv" / PROGRAMS / "python"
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


def succeeds(*command):
    return (
        shutil.which(str(command[0]))
        and not subprocess.run(command, capture_output=True).returncode
    )


def run(*command):
    if subprocess.call(command, cwd=ROOT):
        sys.exit("The environment could not be set up. The cause is above.")


def find_uv():
    """A uv of the project's own, so that nothing is installed outside this folder."""
    programs = ROOT / ".uv" / PROGRAMS
    if not succeeds(programs / "uv", "--version"):
        print("Installing uv into .uv.", flush=True)
        venv.create(programs.parent, clear=True, with_pip=True)
        run(programs / "python", "-m", "pip", "install", "--quiet", "--only-binary=:all:", "uv")
    return programs / "uv"


def install(extra):
    uv, version = find_uv(), (ROOT / ".python-version").read_text().strip()
    if not succeeds(PYTHON, "-c", f"import sys; assert sys.version.startswith('{version}.')"):
        print(f"Making .venv with Python {version}.", flush=True)
        shutil.rmtree(ROOT / ".venv", ignore_errors=True)
        run(uv, "venv", "--python", version, ".venv")
    print("Installing into .venv.", flush=True)
    options = "--only-binary=:all:", "--no-binary=napari-hueseg", "--compile-bytecode"
    run(uv, "pip", "install", "--python", ".venv", *options, "--editable", f".[{extra}]")


def viewer_starts(screen):
    """Whether Qt can open an OpenGL window, after installing its libraries if this user may."""
    probe = [*screen, PYTHON, "-c", PROBE]
    if sys.platform != "linux" or succeeds(*probe):
        return True
    if os.geteuid() == 0 and shutil.which("apt-get"):
        quiet = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
        for command in (["update"], ["install", "--yes", *PACKAGES.split()]):
            subprocess.run(["apt-get", "-qq", *command], env=quiet, stdout=subprocess.DEVNULL)
        if succeeds(*probe):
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
    command, *rest = sys.argv[1:] or [""]
    sys.exit(demo() if command == "demo" else test(rest) if command == "test" else __doc__)
