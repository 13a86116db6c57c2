import numpy as np
import torch
from PIL import Image, ImageDraw

from core.data.mask_values import LEAF, SYMPTOM
from core.data.scenes import LeafPhoto, attach_mask, compose_scene
from core.data.symptoms import label_symptoms
from core.io.boxes import compute_iou, find_bounding_box, merge_detections, rasterise_box
from core.system.progress import ignore_progress
from core.taxonomy.catalog import find_condition
from core.training.leaf_heads.fitting import fit_detector


def test_colours_label_a_brown_spot_only_on_a_diseased_leaf():
    image, is_leaf = Image.new("RGB", (96, 96), (60, 130, 50)), np.ones((96, 96), bool)
    ImageDraw.Draw(image).rectangle((30, 30, 49, 49), (120, 75, 40))
    mask = label_symptoms(image, is_leaf, find_condition("bean", "bean_rust"))
    assert compute_iou(find_bounding_box(mask == SYMPTOM), np.array([30, 30, 50, 50]) / 96) > 0.8
    assert mask[80, 80] == LEAF
    assert (label_symptoms(image, is_leaf, find_condition("bean", "healthy")) == LEAF).all()


def test_a_scenes_boxes_lie_on_its_leaves():
    mask, rng = np.pad(np.ones((40, 40), np.uint8), 12), np.random.default_rng(0)
    image = Image.fromarray(mask[..., None] * np.uint8([255, 0, 255]))
    photo = attach_mask(LeafPhoto(image, np.empty((0, 4))), mask)
    scenes = [compose_scene([photo], [Image.new("RGB", (9, 9))], rng) for _ in range(20)]
    centres = [(s.image, (box[:2] + box[2:]) / 2 * s.image.size) for s in scenes for box in s.boxes]
    assert {image.getpixel(tuple(map(int, centre))) for image, centre in centres} == {(255, 0, 255)}


def test_the_detector_learns_to_box_marked_tokens():
    rng = np.random.default_rng(0)
    starts = rng.uniform(0, 0.5, (72, 2))
    boxes = np.hstack([starts, starts + rng.uniform(0.3, 0.5, (72, 2))]).astype(np.float32)
    background, leaf = rng.normal(size=(2, 384))
    coverage = np.stack([rasterise_box(box, 16) for box in boxes])[..., None]
    tokens = (background + coverage * (leaf - background)).astype(np.float32)
    detector = fit_detector({"tokens": tokens[8:], "boxes": boxes[8:, None]}, 12, ignore_progress)
    found, logits = detector.requires_grad_(False)(torch.from_numpy(tokens[:8]))
    best = [
        merge_detections(b.numpy(), s.numpy(), 0)[0][0]
        for b, s in zip(found, logits.sigmoid(), strict=True)
    ]
    assert compute_iou(np.array(best), boxes[:8]).mean() > 0.5
