from functools import partial

import pytest
from qtpy.QtWidgets import QMessageBox
from user import User


@pytest.fixture
def user(viewer, qtbot, monkeypatch):
    monkeypatch.setattr(QMessageBox, "question", lambda *_: QMessageBox.StandardButton.Yes)
    return User(viewer, partial(qtbot.waitUntil, timeout=120_000), "Bone")


@pytest.fixture
def load(user, recipe, tmp_path):
    def run():
        recipe.save(tmp_path / "r.json")
        user.bone.teach.load(tmp_path / "r.json")
        user.wait()

    return run


@pytest.fixture
def taught(user, load, section):
    """A user with a measured image in the viewer."""
    user.viewer.add_image(section.image, scale=(2, 2), units="um", name="a")
    load()
    return user
