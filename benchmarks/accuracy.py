"""Accuracy, verdicts and refusals of the shipped models on the test splits, and how far the fast
path departs from fp32."""

import io
import sys
from collections.abc import Callable, Collection, Iterable
from functools import partial
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

from core import PhotoResult, diagnose_many, read_photo
from core.data.backgrounds import (
    crop_field_background,
    draw_random_mask,
    replace_background,
    segment_leaf,
)
from core.data.manifests import list_sources, load_manifests
from core.data.synthetic_non_leaves import generate_synthetic_non_leaves
from core.diagnosis.decision import decide
from core.diagnosis.leaves import predict_photo
from core.diagnosis.prediction import Prediction
from core.diagnosis.selection import resolve_models
from core.evaluation.evaluate import score_predictions
from core.inference.predictor import Predictor, softmax
from core.io.photos import encode_image
from core.system.paths import get_data_directory
from core.system.threads import map_ordered

from .measuring import print_heading, print_row, sample_photos


def simulate_screen_photo(image: Image.Image) -> Image.Image:
    """Tilted, in a dark frame, washed out and bluish, with moiré."""
    size = 500
    tilted = image.resize((size, size)).transform(
        (size, size),
        Image.Transform.QUAD,
        (-30, -20, -10, 520, 525, 505, 510, -35),
        Image.Resampling.BILINEAR,
    )
    ys, xs = np.mgrid[:size, :size]
    moire = 1 + 0.09 * np.sin((0.9 * xs + 0.25 * ys + xs * ys / 4000)[..., None] + [0, 2, 4])
    return Image.fromarray(
        ((np.asarray(tilted) * [0.8, 0.84, 0.92] + 25) * moire).clip(0, 255).astype(np.uint8)
    )


DEGRADATIONS: dict[str, Callable[[Image.Image], Image.Image]] = {
    "slightly blurred": lambda image: image.filter(ImageFilter.GaussianBlur(image.width / 200)),
    "blurred": lambda image: image.filter(ImageFilter.GaussianBlur(image.width / 80)),
    "darkened to 40%": lambda image: ImageEnhance.Brightness(image).enhance(0.4),
    "recompressed at quality 15": lambda image: Image.open(
        io.BytesIO(encode_image(image, quality=15))
    ),
    "as if off a screen": simulate_screen_photo,
}


def format_rate(flags: Iterable[object]) -> str:
    values = list(map(bool, flags))
    return f"{sum(values)}/{len(values)} ({np.mean(values):.1%})"


def predict_directory(directory: str, names: Collection[str] = ()) -> list[tuple[str, Prediction]]:
    """Return each photo's class name and prediction; of the classes in `names` if any."""
    if not (get_data_directory() / directory).is_dir():
        return []
    paths, models = sample_photos(directory, 10**6), resolve_models(None)
    crops = {label.name: label.crop for label in models.general.config.labels}

    def predict_path(path: Path) -> tuple[str, Prediction]:
        name = path.parent.name
        return name, predict_photo(read_photo(path), models, crops.get(name))

    return list(
        map_ordered(predict_path, (p for p in paths if not names or p.parent.name in names))
    )


def measure_source(directory: str) -> list[float]:
    """Print and return a row of `measure_accuracy`, over the photos of the model's classes."""
    labels = {label.name: label for label in resolve_models(None).general.config.labels}
    rows = [(labels[name], p) for name, p in predict_directory(directory, labels)]
    if not rows:
        return []
    auto, given = (score_predictions(rows, crop_given) for crop_given in (False, True))
    answers = [r.answer.label == truth.name for truth, r in auto.results if r.answer]
    health = [r.affected != truth.is_healthy for truth, r in auto.results if r.affected is not None]
    values = [auto.figures.accuracy, given.figures.accuracy]
    for flags in (answers, health):
        values += [len(flags) / len(rows), np.mean(flags) if flags else np.nan]
    print_row(
        directory, len(rows), *map("{:.1%}".format, values), f"{auto.figures.calibration_error:.3f}"
    )
    return values


def measure_accuracy() -> None:
    titles = (
        "Right",
        "Crop given",
        "Diagnosed",
        "Right when diagnosed",
        "`affected` given",
        "`affected` right",
    )
    print_heading("Source", "Photos", *titles, "Calibration error")
    root, manifests = get_data_directory(), load_manifests()
    sources = [name for name, usage in list_sources("crops").items() if not usage.is_outlier]
    unseen = sorted(root.glob("unseen/*/"))
    groups = {
        "": [f"{name}/test" for name in sources if manifests[name].downloads],
        "Mean of these test splits": [f"{n}/test" for n in sources if not manifests[n].downloads],
        "Mean of these unseen sources": [
            f"unseen/{p.name}" for p in unseen if len(list(p.iterdir())) > 1
        ],
        " ": [f"unseen/{p.name}" for p in unseen if len(list(p.iterdir())) == 1],
    }
    for title, directories in groups.items():
        rows = list(filter(None, map(measure_source, directories)))
        if rows and title.strip():
            print_row(f"**{title}**", "", *map("{:.1%}".format, np.nanmean(rows, 0)), "")


def measure_unlisted() -> None:
    print_heading(
        "Unlisted condition", "Diagnosed", "As healthy", "`unlisted_condition`", "`affected`"
    )
    rows = [(name, decide(prediction)) for name, prediction in predict_directory("unlisted")]
    for title in [*sorted({name for name, _ in rows}), *["All"] * bool(rows)]:
        results = [result for name, result in rows if title in (name, "All")]
        print_row(
            title,
            format_rate(r.answer for r in results),
            format_rate(r.answer and r.answer.is_healthy for r in results),
            format_rate(r.reason == "unlisted_condition" for r in results),
            format_rate(r.affected for r in results),
        )


def measure_backgrounds() -> None:
    """Lab leaves whose outline is found by colour, on other backgrounds."""
    paths, rng = sample_photos("plantvillage/test", 180), np.random.default_rng(0)
    images = [(path.parent.name, read_photo(path).image) for path in paths]
    masks = [segment_leaf(image) for _, image in images]
    donors = cycle(sample_photos("beans/test", 30) + sample_photos("plantdoc/test", 30))

    def paste(background: Image.Image, image: Image.Image, mask: np.ndarray | None) -> Image.Image:
        outline = draw_random_mask(rng) if mask is None else Image.fromarray(mask).convert("L")
        return replace_background(image, outline, background.resize(image.size))

    variants: dict[str, Callable[..., Image.Image]] = {
        "unchanged": lambda image, mask: image,
        "cut out on black": partial(paste, Image.new("RGB", (1, 1))),
        "cut out on white": partial(paste, Image.new("RGB", (1, 1), "white")),
        "on a field background": lambda image, mask: paste(
            crop_field_background(read_photo(next(donors)).image, image.size, rng), image, mask
        ),
        "between black bars": lambda image, mask: ImageOps.pad(
            image, (image.width, image.height * 16 // 9)
        ),
    }
    print_heading("Lab test photos", "Right", "Wrong yet diagnosed")
    for title, change in variants.items():
        files = [
            encode_image(change(image, m)) for (_, image), m in zip(images, masks, strict=True)
        ]
        pairs = list(zip(images, diagnose_many(files), strict=True))
        print_row(
            title,
            format_rate(r.top[0].label == name for (name, _), r in pairs),
            format_rate(r.answer and r.answer.label != name for (name, _), r in pairs),
        )


def measure_refusals() -> None:
    def count(title: str, results: list[PhotoResult]) -> None:
        print_row(
            title,
            format_rate(d.answer for d in results),
            format_rate(d.status == "unsupported" for d in results),
        )

    print_heading("Not to be diagnosed", "Diagnosed", "Unsupported")
    for name in ("not_leaves/test", "other_crops/test", "blackgram/test"):
        count(name, list(diagnose_many(get_data_directory() / name)))
    with TemporaryDirectory() as directory:
        generate_synthetic_non_leaves(Path(directory), 120, seed=2027)
        count("Drawn screenshots, charts, text, noise, blanks", list(diagnose_many(directory)))


def measure_degraded() -> None:
    print_heading("Lab and bean test photos", "Wrong yet diagnosed", "Diagnosed")
    paths = sample_photos("plantvillage/test", 120) + sample_photos("beans/test", 60)
    for title, degrade in DEGRADATIONS.items():
        results = list(
            diagnose_many(encode_image(degrade(read_photo(path).image)) for path in paths)
        )
        wrong = (
            d.answer and d.answer.label != path.parent.name
            for d, path in zip(results, paths, strict=True)
        )
        print_row(title, format_rate(wrong), format_rate(d.answer for d in results))


def measure_fast_path() -> None:
    """In int8 also on a processor that would not choose it."""
    model = resolve_models(None).general
    predictors = Predictor(model, int8=True), Predictor(model, int8=False, is_exact=True)

    def compute_both(path: Path) -> list[np.ndarray]:
        rgb = read_photo(path).to_array(model.config.input_size)
        return [
            softmax(x.compute_logits(x.recompute_in_fp32(rgb, x.extract_features(rgb))))
            for x in predictors
        ]

    print_heading("The fast path against fp32", "Same top class", "All probabilities within 0.02")
    paths = [
        path
        for name in ("plantvillage", "plantdoc", "beans")
        for path in sample_photos(f"{name}/test", 240)
    ]
    fast, exact = np.swapaxes(list(map_ordered(compute_both, paths)), 0, 1)
    print_row(
        "Up to 240 test photos of each of three sets",
        format_rate(fast.argmax(1) == exact.argmax(1)),
        format_rate(np.abs(fast - exact).max(1) <= 0.02),
    )


def main(*names: str) -> None:
    for part in (
        measure_accuracy,
        measure_unlisted,
        measure_refusals,
        measure_backgrounds,
        measure_degraded,
        measure_fast_path,
    ):
        if part.__name__.removeprefix("measure_") in names or not names:
            part()


if __name__ == "__main__":
    main(*sys.argv[1:])
