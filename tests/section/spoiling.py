"""Ways to spoil a picture. Each gives the new image, and where the old one still shows in it."""

import io

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

GLASS = (243, 242, 244)
PENS = {"green": (30, 130, 90), "blue": (25, 50, 160), "black": (28, 26, 32)}


def on_glass(image, share, colour=GLASS, noise=1.5, place=(0.4, 0.6)):
    """The image as a share of a larger scan."""
    shape = [round(side / share**0.5) for side in image.shape[:2]]
    grain = np.random.default_rng(0).normal(colour, noise, (509, 503, 3)).round().clip(0, 255)
    scan = np.tile(grain.astype(np.uint8), (shape[0] // 509 + 1, shape[1] // 503 + 1, 1))
    scan, shown = scan[: shape[0], : shape[1]].copy(), np.zeros(shape, bool)
    top, left = (
        round((new - old) * at) for new, old, at in zip(shape, image.shape, place, strict=False)
    )
    window = np.s_[top : top + image.shape[0], left : left + image.shape[1]]
    scan[window], shown[window] = image, True
    return scan, shown


def bordered(image, widths=((40, 40), (40, 40)), level=0):
    padded = np.pad(image, (*widths, (0, 0)), constant_values=level)
    return padded, np.pad(np.ones(image.shape[:2], bool), widths)


def with_missing_tiles(image):
    """Black blocks in a corner and in the middle."""
    shown, side = np.ones(image.shape[:2], bool), min(image.shape[:2]) // 6
    shown[:side, : 2 * side] = shown[: 2 * side, :side] = False
    shown[3 * side : 4 * side, 3 * side : 4 * side] = False
    return image * shown[..., None], shown


def through_eyepiece(image, level=10, blur=1.5, radius=0.48):
    y, x = np.indices(image.shape[:2])
    height, width = image.shape[:2]
    shown = np.hypot(y - height / 2, x - width / 2) < radius * min(height, width)
    lit = ndimage.gaussian_filter(shown * 1.0, blur)[..., None]
    surround = np.random.default_rng(0).normal(level, 1.5, image.shape)
    return (lit * image + (1 - lit) * surround).round().clip(0, 255).astype(np.uint8), shown


def stroke(shape, points, width):
    """The mask of a line through (x, y) points, given as shares of the picture."""
    canvas = Image.new("L", shape[1::-1])
    path = [(x * shape[1], y * shape[0]) for x, y in points]
    ImageDraw.Draw(canvas).line(path, fill=255, width=width, joint="curve")
    return ndimage.gaussian_filter(np.asarray(canvas) / 255, 1) > 0.5


def wave(left, right, y, height=0.03):
    return [(x, y + height * np.sin(14 * x)) for x in np.linspace(left, right, 60)]


def inked(image, mask, colour, opaque=False):
    """Ink filters the light that the tissue lets through, unless it is opaque."""
    cover = ndimage.gaussian_filter(mask * np.float32(1), 0.7)[..., None]
    under = 1 if opaque else image / np.float32(245)
    return (image * (1 - cover) + cover * under * colour).round().clip(0, 255).astype(np.uint8)


def with_scale_bar(image):
    """A black bar with its length written over it, at the bottom right."""
    picture = Image.fromarray(image)
    width, height = picture.size
    draw = ImageDraw.Draw(picture)
    draw.rectangle((0.75 * width, 0.96 * height, 0.95 * width, 0.972 * height), fill="black")
    draw.text((0.8 * width, 0.92 * height), "500 um", fill="black", font_size=height // 35)
    return np.array(picture)


def folded(image, mask):
    """A second layer of the section, from a little way off, lies over the mask."""
    second = np.roll(image, (37, 53), (0, 1)) / 245
    return np.where(mask[..., None], image * second.clip(max=1), image).astype(np.uint8)


def vignetted(image, corners=0.5, power=2):
    y, x = np.ogrid[-1 : 1 : image.shape[0] * 1j, -1 : 1 : image.shape[1] * 1j]
    light = 1 - (1 - corners) * ((x * x + y * y) / 2) ** (power / 2)
    return (image * light[..., None]).round().astype(np.uint8)


def as_jpeg(image, quality=75):
    file = io.BytesIO()
    Image.fromarray(image).save(file, "JPEG", quality=quality)
    return np.array(Image.open(file))


def rescanned(image, matrix):
    """Under a (4, 3) affine map of optical density, as between two scanners or stainings."""
    matrix = np.float32(matrix)
    density = -np.log((image + np.float32(1)) / 256) @ matrix[:3] + matrix[3]
    return (256 * np.exp(-density) - 1).round().clip(0, 255).astype(np.uint8)
