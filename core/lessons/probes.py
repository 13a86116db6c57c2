"""What the lessons share: the shipped ResNets as they are, under a newly trained linear layer."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from ..models.store import find_shipped_model
from ..models.weights import get_shared_network
from ..networks.branch import Branch, pool_features

BATCH_SIZE = 16


@dataclass(frozen=True)
class Claim:
    """What a lesson says will happen, and whether it did in this run."""

    text: str
    holds: bool


def get_branch(name: str) -> Branch:
    return get_shared_network(find_shipped_model(name)).branches[name]


@torch.no_grad()
def extract_features(branch: Branch, images: Sequence[Image.Image], size: int) -> np.ndarray:
    """Return a branch's mean features for RGB images at `size` px: (N, width)."""
    rgb = torch.from_numpy(np.stack([np.asarray(image.resize((size, size))) for image in images]))
    batches = rgb.permute(0, 3, 1, 2).split(BATCH_SIZE)
    return torch.cat([pool_features(branch(batch)) for batch in batches]).numpy()


def fit_probe(features: np.ndarray, targets: np.ndarray) -> Pipeline:
    """Return a linear classifier. features: (N, width). targets: class indices, (N,)."""
    return make_pipeline(StandardScaler(), LogisticRegression(C=0.05)).fit(features, targets)
