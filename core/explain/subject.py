"""What is explained: one class of the verdict's model, on one photo, given the chosen crop."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from ..diagnosis.decision import decide, select_verdict_leaf
from ..diagnosis.leaves import add_leaves
from ..diagnosis.prediction import Context, Predicted, add_context, apply_context, predict
from ..diagnosis.presentation import MIN_RIVAL_PROBABILITY
from ..diagnosis.result import PhotoResult
from ..diagnosis.selection import ModelSet
from ..errors import LeafLensError
from ..inference.predictor import Features, StageGradients, get_predictor, softmax
from ..io.photos import WHOLE_PHOTO, Box, Photo
from ..models.config import Model
from ..networks.registry import BRANCH_SPECS, BranchSpec
from ..system.imports import import_serially
from .shapley import compute_shapley_values, compute_shares, list_coalitions

if TYPE_CHECKING:
    from ..networks.fusion import FusionNetwork

MAX_IDLE_SHARE, MAX_IDLE_PHOTO_SHARE = 0.02, 0.05
"""A branch is idle under both Shapley shares: on its model's validation photos, and on this one."""


@dataclass(frozen=True)
class Subject:
    photo: Photo
    result: PhotoResult
    model: Model
    label: str
    probability: float
    """The class's probability, as the verdict has it."""
    class_mask: np.ndarray
    """bool, (classes,): the classes that the label is explained against."""
    shapley: dict[str, float]
    """Each branch's exact Shapley value, in calibrated log-odds of the class."""
    context: Context | None = None
    """As in `Prediction`. It stays fixed while parts of the leaf are hidden."""
    frame: Photo | None = None
    region: Box = WHOLE_PHOTO
    """If `photo` is one leaf of a wider photo: that photo, and where `photo` lies in it."""
    is_auto: bool = False
    """Whether a specialist could take over, as when no model is named."""
    features: Features | None = None
    """Those of `photo` in every branch, without its patch tokens."""

    @property
    def target(self) -> int:
        return self.model.labels.index(self.label)

    @property
    def class_weights(self) -> np.ndarray:
        """float32, (classes,): the weights of the logits whose sum a CAM differentiates."""
        weights = -self.class_mask.astype(np.float32) / int(self.class_mask.sum())
        weights[self.target] += 1
        return weights

    @property
    def is_healthy(self) -> bool:
        return self.model.config.labels[self.target].is_healthy

    @property
    def is_unlikely(self) -> bool:
        """Whether the class is neither the best one nor a rival that a verdict would name."""
        return self.probability < min(MIN_RIVAL_PROBABILITY, self.result.top[0].probability)

    def format_strength(self, branch: str) -> str:
        """Return a branch's Shapley value, and its share of all the branches' magnitudes."""
        shares = compute_shares(np.array(list(self.shapley.values())))
        share = abs(shares[list(self.shapley).index(branch)])
        sign = ", against" * (self.shapley[branch] <= -0.005)
        return f"{self.shapley[branch]:+z.2f} log-odds, {share:.0%} of the evidence{sign}"

    def list_idle_branches(self) -> list[str]:
        """Return the branches that are not run again on an altered photo."""
        usual = self.model.config.provenance.shares or {}
        own = compute_shares(np.array(list(self.shapley.values())))
        return [
            name
            for name, share in zip(self.shapley, own, strict=True)
            if abs(usual.get(name, 1)) < MAX_IDLE_SHARE and abs(share) < MAX_IDLE_PHOTO_SHARE
        ]

    def list_branch_specs(self) -> list[BranchSpec]:
        return self.model.config.network.specs

    def get_network(self) -> "FusionNetwork":
        """Return the torch network, which the caller must not modify."""
        return import_serially(".models.weights").get_shared_network(self.model)

    def compute_probabilities(self, rgb: np.ndarray) -> np.ndarray:
        """Return probabilities, (classes,), for an altered photo: uint8, (size, size, 3)."""
        predictor = get_predictor(self.model, int8=True)
        assert self.features
        features = predictor.update_features(rgb, self.features, self.list_idle_branches())
        return self.to_probabilities(predictor.compute_logits(features))

    def compute_gradients(self, stages: Mapping[str, Collection[str]]) -> StageGradients:
        """Differentiate the class's logit, less the mean of those in `class_mask`, at `stages` of
        each branch. Only stages beyond those of the default CAM need torch."""
        predictor = get_predictor(self.model, int8=True)
        is_usual = all(set(stages[n]) <= set(BRANCH_SPECS[n].usual_cam_stages) for n in stages)
        if not (is_usual and self.features and predictor.has_gradient_graphs()):
            return self.compute_network_gradients(stages)
        gradients = predictor.compute_gradients(self.features, self.class_weights)
        return {(name, stage): x for (name, stage), x in gradients.items() if stage in stages[name]}

    def compute_network_gradients(self, stages: Mapping[str, Collection[str]]) -> StageGradients:
        """Return what `compute_gradients` does, from the torch network."""
        network, rgb = self.get_network(), self.photo.to_array(self.model.config.input_size)
        module = import_serially(".networks.gradients")
        return module.compute_gradients(network, rgb, self.class_weights, stages)

    def to_probabilities(self, logits: np.ndarray) -> np.ndarray:
        logits = apply_context(self.model, logits, self.context)
        return softmax(np.where(self.class_mask, logits, -np.inf))


def find_subject(
    photo: Photo, models: ModelSet, label: str | None = None, crop: str | None = None
) -> Subject:
    """Return the subject for the leaf that gives the photo's verdict."""
    predicted, views = predict(photo, models, crop), dict[Box, tuple[Photo, Predicted]]()
    leaf = select_verdict_leaf(add_leaves(photo, *predicted, crop, on_view=views.__setitem__), crop)
    if leaf.region == WHOLE_PHOTO:
        return create_subject(photo, models, label, crop, predicted=predicted)
    view, predicted = views[leaf.region]
    subject = create_subject(view, models, label, crop, leaf.context, predicted)
    return replace(subject, frame=photo, region=leaf.region)


def create_region_subject(
    photo: Photo,
    region: Box,
    models: ModelSet,
    label: str | None,
    crop: str | None,
    context: Context | None,
) -> Subject:
    """Return the subject for the part of `photo` that a leaf was predicted from."""
    if region == WHOLE_PHOTO:
        return create_subject(photo, models, label, crop, context)
    subject = create_subject(photo.crop_regions([region])[0], models, label, crop, context)
    return replace(subject, frame=photo, region=region)


def create_subject(
    photo: Photo,
    models: ModelSet,
    label: str | None = None,
    crop: str | None = None,
    context: Context | None = None,
    predicted: Predicted | None = None,
) -> Subject:
    """Return the subject for `label`, by default the best class, on all of `photo`.

    A class that the verdict's specialist lacks is explained on the general model.
    context: as in `Prediction`, if `photo` is a leaf of a wider one.
    predicted: what `predict` gives for these arguments, if it is at hand.
    """
    named = models.find_label(label) if label else None
    if named and crop not in (None, named.crop):
        raise LeafLensError(f"The class '{named.name}' does not belong to the crop '{crop}'.")
    prediction, features = predicted or predict(photo, models, crop)
    prediction = prediction if context is None else add_context(prediction, context)
    result = decide(prediction, crop)
    name = named.name if named else result.top[0].label
    if name not in prediction.get_model(crop).labels:
        prediction = replace(prediction, models=ModelSet(models.general))
    model = prediction.get_model(crop)
    target, mask = model.labels.index(name), model.get_crop_mask(crop)
    if mask.sum() == 1:  # A crop's only class can be explained only against other crops.
        mask = model.get_crop_mask(None)
    predictor, branches = get_predictor(model, int8=True), model.config.branches
    context = prediction.context
    own = predictor.complete_features(photo.to_array(model.config.input_size), features[model])
    logits = np.stack([predictor.compute_logits(own, x) for x in list_coalitions(len(branches))])
    shapley = share_logits(model, logits, target, mask, context)
    probability = float(prediction.compute_probabilities(crop)[target])
    return Subject(
        photo,
        result,
        model,
        name,
        probability,
        mask,
        shapley,
        context,
        is_auto=bool(models.specialists),
        features=replace(own, patch_tokens=None),
    )


def share_logits(
    model: Model, logits: np.ndarray, target: int, class_mask: np.ndarray, context: Context | None
) -> dict[str, float]:
    """Return each branch's Shapley value. logits: of `list_coalitions`, (2^branches, classes)."""
    combined = np.stack([apply_context(model, row, context) for row in logits])
    values = compute_shapley_values(combined[:, class_mask], int(class_mask[:target].sum()))
    return dict(zip(model.config.branches, values.tolist(), strict=True))
