"""Diagnosing photos: what the pages, the command line and programs all call."""

from collections.abc import Iterator, Sequence
from functools import partial

import msgspec

from ..errors import LeafLensError
from ..io.decoding import UnreadablePhoto
from ..io.directories import expand_sources
from ..io.photos import Box, Photo, PhotoSource, PhotoSources, read_photo
from ..models.store import ModelChoice
from ..system.threads import map_ordered
from .decision import decide
from .leaves import DEFAULT_SCOPE, Scope, predict_photo
from .plants import decide_plant
from .prediction import Prediction
from .result import FileError, PhotoResult
from .selection import ModelSet, resolve_models

PredictionOrError = Prediction | UnreadablePhoto


def diagnose(
    photo: PhotoSource | Photo,
    crop: str | None = None,
    model: ModelChoice | None = None,
    *,
    boxes: Sequence[Box] = (),
    find_leaves: bool = True,
) -> PhotoResult:
    """Diagnose a path, bytes or an open binary file. A bad file gives the status `unreadable`.

    crop: limits the answer to that crop's classes.
    model: a name or directory; naming one turns off the selection of a model by crop.
    boxes: leaves to read as well as those found, as fractions of the upright photo.
    find_leaves: if False, read only `boxes`, or without any the whole photo.
    """
    models = resolve_models(model)
    crop = models.resolve_crop(crop)
    return to_result(try_predict(photo, models, crop, Scope(find_leaves, tuple(boxes))), crop)


def diagnose_many(
    photos: PhotoSources,
    crop: str | None = None,
    model: ModelChoice | None = None,
    *,
    find_leaves: bool = True,
) -> Iterator[PhotoResult]:
    """Yield one result a photo, in the order given. Directories are walked."""
    models = resolve_models(model)
    crop = models.resolve_crop(crop)
    return (
        to_result(outcome, crop)
        for outcome in predict_many(photos, models, crop, Scope(find_leaves))
    )


def diagnose_plant(
    photos: PhotoSources,
    crop: str | None = None,
    model: ModelChoice | None = None,
    *,
    find_leaves: bool = True,
) -> PhotoResult:
    """Return one result for several photos of one plant."""
    models = resolve_models(model)
    crop = models.resolve_crop(crop)
    return to_plant_result(list(predict_many(photos, models, crop, Scope(find_leaves))), crop)


def try_predict(
    source: PhotoSource | Photo,
    models: ModelSet,
    crop: str | None = None,
    scope: Scope = DEFAULT_SCOPE,
) -> PredictionOrError:
    try:
        return predict_photo(read_photo(source), models, crop, scope)
    except UnreadablePhoto as error:
        return error.copy_without_traceback()


def predict_many(
    sources: PhotoSources, models: ModelSet, crop: str | None = None, scope: Scope = DEFAULT_SCOPE
) -> Iterator[PredictionOrError]:
    return map_ordered(
        partial(try_predict, models=models, crop=crop, scope=scope), expand_sources(sources)
    )


def to_result(outcome: PredictionOrError, crop: str | None = None) -> PhotoResult:
    if isinstance(outcome, UnreadablePhoto):
        return PhotoResult(file=outcome.name, errors=(FileError(*outcome.args),))
    return decide(outcome, crop)


def to_plant_result(outcomes: Sequence[PredictionOrError], crop: str | None = None) -> PhotoResult:
    if not outcomes:
        raise LeafLensError("There is no photo to diagnose.")
    predictions = [outcome for outcome in outcomes if isinstance(outcome, Prediction)]
    errors = tuple(FileError(*o.args) for o in outcomes if isinstance(o, UnreadablePhoto))
    result = decide_plant(predictions, crop) if predictions else to_result(outcomes[0])
    return msgspec.structs.replace(result, errors=errors)
