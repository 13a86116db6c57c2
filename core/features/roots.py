"""A square root that gradient methods can pass through."""

from torch import Tensor


def compute_root(values: Tensor) -> Tensor:
    """Return the square root, with a gradient of 0 at 0 and a value of 0 below it. Attribution
    libraries feed black and noisy images, on which a plain root gives NaN."""
    return values.clamp_min(1e-20).sqrt()
