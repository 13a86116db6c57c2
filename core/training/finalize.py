"""Turning trained weights into a calibrated, measured model."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import msgspec
import numpy as np
import safetensors.numpy

from ..data.dataset import Dataset
from ..data.manifests import format_credit, list_sources
from ..evaluation.metrics import compute_confusion_matrix, compute_metrics
from ..evaluation.summary import Mistake, TrainingSummary
from ..inference.graph_store import get_graph_name, load_graph
from ..inference.predictor import softmax
from ..io.photos import encode_image, read_photo, shrink_image
from ..models.config import (
    CLASSIFIER_HEAD,
    REFERENCES,
    TRAINING_HASHES,
    ActivationRanges,
    Metrics,
    Model,
    ModelConfig,
    Provenance,
)
from ..models.references import load_references, serialise_references
from ..models.serialisation import serialise_weights
from ..models.store import add_parts
from ..models.tensors import dequantise_weights, load_weights
from ..models.weights import load_head
from ..networks.heads import Head, PooledHead
from ..networks.registry import BRANCH_SPECS
from ..taxonomy.catalog import find_crop
from .calibration import calibrate, select_calibration_outputs
from .events import Event, EventCallback, select_series, sum_active_seconds
from .outputs import Fit
from .probe_fusion import centre_head, centre_outputs, fit_alpha
from .settings import Plan
from .thresholds import REQUIRED_PRECISION

RANGE_PHOTOS = 96
MAX_MISTAKES = 24


@dataclass(frozen=True)
class TrainedModel:
    model: Model
    summary: TrainingSummary


def finalize_model(
    plan: Plan, fit: Fit, holdout: Fit | None, events: list[Event], on_event: EventCallback
) -> tuple[ModelConfig, dict[str, bytes], TrainingSummary]:
    """Return the model's configuration, its parts by name, and the run's summary."""
    dataset, parts = fit.dataset, dict(fit.parts)
    config = ModelConfig(
        role=plan.recipe.role,
        architecture=plan.architecture,
        branches=plan.branches,
        input_size=plan.input_size,
        head_type=plan.recipe.head_type,
        labels=dataset.classes,
        photo_counts=_count_photos(dataset),
        recipe=msgspec.to_builtins(plan.recipe),
        credits=_list_credits(plan),
    )
    draft = Model(Path(plan.recipe.name), add_parts(config, parts), parts)
    head = load_head(draft)
    if holdout and isinstance(head, PooledHead):
        indices = [i for i, n in enumerate(plan.branches) if n != config.network.embedding_branch]
        centre_head(head, dataset.classes, indices)
        fit, holdout = centre_outputs(fit, indices), centre_outputs(holdout, indices)
    validation = select_calibration_outputs(fit, holdout)
    probe_weights, shares = np.ones(1), None
    if isinstance(head, PooledHead):
        probe_weights, values = fit_alpha(head, validation)
        shares = dict(zip(plan.branches, values, strict=True))
        trust = dict(zip(plan.branches, probe_weights.tolist(), strict=True))
        on_event({"kind": "trust", "set": "validation", "trust": trust})
        parts[CLASSIFIER_HEAD] = serialise_weights(head)
    crops = {known.name if (known := find_crop(crop)) else crop for crop in draft.crops}
    references = load_references(draft.config.backbones[config.network.embedding_branch], crops)
    calibration, heads = calibrate(fit, validation, probe_weights, plan.recipe, references)
    if plan.recipe.sources and len(crops) > 1:
        train = fit.outputs["train"]
        heads[REFERENCES] = serialise_references(dataset.classes, train.samples, train.embeddings)
    if not calibration.is_reliable:
        message = (
            f"No threshold makes {REQUIRED_PRECISION:.0%} of the validation diagnoses right, so "
            "this model gives none. Add photos, check their labels, or train for longer."
        )
        on_event({"kind": "warning", "message": message})
    hashes = b"".join(sample.perceptual_hash for sample in dataset.train)
    parts |= heads
    parts[TRAINING_HASHES] = safetensors.numpy.save({"hashes": np.frombuffer(hashes, np.uint8)})
    probabilities = {
        split: softmax(np.tensordot(probe_weights, outputs.logits, 1) / calibration.temperature)
        for split in ("test", "validation")
        if (outputs := fit.outputs.get(split))
    }
    config = msgspec.structs.replace(
        config,
        calibration=calibration,
        provenance=_build_provenance(plan, head, shares, events),
        metrics=_measure_by_source(dataset, probabilities),
        activation_ranges=_get_activation_ranges(plan, draft, dataset),
    )
    split = next(iter(probabilities))
    return config, parts, _summarise(dataset, split, probabilities[split])


def _build_provenance(
    plan: Plan, head: Head, shares: dict[str, float] | None, events: list[Event]
) -> Provenance:
    def key_by_branch(values: Sequence[float] | None) -> dict[str, float] | None:
        return dict(zip(plan.branches, values, strict=True)) if values else None

    epochs, alpha = select_series(events, "epoch"), head.get_alpha()
    starts = [event for event in events if event["kind"] == "data"]
    return Provenance(
        date=date.today().isoformat(),
        started_from=plan.start.name if plan.start else None,
        seed=plan.settings.seed,
        device=", then ".join(dict.fromkeys(event["device"] for event in starts)),
        seconds=sum_active_seconds(events),
        starting_alpha=key_by_branch(
            plan.get_network_config(2).normalise_alpha(plan.settings.alpha)
        ),
        final_alpha=key_by_branch(None if alpha is None else alpha.tolist()),
        shares=shares or (epochs[-1]["shares"] if epochs else None),
        accuracy_by_epoch=tuple(round(epoch["accuracy"], 4) for epoch in epochs),
    )


def _count_photos(dataset: Dataset) -> dict[str, dict[str, int]]:
    counts: dict[str, Counter[str]] = {label: Counter() for label in dataset.labels}
    for sample in dataset.train:
        counts[sample.label][sample.source or "own"] += 1
    return {label: dict(sorted(by_source.items())) for label, by_source in counts.items()}


def _list_credits(plan: Plan) -> tuple[str, ...]:
    credits = [
        *map(format_credit, list_sources(plan.recipe.sources)),
        *(BRANCH_SPECS[name].credit for name in plan.branches),
        *(plan.start.config.credits if plan.start else ()),
    ]
    return tuple(dict.fromkeys(filter(None, credits)))


def _measure_by_source(
    dataset: Dataset, probabilities: dict[str, np.ndarray]
) -> dict[str, Metrics]:
    metrics = {}
    for split, rows in probabilities.items():
        samples = getattr(dataset, split)
        sources, targets = np.array([s.source for s in samples]), dataset.get_targets(samples)
        for source in np.unique(sources):
            mask = sources == source
            metrics[f"{source}/{split}".lstrip("/")] = compute_metrics(rows[mask], targets[mask])
    return metrics


def _get_activation_ranges(
    plan: Plan, draft: Model, dataset: Dataset
) -> dict[str, ActivationRanges]:
    """Return the int8 ranges. A frozen branch keeps its own."""
    ranges, start = {}, plan.start.config if plan.start else None
    for name in (spec.name for spec in draft.config.network.specs if spec.quantisation == "static"):
        is_unchanged = start and start.backbones.get(name) == draft.config.backbones[name]
        if start and is_unchanged and name in start.activation_ranges:
            ranges[name] = start.activation_ranges[name]
            continue
        # onnx is slow to import, and a quick job never needs it.
        from onnx import load_from_string

        from ..inference.quantisation import measure_ranges

        photos = (
            read_photo(s.path).to_array(plan.input_size) for s in dataset.train[:RANGE_PHOTOS]
        )
        graph = load_graph(draft, get_graph_name(draft.config.network, name, "fp32"))
        weights = dequantise_weights(load_weights(draft.read_part(name)))
        ranges[name] = measure_ranges(load_from_string(graph), weights, photos)
    return ranges


def _summarise(dataset: Dataset, split: str, probabilities: np.ndarray) -> TrainingSummary:
    samples = getattr(dataset, split)
    targets, predicted = dataset.get_targets(samples), probabilities.argmax(1)
    confidence = probabilities.max(1)
    wrong = sorted(np.flatnonzero(predicted != targets).tolist(), key=lambda i: -confidence[i])
    mistakes = [
        Mistake(
            samples[index].name,
            samples[index].label,
            dataset.labels[predicted[index]],
            float(confidence[index]),
            encode_image(shrink_image(read_photo(samples[index].path).image, 256), quality=85),
        )
        for index in wrong[:MAX_MISTAKES]
    ]
    confusion = compute_confusion_matrix(probabilities, targets).tolist()
    metrics = compute_metrics(probabilities, targets)
    return TrainingSummary(split, dataset.labels, metrics, confusion, mistakes)
