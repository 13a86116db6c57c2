"""The weight-randomisation check (Adebayo et al. 2018): a map of a network whose weights were
redrawn must differ from the trained network's, or it shows the photo and not the model."""

from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import nn

from ..networks.fusion import FusionNetwork
from .explanation import Explanation, run_explainer
from .faithfulness import correlate_ranks
from .network_subject import NetworkSubject
from .segments import resize_map
from .subject import Subject

DEPTHS = {"head": "The head", "last": "The head and last stages", "all": "Every layer"}
"""How far the redrawing reaches, from the output down."""
COMPARISON_SIZE = (32, 32)
MAX_CORRELATION = 0.8
"""A map whose rank correlation with the original stays below this in magnitude has changed."""


def randomise_network(network: FusionNetwork, depth: str, seed: int = 0) -> FusionNetwork:
    """Return `network` with its kernels and matrices redrawn down to `depth`, each from a normal
    distribution with its own spread. Stages below that are shared, not copied."""
    redrawn: list[nn.Module] = [network.head]
    for branch in network.branches.values() if depth != "head" else ():
        first = branch.stage_names.index(branch.spec.tuning_stage) if depth == "last" else 0
        redrawn += list(branch.stages)[first:]
    generator = torch.Generator().manual_seed(seed)
    weights: dict[int, Any] = {id(weight): weight for weight in network.parameters()}
    for weight in (w for module in redrawn for w in module.parameters() if w.ndim in (2, 4)):
        values = torch.randn(weight.shape, generator=generator) * weight.std()
        weights[id(weight)] = nn.Parameter(values, requires_grad=False)
    return deepcopy(network, weights)


def randomise_subject(subject: Subject, depth: str, seed: int = 0) -> Subject:
    network = randomise_network(subject.get_network(), depth, seed)
    other = NetworkSubject(**vars(subject), network=network)
    return replace(other, shapley=other.compute_shapley_values())


def is_constant(explanation: Explanation) -> bool:
    return not np.ptp(explanation.map.values)


def check_randomisation(explanation: Explanation, depth: str) -> tuple[Explanation, float]:
    """Return the same explanation of the randomised network, and its rank correlation with
    `explanation`, which must not be constant: 0 if the new map is."""
    subject = randomise_subject(explanation.subject, depth)
    other = run_explainer(explanation.explainer, subject, explanation.options)
    maps = (resize_map(x.map.values, COMPARISON_SIZE) for x in (explanation, other))
    return replace(explanation, map=other.map), correlate_ranks(*maps) or 0.0
