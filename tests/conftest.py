import pytest
from hypothesis import settings
from scenes import dabs

import napari_hueseg as hs

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def unsaved(tmp_path_factory, monkeypatch):
    """Unsaved work goes to a scratch folder, in this process and in those that it starts."""
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("XDG_DATA_HOME", str(home))
    monkeypatch.setattr("platformdirs.user_data_path", lambda name, **_: home / name)


@pytest.fixture(scope="session")
def section():
    return hs.samples.bone_section("goldner", size=512)


@pytest.fixture(scope="session")
def recipe(section):
    return hs.Recipe.from_examples(section.image, dabs(section.truth), hs.samples.NAMES, 2.0)


@pytest.fixture(params=[hs.HueIntensity(), hs.LowFrequency()], ids=["hue", "palette"])
def method(request):
    return request.param
