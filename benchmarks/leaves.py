"""Finding leaves and measuring severity, on the test splits."""

import json
import os
import sys
from collections.abc import Sequence
from itertools import cycle
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from core import diagnose, diagnose_many, measure_severity, measure_severity_many, read_photo
from core.data.backgrounds import crop_field_background
from core.data.manifests import list_sources, load_manifests
from core.data.symptoms import TRACED_SET, read_traced_photos
from core.diagnosis.selection import resolve_models
from core.diagnosis.similar import encode_embedding, find_similar_photos, store_embeddings
from core.diagnosis.symptom_maps import count_severity
from core.inference.leaf_heads import TOKEN_INPUT_SIZE, extract_token_features, run_detector
from core.io.boxes import compute_iou, merge_detections
from core.io.photos import encode_image
from core.models.ood import normalise_vectors
from core.system.paths import get_data_directory
from core.system.threads import map_ordered
from core.taxonomy.labels import get_class_key

from .accuracy import format_rate
from .measuring import (
    format_duration,
    print_heading,
    print_row,
    sample_photos,
    time_call,
    write_enlarged,
)

FRAMES = {"A twelfth of a 12 MP frame": (4000, 3000), "In a 4:1 panorama": (4800, 1200)}
SOURCES = ("beans/test", "plantvillage/test", "unseen/field_pv")


def compose_wide_photo(path: Path, donor: Path, size: tuple[int, int], seed: int) -> bytes:
    """Return a close-up, 1,000 pixels square, anywhere on an unfocused corner of a field photo."""
    rng = np.random.default_rng(seed)
    frame = crop_field_background(read_photo(donor).image, size, rng)
    corner = rng.integers(0, np.subtract(size, 1000))
    frame.paste(read_photo(path).image.resize((1000, 1000)), tuple(corner.tolist()))
    return encode_image(frame, quality=90)


def compose_pair(left: Path, right: Path) -> bytes:
    frame = Image.new("RGB", (1600, 800))
    for index, path in enumerate((left, right)):
        frame.paste(read_photo(path).image.resize((800, 800)), (800 * index, 0))
    return encode_image(frame, quality=90)


def score_wide(paths: Sequence[Path], donors: Sequence[Path]) -> list[str]:
    expected, rates = [result.top[0].label for result in diagnose_many(paths)], []
    for size in FRAMES.values():
        pairs = enumerate(zip(paths, cycle(donors), strict=False))
        results = diagnose_many(compose_wide_photo(*pair, size, seed) for seed, pair in pairs)
        rates.append(
            format_rate(
                result.status != "unsupported" and result.top[0].label == label
                for result, label in zip(results, expected, strict=True)
            )
        )
    return rates


def score_pairs(paths: Sequence[Path], count: int) -> list[str]:
    """Pair diseased leaves with healthy ones of their crop. A side is right if the first leaf
    that is centred in it has its photo's class as its best label."""
    rng, labels = np.random.default_rng(0), resolve_models(None).general.config.labels
    by_path = {path: next(x for x in labels if x.name == path.parent.name) for path in paths}
    pairs = []
    for path in rng.permutation(np.array([p for p, x in by_path.items() if not x.is_healthy])):
        if sound := [
            p for p, x in by_path.items() if x.is_healthy and x.crop == by_path[path].crop
        ]:
            pairs.append((path, sound[rng.integers(len(sound))])[:: rng.choice([1, -1])])
    results, is_right = list(diagnose_many(compose_pair(*pair) for pair in pairs[:count])), []
    for pair, result in zip(pairs, results, strict=False):
        leaves = [leaf for leaf in reversed(result.leaves) if leaf.box]
        sides = {int(leaf.box[0] + leaf.box[2] > 1): leaf.top[0].label for leaf in leaves}
        is_right.append(sides == {side: path.parent.name for side, path in enumerate(pair)})
    return [format_rate(result.affected is False for result in results), format_rate(is_right)]


def compute_average_precision(
    detections: Sequence[tuple[np.ndarray, np.ndarray]], truths: Sequence[np.ndarray]
) -> float:
    """Return the all-point AP at IoU 0.5. detections: each photo's boxes and scores."""
    rows = []
    for (boxes, scores), truth in zip(detections, truths, strict=True):
        is_open = np.ones(len(truth), bool)
        for index in np.argsort(-scores):
            overlaps = compute_iou(boxes[index], truth) * is_open
            rows.append((scores[index], overlaps.max(initial=0) >= 0.5))
            if rows[-1][1]:
                is_open[overlaps.argmax()] = False
    hits = np.array([hit for _, hit in sorted(rows, key=lambda row: -row[0])])
    precisions = np.cumsum(hits) / np.arange(1, len(hits) + 1)
    return np.maximum.accumulate(precisions[::-1])[::-1][hits].sum() / sum(map(len, truths))


def score_boxes(paths: Sequence[Path], truths: Sequence[np.ndarray]) -> list[str]:
    def detect(path: Path) -> tuple[np.ndarray, np.ndarray]:
        features = extract_token_features(read_photo(path).to_array(TOKEN_INPUT_SIZE))
        return merge_detections(*run_detector(features.patch_tokens), 0.05)

    listed = [[leaf.box for leaf in r.leaves if leaf.box] for r in diagnose_many(paths)]
    in_order = [(np.reshape(boxes, (-1, 4)), -np.arange(len(boxes))) for boxes in listed]
    outputs = (list(map_ordered(detect, paths)), in_order)
    return [f"{compute_average_precision(output, truths):.3f}" for output in outputs]


def score_traced(split: str) -> list[str]:
    photos = list(read_traced_photos(get_data_directory() / TRACED_SET, split))
    traced = np.array([count_severity(np.asarray(photo.mask)) for _, photo in photos])
    ours = np.array([r.severity or 0 for r in measure_severity_many([path for path, _ in photos])])
    spread = ours.var() + traced.var() + (ours.mean() - traced.mean()) ** 2
    concordance = 2 * np.cov(ours, traced, bias=True)[0, 1] / spread
    return [f"{concordance:.3f}", f"{np.abs(ours - traced).mean():.2f} points"]


def score_healthy(paths: Sequence[Path]) -> list[str]:
    values = [result.severity for result in measure_severity_many(paths)]
    return [
        format_rate(v is not None for v in values),
        format_rate(v < 1 for v in values if v is not None),
    ]


def measure_scenes() -> None:
    print_heading("Close-ups from", *FRAMES, "A pair: called healthy", "Both leaves right")
    donors = sample_photos("beans/test", 30)
    for source in SOURCES:
        wide = score_wide(sample_photos(source, 50), donors)
        print_row(source, *wide, *score_pairs(sample_photos(source, 10**6), 50))


def measure_boxes() -> None:
    root = get_data_directory() / "plantdoc"
    rows = map(json.loads, (root / "boxes.jsonl").read_text().splitlines())
    boxes = {
        root / r["file"]: np.array(r["leaves"])
        for r in rows
        if r["file"].startswith("test") and r["leaves"]
    }
    print_heading("AP at IoU 0.5", "The detector's boxes", "The leaves that are read")
    print_row("plantdoc/test", *score_boxes(list(boxes), list(boxes.values())))


def measure_masks() -> None:
    print_heading("Severity", "Lin's concordance", "Mean error")
    print_row(f"{TRACED_SET}/test", *score_traced("test"))
    paths, overlaps = sample_photos("lesions/images", 10**6), []
    for path, result in zip(paths, measure_severity_many(paths), strict=True):
        traced = (
            np.asarray(Image.open(next(path.parents[1].glob(f"masks/{path.stem}.*"))).convert("L"))
            > 0
        )
        ours = np.zeros_like(traced) if result.mask is None else result.mask == 2
        overlaps.append((ours & traced).sum() / (ours | traced).sum())
    print_row("lesions: mean IoU of symptoms", f"{np.mean(overlaps):.3f}", "")


def measure_healthy() -> None:
    print_heading("Healthy test leaves", "Measured", "Of those, under 1%")
    groups: dict[str, list[Path]] = {}
    for name in (name for name, usage in list_sources("crops").items() if not usage.is_outlier):
        paths = [p for p in sample_photos(f"{name}/test", 10**6) if "healthy" in p.parent.name]
        groups.setdefault(load_manifests()[name].setting, []).extend(paths[:: 1 + len(paths) // 45])
    groups["unseen"] = [p for p in sample_photos("unseen", 10**6) if "healthy" in p.parent.name][
        ::2
    ]
    for title, paths in groups.items():
        print_row(title, *score_healthy(paths))


def measure_time() -> None:
    print_heading("Median time", "")
    with TemporaryDirectory() as directory:
        photos = sample_photos("plantvillage/test", 8) + sample_photos("beans/test", 8)
        paths = write_enlarged(photos, Path(directory, "photos"), (4032, 3024))
        wide = [compose_wide_photo(path, photos[-1], (4000, 3000), 0) for path in photos]
        work = {
            "A 12 MP close-up, read whole": (lambda x: diagnose(x, find_leaves=False), paths),
            "The same, looking for leaves": (diagnose, paths),
            "The same, with severity": (lambda x: measure_severity(x).severity, paths),
            "The same, with the full-size mask": (lambda x: measure_severity(x).mask, paths),
            "A leaf at a twelfth of 12 MP": (diagnose, wide),
            "`beans` by name, read whole": (
                lambda x: diagnose(x, None, "beans", find_leaves=False),
                paths[8:],
            ),
            "`beans` by name, looking for leaves": (
                lambda x: diagnose(x, None, "beans"),
                paths[8:],
            ),
        }
        for title, (call, items) in work.items():
            list(map(call, items[::4]))
            print_row(title, format_duration(median(time_call(call, item) for item in items)))
        label = resolve_models(None).general.config.labels[0]
        os.environ["LEAFLENS_HOME"] = os.environ["LEAFLENS_DATA"] = directory
        vectors = normalise_vectors(
            np.random.default_rng(0).normal(size=(20_000, 384)).astype("f4")
        )
        names = [paths[0].with_name(f"{index}") for index in range(len(vectors))]
        for path in names:
            path.touch()
        store_embeddings(
            [
                (bytes(p), get_class_key(label), encode_embedding(v))
                for p, v in zip(names, vectors, strict=True)
            ]
        )
        times = [time_call(find_similar_photos, label, vector) for vector in vectors[:20]]
        print_row("Similar photos among 20,000 of one class", format_duration(median(times)))
        print_row("The same, the first query", format_duration(times[0]))


def main(*names: str) -> None:
    for part in (measure_scenes, measure_boxes, measure_masks, measure_healthy, measure_time):
        if part.__name__.removeprefix("measure_") in names or not names:
            part()


if __name__ == "__main__":
    main(*sys.argv[1:])
