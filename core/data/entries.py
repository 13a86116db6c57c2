"""What a data set's layout says of each photo, before any is decoded."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from ..io.photos import Box, Photo, read_photo

Split = Literal["train", "validation", "test"]
NO_CLASS_REASON = "not in a class directory"


@dataclass(frozen=True, slots=True)
class PhotoEntry:
    path: Path
    label: str | None
    """None for a photo that is not used."""
    split: Split | None
    skip_reason: str = NO_CLASS_REASON
    """Why, if `label` is None."""
    region: Box | None = None
    """The leaf that `label` is of; None for the whole photo."""

    def skip(self, reason: str) -> "PhotoEntry":
        return replace(self, label=None, skip_reason=reason)

    def read(self, name: str | None = None) -> Photo:
        photo = read_photo(self.path, name)
        if self.region is None:
            return photo
        image = photo.read_region(self.region)
        return replace(photo, image=image, size=image.size, file=None)


class PhotoIndex:
    """Finds the photos that a row of a table names."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        self._directory_names: set[str] = set()
        for path in dict.fromkeys(paths):
            self._directory_names.add(_fold_path(path.parent.name))
            for name in {path.name, path.stem}:
                self._by_name[_fold_path(name)].append(path)

    def find_photos(self, directory: Path, text: str) -> list[Path]:
        """Return the photo at the path `text` from `directory`, or else those whose paths end
        most like it. Either slash will do, and so will a name without its suffix."""
        parts = [part for part in _fold_path(text).split("/") if part not in ("", ".")]
        candidates = self._by_name.get(parts[-1], []) if parts else []
        if len(parts) > 1 and parts[-2] in self._directory_names:
            candidates = [p for p in candidates if _fold_path(p.parent.name) == parts[-2]]
        if len(candidates) < 2:
            return candidates
        expected = [*_fold_path(str(directory)).split("/"), *parts[:-1]]

        def score_match(path: Path) -> tuple[bool, int, bool]:
            own = _fold_path(str(path.parent)).split("/")
            shared = os.path.commonprefix([own[::-1], parts[-2::-1]])
            return own == expected, len(shared), path.is_relative_to(directory)

        scores = list(map(score_match, candidates))
        best = max(scores)
        return [path for path, score in zip(candidates, scores, strict=True) if score == best]


def _fold_path(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold().replace("\\", "/")
