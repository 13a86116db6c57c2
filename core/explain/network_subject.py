"""A subject whose answers come from a torch network that is no stored model."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np
import torch

from ..inference.predictor import StageGradients
from ..networks.branch import to_batch
from ..networks.fusion import FusionNetwork
from ..networks.registry import BranchSpec
from .shapley import list_coalitions
from .subject import Subject, share_logits


@dataclass(frozen=True)
class NetworkSubject(Subject):
    network: FusionNetwork = field(kw_only=True)

    def list_branch_specs(self) -> list[BranchSpec]:
        return [branch.spec for branch in self.network.branches.values()]

    def get_network(self) -> FusionNetwork:
        return self.network

    def compute_gradients(self, stages: Mapping[str, Collection[str]]) -> StageGradients:
        return self.compute_network_gradients(stages)

    @torch.no_grad()
    def compute_probabilities(self, rgb: np.ndarray) -> np.ndarray:
        return self.to_probabilities(self.network(to_batch(rgb))[0].double().numpy())

    @torch.no_grad()
    def compute_shapley_values(self) -> dict[str, float]:
        rgb = to_batch(self.photo.to_array(self.model.config.input_size))
        features = [branch(rgb) for branch in self.network.branches.values()]
        rows = torch.from_numpy(list_coalitions(len(features)))
        logits = torch.cat([self.network.head(features, row[None]) for row in rows]).double()
        return share_logits(self.model, logits.numpy(), self.target, self.class_mask, self.context)
