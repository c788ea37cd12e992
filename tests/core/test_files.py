import os
from pathlib import Path

import pytest

from napari_hueseg.core import files
from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.files import refuse_overwriting, whole_file, write_text


@pytest.fixture
def held(monkeypatch):
    """Refuse some renames as Windows does, while another program has the file open."""
    replace, refusals = Path.replace, {}

    def refusing(source, target):
        if source.parent.name.startswith(files.PARTIAL_PREFIX) and refusals.get(source.name):
            refusals[source.name] -= 1
            raise PermissionError(13, "Access is denied")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", refusing)
    monkeypatch.setattr(files, "_PAUSES", (0, 0))
    return refusals


def test_a_draft_is_made_with_ordinary_permissions(tmp_path):
    (tmp_path / "plain").mkdir()
    with whole_file(tmp_path / "a.txt") as draft:
        draft.write_text("a")
        assert draft.parent.stat().st_mode == (tmp_path / "plain").stat().st_mode
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.txt", "plain"]


def test_content_is_flushed_before_it_takes_the_name(tmp_path, monkeypatch):
    flushed = []
    monkeypatch.setattr(
        os, "fsync", lambda file: flushed.append((os.fstat(file).st_size, final.exists()))
    )
    final = tmp_path / "new" / "a.zarr"
    with whole_file(final) as draft:
        (draft / "0").mkdir(parents=True)
        (draft / "0" / "chunk").write_text("1234567")
    assert (7, False) in flushed


def test_a_file_that_is_held_open_is_waited_for_and_then_named(tmp_path, held):
    held["a.csv"] = 2
    write_text(tmp_path / "a.csv", "old")
    held["a.csv"] = 3
    with pytest.raises(HuesegError, match=r"a\.csv.*open in another program"):
        write_text(tmp_path / "a.csv", "new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_folder_that_cannot_be_replaced_is_put_back(tmp_path, held):
    write_text(tmp_path / "a.zarr" / "0", "old")
    held["a.zarr"] = 3
    with pytest.raises(HuesegError), whole_file(tmp_path / "a.zarr") as draft:
        write_text(draft / "0", "new")
    assert (tmp_path / "a.zarr" / "0").read_text() == "old"


@pytest.mark.parametrize("output", ["in/a.zarr", "in/x/../a.zarr", "in/a.zarr/b.tif", "in"])
def test_an_output_on_an_input_is_refused(tmp_path, output):
    (tmp_path / "in" / "a.zarr").mkdir(parents=True)
    refuse_overwriting(tmp_path / "in" / "a.zarr2", [tmp_path / "in" / "a.zarr"])
    with pytest.raises(HuesegError, match=r"overwrite the input a\.zarr"):
        refuse_overwriting(tmp_path / output, [tmp_path / "in" / "a.zarr"])


def test_another_name_for_an_input_is_refused(tmp_path):
    (tmp_path / "a.tif").touch()
    (tmp_path / "b.tif").hardlink_to(tmp_path / "a.tif")
    with pytest.raises(HuesegError, match="overwrite"):
        refuse_overwriting(tmp_path / "b.tif", [tmp_path / "a.tif"])
