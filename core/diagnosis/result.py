"""A result as data: statuses, reason codes and numbers, which msgspec can store and load."""

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct, structs

from ..io.photos import Box
from ..messages import SOURCE_LANGUAGE, use_language
from ..taxonomy.labels import Label

Status = Literal["diagnosed", "uncertain", "unsupported", "unreadable"]
Reason = Literal[
    "unreadable",
    "not_a_leaf",
    "uncovered_crop",
    "wrong_crop",
    "single_class",
    "unlisted_condition",
    "too_small",
    "too_dark",
    "blurred",
    "no_colour",
    "unfamiliar",
    "crop_in_doubt",
    "unreliable_model",
    "low_confidence",
    "health_in_doubt",
    "photos_disagree",
]
DEFECTS = ("too_small", "too_dark", "blurred", "no_colour")
_WITHOUT_CANDIDATES = ("unlisted_condition", "photos_disagree")


class Candidate(Label, frozen=True):
    """A class with its calibrated probability."""

    probability: float

    @property
    def label(self) -> str:
        return self.name


class LeafResult(Struct, frozen=True, kw_only=True):
    status: Status
    reasons: tuple[Reason, ...] = ()
    """Why it is not `diagnosed`, the main reason first."""
    affected: bool | None = None
    """True if surely not healthy, whatever it has; False if surely healthy."""
    top: tuple[Candidate, ...] = ()
    """The best three classes, whatever the status."""
    likely_crop: str | None = None
    crop_labels: tuple[Label, ...] = ()
    """All the classes that the model has for the crop of `top[0]`."""
    box: Box | None = None
    """None if no leaf was found, so that the whole photo was read."""
    model: str | None = None
    model_version: str | None = None

    @property
    def reason(self) -> Reason | None:
        return next(iter(self.reasons), None)

    @property
    def answer(self) -> Candidate | None:
        """The class to act on; None unless the status is `diagnosed`."""
        return self.top[0] if self.status == "diagnosed" else None

    def to_dict(self) -> dict[str, Any]:
        top = [{"label": c.label, "probability": round(c.probability, 6)} for c in self.top]
        verdict = {"status": self.status, "reason": self.reason, "affected": self.affected}
        return {"box": self.box and list(self.box), **verdict, "top": top}


class FileError(Struct, frozen=True):
    file: str
    code: str
    detail: str
    """As in `UnreadablePhoto`."""


class PlantSummary(Struct, frozen=True):
    """How several photos of one plant were combined."""

    used_count: int
    photo_count: int
    conflicting: tuple[Label, ...] = ()


class PhotoResult(Struct, frozen=True, kw_only=True):
    """The record of one photo, or of one plant. Its verdict is that of its first leaf."""

    file: str
    leaves: tuple[LeafResult, ...] = ()
    """Empty if the file is unreadable."""
    chosen_crop: str | None = None
    covered_crops: tuple[str, ...] = ()
    errors: tuple[FileError, ...] = ()
    """The files that could not be read."""
    plant: PlantSummary | None = None
    taken: datetime | None = None
    position: tuple[float, float] | None = None
    """Latitude and longitude in degrees."""

    @property
    def leaf(self) -> LeafResult:
        unreadable = LeafResult(status="unreadable", reasons=("unreadable",))
        return self.leaves[0] if self.leaves else unreadable

    @property
    def model(self) -> str | None:
        return self.leaf.model

    @property
    def model_version(self) -> str | None:
        return self.leaf.model_version

    @property
    def status(self) -> Status:
        return self.leaf.status

    @property
    def reason(self) -> Reason | None:
        return self.leaf.reason

    @property
    def affected(self) -> bool | None:
        return self.leaf.affected

    @property
    def top(self) -> tuple[Candidate, ...]:
        return self.leaf.top

    @property
    def answer(self) -> Candidate | None:
        return self.leaf.answer

    @property
    def findings(self) -> tuple[Label, ...]:
        """The different classes that its leaves are diagnosed with."""
        answers = (leaf.answer for leaf in self.leaves if leaf.answer)
        return tuple(dict.fromkeys(Label(c.name, c.crop, c.is_healthy) for c in answers))

    @property
    def candidates(self) -> tuple[Candidate, ...]:
        """The classes to show. None are shown for a refused photo, an unlisted condition or
        photos that disagree, nor for a crop with one class, whose probability would pass for that
        of a condition."""
        is_hidden = self.status == "unsupported" or self.reason in _WITHOUT_CANDIDATES
        return () if is_hidden or len(self.leaf.crop_labels) < 2 else self.plausible_top

    @property
    def plausible_top(self) -> tuple[Candidate, ...]:
        """`top`, less the healthy runners-up of a leaf that is surely affected."""
        return (*self.top[:1], *(c for c in self.top[1:] if not (self.affected and c.is_healthy)))

    @property
    def message(self) -> str:
        """In English, whatever the current language: programs and files get it."""
        from .presentation import format_result

        with use_language(SOURCE_LANGUAGE):
            return format_result(self)

    def select_leaf(self, index: int) -> "PhotoResult":
        """Return the result of one leaf by itself."""
        return structs.replace(self, leaves=self.leaves[index : index + 1])

    def to_dict(self) -> dict[str, Any]:
        """Return the fields of the JSON line."""
        return {
            "file": self.file,
            "status": self.status,
            "reason": self.reason,
            "affected": self.affected,
            "model": self.model,
            "message": self.message,
            "top": self.leaf.to_dict()["top"],
            "leaves": [leaf.to_dict() for leaf in self.leaves if leaf.box],
        }

    def __repr__(self) -> str:
        return f"PhotoResult({self.to_dict()})"  # Without the position.
