"""A result as one HTML file, to print or send. It loads nothing and holds no GPS position."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from jinja2 import Template

from ..diagnosis.decision import select_verdict_leaf
from ..diagnosis.leaves import read_view
from ..diagnosis.plants import decide_plant
from ..diagnosis.prediction import Prediction
from ..diagnosis.presentation import (
    format_first_action,
    format_headline,
    format_notes,
    format_probability,
)
from ..diagnosis.result import PhotoResult
from ..diagnosis.severity import to_severity
from ..diagnosis.symptom_maps import DEFAULT_SENSITIVITY
from ..io.photos import Photo, encode_data_uri, shrink_image
from ..messages import current_language, format_message, translate
from ..taxonomy.names import format_label, list_guide_sections
from .colours import OVERLAY_SIZE
from .explanation import explain_subject
from .subject import create_subject


@dataclass(frozen=True)
class ReportedPhoto:
    photo: Photo
    prediction: Prediction
    """With outlines."""
    sensitivity: float = DEFAULT_SENSITIVITY
    manual_severity: float | None = None


def render_report(
    items: Sequence[ReportedPhoto], crop: str | None = None, result: PhotoResult | None = None
) -> str:
    """Return the report of one plant's photos, in the current language.

    result: the plant's, if it rests on more photos than `items`.
    A refused photo gets no map, no candidates and no guide entry.
    """
    result = result or decide_plant([item.prediction for item in items], crop)
    candidates = result.candidates
    condition = candidates[0].condition if candidates else None
    template = Template(Path(__file__).with_suffix(".html").read_text("utf-8"), autoescape=True)
    return template.render(
        translate=translate,
        language=current_language.get(),
        result=result,
        status=format_message(f"status.{result.status}"),
        headline=format_headline(result),
        action=format_first_action(result),
        notes=format_notes(result),
        candidates=[(format_label(c), format_probability(c.probability)) for c in candidates],
        entry=condition,
        sections=list_guide_sections(condition) if condition else {},
        figures=[figure for item in items for figure in _draw_figures(item, result)],
        notice=format_message("guide.notice"),
        today=date.today(),
    )


def _draw_figures(item: ReportedPhoto, result: PhotoResult) -> Iterator[tuple[str, str]]:
    """Yield captions and data URIs: the photo with its own verdict, its outlines, and its map."""
    crop, image = result.chosen_crop, shrink_image(item.photo.image, OVERLAY_SIZE)
    measured = to_severity(item.prediction, crop, item.sensitivity, item.manual_severity)
    caption = f"{item.photo.name}: {format_headline(measured.diagnosis)}."
    if measured.maps:
        yield caption, encode_data_uri(image)
        yield measured.format_sentence(), encode_data_uri(measured.draw_outlines(image))
    else:
        yield f"{caption} {measured.format_sentence()}", encode_data_uri(image)
    if result.candidates and measured.status != "unsupported":
        leaf, best = select_verdict_leaf(item.prediction, crop), result.candidates[0]
        view = read_view(item.photo, leaf)
        explanation = explain_subject(
            create_subject(view, leaf.models, best.label, crop, leaf.context)
        )
        caption = f"{explanation.format_meaning()} ({explanation.explainer.title})"
        yield caption, encode_data_uri(explanation.overlay())
