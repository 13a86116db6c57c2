"""An explanation as a record that saves itself, and the one call that makes it."""

import hashlib
import io
import json
from collections import deque
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ..diagnosis.presentation import format_probability
from ..diagnosis.selection import resolve_models
from ..io.photos import Photo, PhotoSource, encode_image, read_photo
from ..messages import translate
from ..models.store import ModelChoice
from ..system.atomic import stage_directory
from ..taxonomy.names import format_label
from .colours import ColourScale, draw_overlay, select_colour_scale
from .explainer import Attribution, Explainer
from .registry import DEFAULT_METHOD, find_explainer
from .segments import get_map_size
from .subject import Subject, find_subject

EXPLANATION_FORMAT = 1


@dataclass(frozen=True)
class OverlayStyle:
    opacity: float = 0.7
    borders: bool = True
    """Outline the superpixels, if there are any."""
    whole_photo: bool = True
    """Show all of a wider photo, not only the explained leaf."""


@dataclass(frozen=True)
class Explanation:
    subject: Subject
    explainer: Explainer[Any, Any]
    options: Any
    """An instance of the explainer's `options_type`."""
    map: Attribution
    style: OverlayStyle = OverlayStyle()

    @property
    def attribution(self) -> np.ndarray:
        """float32, (height, width), spanning the whole upright photo. Some methods' is signed."""
        return self._place_in_frame(self.map.values, 0)

    @property
    def colour_scale(self) -> ColourScale:
        return select_colour_scale(self.subject.is_healthy, self.subject.is_unlikely)

    def overlay(self, opacity: float | None = None, borders: bool | None = None) -> Image.Image:
        """Return the map drawn on the photo. The arguments override those of `style`."""
        photo, values, style = self.subject.photo, self.map.values, self.style
        segments = self.map.segments if (style.borders if borders is None else borders) else None
        if style.whole_photo and self.subject.frame:
            photo, values = self.subject.frame, self.attribution
            segments = None if segments is None else self._place_in_frame(segments, -1)
        opacity = style.opacity if opacity is None else opacity
        scaled = values / self.map.peak
        return draw_overlay(photo.image, scaled, self.colour_scale, opacity, segments)

    def format_meaning(self) -> str:
        """Return what the colours say about this class, in the current language."""
        subject = self.subject
        name = format_label(subject.model.config.labels[subject.target])
        if subject.is_unlikely:
            return translate(
                "The model gives {name} only {probability}. The faint colour marks what fits it "
                "best, not a finding.",
                name=name,
                probability=format_probability(subject.probability),
            )
        if subject.is_healthy:
            return translate("Blue marks what makes the leaf look healthy. It is not a symptom.")
        return translate("Magenta marks the model's evidence for {name}.", name=name)

    def record(self) -> dict[str, Any]:
        """Return all that is needed to repeat the explanation."""
        subject, photo, weights = (
            self.subject,
            self.subject.frame or self.subject.photo,
            self.map.weights,
        )
        libraries = (self.explainer.library, "onnxruntime", "scikit-image", "torch")
        return {
            "format": EXPLANATION_FORMAT,
            "file": photo.name,
            "photo_size": photo.size,
            "pixels_sha256": hash_pixels(photo),
            "region": subject.region,
            "uses_context": subject.context is not None,
            "auto": subject.is_auto,
            "model": subject.model.name,
            "model_version": subject.model.version,
            "crop": subject.result.chosen_crop,
            "label": subject.label,
            "probability": subject.probability,
            "status": subject.result.status,
            "method": self.explainer.name,
            **asdict(self.options),
            "overlay": asdict(self.style),
            "meaning": self.format_meaning(),
            "r2": self.map.r2,
            "weights": None if weights is None else weights.tolist(),
            "shapley": subject.shapley,
            "alpha": subject.model.config.provenance.final_alpha,
            "libraries": {name: version(name) for name in libraries},
        }

    def serialise(self) -> dict[str, bytes]:
        """Return the three files by name."""
        array = io.BytesIO()
        np.save(array, self.attribution)
        return {
            "overlay.png": encode_image(self.overlay(), "PNG"),
            "attribution.npy": array.getvalue(),
            "explanation.json": json.dumps(self.record(), indent=1).encode(),
        }

    def save(self, directory: Path | str) -> None:
        """Write the three files to a new directory."""
        with stage_directory(Path(directory)) as staging:
            for name, content in self.serialise().items():
                (staging / name).write_bytes(content)

    def _place_in_frame(self, values: np.ndarray, fill: int) -> np.ndarray:
        """Return a map of the subject's region as one of its frame, with `fill` around it."""
        if not self.subject.frame:
            return values
        size = get_map_size(self.subject.frame)
        left, top, right, bottom = np.round(np.tile(size, 2) * self.subject.region).astype(int)
        canvas, window_size = (
            Image.new("F", size, fill),
            (max(1, right - left), max(1, bottom - top)),
        )
        window = Image.fromarray(values.astype(np.float32))
        canvas.paste(window.resize(window_size, Image.Resampling.NEAREST), (left, top))
        return np.array(canvas)


def hash_pixels(photo: Photo) -> str:
    return hashlib.sha256(photo.image.tobytes()).hexdigest()


def run_explainer(explainer: Explainer[Any, Any], subject: Subject, options: Any) -> Explanation:
    explainer.load_libraries()
    (state,) = deque(explainer.compute(subject, options), 1)
    return Explanation(subject, explainer, options, explainer.attribute(state, subject, options))


def explain_subject(subject: Subject, method: str = DEFAULT_METHOD, **values: Any) -> Explanation:
    """Return a complete explanation. `values` are fields of the method's options."""
    explainer = find_explainer(method)
    return run_explainer(explainer, subject, explainer.resolve_options(subject.model, values))


def explain_branches(
    explainer: Explainer[Any, Any], subject: Subject, options: Any, state: Any
) -> dict[str, Explanation]:
    """Return each branch's own map, from the `state` of an explainer with a `branch` option."""
    by_branch = {name: replace(options, branch=name) for name in subject.model.config.branches}
    return {
        name: Explanation(subject, explainer, own, explainer.attribute(state, subject, own))
        for name, own in by_branch.items()
    }


def explain_photo(
    photo: PhotoSource | Photo,
    method: str = DEFAULT_METHOD,
    model: ModelChoice | None = None,
    label: str | None = None,
    crop: str | None = None,
    **options: Any,
) -> Explanation:
    """Explain any readable photo, whatever its verdict. Of several leaves, it is the verdict's.

    model, crop: as for `diagnose`, whose model and probabilities are explained.
    label: the class to explain; by default the best one.
    options: fields of the method's options.
    """
    find_explainer(method).check_options(options)
    models = resolve_models(model)
    subject = find_subject(read_photo(photo), models, label, models.resolve_crop(crop))
    return explain_subject(subject, method, **options)
