"""The Sobel operator, equal to `skimage.filters.sobel`."""

from torch import Tensor
from torch.nn.functional import pad

from .roots import compute_root


def compute_sobel_gradients(grey: Tensor) -> tuple[Tensor, Tensor]:
    """Smoothed downward and rightward gradients of (N, 1, H, W) pictures, in that shape."""
    padded = pad(grey, (1, 1, 1, 1), mode="replicate")
    down = padded[..., 2:, :] - padded[..., :-2, :]
    right = padded[..., 2:] - padded[..., :-2]
    return (
        (down[..., :-2] + 2 * down[..., 1:-1] + down[..., 2:]) / 4,
        (right[..., :-2, :] + 2 * right[..., 1:-1, :] + right[..., 2:, :]) / 4,
    )


def compute_sobel(grey: Tensor) -> Tensor:
    """Edge strength of (N, 1, H, W) pictures, in that shape."""
    down, right = compute_sobel_gradients(grey)
    return compute_root((down * down + right * right) / 2)
