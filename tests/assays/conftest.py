import pytest

from napari_hueseg.assays.cells import fat
from napari_hueseg.measure import masks, perimeter, thickness


@pytest.fixture
def small_blocks(monkeypatch):
    """Call it to have everything that follows cut into many small blocks."""

    def shrink(block=(61, 97)):
        monkeypatch.setattr(masks, "BLOCK", block)
        monkeypatch.setattr(perimeter, "SMALL_BLOCK", block)
        monkeypatch.setattr(fat, "TILE", block, raising=False)
        monkeypatch.setattr(thickness, "FIRST_HALO", 3)

    return shrink
