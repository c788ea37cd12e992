"""What the accuracy benchmarks share: the data's layout, the stain drift and Dice."""

import zlib
from pathlib import Path

import numpy as np
from PIL import Image


def labelled_sets(data):
    """{set: [(name, RGB image, mask)]} for each folder with ``images`` and ``masks``."""
    sets = {}
    for masks in sorted(Path(data).glob("*/masks")):
        files = {file.stem: file for file in masks.iterdir()}
        if any(file.suffix == ".npz" for file in files.values()):  # regions, not a target
            continue
        sets[masks.parent.name] = [
            (
                f"{masks.parent.name}/{file.stem}",
                np.array(Image.open(file).convert("RGB")),
                np.array(Image.open(files[file.stem])),
            )
            for file in sorted((masks.parent / "images").iterdir())
        ]
    return sets


def seeded(name, seed):
    return np.random.default_rng([zlib.crc32(name.encode()), seed])


def drifted(image, rng):
    """Another batch of reagent on another microscope."""
    density = -np.log((image + 1.0) / 256)
    turn, strength = np.radians(rng.uniform(-25, 25)), np.exp(rng.uniform(-0.5, 0.5))
    grey = density.mean(axis=2, keepdims=True)
    sideways = np.cross(np.ones(3) / np.sqrt(3), density)
    density = (grey + (density - grey) * np.cos(turn) + sideways * np.sin(turn)) * strength
    y, x = np.ogrid[-1 : 1 : image.shape[0] * 1j, -1 : 1 : image.shape[1] * 1j]
    light = rng.uniform(0.85, 1, 3) * (1 - rng.uniform(0, 0.15) * (x * x + y * y))[..., None]
    return ((256 * np.exp(-density) - 1).clip(0, 255) * light).round().astype(np.uint8)


def dice(found, mask):
    """Of a boolean result against a mask in which 1 is the target and 0 is not scored."""
    found, target = found & (mask > 0), mask == 1
    return 2 * (found & target).sum() / max(found.sum() + target.sum(), 1)


def best_class(labels, mask):
    """The Dice of the best single class, which is what one click gives, and that class."""
    return max((dice(labels == label, mask), label) for label in np.unique(labels))


def print_table(header, rows):
    """Markdown."""
    for cells in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(f"{c:.3f}" if isinstance(c, float) else str(c) for c in cells), "|")
    print(flush=True)


def restained_otherwise(image, rng):
    """A drift that a recipe does not model: each stain has its own strength, then a gamma."""
    density = -np.log((image + 1.0) / 256)
    flat = density.reshape(-1, 3)[::7]
    flat = flat[flat.sum(axis=1) > np.quantile(flat.sum(axis=1), 0.25) - 1e-9]
    # The stains are the extreme directions in the plane that the densities lie near.
    plane = np.linalg.eigh(flat.T @ flat)[1][:, :0:-1]
    plane *= np.sign(plane[:, 0].sum())
    angles = np.quantile(np.arctan2(*(flat @ plane).T[::-1]), [0.01, 0.99])
    stains = plane @ np.array([np.cos(angles), np.sin(angles)])
    amounts = density @ np.linalg.pinv(stains).T
    density = density + amounts * (np.exp(rng.uniform(-0.35, 0.35, 2)) - 1) @ stains.T
    light = np.exp(-density).clip(0, 1) ** np.exp(rng.uniform(-0.1, 0.1))
    return (255 * light ** np.exp(rng.uniform(-0.15, 0.15, 3))).round().astype(np.uint8)
