"""The manual's examples run, and its links lead somewhere."""

import re
from pathlib import Path

import pytest
from scenes import write_roi, write_slide
from typer.testing import CliRunner

from napari_hueseg.cli import app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    pattern = re.compile(f"```{language}\n(.*?)```", re.DOTALL)
    return [block for page in PAGES for block in pattern.findall(page.read_text("utf-8"))]


@pytest.fixture
def study(tmp_path, monkeypatch, section, recipe):
    """The files that the examples name."""
    monkeypatch.chdir(tmp_path)
    for folder in ("slides", "rois"):
        Path(folder).mkdir()
    write_slide(Path("slides/a.tif"), section.image)
    write_roi(Path("rois/a.geojson"), 300)
    recipe.save("goldner.json")


@pytest.mark.parametrize("code", blocks("python"), ids=lambda _: "example")
def test_python_examples(study, code, capsys):
    exec(code, {})
    assert capsys.readouterr().out


@pytest.mark.parametrize("line", re.findall(r"(?m)^hueseg (.*)", "".join(blocks("sh"))))
def test_command_examples(study, line):
    words = line.replace("*", "a").split()
    assert CliRunner().invoke(app, words, catch_exceptions=False).exit_code == 0
    assert Path(words[words.index("-o") + 1]).exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    targets = re.findall(r"\]\((?!https)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
