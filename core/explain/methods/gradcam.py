"""Grad-CAM (Selvaraju et al. 2017): M = ReLU(Σ_k mean(∂y/∂A_k) · A_k).

One weight serves a whole channel, which suits only a convolutional branch's last stage.
"""

import numpy as np

from ..cam import create_cam_explainer


def compute_gradcam(activation: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    return (gradient.mean((1, 2), keepdims=True) * activation).sum(0)


GRADCAM = create_cam_explainer(
    "gradcam",
    "Grad-CAM",
    "which regions carry evidence",
    compute_gradcam,
    lambda spec: spec.cam_stages[-1:],
)
