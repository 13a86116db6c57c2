"""Running a model on ONNX Runtime, without torch."""

from collections.abc import Collection, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from ..models.config import CLASSIFIER_HEAD, Model, ModelConfig, create_damage_error
from ..models.ood import normalise_vectors
from ..networks.registry import BRANCH_SPECS
from ..system.threads import CPU_COUNT
from .graph_store import Variant, get_committed_path, get_graph_name, load_graph
from .sessions import BoundGraph, get_graph, is_int8_faster, is_quantised

RECOMPUTE_TOLERANCE = 0.03
POOLED_RECOMPUTE_TOLERANCE = 0.1
"""A branch is recomputed in fp32 if its Shapley share times (1 - top probability) exceeds this.
A pooled head averages over the whole map, which cancels much of int8's error."""
MAX_NEGLIGIBLE_SHARE, MAX_NEGLIGIBLE_ALPHA = 0.001, 0.01
"""Under a pooled head, the fast path leaves out a branch whose Shapley share and α are smaller."""

# One photo runs through one branch on one core. That scales better than threads inside a graph,
# and makes a photo's result independent of its batch.
_pool = ThreadPoolExecutor(CPU_COUNT, "predictor")

PendingFeatures = dict[str, Future[list[np.ndarray]]]
StageGradients = dict[tuple[str, str], tuple[np.ndarray, np.ndarray]]
"""By branch and stage: the activation and its gradient, each float32, (1, C, h, w)."""


@dataclass(frozen=True)
class Features:
    """One photo's features, which every head shares."""

    by_branch: dict[str, np.ndarray]
    """float32, (1, width) or (1, width, h, w). A negligible branch may be missing."""
    embedding: np.ndarray
    """float32, (width,): the unit direction of the embedding branch's mean feature."""
    patch_tokens: np.ndarray | None
    """float32, (16, 16, width), spanning the photo; None if no branch has tokens."""
    cam_inputs: dict[str, np.ndarray] = field(default_factory=dict)
    """By branch: the activation from which the stages of its default CAM are computed."""


class Predictor:
    """A model's branches and classifier, each loaded when it first runs. Thread-safe.

    is_exact: run every branch. int8: run in int8 the branches that can.
    """

    def __init__(self, model: Model, int8: bool, is_exact: bool = False) -> None:
        self.model, self.int8, config = model, int8, model.config
        self._graphs: dict[tuple[str, Variant], BoundGraph] = {}
        self._embedding_branch = config.network.embedding_branch
        self._active_branches = [
            spec.name
            for spec in sorted(config.network.specs, key=lambda spec: -spec.forward_ms)
            if is_exact or not _is_negligible(model.config, spec.name)
        ]
        for name in set(config.branches) - set(self._active_branches):
            model.read_part(name)  # A damaged model is refused, whichever part is damaged.
        self._is_active = np.isin(config.branches, self._active_branches).astype(np.float32)
        for name in config.branches:  # An export must not occupy the pool that all photos share.
            load_graph(model, get_graph_name(config.network, name, self._select_variant(name)))
        self._classifier = get_graph(model, CLASSIFIER_HEAD, "fp32")
        self._placeholders = {
            x.name: np.zeros(x.shape, np.float32)
            for x in self._classifier.session.get_inputs()
            if x.name in config.branches
        }

    def warm_up(self) -> None:
        """Load the branches, in each precision that a diagnosis may use."""
        for name in self._active_branches:
            self._get_graph(name, self._select_variant(name))
            if self._needs_fp32(name, uncertainty=1):
                self._get_graph(name, "fp32")

    def warm_up_gradients(self) -> None:
        """Load what `complete_features` and `compute_gradients` add to a diagnosis."""
        for name in self.model.config.branches:
            self._get_graph(name, self._select_variant(name))
            self._get_graph(name, "gradients")

    def submit(self, rgb: np.ndarray, skipped: Collection[str] = ()) -> PendingFeatures:
        """Start the branches on one photo: uint8, (input_size, input_size, 3)."""
        return self._submit_branches(rgb, [n for n in self._active_branches if n not in skipped])

    def collect(self, pending: PendingFeatures) -> Features:
        """Wait for what `submit` started."""
        outputs = {name: future.result() for name, future in pending.items()}
        return create_features(outputs, self._embedding_branch)

    def extract_features(self, rgb: np.ndarray) -> Features:
        return self.collect(self.submit(rgb))

    def update_features(
        self, rgb: np.ndarray, features: Features, fixed: Collection[str]
    ) -> Features:
        """Return `features` with all branches but the `fixed` ones run on `rgb`."""
        return _merge_outputs(features, self.submit(rgb, fixed))

    def complete_features(self, rgb: np.ndarray, features: Features) -> Features:
        """Return the `features` of `rgb` with those of any negligible branch."""
        missing = [name for name in self.model.config.branches if name not in features.by_branch]
        return _merge_outputs(features, self._submit_branches(rgb, missing))

    def compute_logits(self, features: Features, present: np.ndarray | None = None) -> np.ndarray:
        """Return calibrated logits, (classes,). present: 0 or 1, float32, (branches,)."""
        present = self._is_active if present is None else present
        inputs = self._placeholders | features.by_branch | {"present": present[None]}
        logits = self._classifier.run(inputs)[0][0].astype(np.float64)
        if not np.isfinite(logits).all():
            raise create_damage_error(self.model.name, "its logits are not finite")
        return logits / self.model.config.calibration.temperature

    def recompute_in_fp32(self, rgb: np.ndarray, features: Features) -> Features:
        """Return `features` with the branches that an unclear answer rests on run in fp32.

        int8 moves a middling probability by a few hundredths, but hardly one near 0 or 1.
        """
        uncertainty = 1 - softmax(self.compute_logits(features)).max()
        names = [name for name in self._active_branches if self._needs_fp32(name, uncertainty)]
        return _merge_outputs(features, self._submit_branches(rgb, names, "fp32"))

    def has_gradient_graphs(self) -> bool:
        """Return whether `compute_gradients` serves this model's architecture."""
        config = self.model.config
        parts = (*config.branches, CLASSIFIER_HEAD)
        names = (get_graph_name(config.network, part, "gradients") for part in parts)
        return all(get_committed_path(name).is_file() for name in names)

    def compute_gradients(self, features: Features, class_weights: np.ndarray) -> StageGradients:
        """Differentiate the weighted sum of the logits at the stages of the default CAM.

        features: complete ones. class_weights: float32, (classes,).
        """
        inputs = features.by_branch | {"class_weights": class_weights[None]}
        gradients = self._get_graph(CLASSIFIER_HEAD, "gradients").run(inputs)
        pending = {}
        for name, gradient in reversed([*zip(self.model.config.branches, gradients, strict=True)]):
            inputs = {"cam_input": features.cam_inputs[name], "feature_gradient": gradient}
            pending[name] = _pool.submit(self._run_graph, name, "gradients", inputs)
        return {
            (name, stage): tuple(pending[name].result()[2 * index : 2 * index + 2])  # type: ignore[misc]
            for name in self.model.config.branches
            for index, stage in enumerate(BRANCH_SPECS[name].usual_cam_stages)
        }

    def _select_variant(self, branch: str) -> Variant:
        return "int8" if self.int8 and is_quantised(self.model, branch) else "fp32"

    def _needs_fp32(self, branch: str, uncertainty: float) -> bool:
        config = self.model.config
        is_pooled = config.head_type == "pooled"
        tolerance = POOLED_RECOMPUTE_TOLERANCE if is_pooled else RECOMPUTE_TOLERANCE
        share = abs((config.provenance.shares or {}).get(branch, 1))
        return self._select_variant(branch) == "int8" and uncertainty * share > tolerance

    def _submit_branches(
        self, rgb: np.ndarray, names: Iterable[str], variant: Variant | None = None
    ) -> PendingFeatures:
        inputs = {"rgb": rgb[None]}
        return {
            name: _pool.submit(self._run_graph, name, variant or self._select_variant(name), inputs)
            for name in names
        }

    def _run_graph(
        self, part: str, variant: Variant, inputs: Mapping[str, np.ndarray]
    ) -> list[np.ndarray]:
        return self._get_graph(part, variant).run(inputs)

    def _get_graph(self, part: str, variant: Variant) -> BoundGraph:
        if (part, variant) not in self._graphs:
            self._graphs[part, variant] = get_graph(self.model, part, variant)
        return self._graphs[part, variant]


def create_features(outputs: Mapping[str, list[np.ndarray]], embedding_branch: str) -> Features:
    """Return the features in the outputs of the branches' graphs."""
    features = outputs[embedding_branch][0]
    return Features(
        {name: output[0] for name, output in outputs.items()},
        normalise_vectors(features.reshape(features.shape[1], -1).mean(1)),
        next((output[2][0] for output in outputs.values() if output[2:]), None),
        {name: output[1] for name, output in outputs.items()},
    )


def _is_negligible(config: ModelConfig, branch: str) -> bool:
    shares, alpha = config.provenance.shares or {}, config.provenance.final_alpha or {}
    return (
        config.head_type == "pooled"
        and branch != config.network.embedding_branch
        and abs(shares.get(branch, 1)) < MAX_NEGLIGIBLE_SHARE
        and alpha.get(branch, 1) < MAX_NEGLIGIBLE_ALPHA
    )


def _merge_outputs(features: Features, pending: PendingFeatures) -> Features:
    """Return `features` with the pending branches replaced. The embedding and tokens stay."""
    outputs = {name: future.result() for name, future in pending.items()}
    return replace(
        features,
        by_branch=features.by_branch | {name: x[0] for name, x in outputs.items()},
        cam_inputs=features.cam_inputs | {name: x[1] for name, x in outputs.items()},
    )


@lru_cache(maxsize=12)
def get_predictor(model: Model, int8: bool) -> Predictor:
    """int8: take the fast path, in int8 on a processor where that is faster; else exact fp32."""
    return Predictor(model, int8 and is_int8_faster(), is_exact=not int8)


def softmax(logits: np.ndarray) -> np.ndarray:
    """Return probabilities over the last axis. Importing SciPy's would slow every command."""
    exponentials = np.exp(logits - logits.max(-1, keepdims=True))
    return exponentials / exponentials.sum(-1, keepdims=True)
