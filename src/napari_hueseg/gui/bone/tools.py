"""The Bone widget's steps, and the tools that the user can hold in each."""

from typing import Literal, NamedTuple

type Step = Literal["Teach", "Outline", "Review", "Results"]
type Action = Literal[
    "", "dab", "pick", "delete dab", "draw", "edit", "correct", "count", "label surface"
]

STEPS: tuple[Step, ...] = ("Teach", "Outline", "Review", "Results")
STEP_OF: dict[Action, Step] = {
    "dab": "Teach",
    "pick": "Teach",
    "delete dab": "Teach",
    "draw": "Outline",
    "edit": "Outline",
    "correct": "Review",
    "count": "Review",
    "label surface": "Review",
}
_CORNERS = "Click the corners, and double-click the last."
#: For each kind of shape, napari's tool and what to do with it.
_DRAWING = {
    "area": ("add_polygon", _CORNERS),
    "exclusion": ("add_polygon", _CORNERS),
    "cortex": ("add_polygon", f"Outline the cortex. {_CORNERS}"),
    "band": ("add_polyline", "Click along the growth plate, and double-click at its end."),
    "inset": ("add_polygon", f"Draw the outline to stay inside. {_CORNERS}"),
    "box": ("add_rectangle", "Drag a small rectangle where the middle of the box goes."),
}
_OTHERS: dict[Action, tuple[str, str]] = {
    "": ("pan_zoom", ""),
    "dab": ("paint", "Dab {} in a few places. On brightfield, dabs teach every slide."),
    "pick": ("pan_zoom", "These are the slide's colours. Click on {} for a first mask."),
    "delete dab": ("pan_zoom", "Click a dab to delete it."),
    "edit": ("direct", "Click a shape and drag its corners, or press Delete."),
    "correct": ("paint", "Paint {} over the mask. Corrections change this slide only."),
    "count": ("pan_zoom", "Click to add one of the {}, or click a cell to remove it."),
    "label surface": ("paint", "Drag along the bone's outline."),
}


class Tool(NamedTuple):
    """``subject`` is the name of a class, or a kind of shape or of surface."""

    action: Action = ""
    subject: str = ""

    @property
    def mode(self) -> str:
        """Of the layer that it works in."""
        return self._use[0]

    @property
    def advice(self) -> str:
        return self._use[1].format(self.subject)

    @property
    def _use(self) -> tuple[str, str]:
        return _DRAWING[self.subject] if self.action == "draw" else _OTHERS[self.action]


NO_TOOL = Tool()
