"""The branch contract: a sequence of named stages, built from a `BranchSpec`."""

import math
from collections import OrderedDict
from typing import Any

import numpy as np
import timm
import torch
from torch import Tensor, nn

from ..errors import LeafLensError
from ..system.imports import import_serially
from .inputs import INPUT_STAGES
from .registry import BranchSpec


class Branch(nn.Module):
    """Maps pixels (0-255, (N, 3, H, W)) to features, (N, width) or (N, width, h, w).

    The first stage, `input`, has no weights and makes the branch's own input.
    """

    def __init__(self, spec: BranchSpec, stages: dict[str, nn.Module]) -> None:
        super().__init__()
        self.spec, self.stage_names = spec, list(stages)
        self.stages = nn.Sequential(OrderedDict(stages))

    def forward(self, x: Tensor, start: int = 0, stop: int | None = None) -> Tensor:
        """Run the stages with indices from `start` up to `stop`."""
        for stage in list(self.stages)[start:stop]:
            x = stage(x)
        return x


class GlobalPooling(nn.Module):
    """(N, C, h, w) to its mean, (N, C). Unlike a plain mean's, its gradient stays channels-last,
    which on a CPU saves the stage before it a third of its time."""

    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.avg_pool2d(x, x.shape[2:]).flatten(1)


def build_branch(spec: BranchSpec, pretrained: bool = False) -> Branch:
    """Return a new branch. With `pretrained`, timm downloads its backbone on first use."""
    stages = import_serially(f".networks.branches.{spec.builder}").build_stages(spec, pretrained)
    return Branch(spec, {"input": INPUT_STAGES[spec.input](), **stages})


def create_backbone(spec: BranchSpec, pretrained: bool, **options: Any) -> Any:
    """Return the timm model of `spec`, without a classifier."""
    try:
        return timm.create_model(str(spec.backbone), pretrained, num_classes=0, **options)
    except Exception as error:  # The hub client's errors share no base class.
        if not pretrained:
            raise
        raise LeafLensError(
            f"The pretrained backbone {spec.backbone} could not be downloaded ({error}). "
            "To train offline, start from a shipped model."
        ) from error


def to_batch(rgb: np.ndarray) -> Tensor:
    """Return one photo (uint8, (H, W, 3)) as a batch, (1, 3, H, W)."""
    return torch.tensor(rgb)[None].permute(0, 3, 1, 2)


def to_grid(activation: Tensor) -> Tensor:
    """Return a stage's output as (N, C, h, w). Tokens, (N, 1 + h * w, C), lose the class token."""
    if activation.ndim == 4:
        return activation
    size = math.isqrt(activation.shape[1])
    return activation[:, 1:].transpose(1, 2).unflatten(2, (size, size))


def pool_features(features: Tensor) -> Tensor:
    """Return a branch's features averaged over positions: (N, width)."""
    return features.mean((2, 3)) if features.ndim == 4 else features
