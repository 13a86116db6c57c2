"""The steps from the data directory to the stored leaf heads. Each step's result is cached."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ...data.dataset import Dataset
from ...data.manifests import format_credit, list_sources
from ...data.scenes import LeafPhoto, compose_scene, crop_randomly, draw_leaf_view
from ...data.symptoms import TRACED_SET, label_symptoms, read_traced_photos
from ...inference.leaf_heads import SEGMENTER_SIZE
from ...inference.tracing import get_weights
from ...io.directories import expand_sources
from ...io.photos import Photo, PhotoSource, read_photo, shrink_image
from ...models.config import Model
from ...models.leaf_heads import write_leaf_heads
from ...system.progress import ProgressCallback
from ...system.threads import map_ordered
from ...taxonomy.catalog import Condition
from .fitting import Arrays, fit_detector, fit_segmenter, refine_segmenter
from .labelling import PHOTO_SIZE, label_photos, load_leaf_photo, select_samples
from .views import concatenate_views, encode_views, run_cached

SCENE_COUNT = 2600
DETECTOR_EPOCHS, SEGMENTER_EPOCHS = 14, 24
TRACED_REPEAT = 2
NON_LEAF_SET = "not_leaves"
CANOPY_SET = "rice_paddy_doctor"
"""With the non-leaves, the source of backgrounds: vegetation in which no leaf stands out."""


def train_leaf_heads(
    root: Path, dataset: Dataset, model: Model, out: Path, on_progress: ProgressCallback
) -> None:
    """Write to `out` the heads for the token backbone of `model`, which was trained on `dataset`.

    root: the data directory. The same call resumes from a hidden directory beside `out`.
    """
    (directory := out.with_name(f".{out.name}.work")).mkdir(exist_ok=True)

    def encode(name: str, photos: Callable[..., Iterator[LeafPhoto]], **options: Any) -> Arrays:
        on_progress(f"Encoding {name}", 0)
        rng, path = np.random.default_rng(list(name.encode())), directory / f"{name}.safetensors"
        return run_cached(path, lambda: encode_views(photos(rng), model, **options))

    boxed = list(map_ordered(load_leaf_photo, [s for s in dataset.train if s.boxes]))
    boxed_views = encode("boxed", lambda rng: iter(boxed))
    conditions = {label.name: label.condition for label in dataset.classes}
    labelled = label_photos(
        select_samples(dataset.train), boxed_views, model, directory, on_progress
    )
    outlined = [_add_symptoms(photo, conditions[sample.label]) for sample, photo in labelled]
    traced = [photo for _, photo in read_traced_photos(root / TRACED_SET, "train")]
    non_leaves = _read_images(list(expand_sources(root / NON_LEAF_SET / "train")))
    canopies = _read_images([s.path for s in dataset.train if s.source == CANOPY_SET][:400])
    donors = non_leaves + canopies

    def draw_leaf_views(rng: np.random.Generator) -> Iterator[LeafPhoto]:
        photos = (outlined * 3)[::2] + traced * TRACED_REPEAT
        return (draw_leaf_view(photo, donors, rng) for photo in photos)

    def draw_scenes(rng: np.random.Generator) -> Iterator[LeafPhoto]:
        yield from (compose_scene(outlined, donors, rng) for _ in range(SCENE_COUNT))
        yield from (LeafPhoto(image, np.empty((0, 4))) for image in non_leaves[:150])
        yield from (crop_randomly(photo, rng) for photo in boxed)

    scenes = encode("scenes", draw_scenes, colour=0.15)
    leaf_views = encode("leaves", draw_leaf_views, colour=0.1, mask_size=SEGMENTER_SIZE)
    close_ups = {name: leaf_views[name][::3] for name in scenes}
    detector_views = concatenate_views(boxed_views, scenes, close_ups)

    def train_segmenter() -> Arrays:
        segmenter = fit_segmenter(leaf_views, SEGMENTER_EPOCHS, on_progress)
        is_traced = np.arange(len(leaf_views["tokens"]))[::-1] < TRACED_REPEAT * len(traced)
        refine_segmenter(segmenter, leaf_views, is_traced, on_progress)
        return get_weights(segmenter)

    weights = {
        "detector": run_cached(
            directory / "detector.safetensors",
            lambda: get_weights(fit_detector(detector_views, DETECTOR_EPOCHS, on_progress)),
        ),
        "segmenter": run_cached(directory / "segmenter.safetensors", train_segmenter),
    }
    sources = [*list_sources("leaves"), TRACED_SET, CANOPY_SET, NON_LEAF_SET]
    backbone = model.config.backbones[model.config.network.embedding_branch]
    write_leaf_heads(out, backbone, weights, tuple(filter(None, map(format_credit, sources))))
    shutil.rmtree(directory)


def _add_symptoms(photo: LeafPhoto, condition: Condition | None) -> LeafPhoto:
    assert photo.mask and condition
    is_leaf = np.asarray(photo.mask.resize((SEGMENTER_SIZE,) * 2, Image.Resampling.NEAREST)) > 0
    mask = Image.fromarray(label_symptoms(photo.image, is_leaf, condition))
    return replace(photo, mask=mask.resize(photo.image.size, Image.Resampling.NEAREST))


def _read_images(paths: Sequence[PhotoSource | Photo]) -> list[Image.Image]:
    return [shrink_image(read_photo(path).image, PHOTO_SIZE) for path in paths]
