"""Fitting the detector and the segmenter on cached patch tokens."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import generalized_box_iou_loss

from ...data.mask_values import LEAF, SYMPTOM, UNSURE_LEAF
from ...io.boxes import compute_areas, compute_iou, rasterise_box
from ...networks.leaf_heads import GRID_SIZE, LeafDetector, LeafSegmenter, compute_cell_centres
from ...system.progress import ProgressCallback

Arrays = dict[str, np.ndarray]
"""Views by field: `tokens` float16 (N, 16, 16, 384), `boxes` (N, K, 4) padded with zeros, and
for the segmenter `rgb` uint8 (N, 384, 384, 3) and `mask` uint8 (N, 384, 384)."""
Loss = Callable[[np.ndarray, np.random.Generator], Tensor]
WINDOW_SIZE = 160
"""The segmenter's U-Net trains on windows of this many pixels, a sixth of the view's cost."""


def fit_detector(views: Arrays, epochs: int, on_progress: ProgressCallback) -> LeafDetector:
    torch.manual_seed(0)
    detector = LeafDetector()

    def compute_loss(indices: np.ndarray, rng: np.random.Generator) -> Tensor:
        batch = _flip_randomly({name: views[name][indices] for name in ("tokens", "boxes")}, rng)
        boxes, logits = detector(_drop_channels(batch["tokens"]))
        targets, weights = map(torch.from_numpy, _assign_boxes(batch["boxes"]))
        is_positive = weights > 0
        predicted, expected = boxes[is_positive].clamp(0, 1), targets[is_positive]
        quality = torch.zeros_like(logits)
        overlaps = compute_iou(predicted.detach().numpy(), expected.numpy())
        quality[is_positive] = torch.from_numpy(overlaps)
        focal = functional.binary_cross_entropy_with_logits(logits, quality, reduction="none")
        focal = focal * (quality - logits.sigmoid()).square() * weights.where(is_positive, 0.25)
        box_losses = generalized_box_iou_loss(boxes[is_positive], expected) * weights[is_positive]
        return (2 * focal.sum() + box_losses.sum()) / weights.sum().clamp_min(1)

    _optimise(detector, compute_loss, np.arange(len(views["tokens"])), epochs, 32, on_progress)
    return detector


def fit_segmenter(views: Arrays, epochs: int, on_progress: ProgressCallback) -> LeafSegmenter:
    torch.manual_seed(0)
    segmenter = LeafSegmenter()
    compute_loss = _create_segmenter_loss(segmenter, views, area_weight=0)
    _optimise(segmenter, compute_loss, np.arange(len(views["tokens"])), epochs, 16, on_progress)
    return segmenter


def refine_segmenter(
    segmenter: LeafSegmenter, views: Arrays, is_traced: np.ndarray, on_progress: ProgressCallback
) -> None:
    """Train on with the traced views (bool, (N,)) five times as often, and a loss on the area."""
    compute_loss = _create_segmenter_loss(segmenter, views, area_weight=10)
    indices = np.repeat(np.arange(len(is_traced)), np.where(is_traced, 5, 1))
    _optimise(segmenter, compute_loss, indices, 4, 16, on_progress, learning_rate=1.5e-3)


def _create_segmenter_loss(segmenter: LeafSegmenter, views: Arrays, area_weight: float) -> Loss:
    def compute_loss(indices: np.ndarray, rng: np.random.Generator) -> Tensor:
        batch = _flip_randomly({name: values[indices] for name, values in views.items()}, rng)
        boxes = batch["boxes"][:, 0]
        boxes = boxes + rng.normal(0, 0.05, boxes.shape) * np.tile(boxes[:, 2:] - boxes[:, :2], 2)
        prompt = torch.from_numpy(np.stack([rasterise_box(box, GRID_SIZE) for box in boxes]))
        rgb, mask = torch.from_numpy(batch["rgb"]), torch.from_numpy(batch["mask"])
        context = segmenter.encode_context(_drop_channels(batch["tokens"]), prompt, rgb)
        coverage = functional.adaptive_avg_pool2d((mask[:, ::4, ::4] > 0).float(), GRID_SIZE)
        coarse = segmenter.coarse(context)[:, 0]
        context = functional.interpolate(context, scale_factor=3, mode="bilinear")
        last = (rgb.shape[1] - WINDOW_SIZE) // 8
        left, top = 8 * rng.integers(-3, last + 4, 2).clip(0, last)
        window = np.s_[:, top : top + WINDOW_SIZE, left : left + WINDOW_SIZE]
        context = context[..., top // 8 :, left // 8 :][..., : WINDOW_SIZE // 8, : WINDOW_SIZE // 8]
        logits = segmenter.decode_pixels(rgb[window], context)
        coarse_loss = functional.binary_cross_entropy_with_logits(coarse, coverage)
        return _compute_mask_loss(logits, mask[window], area_weight) + 0.5 * coarse_loss

    return compute_loss


def _compute_mask_loss(logits: Tensor, mask: Tensor, area_weight: float) -> Tensor:
    """Cross-entropy for the leaf; cross-entropy and Dice for symptoms, where they are known."""
    is_leaf, symptom = mask >= LEAF, (mask == SYMPTOM).float()
    is_known = (is_leaf & (mask != UNSURE_LEAF)).float()
    leaf_loss = functional.binary_cross_entropy_with_logits(logits[:, 0], is_leaf.float())
    symptom_loss = functional.binary_cross_entropy_with_logits(
        logits[:, 1], symptom, is_known, reduction="sum"
    ) / is_known.sum().clamp_min(1)
    predicted = logits[:, 1].sigmoid() * is_known
    dice = (2 * (predicted * symptom).sum((1, 2)) + 50) / ((predicted + symptom).sum((1, 2)) + 50)
    area_loss = (predicted - symptom).mean((1, 2)).abs().mean()
    return leaf_loss + 2 * symptom_loss + 0.4 * (1 - dice).mean() + area_weight * area_loss


def _assign_boxes(boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each patch's target box, (N, 256, 4), and loss weight, (N, 256); 0 for background.

    A patch learns the box in which it is most central. Small boxes have few patches, so each
    of theirs weighs more.
    """
    centres, sides = (boxes[..., :2] + boxes[..., 2:]) / 2, boxes[..., 2:] - boxes[..., :2]
    offsets = np.abs(compute_cell_centres().numpy()[:, None] - centres[:, None])
    distances = (offsets / np.maximum(0.3 * sides, 0.6 / GRID_SIZE)[:, None]).max(-1)
    distances = np.where(compute_areas(boxes)[:, None] > 0, distances, np.inf)
    targets = np.take_along_axis(boxes, distances.argmin(2)[..., None], 1)
    weights = (distances.min(2) < 1) * (0.1 / compute_areas(targets).clip(0.02)) ** 0.7
    return targets.astype(np.float32), weights.astype(np.float32)


def _flip_randomly(batch: Arrays, rng: np.random.Generator) -> Arrays:
    """Apply one of the square's eight symmetries to every field of a batch."""
    flips, transpose = rng.random(2) < 0.5, rng.random() < 0.5
    corners = batch["boxes"].reshape(len(batch["boxes"]), -1, 2, 2)
    corners = np.sort(np.where(flips, 1 - corners, corners), 2)[..., :: -1 if transpose else 1]
    axes = [axis for axis, is_flipped in zip((2, 1), flips, strict=True) if is_flipped]
    grids = {name: torch.from_numpy(v).flip(axes) for name, v in batch.items() if name != "boxes"}
    return {
        name: (grid.transpose(1, 2).contiguous() if transpose else grid).numpy()
        for name, grid in grids.items()
    } | {"boxes": corners.reshape(batch["boxes"].shape)}


def _drop_channels(tokens: np.ndarray) -> Tensor:
    keep = torch.rand(len(tokens), 1, 1, tokens.shape[-1]) > 0.1
    return torch.from_numpy(tokens).float() * keep


def _optimise(
    network: nn.Module,
    compute_loss: Loss,
    view_indices: np.ndarray,
    epochs: int,
    batch_size: int,
    on_progress: ProgressCallback,
    learning_rate: float = 4e-3,
) -> None:
    rng = np.random.default_rng(0)
    order = np.concatenate([rng.permutation(view_indices) for _ in range(epochs)])
    batches = np.array_split(order, max(10, len(order) // batch_size))
    network.to(memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, learning_rate, len(batches), pct_start=0.15
    )
    for step, indices in enumerate(batches):
        optimiser.zero_grad()
        compute_loss(indices, rng).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 2)
        optimiser.step()
        schedule.step()
        on_progress(f"Fitting {type(network).__name__}", (step + 1) / len(batches))
    network.eval()
