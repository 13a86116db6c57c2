"""One result for several photos of one plant."""

from collections.abc import Sequence
from dataclasses import astuple, replace

import msgspec
import numpy as np

from ..taxonomy.labels import Label
from .decision import decide, select_verdict_leaf
from .prediction import ModelOutput, Prediction
from .result import PhotoResult, PlantSummary
from .selection import ModelSet

MIN_AGREEMENT = 0.1
"""A photo that gives the plant's joint answer a lower probability contradicts it."""


def decide_plant(predictions: Sequence[Prediction], crop: str | None = None) -> PhotoResult:
    """Return one result for several photos of one plant.

    The photos are not independent evidence, so their log-probabilities are averaged, not added.
    Photos that are diagnosed differently are never averaged away.
    """
    file = ", ".join(prediction.file for prediction in predictions)
    results = [decide(prediction, crop) for prediction in predictions]
    if len(results) == 1:
        return results[0]
    usable = [
        (select_verdict_leaf(p, crop), r)
        for p, r in zip(predictions, results, strict=True)
        if r.status != "unsupported"
    ]
    if 2 * len(usable) < len(results):
        refusal = next(result for result in results if result.status == "unsupported")
        leaf = msgspec.structs.replace(refusal.leaf, box=None)
        return msgspec.structs.replace(refusal, file=file, leaves=(leaf,))
    usable = [(p, r) for p, r in usable if not p.defects] or usable
    joint = decide(_average_predictions([prediction for prediction, _ in usable], file), crop)
    findings = [result.answer for result in (*results, joint) if result.answer]
    if joint.answer:
        findings += [r.top[0] for p, r in usable if _contradicts(p, joint.answer.label, crop)]
    distinct = tuple({c.name: Label(c.name, c.crop, c.is_healthy) for c in findings}.values())
    leaf, plant = joint.leaf, PlantSummary(len(usable), len(results))
    if any(result.affected for _, result in usable) and not leaf.affected:
        leaf = msgspec.structs.replace(leaf, affected=True)  # One affected leaf is enough.
        if joint.answer:
            leaf = msgspec.structs.replace(leaf, status="uncertain", reasons=("health_in_doubt",))
    if len(distinct) > 1:
        leaf = msgspec.structs.replace(leaf, status="uncertain", reasons=("photos_disagree",))
        plant = msgspec.structs.replace(plant, conflicting=distinct)
    return msgspec.structs.replace(joint, leaves=(leaf,), plant=plant)


def _average_predictions(predictions: Sequence[Prediction], file: str) -> Prediction:
    """Return the mean of each model's outputs, over the photos that it read."""
    outputs = {}
    for model in {model for prediction in predictions for model in prediction.outputs}:
        rows = [astuple(p.outputs[model]) for p in predictions if model in p.outputs]
        outputs[model] = ModelOutput(*(np.mean(column, 0) for column in zip(*rows, strict=True)))
    first = predictions[0]
    specialists = tuple(model for model in first.models.specialists if model in outputs)
    models = ModelSet(first.models.general, specialists)
    return replace(first, file=file, models=models, outputs=outputs, leaves=(), box=None)


def _contradicts(prediction: Prediction, label: str, crop: str | None) -> bool:
    labels = prediction.get_model(crop).labels
    probabilities = dict(zip(labels, prediction.compute_probabilities(crop), strict=True))
    return bool(probabilities.get(label, 0) < MIN_AGREEMENT)
