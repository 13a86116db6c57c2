"""Searching the guide across crops, and finding a condition's look-alikes."""

import unicodedata
from functools import cache

from .catalog import load_crops, normalise_name
from .labels import Label
from .names import format_label


@cache
def list_guide_labels() -> list[Label]:
    crops = load_crops().values()
    return [
        Label(c.label, crop.name, c.kind == "healthy") for crop in crops for c in crop.conditions
    ]


def search_guide(query: str, crop: str | None = None) -> list[Label]:
    """Return the classes whose entries have every word of `query`, matches in the name first.

    Accents and case are ignored, and a word may be the start of one.
    """
    words, matches = [word.removesuffix("s") or word for word in _fold(query).split()], []
    for label in list_guide_labels():
        if (entry := label.condition) and crop in (None, label.crop):
            spellings = (*load_crops()[label.crop].spellings, *entry.spellings)
            name = _fold(" ".join([format_label(label), label.crop, entry.name, *spellings]))
            # A healthy entry names the symptoms that it lacks.
            signs = () if label.is_healthy else (entry.telltale, *entry.signs)
            text = _fold(" ".join([entry.kind, entry.pathogen, *signs]))
            if all(f" {word}" in f" {name} {text}" for word in words):
                matches.append((-sum(f" {word}" in f" {name}" for word in words), label))
    return [label for _, label in sorted(matches, key=lambda match: match[0])]


def list_look_alikes(label: Label) -> list[Label]:
    """Return the crop's classes that the entry's look-alikes name, then other crops' diseases
    with the same symptom."""
    if not (entry := label.condition):
        return []
    subjects = [f" {_fold(line.partition(':')[0])} " for line in entry.look_alikes]
    own, others = [], []
    for other in list_guide_labels():
        if (condition := other.condition) and condition != entry and not other.is_healthy:
            names = (condition.name.partition("(")[0], condition.id, *condition.spellings)
            if other.crop != label.crop:
                others += [other] * (condition.symptom == entry.symptom)
            elif any(f" {_fold(name)} " in subject for name in names for subject in subjects):
                own.append(other)
    return own + others


def _fold(text: str) -> str:
    decomposed = unicodedata.normalize("NFKD", text)
    return normalise_name("".join(c for c in decomposed if not unicodedata.combining(c)))
