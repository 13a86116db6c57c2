"""What a directory's name says that it holds: a split, a batch, copies or a condition."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cache

from ..io.escaping import sanitize_filename
from ..io.photos import get_source_name
from ..taxonomy.catalog import load_crops, normalise_name
from .entries import Split

SPLIT_WORDS: dict[Split, str] = {
    "train": "train(?:ing)?",
    "validation": "validation|valid|val|eval|dev",
    "test": "test(?:ing)?",
}
GENERIC_WORDS = "set|data|dataset|images?|imgs?|photos|pictures|files|jpe?g|png"
BATCH_WORDS = (
    "plots?|fields?|farms?|sites?|blocks?|rows?|plants?|days?|weeks?|visits?|batch|part|folds?|lab|"
    "cameras?|phones?|front|back|top|bottom|upper|lower|old|new|extra|originals?|raw|colou?r|"
    r"greenhouse|indoors?|outdoors?|background|close ?ups?|augment\w*|(19|20)\d\d"
)
COPY_WORDS = r"aug|augment\w*|gr[ae]yscale|segmented|resized|masks|thumbnails"


def normalise_class_name(text: str) -> str:
    """Return a class name in NFC: macOS writes accents as separate characters."""
    return unicodedata.normalize("NFC", get_source_name(text)).strip() or "unnamed"


def get_class_key(name: str) -> str:
    """Return what the spellings of one class share: no case, and no separator beside a letter."""
    return re.sub(r"(?<=[^\W\d_])[\s_-]+(?=[^\W_])|(?<=\d)[\s_-]+(?=[^\W\d_])", "", name.casefold())


def parse_split(name: str) -> Split | None:
    patterns = {s: f"({words})([ _-]?({GENERIC_WORDS}))?" for s, words in SPLIT_WORDS.items()}
    return next((s for s in patterns if re.fullmatch(patterns[s], name.lower())), None)


def parse_split_word(name: str) -> Split | None:
    """Return the split that any word of `name` is, for a directory beside a training split."""
    words = re.findall("[a-z]+", _split_words(name))
    return (
        "test" if "holdout" in "".join(words) else next(filter(None, map(parse_split, words)), None)
    )


def find_splits(names: Iterable[str]) -> dict[str, Split]:
    """Return the splits among directory names. `seg_test` is one only beside `seg_train`."""
    splits: dict[str, Split] = {}
    by_affixes: dict[tuple[str, ...], dict[str, Split]] = defaultdict(dict)
    for name in names:
        if plain := parse_split(name):
            splits[name] = plain
        spaced = _split_words(name)
        for split, words in SPLIT_WORDS.items():
            if len(affixes := re.split(f"(?<![a-z])(?:{words})(?![a-z])", spaced)) == 2:
                by_affixes[tuple(map(normalise_name, affixes))][name] = split
    for group in by_affixes.values():
        if {"train"} < set(group.values()):
            splits |= group
    return splits


def is_generic_name(name: str) -> bool:
    """Return whether `name` says only that there are photos, as `images_01` does."""
    return bool(re.fullmatch(rf"(({GENERIC_WORDS}) ?\d* ?)+", normalise_name(name)))


def is_batch_name(name: str, needs_word: bool = False) -> bool:
    """Return whether `name` is a place, a time or a number, as `plot1` and `2024-05` are.

    needs_word: a number alone, as in `grade2`, is not enough.
    """
    words = normalise_name(name)
    has_word = re.search(rf"\b({BATCH_WORDS}|{GENERIC_WORDS})\d*\b", words)
    return not is_condition_name(name) and bool(
        has_word or not needs_word and re.search(r"\d", words)
    )


def is_copies_name(name: str) -> bool:
    """Return whether `name` marks photos that were made from others."""
    pattern = rf"(?<!non )(?<!no )(?<!not )(?<!without )(?<!before )\b({COPY_WORDS})\b"
    return bool(re.search(pattern, _split_words(name)))


def strip_copy_words(name: str) -> str:
    """Return the letters of what `name` says besides that it holds photos or copies."""
    return re.sub(rf"\b({COPY_WORDS}|{GENERIC_WORDS}|after)\b|[\d ]", "", _split_words(name))


def _split_words(name: str) -> str:
    return normalise_name(re.sub("(?<=[a-z])(?=[A-Z])", " ", name))


def is_condition_name(name: str) -> bool:
    return "___" in name or not _list_condition_words().isdisjoint(normalise_name(name).split())


@cache
def _list_condition_words() -> frozenset[str]:
    """Return the last words of the taxonomy's conditions, such as `rust`, `spot` and `healthy`."""
    names = (condition.name for crop in load_crops().values() for condition in crop.conditions)
    words = {normalise_name(name.partition("(")[0]).split()[-1] for name in names}
    return frozenset(words - {"leaf", "disease"} | {"diseased", "infected", "sick", "wilt"})


def has_repeated_class(names: Collection[str]) -> bool:
    """Return whether two typed class names would be read back as one class."""
    return len({get_class_key(sanitize_filename(name)) for name in names}) < len(names)
