"""Finding the leaves in a photo, and predicting on each from the full-resolution file."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from ..inference.leaf_heads import TOKEN_INPUT_SIZE, extract_token_features, run_detector
from ..inference.predictor import Features
from ..io.photos import WHOLE_PHOTO, Box, Photo, check_box
from ..models.config import Model
from ..models.leaf_heads import has_token_backbone
from ..system.threads import map_ordered
from .decision import decide_leaf
from .leaf_boxes import (
    find_region,
    is_close_up,
    is_duplicate,
    is_sharp_around,
    list_minor_boxes,
    select_boxes,
)
from .prediction import Predicted, Prediction, add_context, compute_context, predict
from .result import DEFECTS
from .selection import ModelSet
from .symptom_maps import segment_view

MIN_MINOR_SEVERITY = 1.0
"""Beside a close-up that is not affected, a minor leaf is read if it has this much, in percent."""
MIN_CONTEXT_SIMILARITY = 0.8
"""From this cosine between their embeddings, the whole photo is evidence about a leaf in it."""


@dataclass(frozen=True)
class Scope:
    """What is read from a photo."""

    find_leaves: bool = True
    boxes: tuple[Box, ...] = ()
    """Leaves that the user has boxed. Each replaces any found leaf that it overlaps."""
    outline: bool = False
    """Whether to outline each leaf and its symptoms."""


DEFAULT_SCOPE = Scope()


def predict_photo(
    photo: Photo, models: ModelSet, crop: str | None = None, scope: Scope = DEFAULT_SCOPE
) -> Prediction:
    """Return the whole photo's prediction, with one for each readable leaf in `leaves`."""
    return add_leaves(photo, *predict(photo, models, crop), crop, scope)


def add_leaves(
    photo: Photo,
    whole: Prediction,
    features: Mapping[Model, Features],
    crop: str | None,
    scope: Scope = DEFAULT_SCOPE,
    on_view: Callable[[Box, tuple[Photo, Predicted]], None] = lambda region, view: None,
) -> Prediction:
    """Return `whole`, which `predict` gave with `features`, with its `leaves`.

    on_view: gets each region that is read by itself, with its pixels and what `predict` gave.
    """
    for box in scope.boxes:
        check_box(box)
    if not scope.find_leaves and not scope.boxes:
        return whole
    shared = _get_token_features(photo, features)
    whole = replace(whole, embedding=shared.embedding)
    found = _find_boxes(photo, whole, shared) if scope.find_leaves else []
    boxes = [*scope.boxes, *(box for box in found if not is_duplicate(box, scope.boxes))]

    def finish_leaf(leaf: Prediction, view: Photo, own: Features, box: Box) -> Prediction:
        leaf = replace(leaf, box=box, embedding=own.embedding)
        if not scope.outline or not leaf.is_leaf or leaf.defects:
            return leaf
        return replace(leaf, symptom_map=segment_view(view, own, box, leaf.region))

    def predict_leaf(item: tuple[Box, Box, Photo]) -> Prediction:
        box, region, view = item
        leaf, features = predict(view, whole.models, crop)
        on_view(region, (view, (leaf, features)))
        own = _get_token_features(view, features)
        if whole.is_leaf and own.embedding @ shared.embedding >= MIN_CONTEXT_SIMILARITY:
            leaf = add_context(leaf, compute_context(whole))
        return finish_leaf(replace(leaf, region=region), view, own, box)

    leaves = []
    if scope.boxes or not (whole.is_leaf and is_close_up(boxes, photo.size)):
        regions = [find_region(box, boxes, photo.size) for box in boxes]
        items = zip(boxes, regions, photo.crop_regions(regions), strict=True)
        predicted = map_ordered(predict_leaf, items)
        leaves = [
            leaf for leaf in predicted if leaf.box in scope.boxes or _is_readable(leaf, whole)
        ]
    if not leaves and whole.is_leaf and is_close_up(boxes[:1], photo.size):
        leaves = [finish_leaf(whole, photo, shared, boxes[0])]
    elif len(leaves) == 1 and not scope.boxes and _is_whole_clearer(photo, whole, leaves[0]):
        leaves = [replace(whole, box=leaves[0].box, symptom_map=leaves[0].symptom_map)]
    elif _is_symptom_missed(whole, leaves) and not scope.boxes:
        leaves.append(finish_leaf(whole, photo, shared, WHOLE_PHOTO))
    return replace(whole, leaves=tuple(leaves))


def read_view(photo: Photo, leaf: Prediction) -> Photo:
    """Return the part of `photo` that `leaf` was predicted from, pixel for pixel."""
    return photo if leaf.region == WHOLE_PHOTO else photo.crop_regions([leaf.region])[0]


def _find_boxes(photo: Photo, whole: Prediction, shared: Features) -> list[Box]:
    """Return the leaves to read. A close-up's minor leaves are read only where they could change
    its verdict: the segmenter checks them, at a tenth of the cost."""
    assert shared.patch_tokens is not None
    boxes = select_boxes(*run_detector(shared.patch_tokens), photo)
    minor = list_minor_boxes(boxes)
    if minor and not decide_leaf(whole).affected:
        maps = {box: segment_view(photo, shared, box, WHOLE_PHOTO) for box in minor}
        severities = {box: m.compute_severity() or 0 for box, m in maps.items() if m}
        minor = [box for box in minor if severities.get(box, 0) < MIN_MINOR_SEVERITY]
    return [box for box in boxes if box not in minor]


def _is_whole_clearer(photo: Photo, whole: Prediction, leaf: Prediction) -> bool:
    """Return whether the photo says more than its only found leaf, as a canopy does."""
    wide, own = decide_leaf(whole), decide_leaf(leaf)
    is_familiar = wide.status != "unsupported" and not {"unfamiliar", *DEFECTS} & set(wide.reasons)
    is_consistent = own.affected in (None, wide.affected)
    is_surer = not own.answer and wide.top[0].probability > own.top[0].probability
    return is_familiar and is_consistent and is_surer and is_sharp_around(photo, leaf.region)


def _is_symptom_missed(whole: Prediction, leaves: Sequence[Prediction]) -> bool:
    """Return whether the photo surely shows a symptom that none of its found leaves has."""
    if all(leaf.context is None for leaf in leaves) or any(decide_leaf(x).affected for x in leaves):
        return False
    result = decide_leaf(whole)
    return bool(result.affected) and result.status != "unsupported"


def _is_readable(leaf: Prediction, whole: Prediction) -> bool:
    """In a photo that is no leaf as a whole, a part that resembles no known leaf is none either."""
    if not whole.is_leaf and decide_leaf(leaf).status == "unsupported":
        return False
    return leaf.is_leaf and not {"too_small", "blurred"} & set(leaf.defects)


def _get_token_features(view: Photo, features: Mapping[Model, Features]) -> Features:
    """Return the features that the leaf heads read. They cost a pass if no model has them."""
    own = next((x for model, x in features.items() if has_token_backbone(model)), None)
    return own or extract_token_features(view.to_array(TOKEN_INPUT_SIZE))
