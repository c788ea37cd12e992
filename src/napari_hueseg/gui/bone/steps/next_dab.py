"""Going to the place where a dab would help most."""

import shapely

from napari_hueseg.gui.bone.base import SlideDock
from napari_hueseg.gui.bone.findings import WHITE
from napari_hueseg.gui.bone.layers.drawing import Lines

#: Another slide's best place must be worth this many times more, to be worth leaving this one for.
_WORTH_LEAVING = 1.5
#: How many pixels of the working resolution are in view around a suggested place.
_SPAN = 400


class NextDab:
    """It shows each place once."""

    def __init__(self, dock: SlideDock) -> None:
        self.dock = dock
        self._visited: set[tuple[str, float, float]] = set()
        #: The slide and place to show once that slide is. With no name, the result is awaited.
        self._going: tuple[str, float, float] | None = None

    def suggest(self) -> None:
        """Go to the place that the recipe is least sure of, and that has not been shown yet."""
        dock, shown, review = self.dock, self.dock.slide, self.dock.session.review
        if review is None or shown is None or shown.mask is None:
            return dock.say("Dab some bone and some of the rest first.")
        dock.go_to("Teach")
        if not shown.is_current:
            self._going = "", 0, 0
            return None
        places = [
            (worth * (_WORTH_LEAVING if name == shown.name else 1), name, x, y)
            for name, x, y, worth in review.suggestions()
            if (name, x, y) not in self._visited
        ]
        if not places:
            self._visited.clear()
            return dock.say("No other place is in doubt.")
        self._going = max(places)[1:]
        self._visited.add(self._going)
        return dock.session.choose(self._going[0])

    def draw(self) -> None:
        dock, shown, frame = self.dock, self.dock.slide, self.dock.canvas.frame
        if not (self._going and shown and frame):
            return
        name, x, y = self._going
        if name == shown.name:
            self._going, width = None, frame.placement.shape[1]
            frame.look_at(x, y, _SPAN * width / (shown.mask.shape[1] if shown.mask else width))
            dock.canvas.pointer = Lines(shapely.Point(x, y), WHITE, "dab here")
            dock.say("Dab in the ring, with the class that is really there.")
            dock.session.redraw_soon()
        elif name or shown.is_current or shown.error:
            self._going = None
            if not name and shown.is_current:
                self.suggest()
