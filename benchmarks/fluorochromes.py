"""MAR and MS/BS from image to animal, on synthetic sections whose truth is known.

python benchmarks/fluorochromes.py [tuning|held-out|study]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from napari_hueseg import Study
from napari_hueseg.assays.inputs import AssayInput
from napari_hueseg.assays.results import measure, pooled
from napari_hueseg.core.roles import Roles
from napari_hueseg.fluorescence.finding import CLASSES, find
from napari_hueseg.image.slide import FluorescenceChannel, Slide
from napari_hueseg.samples import labelled_section

NAMES, ROLES = zip(*CLASSES, strict=True)
SECTIONS = 3

#: For each set: its first seed, and each animal's name and arguments of ``labelled_section``.
SETS = {
    "tuning": (
        0,
        {
            "two colours": {},
            "one colour": {"colours": 1},
            "noisy": {"noise": 8, "blur": 1.5, "distance": 9},
            "channels": {"channels": True},
            "one colour, close": {"colours": 1, "distance": 8, "noise": 5, "blur": 1.2},
            "one colour, uneven": {"colours": 1, "distance": 18, "uneven": 0.45},
            "thin": {"bone_share": 0.15, "distance": 8},
            "broad": {"distance": 30, "width": 4},
        },
    ),
    "held-out": (
        1000,
        {
            "two colours, 15 µm apart": {"distance": 15, "noise": 6, "blur": 1.3, "labelled": 0.4},
            "two colours, 7 µm apart": {"distance": 7, "noise": 5, "blur": 1.2, "labelled": 0.6},
            "two colours, very noisy": {"distance": 11, "noise": 13, "blur": 2.0},
            "two colours, 0.45 µm pixels": {"pixel_size": 0.45, "size": 1400, "distance": 10},
            "two colours, 1.8 µm pixels": {"pixel_size": 1.8, "distance": 14, "blur": 1.6},
            "two colours, dense bone": {"bone_share": 0.55, "distance": 22, "labelled": 0.3},
            "channels, 13 µm apart": {"channels": True, "distance": 13, "noise": 7, "blur": 1.4},
            "one colour, 18 µm apart": {"colours": 1, "distance": 18, "noise": 6, "blur": 1.3},
            "one colour, 13 µm apart": {
                "colours": 1,
                "distance": 13,
                "pixel_size": 0.8,
                "noise": 5,
            },
            "one colour, 8 µm apart": {"colours": 1, "distance": 8, "noise": 5, "blur": 1.2},
            "one colour, 6 µm apart": {
                "colours": 1,
                "distance": 6,
                "pixel_size": 0.55,
                "blur": 0.7,
            },
            "one colour, 10 µm apart, very noisy": {"colours": 1, "distance": 10, "noise": 12},
            "one colour, uneven widths": {"colours": 1, "distance": 14, "uneven": 0.5, "noise": 6},
            "one colour, broad labels": {"colours": 1, "distance": 24, "width": 3, "uneven": 0.3},
            "two colours, broad labels": {"distance": 26, "width": 3.5, "uneven": 0.4, "noise": 7},
            "two colours, thin trabeculae": {"bone_share": 0.13, "distance": 9, "noise": 6},
            "one colour, thin trabeculae": {"colours": 1, "bone_share": 0.16, "distance": 11},
        },
    ),
}


def as_channels(section, noise, seed):
    """A 16-bit channel for each label and one for the tissue, with offsets and bleed-through."""
    mixing = np.array([[20, 1, 4], [3, 9, 1], [0, 0, 30]])
    light = np.tensordot(mixing, section.light, 1)
    light += 400 + np.random.default_rng(seed).normal(size=light.shape) * noise * np.sqrt(
        100 + light / 4
    )
    planes = light.clip(0).astype(np.uint16)
    channels = [FluorescenceChannel(f"C{i}", (1, 1, 1), [p]) for i, p in enumerate(planes)]
    return Slide([section.image], section.pixel_size, tuple(channels))


def errors(first_seed, channels=False, **options):
    """One animal's errors of MAR and MS/BS in per cent, and its flags."""
    measured, truth, flags = [], np.zeros(4), set()
    for seed in range(first_seed, first_seed + SECTIONS):
        section = labelled_section(seed, **options)
        slide = Slide([section.image], section.pixel_size)
        if channels:
            slide = as_channels(section, options.get("noise", 4), seed)
        found = find(slide, Roles.of(ROLES))
        given = AssayInput(
            found.labels[...], NAMES, ROLES, found.pixel_size, present=found.present, interval=1
        )
        measured.append(measure(given))
        flags |= {flag.code for flag in (*found.flags, *measured[-1].flags)}
        surface, double = section.perimeter, section.double
        truth += (
            surface,
            surface * section.mineralising,
            double,
            double * np.nan_to_num(section.distance),
        )
    animal = pooled(measured)
    mar, mineralising = truth[3] / truth[2], truth[1] / truth[0]
    return 100 * (animal["MAR"] / mar - 1), 100 * (animal["M.Pm/B.Pm"] / mineralising - 1), flags


def study_rows():
    """From files and a sheet to the group table, for two groups of three animals."""
    with tempfile.TemporaryDirectory() as scratch:
        study, truth = Study.open(Path(scratch, "study")), {"slow": [], "fast": []}
        sheet = ["slide,animal,group,label interval (days)"]
        for i in range(6):
            group, distance, labelled = ("slow", 10, 0.35) if i < 3 else ("fast", 16, 0.55)
            section = labelled_section(
                2000 + i, distance=distance, labelled=labelled, noise=6, blur=1.3
            )
            Image.fromarray(section.image).save(path := Path(scratch, f"s{i}.png"))
            study.add(path, section.pixel_size)
            sheet.append(f"{path.name},m{i},{group},5")
            truth[group].append((section.distance / 5, section.mineralising))
        (path := Path(scratch, "sheet.csv")).write_text("\n".join(sheet), "utf-8")
        study.read_sheet(path)
        study.measure()
        for row in study.table("group"):
            found = row["MAR mean"], row["M.Pm/B.Pm mean"]
            mar, mineralising = 100 * (found / np.mean(truth[row["group"]], axis=0) - 1)
            yield f"| {row['group']} group | {mar:+.1f}% | {mineralising:+.1f}% | {row['flags']} |"


def main(name="held-out"):
    print("| Sections | MAR | MS/BS | Flags |\n|---|---|---|---|")
    if name == "study":
        print(*study_rows(), sep="\n")
        return
    first_seed, animals = SETS[name]
    for place, (title, options) in enumerate(animals.items()):
        mar, mineralising, flags = errors(first_seed + place * SECTIONS, **options)
        print(f"| {title} | {mar:+.1f}% | {mineralising:+.1f}% | {', '.join(flags)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
