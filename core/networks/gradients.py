"""Activations and gradients at any stage of any branch, for CAM methods.

The network is never modified or hooked, so threads can share it and its weights may be frozen.
"""

from collections.abc import Collection, Mapping
from copy import deepcopy

import numpy as np
import torch
from torch import Tensor

from .branch import Branch, to_batch, to_grid
from .fusion import FusionNetwork


def compute_gradients(
    network: FusionNetwork,
    rgb: np.ndarray,
    class_weights: np.ndarray,
    stages: Mapping[str, Collection[str]],
) -> dict[tuple[str, str], tuple[np.ndarray, np.ndarray]]:
    """Return, by branch and stage, the activation and its gradient: float32, (1, C, h, w).

    rgb: uint8, (H, W, 3). class_weights: float32, (classes,); the weighted sum of the logits is
    differentiated. stages: by branch, the stages to read.
    """
    activations: dict[tuple[str, str], Tensor] = {}
    features = []
    with torch.inference_mode(False), torch.enable_grad():
        for name, branch in network.branches.items():
            feature, outputs = record_stages(branch, to_batch(rgb), stages[name])
            features.append(feature)
            activations |= {(name, stage): output for stage, output in outputs.items()}
        score = network.head(features)[0] @ torch.tensor(class_weights)
        gradients = torch.autograd.grad(score, list(activations.values()))
    return {
        key: (to_grid(activation.detach()).numpy(), to_grid(gradient).numpy())
        for (key, activation), gradient in zip(activations.items(), gradients, strict=True)
    }


def record_stages(
    branch: Branch, x: Tensor, stages: Collection[str], start: int = 0
) -> tuple[Tensor, dict[str, Tensor]]:
    """Return the branch's features, and the differentiable outputs of `stages`.

    x: the input of the stage with index `start`.
    """
    outputs = {}

    def record_output(name: str, output: Tensor) -> None:
        outputs[name] = output.requires_grad_()

    if start and branch.stage_names[start - 1] in stages:
        record_output(branch.stage_names[start - 1], x)
    for name, stage in list(branch.stages.named_children())[start:]:
        for path in (path for path in stages if path.startswith(f"{name}.")):
            # The hook goes on a copy, which shares the weights and is dropped with this call.
            stage = deepcopy(stage, {id(weight): weight for weight in stage.parameters()})
            stage.get_submodule(path.partition(".")[2]).register_forward_hook(
                lambda module, inputs, output, path=path: record_output(path, output)
            )
        x = stage(x)
        if name in stages:
            record_output(name, x)
    return x, outputs


def find_cam_start(branch: Branch) -> int:
    """Return the index of the first stage that the gradients of the default CAM pass through."""
    name, _, submodule = branch.spec.usual_cam_stages[0].partition(".")
    return branch.stage_names.index(name) + (not submodule)
