"""From predictions to a result."""

import math

import numpy as np

from ..models.config import HEALTH_HEAD
from ..models.ood import OOD_DOUBT, OOD_REFUSAL
from .prediction import MIN_CROP_PROBABILITY, Prediction
from .result import Candidate, LeafResult, PhotoResult, Reason

LIKELY_CROP_PROBABILITY = 0.2
"""A chosen crop with a lower probability leaves the verdict uncertain."""
MIN_DISEASE_PROBABILITY = 0.5
"""An undecided leaf whose best class is a disease with this probability may well be affected."""


def decide(prediction: Prediction, crop: str | None = None) -> PhotoResult:
    """Return the result for one photo. `crop` limits it to that crop's classes."""
    return PhotoResult(
        file=prediction.file,
        leaves=tuple(result for _, result in rank_leaves(prediction, crop)),
        chosen_crop=crop,
        covered_crops=tuple(prediction.models.general.crops),
        taken=prediction.taken,
        position=prediction.position,
    )


def rank_leaves(prediction: Prediction, crop: str | None) -> list[tuple[Prediction, LeafResult]]:
    """Return each leaf with its result, or else the whole photo. The first gives the verdict.

    That is the most confident affected leaf, else the main leaf; but a healthy main leaf gives
    way to any leaf that may well be affected.
    """
    leaves = [(leaf, decide_leaf(leaf, crop)) for leaf in prediction.leaves or [prediction]]
    results = [result for _, result in leaves]
    indices = [i for i, result in enumerate(results) if result.reason != "wrong_crop"] or [0]
    affected_indices = [i for i in indices if results[i].affected]
    if not affected_indices and results[indices[0]].affected is False:
        affected_indices = [i for i in indices if _may_be_affected(results[i])]
    first = max(
        affected_indices, key=lambda index: _get_confidence(results[index]), default=indices[0]
    )
    return [leaves.pop(first), *leaves]


def select_verdict_leaf(prediction: Prediction, crop: str | None) -> Prediction:
    return rank_leaves(prediction, crop)[0][0]


def _may_be_affected(result: LeafResult) -> bool:
    best = result.top[0]
    is_undecided = result.status != "unsupported" and result.affected is None
    return is_undecided and not best.is_healthy and best.probability >= MIN_DISEASE_PROBABILITY


def _get_confidence(result: LeafResult) -> tuple[bool, bool, float]:
    best = result.top[0]
    return (
        bool(result.answer),
        result.status != "unsupported",
        best.probability * (not best.is_healthy),
    )


def decide_leaf(prediction: Prediction, crop: str | None = None) -> LeafResult:
    model, probabilities = prediction.get_model(crop), prediction.compute_probabilities(crop)
    mask, labels = model.get_crop_mask(crop), model.config.labels
    indices = [index for index in np.argsort(-probabilities, kind="stable") if mask[index]][:3]
    top = tuple(
        Candidate(labels[i].name, labels[i].crop, labels[i].is_healthy, float(probabilities[i]))
        for i in indices
    )
    refusals = _list_refusals(prediction, crop)
    affected = _assess_health(prediction)
    reasons = refusals or _list_doubts(prediction, crop, top[0], affected)
    crop_labels = tuple(model.get_crop_labels(top[0].crop))
    # A user's class may be healthy under another name, unless its crop has a healthy class.
    if not reasons and (top[0].condition or any(label.is_healthy for label in crop_labels)):
        affected = not top[0].is_healthy
    return LeafResult(
        status="unsupported" if refusals else "uncertain" if reasons else "diagnosed",
        reasons=reasons,
        affected=affected,
        top=top,
        likely_crop=prediction.likely_crop,
        crop_labels=crop_labels,
        box=prediction.box,
        model=model.name,
        model_version=model.version,
    )


def _get_ood_score(prediction: Prediction) -> float:
    return prediction.outputs[prediction.models.general].ood_score


def _list_refusals(prediction: Prediction, crop: str | None) -> tuple[Reason, ...]:
    if not prediction.is_leaf:
        return ("not_a_leaf", *prediction.defects)
    if prediction.defects:  # Such a photo cannot show its crop well.
        return ()
    if _get_ood_score(prediction) >= OOD_REFUSAL:
        return ("uncovered_crop",)
    if crop and prediction.crop_probabilities[crop] < MIN_CROP_PROBABILITY:
        return ("wrong_crop",)
    return ()


def _assess_health(prediction: Prediction) -> bool | None:
    """Return whether the leaf is affected; None unless that is sure. A leaf that is unlike
    the training photos is never healthy, and is affected only by a head that all crops share."""
    general = prediction.models.general
    bounds, output = general.config.calibration.health_bounds, prediction.outputs[general]
    if not bounds or not prediction.is_leaf or prediction.defects:
        return None
    is_familiar = output.ood_score < OOD_DOUBT
    if output.affected_log_odds >= bounds[1] and (
        is_familiar or HEALTH_HEAD in general.config.heads
    ):
        return True
    return False if output.affected_log_odds <= bounds[0] and is_familiar else None


def _list_doubts(
    prediction: Prediction, crop: str | None, best: Candidate, affected: bool | None
) -> tuple[Reason, ...]:
    model, general = prediction.get_model(crop), prediction.models.general
    calibration, own_calibration = general.config.calibration, model.config.calibration
    crop_probability = prediction.crop_probabilities[best.crop]
    is_crop_sure = crop_probability >= (LIKELY_CROP_PROBABILITY if crop else calibration.threshold)
    if model != general and not crop:  # A specialist knows its crop best, unless the user does.
        is_crop_sure &= prediction.outputs[model].ood_score < OOD_DOUBT
    is_unfamiliar = _get_ood_score(prediction) >= (OOD_REFUSAL if prediction.defects else OOD_DOUBT)
    has_health = bool(calibration.health_bounds) and not math.isnan(
        prediction.outputs[general].affected_log_odds
    )
    checks: dict[Reason, bool] = {
        "unfamiliar": is_unfamiliar,
        # A specialist's probabilities assume its crop, as those for a chosen crop do.
        "crop_in_doubt": not is_crop_sure and (bool(crop) or model != general),
        "unreliable_model": not own_calibration.is_reliable,
        "low_confidence": best.probability < own_calibration.threshold,
        # Healthy needs positive evidence; a disease only the absence of contrary evidence.
        "health_in_doubt": has_health
        and (affected is not False if best.is_healthy else affected is False),
    }
    doubts = (*prediction.defects, *(reason for reason, applies in checks.items() if applies))
    if affected and is_crop_sure and (best.is_healthy or is_unfamiliar):
        return ("unlisted_condition", *doubts)
    if len(model.get_crop_labels(best.crop)) == 1 and (crop or not doubts):
        is_like_its_class = crop_probability >= calibration.threshold or best.is_healthy
        has_evidence = HEALTH_HEAD in general.config.heads and affected == (not best.is_healthy)
        if not (has_evidence and is_like_its_class):
            return ("single_class", *doubts)
    return doubts
