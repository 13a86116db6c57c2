"""Running the leaf detector and the leaf segmenter on ONNX Runtime."""

from collections.abc import Mapping
from functools import cache

import numpy as np
import onnxruntime

from ..io.boxes import rasterise_box
from ..models.config import Model
from ..models.leaf_heads import find_token_model, read_head_weights
from .graph_store import get_committed_path
from .predictor import Features, create_features
from .sessions import BoundGraph, create_session, get_graph, is_int8_faster

SEGMENTER_SIZE = 384
TOKEN_INPUT_SIZE = 224


def extract_token_features(rgb: np.ndarray, model: Model | None = None) -> Features:
    """Run only the token branch of `model`, by default the shipped one, on uint8 (224, 224, 3)."""
    model = model or find_token_model()
    branch = model.config.network.embedding_branch
    return create_features({branch: _get_backbone(model).run({"rgb": rgb[None]})}, branch)


def run_detector(tokens: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each patch's box, (256, 4), and score in 0-1, (256,). tokens: (16, 16, 384)."""
    boxes, logits = get_head("detector").run(None, {"tokens": tokens[None]})
    return boxes[0], 1 / (1 + np.exp(-logits[0]))


def run_segmenter(tokens: np.ndarray, box: np.ndarray, rgb: np.ndarray) -> np.ndarray:
    """Return the logits of the leaf in `box` and of symptoms: (2, 384, 384).

    tokens: (16, 16, 384), and rgb: uint8, (384, 384, 3), both of the same view.
    """
    inputs = {"tokens": tokens, "prompt": rasterise_box(box, len(tokens)), "rgb": rgb}
    return get_head("segmenter").run(None, {name: x[None] for name, x in inputs.items()})[0][0]


def bind_graph(name: str, weights: Mapping[str, np.ndarray]) -> onnxruntime.InferenceSession:
    return create_session(get_committed_path(name).read_bytes(), weights)


@cache
def get_head(name: str) -> onnxruntime.InferenceSession:
    return bind_graph(name, read_head_weights(name))


@cache
def _get_backbone(model: Model) -> BoundGraph:
    branch = model.config.network.embedding_branch
    return get_graph(model, branch, "int8" if is_int8_faster() else "fp32")
