"""From what a user types as a photo's label to a class."""

import datetime
import re
from collections.abc import Callable, Sequence
from typing import TypeVar

from ..diagnosis.selection import resolve_models
from ..errors import LeafLensError
from ..messages import list_languages, translate, use_language
from ..taxonomy.catalog import find_condition, find_crop, load_crops, normalise_name
from ..taxonomy.labels import UNKNOWN_CROP, Label, create_label
from ..taxonomy.names import format_condition, format_label
from .adding import parse_date
from .database import Survey, clean_name, get_survey
from .photos import PhotoFilter, list_photo_ids, read_photos, update_photo
from .records import SurveyPhoto

HEALTHY_TEXTS = (
    "Healthy",
    "Looks healthy",
    "None of these diseases",
    "No symptoms found",
    "No symptoms",
    "No disease",
    "None",
)
UNDECIDED_TEXTS = ("Undecided", "Uncertain", "Unsupported", "Not sure", "Not a leaf", "Unknown")
"""As new classes, any of these would count as a disease."""
Value = TypeVar("Value")


def correct_photo(
    survey: Survey | str,
    photo_id: int,
    label: str | None = None,
    severity: float | None = None,
    note: str | None = None,
    plot: str | None = None,
    date: datetime.date | str | None = None,
) -> SurveyPhoto:
    """Set whichever are given of a photo's class, severity in percent, note, plot and date."""
    survey = get_survey(survey)
    changes: dict[str, object] = {
        "manual_severity": severity,
        "note": note,
        "plot": plot,
        "date": parse_date(date),
    }
    for photo in read_photos(survey, [photo_id]) if label is not None else ():
        choices = list_choices(survey, photo)
        changes["correction"] = resolve_correction(str(label), get_crop(photo), choices)
    given = {name: value for name, value in changes.items() if value is not None}
    return update_photo(survey, photo_id, **given)


def get_crop(photo: SurveyPhoto) -> str:
    """Return the crop that a label without one belongs to."""
    result = photo.result
    if photo.correction:
        return photo.correction.crop
    is_refused = result.status == "unsupported"
    return result.chosen_crop or (UNKNOWN_CROP if is_refused else result.top[0].crop)


def list_choices(survey: Survey, photo: SurveyPhoto) -> list[Label]:
    """Return the classes to correct `photo` to, its own crop's first."""
    query = "SELECT min(id) FROM photos WHERE corrected_class NOT NULL GROUP BY corrected_class"
    with survey.connect() as database:
        ids = [photo_id for (photo_id,) in database.execute(query)]
    labels = [
        *photo.result.leaf.crop_labels,
        *resolve_models(None).general.config.labels,
        *(other.correction for other in read_photos(survey, ids) if other.correction),
    ]
    return sorted(dict.fromkeys(labels), key=lambda label: label.crop != get_crop(photo))


def list_corrected_photos(survey: Survey) -> list[SurveyPhoto]:
    return list(read_photos(survey, list_photo_ids(survey, PhotoFilter(is_corrected=True))))


def resolve_correction(text: str, crop: str, choices: Sequence[Label]) -> Label:
    """Return the class that `text` spells, in any case, spacing or language; else a new one.

    A name without a crop is a condition of `crop`, so `healthy` never changes the crop.
    """
    if not (key := normalise_name(text := clean_name(text))):
        raise LeafLensError(translate("Type a name first."))
    for label in choices:
        is_own_name = key == normalise_name(label.name) and (
            "___" in label.name or label.crop in key
        )
        if (
            is_own_name
            or label.crop != UNKNOWN_CROP
            and key in _list_spellings(format_label, label)
        ):
            return label
    prefix, _, rest = text.replace("___", ":").partition(":")
    if normalise_name(rest) and (named := _find_crop_name(prefix)):
        crop, text = named, rest.strip()
    if (key := normalise_name(text)) in _list_translations(UNDECIDED_TEXTS):
        raise LeafLensError(translate("That is no condition. To leave a photo out, remove it."))
    if key in _list_translations(HEALTHY_TEXTS):
        text = key = "healthy"
    condition = find_condition(crop, text)
    for label in (label for label in choices if label.crop == crop):
        if (
            key in _list_spellings(format_condition, label)
            or condition
            and label.condition == condition
        ):
            return label
    return create_label(f"{crop.capitalize()}___{text}", crop)


def _find_crop_name(text: str) -> str | None:
    key, crop = normalise_name(text), find_crop(re.split("[(,]", text)[0])
    names = (name for name in load_crops() if key in _list_spellings(translate, name))
    return crop.name if crop else next(names, None)


def _list_translations(texts: Sequence[str]) -> set[str]:
    return {spelling for text in texts for spelling in _list_spellings(translate, text)}


def _list_spellings(format_value: Callable[[Value], str], value: Value) -> set[str]:
    """Return the normalised text of `value` in every language."""
    spellings = set()
    for language in list_languages():
        with use_language(language):
            spellings.add(normalise_name(format_value(value)))
    return spellings
