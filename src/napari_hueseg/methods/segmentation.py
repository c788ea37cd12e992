"""``segment``: fit and predict in one call, with everything else that the result can show."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.types import AnyArray, Array, PixelSize
from napari_hueseg.image.polygons import Roi
from napari_hueseg.image.slide import Slide
from napari_hueseg.image.source import Source
from napari_hueseg.methods import maps
from napari_hueseg.methods.areas import AreaCounter, Row, area_rows, planes_summed
from napari_hueseg.methods.classes import Classes
from napari_hueseg.methods.compare import explanation
from napari_hueseg.methods.hue_intensity import HueIntensity, HueIntensityModel
from napari_hueseg.methods.hue_intensity.memberships import Fuzzy
from napari_hueseg.methods.model import Method, Model, colour_source
from napari_hueseg.methods.regions import find_regions


@dataclass(frozen=True, eq=False)
class Segmentation:
    """The result of ``segment``.

    Arrays are NumPy for an image in memory and Dask for a lazy one. The maps are computed when
    they are first asked for, and are NaN where the image is masked.
    """

    model: Model
    source: Source = field(repr=False)
    #: uint8 (..., H, W): classes from 1, dark to light; 0 is masked, transparent, NaN or fill.
    labels: AnyArray = field(repr=False)
    #: Micrometres per pixel, if the image was a ``Slide`` that has a scale.
    pixel_size: PixelSize = None

    @property
    def palette(self) -> Array:
        """(n, 3) uint8: the colour of each class."""
        return self.model.palette

    @cached_property
    def explanation(self) -> str:
        """One line on what decided the result. For both channels it is ``compare``'s verdict."""
        return explanation(self.model, self.source)

    @property
    def notices(self) -> tuple[str, ...]:
        """Anything the user should know, such as that there are fewer classes than asked for."""
        return self.model.notices

    @cached_property
    def intensity(self) -> AnyArray:
        """I, from 0 to 1."""
        return self.source.run(maps.INTENSITY)

    @cached_property
    def hue(self) -> AnyArray:
        """H in radians from red through green to blue, and NaN for a pure grey."""
        return self.source.run(maps.HUE)

    @cached_property
    def memberships(self) -> AnyArray:
        """(..., H, W, n): each pixel's grade in each class. They sum to 1."""
        return self.source.run(maps.grades(self.model, self.model.class_memberships))

    @cached_property
    def intensity_memberships(self) -> AnyArray:
        """(..., H, W, n): the paper's grades in the classes of the intensity histogram."""
        return self.source.run(maps.grades(self.model, self._fuzzy.of_intensity))

    @cached_property
    def hue_memberships(self) -> AnyArray:
        """(..., H, W, n): the paper's grades in the classes of the hue histogram."""
        return self.source.run(maps.grades(self.model, self._fuzzy.of_hue))

    @cached_property
    def low_passed(self) -> AnyArray:
        """uint8 RGB: the image as the classifier saw it."""
        return self.source.run(maps.low_passed(self.model))

    @cached_property
    def borders(self) -> AnyArray:
        """Boolean lines between the classes."""
        return self.source.run(maps.borders(self.model))

    def areas(
        self,
        pixel_size: PixelSize = None,
        *,
        names: Sequence[str] | None = None,
        background: str | None = None,
        rois: Sequence[Roi] = (),
        by_plane: bool = False,
    ) -> list[Row]:
        """Measure the classes.

        Parameters
        ----------
        pixel_size
            Micrometres, in place of a slide's own.
        names
            One for each class. Classes of one name are merged.
        background
            The name of the class that shares leave out.
        rois, by_plane
            Give rows for each "roi", and for each "plane" of a stack.

        Returns
        -------
        list of dict
            For each class its "class" name, "colour", "pixels", "area mm2" (NaN with no pixel
            size) and "share %" (NaN for the background).
        """
        count = len(self.palette)
        if names is not None and len(names) != count:
            raise HuesegError(f"There are {count} classes but {len(names)} names.")
        classes = Classes(tuple(names or Classes.numbered(count).names), background)
        labels = self.source.map(self.model.labeller) if self.source.lazy else self.labels
        counts = AreaCounter(labels, rois).counts()
        return area_rows(
            counts if by_plane else planes_summed(counts),
            classes,
            self.model.colours(classes),
            self.pixel_size if pixel_size is None else pixel_size,
        )

    def regions(self, coarseness: float = 1.0) -> Array:
        """Connected regions numbered from 1, with slivers and splits by shading merged away.

        A larger ``coarseness`` gives fewer regions, and 0 merges none.

        Returns
        -------
        (..., H, W) array of unsigned int
            In memory, and 0 where the label is 0.
        """
        return find_regions(self.source, self.labels, coarseness)

    @property
    def _fuzzy(self) -> Fuzzy:
        if not isinstance(self.model, HueIntensityModel):
            raise HuesegError("Only HueIntensity has hue and intensity memberships.")
        return self.model.fuzzy


def segment(
    image: AnyArray | Slide,
    method: Method | Model | None = None,
    mask: AnyArray | None = None,
    *,
    white: float | None = None,
) -> Segmentation:
    """Segment an image by colour.

    Parameters
    ----------
    image : (..., H, W, 3|4) or (H, W) array, or Slide
        Colours or grey of any number type, in memory or lazy, or what ``open_image`` returns.
        Leading axes are a stack, whose planes share one model.
    method : HueIntensity, LowFrequency or Model, optional
        ``HueIntensity()`` by default. A model that has been fitted is applied as it is.
    mask : (H, W) or (..., H, W) array, optional
        Pixels where it is 0 are left out of the fit and labelled 0. Give ``find_section(image)``
        to segment only the tissue.
    white : float, optional
        The value that means full brightness. By default a model's own, or judged from the image.

    Returns
    -------
    Segmentation
        The (..., H, W) labels, the model, and the maps that explain them.

    See Also
    --------
    HueIntensity, LowFrequency : The two methods, with their papers.

    Examples
    --------
    >>> from napari_hueseg.samples import stained_section
    >>> result = segment(stained_section())
    >>> result.labels.shape
    (512, 512)
    >>> [row["class"] for row in result.areas()]
    ['class 1', 'class 2', 'class 3']
    """
    method = HueIntensity() if method is None else method
    if isinstance(method, type) or not isinstance(method, Model | Method):
        raise HuesegError(f"method must be HueIntensity() or LowFrequency(), not {method!r}.")
    if isinstance(method, Model) and white is None:
        source = method.source_of(image, mask)
    else:
        source = colour_source(image, mask, white)
    model = method if isinstance(method, Model) else method.fit_together([source])
    size = image.pixel_size if isinstance(image, Slide) else None
    return Segmentation(model, source, source.run(model.labeller), size)
