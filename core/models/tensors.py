"""Stored weights as NumPy arrays, read without torch."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import safetensors

SCALE_SUFFIX = ".scale"

Weights = dict[str, np.ndarray]


def load_tensors(content: bytes, bfloat16: Any = np.uint16) -> Weights:
    """Like `safetensors.numpy.load`, which cannot read the bfloat16 scales.

    bfloat16: their type. By default their bits, since importing ml_dtypes can take a second.
    """
    dtypes = {"BF16": bfloat16, "F16": "f2", "F32": "f4", "I8": "i1", "I64": "i8"}
    return {
        key: np.frombuffer(tensor["data"], dtypes[tensor["dtype"]]).reshape(tensor["shape"])
        for key, tensor in safetensors.deserialize(content)
    }


def load_weights(content: bytes, with_counters: bool = False) -> Weights:
    """Return the int8 levels as stored, and their scales and all other weights in float32.

    with_counters: keep batch norm's counters, which no graph reads.
    Raises `ValueError` for a value that is not finite.
    """
    weights = {
        name: tensor if tensor.dtype.kind == "i" else _to_float32(tensor)
        for name, tensor in load_tensors(content).items()
        if with_counters or tensor.dtype != np.int64
    }
    for name, tensor in weights.items():
        if tensor.dtype == np.float32 and not np.isfinite(tensor).all():
            raise ValueError(f"{name} is not finite")
    return weights


def dequantise_weights(weights: Mapping[str, np.ndarray]) -> Weights:
    """Return `weights` in float32: each tensor of int8 levels times its scale."""
    return {
        name: tensor * weights[name + SCALE_SUFFIX] if tensor.dtype == np.int8 else tensor
        for name, tensor in weights.items()
        if not name.endswith(SCALE_SUFFIX)
    }


def _to_float32(tensor: np.ndarray) -> np.ndarray:
    if tensor.dtype == np.uint16:  # bfloat16 is the upper half of float32.
        return (tensor.astype(np.uint32) << 16).view(np.float32)
    return tensor.astype(np.float32)
