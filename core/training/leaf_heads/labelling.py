"""From class-labelled photos to photos with model-labelled leaf boxes and outlines."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from ...data.backgrounds import segment_leaf
from ...data.manifests import list_sources
from ...data.samples import Sample
from ...data.scenes import LeafPhoto, attach_mask
from ...io.boxes import compute_areas, merge_detections
from ...io.photos import read_photo, shrink_image
from ...models.config import Model
from ...system.progress import ProgressCallback
from ...system.threads import CPU_COUNT, map_ordered
from .fitting import Arrays, fit_detector
from .outlines import load_sam, outline_leaf
from .views import encode_views, run_cached

PHOTO_SIZE = 512
MIN_MAIN_SCORE, MIN_OTHER_SCORE = 0.4, 0.55
"""The first detector's least scores for a photo's main leaf, and for any further leaf."""
CHUNK_SIZE = 250


def load_leaf_photo(sample: Sample) -> LeafPhoto:
    """Return a sample with its published boxes, if any, the largest first."""
    image = shrink_image(read_photo(sample.path).image, PHOTO_SIZE)
    boxes = np.reshape(sample.boxes, (-1, 4)).clip(0, 1)
    boxes = boxes[np.argsort(-compute_areas(boxes))][: np.count_nonzero(compute_areas(boxes))]
    return LeafPhoto(image, boxes, is_plain=segment_leaf(image) is not None)


def select_samples(samples: Sequence[Sample]) -> list[Sample]:
    """Return the share of each source that the manifests give under `leaves`. Healthy leaves are
    twice as likely: they alone show surely what is not a symptom."""
    rng, sources = np.random.default_rng(0), list_sources("leaves")
    return [
        sample
        for sample in samples
        if sample.source in sources
        and rng.random() < sources[sample.source].repeat * (2 if "healthy" in sample.label else 1)
    ]


def label_photos(
    samples: Sequence[Sample],
    boxed_views: Arrays,
    model: Model,
    directory: Path,
    on_progress: ProgressCallback,
) -> list[tuple[Sample, LeafPhoto]]:
    """Return the samples whose main leaf could be outlined.

    A first detector, fitted to `boxed_views`, boxes the photos that have no boxes, and SAM
    outlines the leaf in the main box. `directory` caches the results.
    """
    photos = list(map_ordered(load_leaf_photo, samples))
    indices = [index for index, photo in enumerate(photos) if not len(photo.boxes)]

    def detect_leaves() -> Arrays:
        tokens = torch.from_numpy(encode_views([photos[i] for i in indices], model)["tokens"])
        detector = fit_detector(boxed_views, 12, on_progress).requires_grad_(False)
        outputs = zip(*(detector(batch.float()) for batch in tokens.split(64)), strict=True)
        boxes, logits = map(torch.cat, outputs)
        return {"boxes": boxes.numpy(), "scores": logits.sigmoid().numpy()}

    found = run_cached(directory / "detections.safetensors", detect_leaves)
    for index, boxes, scores in zip(indices, found["boxes"], found["scores"], strict=True):
        boxes, scores = merge_detections(boxes, scores, MIN_MAIN_SCORE)
        order = np.argsort(-scores * compute_areas(boxes) ** 0.25)
        is_kept = (scores[order] >= MIN_OTHER_SCORE) | (np.arange(len(order)) == 0)
        photos[index] = replace(photos[index], boxes=boxes[order][is_kept])
    pairs = [pair for pair in zip(samples, photos, strict=True) if len(pair[1].boxes)]
    labelled = []
    for start in range(0, len(pairs), CHUNK_SIZE):
        on_progress("Outlining leaves", start / len(pairs))
        chunk = pairs[start : start + CHUNK_SIZE]
        path = directory / f"outlines-{start}.safetensors"
        masks = run_cached(path, partial(_outline_leaves, [photo for _, photo in chunk]))["masks"]
        labelled += [
            (sample, attach_mask(photo, mask.astype(np.uint8)))
            for (sample, photo), mask in zip(chunk, masks, strict=True)
            if mask.any()
        ]
    return labelled


def _outline_leaves(photos: Sequence[LeafPhoto]) -> Arrays:
    sam = load_sam()
    torch.set_num_threads(1)  # A photo for each core scales better than threads within one.
    masks = list(map_ordered(lambda photo: outline_leaf(sam, photo.image, photo.boxes[0]), photos))
    torch.set_num_threads(CPU_COUNT)
    return {"masks": np.stack(masks)}
