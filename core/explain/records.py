"""Repeating an explanation from its `explanation.json`."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec

from ..diagnosis.prediction import compute_context, predict
from ..diagnosis.selection import resolve_models
from ..errors import LeafLensError
from ..io.photos import WHOLE_PHOTO, Box, Photo, PhotoSource, read_photo
from ..models.store import ModelChoice
from .explanation import EXPLANATION_FORMAT, Explanation, OverlayStyle, explain_subject, hash_pixels
from .registry import find_explainer
from .subject import create_region_subject


class _Record(msgspec.Struct):
    format: int
    file: str
    pixels_sha256: str
    model: str
    model_version: str
    label: str
    method: str
    crop: str | None = None
    region: Box = WHOLE_PHOTO
    uses_context: bool = False
    auto: bool = False
    overlay: OverlayStyle = OverlayStyle()


def repeat_explanation(
    record: str | PathLike[str], photo: PhotoSource | Photo, model: ModelChoice | None = None
) -> Explanation:
    """Return the explanation that the file `record` describes. Raises `LeafLensError` unless the
    photo's pixels and the model's version are the recorded ones.

    model: where the recorded model is, if its name does not find it.
    """
    stored, options = _read_record(Path(record))
    if hash_pixels(photo := read_photo(photo)) != stored.pixels_sha256:
        raise LeafLensError(f"{photo.name} has other pixels than the record's {stored.file}.")
    photo = replace(photo, name=stored.file)
    models = resolve_models(None if stored.auto and not model else model or stored.model)
    if stored.model_version not in {m.version for m in (models.general, *models.specialists)}:
        raise LeafLensError(
            f"The record is of version {stored.model_version} of the model '{stored.model}', which "
            "has changed. Give the directory of that version as the model."
        )
    crop = models.resolve_crop(stored.crop)
    context = compute_context(predict(photo, models, crop)[0]) if stored.uses_context else None
    subject = create_region_subject(photo, stored.region, models, stored.label, crop, context)
    return replace(explain_subject(subject, stored.method, **options), style=stored.overlay)


def _read_record(path: Path) -> tuple[_Record, dict[str, Any]]:
    """Return the record, and its method's options."""
    try:
        values = msgspec.json.decode(path.read_text("utf-8-sig"))
        if (stored := msgspec.convert(values, _Record)).format != EXPLANATION_FORMAT:
            raise ValueError(f"it has format {stored.format}")
        return stored, vars(msgspec.convert(values, find_explainer(stored.method).options_type))
    except (ValueError, msgspec.DecodeError) as error:
        raise LeafLensError(f"{path} is not a readable explanation.json ({error}).") from error
