"""A section as bytes."""

import pytest
from section import spoiling as spoil

from napari_hueseg.image.slide import Slide
from napari_hueseg.samples import bone_slide
from napari_hueseg.section.outline import survey
from napari_hueseg.section.result import Section, combined, flag_for


def test_a_section_comes_back_from_its_bytes():
    image, _ = spoil.bordered(spoil.vignetted(bone_slide(size=256).image))
    section = combined(
        [survey(Slide([image])), Section(flags=(flag_for("no-marrow", (1 / 3, 2)),))]
    )
    content = section.to_bytes()
    back = Section.from_bytes(content)
    assert all(vars(section).values())
    assert vars(back) == vars(section)
    assert back.to_bytes() == content
    assert len(content) < 10_000
    assert Section.from_bytes(Section().to_bytes()).outline.is_empty
    with pytest.raises(ValueError, match="damaged"):
        Section.from_bytes(content[:-9])
