"""Weights as they are stored: per-channel int8 with scales, in safetensors files.

A CDC is stored as the ordinary kernel that equals it: its own centre tap is large, and would leave
the other taps few levels.
"""

from copy import deepcopy

import safetensors.torch
import torch
from torch import Tensor, nn

from ..features.cdc import convert_weights, fold_cdc, to_cdc_weight, to_plain_kernel
from .tensors import SCALE_SUFFIX, dequantise_weights, load_weights

MIN_QUANTISED_SIZE = 2048
"""Smaller tensors, and biases and batch-norm statistics, are stored in fp16 where they fit it."""


def serialise_weights(module: nn.Module) -> bytes:
    stored: dict[str, Tensor] = {}
    fold_cdc(module := deepcopy(module))
    for name, tensor in module.state_dict().items():
        levels, scale = _quantise(tensor.cpu().contiguous())
        stored |= {name: levels} if scale is None else {name: levels, name + SCALE_SUFFIX: scale}
    return safetensors.torch.save(stored)


def deserialise_weights(content: bytes) -> dict[str, Tensor]:
    """Return the weights in float32. Raises `ValueError` if one is not finite."""
    weights = dequantise_weights(load_weights(content, with_counters=True))
    return {name: torch.from_numpy(values) for name, values in weights.items()}


def round_to_stored(module: nn.Module) -> None:
    """Round the weights in place to the values that they will have when read back."""
    convert_weights(module, to_plain_kernel)
    for tensor in module.state_dict().values():
        tensor.copy_(_dequantise(*_quantise(tensor)))
    convert_weights(module, to_cdc_weight)


def _quantise(tensor: Tensor) -> tuple[Tensor, Tensor | None]:
    if not tensor.is_floating_point():
        return tensor, None
    if tensor.ndim < 2 or tensor.numel() < MIN_QUANTISED_SIZE:
        return tensor.half() if tensor.abs().max() < 60_000 else tensor, None
    axes = (2,) if tensor.ndim == 3 else tuple(range(1, tensor.ndim))  # 3: a row a token
    # With only 8 significant bits in the scale, quantising twice gives the same bytes, so a
    # branch that was not trained keeps its hash, and is stored once.
    scale = (tensor.abs().amax(axes, keepdim=True) / 127).clamp_min(1e-30).bfloat16()
    return (tensor / scale.float()).round().clamp(-127, 127).to(torch.int8), scale


def _dequantise(levels: Tensor, scale: Tensor | None) -> Tensor:
    if scale is not None:
        return levels * scale.float()
    return levels.float() if levels.is_floating_point() else levels
