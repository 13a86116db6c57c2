"""What the HOG, edge and texture branches see, as pictures, made by the networks' own code."""

import math

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from ..features.cdc import CentralDifferenceConv2d
from ..features.grey import to_grey
from ..features.hog import Hog
from ..features.sobel import compute_sobel, compute_sobel_gradients
from ..io.photos import Photo, fit_size
from ..networks.branch import Branch, to_batch
from .colours import apply_colour_scale

VIEW_SIZE = 640
RESPONSE_COLOURS = ("#0b4fff", "#9db8ff", "#f4f4f4", "#ffc070", "#ff7a00")
CDC_LAYERS = ("stem", "layer1", "layer2", "layer3", "layer4")


def draw_hog_view(
    photo: Photo, size: int, cell: int, orientations: int
) -> tuple[Image.Image, np.ndarray]:
    """The HOG picture, and each orientation's share of all gradient strength."""
    hog, image = Hog(cell, orientations), to_grey(to_batch(photo.to_array(size)))
    totals = hog.compute_histograms(image).sum((0, 1, 2)).numpy()
    return _restore_aspect_ratio(Image.fromarray(_to_grey_levels(hog(image))), photo), totals / max(
        totals.sum(), 1e-12
    )


def draw_sobel_views(photo: Photo, size: int) -> tuple[Image.Image, Image.Image]:
    """Edge strength as brightness; and the same with the gradient's direction as hue."""
    image = to_grey(to_batch(photo.to_array(size)))
    strength = _to_grey_levels(compute_sobel(image))
    down, right = compute_sobel_gradients(image)
    hue = (torch.atan2(down, right) % math.pi / math.pi * 255)[0, 0].byte().numpy()
    channels = [Image.fromarray(c) for c in (hue, np.full_like(hue, 255), strength)]
    return _restore_aspect_ratio(channels[2], photo), _restore_aspect_ratio(
        Image.merge("HSV", channels).convert("RGB"), photo
    )


def draw_direction_key() -> Image.Image:
    """Return rings whose edges run every way, as `draw_sobel_views` colours them."""
    radii = np.hypot(*(np.mgrid[:160, :160] - 79.5))
    rings = Image.fromarray(np.uint8(127 + 127 * np.cos(radii.clip(max=75) * math.pi / 15)))
    photo = Photo("key", rings.convert("RGB"), rings.size)
    return draw_sobel_views(photo, 160)[1].resize(rings.size)


def find_cdc_convolution(branch: Branch, layer: str) -> CentralDifferenceConv2d:
    """The first convolution of a stage of the texture branch."""
    stage: nn.Module = branch.stages[branch.stage_names.index(layer)]
    return next(m for m in stage.modules() if isinstance(m, CentralDifferenceConv2d))


@torch.no_grad()
def compute_cdc_responses(
    photo: Photo, size: int, branch: Branch, layer: str, theta: float
) -> tuple[Tensor, Tensor]:
    """Return responses, (C, H, W), of a layer's filters: as plain convolutions, and as CDC."""
    inputs = branch(to_batch(photo.to_array(size)), 0, branch.stage_names.index(layer))
    convolution = find_cdc_convolution(branch, layer)
    return convolution.convolve(inputs, 0)[0], convolution.convolve(inputs, theta)[0]


def list_most_affected_channels(branch: Branch, layer: str, count: int) -> list[int]:
    """The channels for which θ matters most: those whose weights are furthest from summing to 0."""
    weight = find_cdc_convolution(branch, layer).weight
    effect = weight.sum((2, 3)).norm(dim=1) / weight.flatten(1).norm(dim=1).add(weight.std())
    return sorted(effect.topk(count).indices.tolist())


def draw_response_view(response: Tensor, photo: Photo) -> Image.Image:
    """One channel: blue below zero, orange above, scaled to its own range."""
    values = response.numpy()
    peak = max(float(np.quantile(np.abs(values), 0.99)), 1e-12)
    return _restore_aspect_ratio(
        apply_colour_scale((values / peak + 1) / 2, RESPONSE_COLOURS), photo, VIEW_SIZE // 2
    )


def _to_grey_levels(image: Tensor) -> np.ndarray:
    values = image[0, 0].numpy()
    peak = max(float(np.quantile(values, 0.995)), 1e-12)
    return ((values / peak).clip(0, 1) ** 0.75 * 255).astype(np.uint8)


def _restore_aspect_ratio(
    square: Image.Image, photo: Photo, max_size: int = VIEW_SIZE
) -> Image.Image:
    """Undo the stretch to a square."""
    return square.resize(fit_size(photo.size, max_size), Image.Resampling.BILINEAR)
