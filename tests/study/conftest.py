import pytest
from scenes import restained, write_slide

import napari_hueseg as hs


@pytest.fixture(scope="session")
def sections():
    return [hs.samples.bone_section("goldner", 256, seed=seed) for seed in range(3)]


@pytest.fixture
def slides(tmp_path, sections):
    (tmp_path / "slides").mkdir()
    return [
        write_slide(tmp_path / "slides" / f"{name}.ome.tif", restained(s.image, 4 * i, 1), levels=1)
        for i, (name, s) in enumerate(zip("abc", sections, strict=True))
    ]


@pytest.fixture
def study(tmp_path, slides, recipe):
    """Three slides with a recipe, not measured yet."""
    made = hs.Study.open(tmp_path / "study")
    made.use_recipe(recipe)
    for slide in slides:
        made.add(slide)
    return made
