"""The manual's examples run, and its links lead somewhere."""

import re
from glob import glob
from pathlib import Path

import pytest
from scenes import hueseg, read_table, write_roi, write_slide

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(language):
    pattern = re.compile(f"```{language}\n(.*?)```", re.DOTALL)
    return [block for page in PAGES for block in pattern.findall(page.read_text("utf-8"))]


def commands(page):
    scripts = re.findall("```sh\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    return re.findall(r"(?m)^hueseg ([^#\n]*)", "".join(scripts))


@pytest.fixture
def study(tmp_path, monkeypatch, section, recipe):
    """The files that the examples name."""
    monkeypatch.chdir(tmp_path)
    for folder in ("slides", "rois"):
        Path(folder).mkdir()
    write_slide(Path("slides/a.tif"), section.image)
    write_slide(Path("slides/b.tif"), section.image[::-1])
    write_roi(Path("rois/a.geojson"), 300)
    recipe.save("goldner.json")


@pytest.mark.parametrize("code", blocks("python"), ids=lambda _: "example")
def test_python_examples(study, code, capsys):
    exec(code, {})
    assert capsys.readouterr().out


@pytest.mark.parametrize("page", [p for p in PAGES if commands(p)], ids=lambda page: page.name)
def test_command_examples(study, page):
    """A page's commands run in order, each in a process of its own."""
    for line in commands(page):
        words = [name for word in line.split() for name in sorted(glob(word)) or [word]]  # noqa: PTH207
        done = hueseg(*words)
        assert done.returncode == 0, done.stderr
        assert "-o" not in words or Path(words[words.index("-o") + 1]).exists()
    if page.name == "walkthrough.md":
        sham, ovx = read_table(Path("demo/results"), "groups.csv")
        assert (sham["n"], ovx["n"], sham["status"]) == ("3", "3", "ok")
        assert float(sham["B.Ar/T.Ar mean"]) > 1.5 * float(ovx["B.Ar/T.Ar mean"])


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links(page):
    for target, heading in re.findall(r"\]\((?!https)([^)#]*)#?([^)]*)", page.read_text("utf-8")):
        file = page.parent / (target or page.name)
        assert file.exists()
        if heading:
            titles = re.findall(r"(?m)^#+ (.*)", file.read_text("utf-8").lower())
            assert heading in (re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles)
