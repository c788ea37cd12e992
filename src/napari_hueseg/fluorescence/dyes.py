"""The fluorochromes of a slide, and the lines that each of them draws."""

from dataclasses import dataclass, replace

import numpy as np

from napari_hueseg.core.types import Array
from napari_hueseg.fluorescence import tracing
from napari_hueseg.fluorescence.colours import label_colours
from napari_hueseg.fluorescence.glow import Glow
from napari_hueseg.fluorescence.lines import Lines, lines_in
from napari_hueseg.image.marks import Marks

#: In µm: how far to either side a label may reach, and the shortest piece that counts. Both grow
#: where the labels are broad, to these multiples of their width.
_REACH, _SHORTEST = 16.0, 9.0
_REACH_WIDTHS, _SHORTEST_WIDTHS = 3.0, 1.5
#: The greatest usual width of the labels, in pixels.
_WIDEST = 32.0
#: A line is followed for so many reaches while it keeps this share of the least height, and two
#: that have run together for the third number of reaches.
_FOLLOWED, _FADED, _MERGED = 2, 0.5, 4
#: The Gaussian that takes the noise off a line: at least in pixels, and as a share of its width.
_SIGMA, _SIGMA_WIDTHS = 0.8, 0.15
#: The share of the noise that the least Gaussian leaves. Coarse noise is no weaker in a JPEG.
_NOISE_LEFT = 1 / (2 * np.sqrt(np.pi) * _SIGMA)
#: A label stands higher than this many times the noise, and these shares of the bone's glow and of
#: a usual label of its colour.
_OVER_NOISE, _OVER_GLOW, _OF_USUAL = 6.0, 0.5, 0.3
#: A line's own colour gives at least this share of the light that it adds.
_OWN = 0.35
#: In a photograph, light is grey if its least colour is this share of its greatest.
_GREY = 0.7
#: Lines of two colours whose middles are nearer than this many pixels are one line.
_RESOLVED = 1.0


@dataclass(frozen=True, eq=False)
class Dyes:
    """No colour, one or two."""

    glow: Glow
    #: (n, planes) unit vectors, in units of the noise.
    colours: Array
    #: (n,): the least height of a line of each.
    least: Array
    #: The colours of any further labels, which are left out.
    others: tuple[Array, ...] = ()
    #: A usual line's width at half height in pixels, and its height times that.
    width: float = 0.0
    flux: float = np.inf

    @classmethod
    def fit(cls, glow: Glow, sample: list[tuple[Array, Array]], dabs: list[Marks]) -> Dyes:
        """``dabs`` has those of the first label and of the second, at the working resolution."""
        each_plane = cls._of(glow, np.eye(len(glow.noise)))
        seen = [each_plane._line_colours(*window) for window in sample]
        dabbed = [each_plane._dabbed_colour(marks) for marks in dabs]
        colours, others = label_colours(np.vstack(seen), dabbed, glow)
        dyes = replace(cls._of(glow, colours), others=others)._fitted_to(sample)
        if dyes.reach > each_plane.reach:  # broad labels were measured too low and too narrow
            dyes = dyes._fitted_to(sample)
        least = dyes.least.copy()
        # A dab on a faint label lowers the threshold of its colour.
        for colour in (colour for colour in dabbed if colour is not None):
            i = int(np.argmax(dyes.colours @ colour))
            least[i] = max(min(least[i], np.linalg.norm(colour) / 2), _OVER_NOISE * _NOISE_LEFT)
        return replace(dyes, least=least)

    @classmethod
    def _of(cls, glow: Glow, colours: Array) -> Dyes:
        noise = _NOISE_LEFT * np.linalg.norm(np.linalg.pinv(colours), axis=0)
        shine = abs(colours @ ((glow.tissue - glow.ground) / glow.noise))
        return cls(glow, colours, np.maximum(_OVER_NOISE * noise, _OVER_GLOW * shine))

    def _fitted_to(self, sample: list[tuple[Array, Array]]) -> Dyes:
        """With the height and width of the lines that are found in a sample."""
        found: list[list[Array]] = [[] for _ in self.colours]
        for light, scanned in sample:
            for parts, line in zip(found, self.lines(light), strict=True):
                parts.append(np.array(line)[:, _along_middle(line) & scanned])
        by_colour = [Lines(*np.hstack(parts)) for parts in found]
        height, _, width, _ = np.hstack([np.empty((4, 0)), *map(np.array, by_colour)])
        usual = [_usual(line.height, line.height) for line in by_colour]
        return replace(
            self,
            least=np.maximum(self.least, _OF_USUAL * np.array(usual)),
            width=min(_usual(width, height), _WIDEST),
            flux=_usual(width * height, height),
        )

    @property
    def reach(self) -> int:
        return round(max(self.glow.planes.pixels(_REACH), _REACH_WIDTHS * self.width, 6))

    @property
    def halo(self) -> int:
        return (4 + _FOLLOWED + _MERGED * (len(self.colours) == 1)) * self.reach + 8

    @property
    def _sigma(self) -> float:
        return max(_SIGMA, _SIGMA_WIDTHS * self.width)

    def lines(self, light: Array) -> list[Lines]:
        """The lines of each colour, as they are drawn."""
        unmixing, found = np.linalg.pinv(self.colours).T.astype(np.float32), []
        shortest = round(max(self.glow.planes.pixels(_SHORTEST), _SHORTEST_WIDTHS * self.width, 6))
        over_bone = self._over_bone(light)
        added = self._added_light(over_bone)
        for i, (weights, least) in enumerate(zip(unmixing, self.least.tolist(), strict=True)):
            # Nothing darker than bone is a label, so neither is a thin trabecula.
            plane = np.tensordot(weights, over_bone, 1).clip(0)
            noise = float(_NOISE_LEFT * np.linalg.norm(weights))
            lines = lines_in(plane, _FADED * least, noise, self.reach, self._sigma / _SIGMA)
            is_label = lines.height > 0
            if self.glow.planes.is_colour:  # grey lines are the walls of fat cells, edges and dirt
                is_label &= over_bone.min(axis=0) < _GREY * over_bone.max(axis=0)
            is_label[is_label] = self._has_colour(i, added[:, is_label], unmixing)
            lines = lines._replace(height=lines.height * is_label)
            if len(self.colours) == 1 and self.width:
                lines = tracing.parted(lines, self.width, self.flux, _MERGED * self.reach)
            found.append(tracing.traced(lines, least, shortest, _FOLLOWED * self.reach))
        return found

    def _has_colour(self, index: int, added: Array, unmixing: Array) -> Array:
        """Which of (planes, n) pixels on lines have one of the colours, alone or with another."""
        amounts = (unmixing @ added).clip(0)
        has = amounts[index] > _OWN * amounts.sum(axis=0)
        for other in self.others:
            has &= other @ added < (self.colours @ added).max(axis=0)
        return np.asarray(has)

    def labels(self, light: Array) -> Array:
        """uint8 (h, w): 1 along the middle of a line of the first colour, and 2 of the second."""
        lines = self.lines(light)
        out = np.zeros(light.shape[1:], np.uint8)
        for label, line in enumerate(lines, 1):
            out[line.height > 0] = label
        if len(lines) == 2:
            first, second = lines
            # A bright label shows in the other colour too, where it has the same middle.
            is_one = abs(first.offset - second.offset) < _RESOLVED
            brighter = first.height > second.height
            nearer = abs(first.offset) < abs(second.offset)
            out[(first.height > 0) & np.where(is_one, brighter, nearer)] = 1
        return out

    def _over_bone(self, light: Array) -> Array:
        """The smoothed light less that of bone, in units of the noise."""
        from scipy import ndimage

        bone, noise = (
            v.astype(np.float32)[:, None, None] for v in (self.glow.tissue, self.glow.noise)
        )
        smooth = ndimage.gaussian_filter(light, self._sigma, axes=(1, 2))
        return np.asarray((smooth - bone) / noise)

    def _added_light(self, over_bone: Array) -> Array:
        """(planes, h, w): what each thin bright thing adds to its surroundings."""
        from scipy import ndimage

        added = ndimage.white_tophat(over_bone.clip(0), (1, *[2 * self.reach + 1] * 2))
        return np.asarray(ndimage.uniform_filter(added, 3, axes=(1, 2)))

    def _line_colours(self, light: Array, scanned: Array) -> Array:
        on_line = np.any([_along_middle(line) for line in self.lines(light)], 0)
        return np.asarray(self._added_light(self._over_bone(light))[:, on_line & scanned].T)

    def _dabbed_colour(self, marks: Marks) -> Array | None:
        """The light of the brightest spot near each dabbed pixel, of which some are taken."""
        colours = []
        for light, (y, x), _ in self.glow.planes.around(marks, 24, 2 * self.reach + 8):
            near = self._added_light(self._over_bone(light))[
                :, max(y - 2, 0) : y + 3, max(x - 2, 0) : x + 3
            ]
            near = near.reshape(len(near), -1)
            colours.append(near[:, near.sum(axis=0).argmax()])
        colour = np.mean(colours, axis=0) if colours else np.zeros(1)
        return colour if colour.any() else None


def _along_middle(line: Lines) -> Array:
    return np.asarray((line.height > 0) & (abs(line.offset) < 0.5))


def _usual(values: Array, weights: Array) -> float:
    """The weighted median, or 0 if there are no values."""
    if not len(values):
        return 0.0
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))
