"""From a photo to the heads' outputs, before any decision."""

import math
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache, cached_property

import numpy as np

from ..inference.predictor import Features, Predictor, get_predictor, softmax
from ..io.photos import WHOLE_PHOTO, Box, Photo
from ..models.config import Model
from ..models.health import compute_affected_log_odds, load_health_head
from ..models.ood import load_ood_detector
from .quality import QUALITY_SIZE, compute_leaf_log_odds, get_gate, list_defects, measure_quality
from .result import Reason
from .selection import ModelSet
from .symptom_maps import SymptomMap

MIN_CROP_PROBABILITY = 0.02
"""A crop with a lower probability is plainly not the one in the photo."""
LEAF_WEIGHT, CONTEXT_WEIGHT = 0.6, 0.5
"""Of a leaf's own log-probabilities, and of the whole photo's."""
CONTEXT_FLOOR = 0.1
"""The chance that a leaf has nothing to do with the rest of its photo. It bounds the context."""
Context = dict[Model, np.ndarray]
"""Each model's probabilities, (classes,), for the whole photo that a leaf is in."""


@dataclass(frozen=True)
class ModelOutput:
    """What one model's heads give for one photo."""

    log_probabilities: np.ndarray
    """Calibrated, (classes,), up to a constant."""
    ood_score: float = 0.0
    """See `models.ood`; 0 for a model without that head."""
    affected_log_odds: float = math.nan
    """See `models.health`."""


@dataclass(frozen=True)
class Prediction:
    """The outputs for a photo or leaf. It holds no image, and serves any crop in `outputs`."""

    file: str
    models: ModelSet
    outputs: dict[Model, ModelOutput]
    """The general model's, and each specialist's whose crop is chosen or plausible."""
    is_leaf: bool = True
    defects: tuple[Reason, ...] = ()
    taken: datetime | None = None
    position: tuple[float, float] | None = None
    size: tuple[int, int] = (1, 1)
    """Width and height of what was read, in pixels of the original."""
    leaves: tuple["Prediction", ...] = ()
    """Of a whole photo: a prediction for each leaf in it, the main leaf first."""
    box: Box | None = None
    """Of a leaf: where it lies in the photo."""
    region: Box = WHOLE_PHOTO
    """The part of the photo that the networks read."""
    embedding: np.ndarray | None = None
    """The shipped backbone's, whatever the model: float32, (384,)."""
    symptom_map: SymptomMap | None = None
    context: Context | None = None
    """The evidence of the whole photo, if `outputs` include it."""

    @cached_property
    def crop_probabilities(self) -> dict[str, float]:
        return _sum_by_crop(self.models.general, self.outputs[self.models.general])

    @property
    def likely_crop(self) -> str:
        return max(self.crop_probabilities, key=self.crop_probabilities.__getitem__)

    def get_model(self, crop: str | None) -> Model:
        """Return the model of the verdict, given the chosen `crop`."""
        return self.models.select_model(crop or self.likely_crop)

    def compute_probabilities(self, crop: str | None) -> np.ndarray:
        """Return the probabilities of `get_model(crop)`'s classes, given `crop`: (classes,)."""
        model = self.get_model(crop)
        logits = self.outputs[model].log_probabilities
        return softmax(np.where(model.get_crop_mask(crop), logits, -np.inf))


Predicted = tuple[Prediction, dict[Model, Features]]


def predict(
    photo: Photo, models: ModelSet, crop: str | None = None, int8: bool = True
) -> Predicted:
    """Return the prediction, and each model's features that it rests on."""
    general, gate = get_predictor(models.general, int8), get_predictor(get_gate(), int8=True)
    to_array = cache(photo.to_array)
    rgb = to_array(models.general.config.input_size)
    pending = general.submit(rgb)
    gate_logits = gate.compute_logits(gate.extract_features(to_array(gate.model.config.input_size)))
    measured = measure_quality(photo, to_array(QUALITY_SIZE), compute_leaf_log_odds(gate_logits))
    features = {general.model: general.recompute_in_fp32(rgb, general.collect(pending))}
    outputs = {general.model: _run_heads(general, features[general.model])}
    by_crop = _sum_by_crop(general.model, outputs[general.model])
    plausible = [crop, *(name for name, p in by_crop.items() if p >= MIN_CROP_PROBABILITY)]
    for model in {models.select_model(name) for name in plausible} - {general.model}:
        predictor, rgb = get_predictor(model, int8), to_array(model.config.input_size)
        features[model] = predictor.recompute_in_fp32(rgb, predictor.extract_features(rgb))
        outputs[model] = _run_heads(predictor, features[model])
    thresholds = general.model.config.calibration.quality
    is_leaf = measured.leaf_log_odds >= thresholds.leaf_log_odds
    defects = list_defects(measured, thresholds)
    prediction = Prediction(
        photo.name, models, outputs, is_leaf, defects, photo.taken, photo.position, photo.size
    )
    return prediction, features


def compute_context(whole: Prediction) -> Context:
    return {model: softmax(output.log_probabilities) for model, output in whole.outputs.items()}


def add_context(leaf: Prediction, context: Context) -> Prediction:
    """Return `leaf` with the evidence of the whole photo."""
    outputs = {
        model: replace(x, log_probabilities=apply_context(model, x.log_probabilities, context))
        for model, x in leaf.outputs.items()
    }
    combined = replace(leaf, outputs=outputs, context=context)
    # A specialist that did not read the leaf cannot take over for it.
    return combined if combined.get_model(None) in outputs else leaf


def apply_context(model: Model, logits: np.ndarray, context: Context | None) -> np.ndarray:
    """Return a leaf's `logits`, (classes,), combined with `context`.

    The photo helps to tell which crop and which disease. Whether the leaf is healthy is left to
    the leaf alone, whatever the other leaves show.
    """
    if not context or model not in context:
        return logits
    prior = (1 - CONTEXT_FLOOR) * context[model] + CONTEXT_FLOOR / len(logits)
    combined = LEAF_WEIGHT * logits + CONTEXT_WEIGHT * np.log(prior)
    is_healthy = np.array([label.is_healthy for label in model.config.labels])
    for group in filter(np.any, (is_healthy, ~is_healthy)):
        combined[group] += np.logaddexp.reduce(logits[group]) - np.logaddexp.reduce(combined[group])
    return combined


def _run_heads(predictor: Predictor, features: Features) -> ModelOutput:
    model, embeddings = predictor.model, features.embedding[None]
    logits, detector = predictor.compute_logits(features), load_ood_detector(model)
    ood_score = detector.compute_ood_scores(embeddings)[0] if detector else 0
    (affected_log_odds,) = compute_affected_log_odds(
        model.config.labels, logits[None], embeddings, load_health_head(model)
    )
    return ModelOutput(logits, float(ood_score), float(affected_log_odds))


def _sum_by_crop(model: Model, output: ModelOutput) -> dict[str, float]:
    totals = dict.fromkeys(model.crops, 0.0)
    probabilities = softmax(output.log_probabilities).tolist()
    for label, probability in zip(model.config.labels, probabilities, strict=True):
        totals[label.crop] += probability
    return totals
