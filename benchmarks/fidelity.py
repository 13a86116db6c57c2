"""How well default LIME's weights agree with 4,000 samples of the lime library, on the same
segments and fill. The library's runs go through the fp32 fast path, and are cached."""

import hashlib
import sys
from pathlib import Path
from statistics import median

import numpy as np
from lime.lime_image import LimeImageExplainer

from core import read_photo
from core.diagnosis.selection import resolve_models
from core.explain.explanation import explain_subject
from core.explain.methods.lime import LimeOptions
from core.explain.segments import SegmentedImage
from core.explain.subject import create_subject, find_subject
from core.inference.predictor import get_predictor, softmax
from core.messages import format_count
from core.models.config import Model
from core.models.store import find_model
from core.system.paths import get_home_directory
from core.system.threads import map_ordered

from .explanations import SETS
from .measuring import print_heading, print_row, sample_photos


def library_weights(path: Path, model: Model, target: int, samples: int) -> np.ndarray:
    options, config = LimeOptions(), model.config
    image = SegmentedImage(read_photo(path), config.input_size, options.segments, options.fill)
    weights = sorted(config.part_hashes.values())
    facts = repr((weights, config.calibration.temperature, target, samples)).encode()
    key = hashlib.sha256(image.rgb.tobytes() + image.input_segments.tobytes() + facts).hexdigest()
    cached = get_home_directory() / "benchmarks" / f"lime-{key[:24]}.npy"
    if not cached.exists():
        predictor = get_predictor(model, int8=False)

        def classify(rgb: np.ndarray) -> np.ndarray:
            return softmax(predictor.compute_logits(predictor.extract_features(rgb)))

        explanation = LimeImageExplainer(random_state=samples).explain_instance(
            image.rgb,
            lambda pictures: np.stack(list(map_ordered(classify, pictures))),
            labels=(target,),
            hide_color=image.background[0, 0],
            top_labels=None,
            num_samples=samples,
            batch_size=50,
            segmentation_fn=lambda pixels: image.input_segments,
        )
        cached.parent.mkdir(parents=True, exist_ok=True)
        np.save(cached, [weight for _, weight in sorted(explanation.local_exp[target])])
    return np.load(cached)


def main(only: str = "", count: str = "5") -> None:
    print_heading("Median correlation with 4,000 samples", "LeafLens", "The library's 1,000")
    for name in [only] if only else SETS:
        model, pairs = find_model(name), []
        for path in sample_photos(SETS[name], 5)[: int(count)]:
            label = find_subject(photo := read_photo(path), models := resolve_models(model)).label
            ours = explain_subject(create_subject(photo, models, label), "lime")  # Read whole.
            reference, short = (
                library_weights(path, model, ours.subject.target, n) for n in (4000, 1000)
            )
            pairs.append(np.corrcoef([reference, ours.map.weights, short])[0, 1:])
        print_row(
            f"`{name}`, {format_count(len(pairs), 'photo')}",
            *(f"{median(column):.3f}" for column in np.transpose(pairs)),
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
