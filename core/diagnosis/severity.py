"""Measuring how much of a photo's leaves shows symptoms."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from PIL import Image

from ..io.decoding import UnreadablePhoto
from ..io.directories import expand_sources
from ..io.photos import Box, Photo, PhotoSource, PhotoSources, fit_size
from ..messages import SOURCE_LANGUAGE, format_message, use_language
from ..system.threads import map_ordered
from .leaves import Scope
from .overlays import draw_mask
from .presentation import format_headline
from .result import DEFECTS, PhotoResult, Status
from .selection import resolve_models
from .service import PredictionOrError, to_result, try_predict
from .symptom_maps import (
    DEFAULT_SENSITIVITY,
    SymptomMap,
    check_sensitivity,
    count_severity,
    render_mask,
)

MAX_COUNTED_SIZE = 1600
"""The longer side of the mask that is counted. A larger photo's mask is this one, enlarged."""
SEVERITY_FIELDS = ("file", "status", "severity", "message", "reason")
SeverityReason = Literal["unreadable", "not_a_leaf", "poor_photo", "no_outline"]


@dataclass(frozen=True, repr=False)
class SeverityResult:
    """A photo's diagnosis, and the outlines of all the leaves that it read."""

    diagnosis: PhotoResult
    maps: tuple[SymptomMap, ...] = ()
    size: tuple[int, int] = (1, 1)
    """The upright photo's width and height."""
    sensitivity: float = DEFAULT_SENSITIVITY
    manual_severity: float | None = None
    """The user's own value, which the sentence gives in place of the measured one."""

    @property
    def file(self) -> str:
        return self.diagnosis.file

    @property
    def status(self) -> Status:
        return self.diagnosis.status

    @cached_property
    def severity(self) -> float | None:
        """The percentage of the leaves' area with symptoms; None if none could be outlined."""
        return count_severity(self._render()) if self.maps else None

    @property
    def reason(self) -> SeverityReason | None:
        """Why `severity` is None."""
        reasons = self.diagnosis.leaf.reasons
        if self.severity is not None:
            return None
        if reasons and (reasons[0] == "unreadable" or reasons[0] == "not_a_leaf"):
            return reasons[0]
        return "poor_photo" if set(reasons) & set(DEFECTS) else "no_outline"

    @property
    def mask(self) -> np.ndarray | None:
        """uint8, (height, width) of the upright photo: 0 background, 1 leaf, 2 symptom."""
        if self.severity is None:
            return None
        return np.asarray(
            Image.fromarray(self._render()).resize(self.size, Image.Resampling.NEAREST)
        )

    @property
    def message(self) -> str:
        with use_language(SOURCE_LANGUAGE):
            return self.format_sentence()

    def format_sentence(self) -> str:
        """Return the severity, or why there is none, in the current language."""
        if self.manual_severity is not None:
            return format_message("severity.by_hand", percent=f"{self.manual_severity:g}%")
        if self.severity is not None:
            key, percent = (
                "several" if self.maps[1:] else "measured",
                format_severity(self.severity),
            )
            sentence = format_message(f"severity.{key}", percent=percent, count=len(self.maps))
            is_understated = self._may_be_understated(self.severity)
            return (
                f"{sentence} {format_message('severity.understated')}"
                if is_understated
                else sentence
            )
        if self.reason == "unreadable":
            return f"{format_headline(self.diagnosis)}."
        return format_message(f"severity.{self.reason}")

    def draw_outlines(self, image: Image.Image) -> Image.Image:
        """Return `image`, the photo at any size, with the mask drawn over it."""
        return draw_mask(image, render_mask(self.maps, image.size, self.sensitivity))

    def to_dict(self) -> dict[str, Any]:
        """Return the fields of the JSON line."""
        return {name: getattr(self, name) for name in SEVERITY_FIELDS}

    def __repr__(self) -> str:
        return f"SeverityResult({self.to_dict()})"

    def _may_be_understated(self, severity: float) -> bool:
        """Return whether the leaf is affected in a way that the mask does not show."""
        condition = self.diagnosis.answer.condition if self.diagnosis.answer else None
        is_diffuse = condition is not None and condition.kind in ("virus", "deficiency")
        return is_diffuse or bool(self.diagnosis.affected and severity < 1)

    def _render(self) -> np.ndarray:
        size = fit_size(self.size, min(max(self.size), MAX_COUNTED_SIZE))
        return render_mask(self.maps, size, self.sensitivity)


def measure_severity(
    photo: PhotoSource | Photo,
    sensitivity: float = DEFAULT_SENSITIVITY,
    *,
    boxes: Sequence[Box] = (),
) -> SeverityResult:
    """Measure a path, bytes or an open binary file. A bad file gives the status `unreadable`.

    sensitivity: from 0 to 1; more counts fainter symptoms. boxes: as for `diagnose`.
    """
    check_sensitivity(sensitivity)
    scope = Scope(boxes=tuple(boxes), outline=True)
    return to_severity(try_predict(photo, resolve_models(None), None, scope), None, sensitivity)


def measure_severity_many(
    photos: PhotoSources, sensitivity: float = DEFAULT_SENSITIVITY
) -> Iterator[SeverityResult]:
    """Yield one result a photo, in the order given. Directories are walked."""
    check_sensitivity(sensitivity)
    return map_ordered(lambda photo: measure_severity(photo, sensitivity), expand_sources(photos))


def to_severity(
    outcome: PredictionOrError,
    crop: str | None = None,
    sensitivity: float = DEFAULT_SENSITIVITY,
    manual_severity: float | None = None,
) -> SeverityResult:
    """Return the result for a prediction whose leaves were outlined."""
    diagnosis = to_result(outcome, crop)
    if isinstance(outcome, UnreadablePhoto):
        return SeverityResult(diagnosis)
    maps = tuple(leaf.symptom_map for leaf in outcome.leaves if leaf.symptom_map)
    return SeverityResult(diagnosis, maps, outcome.size, sensitivity, manual_severity)


def format_severity(severity: float) -> str:
    """Return a percentage in whole points, which is all the precision that it has."""
    return format_message("name.under_one") if severity < 1 else f"{severity:.0f}%"
