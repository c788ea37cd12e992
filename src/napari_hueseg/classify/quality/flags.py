"""The reasons that a recipe gives for checking a result. ``checks`` decides when."""

from napari_hueseg.core.flags import Flag

Places = tuple[tuple[float, float], ...]


def bone_guessed(name: str) -> Flag:
    return Flag(
        "bone-guessed",
        f'"{name}" is measured as bone only because it came first in an older recipe. '
        'If that is right, call it "bone" or set "bone_guessed" to false in the recipe\'s file. '
        'If not, give the role "bone" to the right class.',
    )


def no_scale() -> Flag:
    return Flag(
        "no-scale",
        "The pixel size is not known, so results are in pixels and the slide was taken to have "
        "the taught magnification. Enter its pixel size.",
    )


def recipe_without_scale() -> Flag:
    return Flag(
        "recipe-without-scale",
        "The recipe was taught without a pixel size, so it cannot tell whether this slide has "
        "the same magnification. Enter the taught slide's pixel size and teach it again.",
    )


def too_coarse(size: float, wanted: float) -> Flag:
    return Flag(
        "too-coarse",
        f"At {size:.3g} µm per pixel the scan is much coarser than the recipe's {wanted:.3g} µm, "
        "so fine structure is lost. Use a finer scan, or teach a recipe at this resolution.",
    )


def absent(name: str) -> Flag:
    return Flag(
        "class-absent",
        f"Little or no {name} was found. If the slide has some, dab on it.",
    )


def stain_differs() -> Flag:
    return Flag(
        "stain-differs",
        "The stain is too unlike the taught ones for the recipe to follow. "
        "Check that this is the right stain, and dab each class on this slide.",
    )


def unfamiliar(share: float, places: Places = ()) -> Flag:
    return Flag(
        "unfamiliar-tissue",
        f"About {share:.0%} of the section looks like nothing on the taught slides. "
        "Look there, and dab it with its class or exclude it.",
        places,
    )


def out_of_focus(share: float, places: Places) -> Flag:
    return Flag(
        "out-of-focus",
        f"About {share:.0%} of the section is less sharp than the taught slides, and blurred "
        "marrow can pass for bone. Scan it again, exclude that part, or check it and dab on it.",
        places,
    )


def uncertain(name: str, share: float, places: Places = ()) -> Flag:
    return Flag(
        "uncertain",
        f"Here {name} is hard to tell from the rest, and its area could be off by {share:.0%}. "
        "Look at the mask, and dab where it is wrong.",
        places,
    )


def outvoted(places: Places) -> Flag:
    return Flag(
        "dab-outvoted",
        "The mask goes against a dab on this slide. Erase that dab if it is wrong. "
        "If it is right, add one or two more near it.",
        places,
    )


def two_tissues(name: str, places: Places = ()) -> Flag:
    return Flag(
        "two-tissues",
        f"Some of what was taken as {name} does not look like the {name} that was taught. "
        "If it is another tissue, dab it with its class.",
        places,
    )
