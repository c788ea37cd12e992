import numpy as np

from napari_hueseg.image.color.overlay import class_colours


def test_colours_are_distinct_and_do_not_depend_on_the_count():
    assert len(np.unique(class_colours(64), axis=0)) == 64
    np.testing.assert_array_equal(class_colours(3), class_colours(9)[:3])


def test_colours_avoid_the_stain_and_those_that_are_taken():
    yellow, cyan = class_colours(2).tolist()
    chosen = class_colours(3, np.full((9, 9, 3), (240, 220, 20)), [cyan]).tolist()
    assert yellow not in chosen
    assert cyan not in chosen
    assert len(set(map(tuple, chosen))) == 3
