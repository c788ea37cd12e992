import numpy as np
from scenes import stripes

import napari_hueseg as hs
from napari_hueseg.image.source import Source
from napari_hueseg.methods import maps
from napari_hueseg.methods.classes import Classes

EOSIN, HAEMATOXYLIN, GLASS = (225, 130, 190), (130, 70, 160), (241, 240, 242)


def test_close_hues_are_drawn_far_apart_and_glass_is_an_even_grey():
    source = Source.of(stripes([EOSIN, HAEMATOXYLIN, GLASS], [30, 30, 200], noise=2)[0])
    shown = maps.hue_map(source)
    picture = shown.picture(source).astype(float)
    eosin, nuclei = picture[:, 5:25].mean(axis=(0, 1)), picture[:, 35:55].mean(axis=(0, 1))
    assert np.linalg.norm(eosin - nuclei) > 250
    assert np.abs(picture[:, 70:] - 225).max() < 25
    low, _, high = (int(words[:-1]) for words in shown.key.ticks.values())
    assert 270 < low < 285 < 315 < high < 330


def test_a_merged_class_has_the_summed_memberships(section):
    result = hs.segment(section.image)
    merged, other = maps.membership_maps(result.model, Classes(("a", "b", "a")))
    assert (merged.name, other.name) == ("a membership", "b membership")
    expected = result.memberships[..., [0, 2]].sum(axis=-1)
    np.testing.assert_allclose(result.source.run(merged.local), expected, atol=1e-6)
