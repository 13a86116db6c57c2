"""LayerCAM (Jiang et al. 2021): M = ReLU(Σ_k ReLU(∂y/∂A_k) · A_k)."""

import numpy as np

from ..cam import create_cam_explainer


def compute_layercam(activation: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    return (np.maximum(gradient, 0) * activation).sum(0)


LAYERCAM = create_cam_explainer(
    "layercam",
    "LayerCAM",
    "where it finds evidence",
    compute_layercam,
    lambda spec: spec.usual_cam_stages,
    rank=0,
)
