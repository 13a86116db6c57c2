"""Parameters that commands share, and progress on standard error."""

import os
import sys
import time
from collections.abc import Iterator, Mapping
from glob import glob
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ..errors import LeafLensError

PathsArgument = Annotated[
    list[str], Argument(metavar="PATH...", help="Photos, or directories to walk.")
]
DataArgument = Annotated[
    Path, Argument(help="A directory or zip of labelled photos, with or without splits.")
]
ModelOption = Annotated[
    str | None, Option(metavar="NAME|DIR", help="A model. Naming one turns off the choice by crop.")
]
CropOption = Annotated[str | None, Option(help="Limit the answer to this crop's classes.")]
LanguageOption = Annotated[str, Option(help="The report's language: en, es, fr or sw.")]
DeviceOption = Annotated[str, Option(help="auto, cpu, cuda or mps.")]


class Progress:
    """One line that rewrites itself on a terminal; in a log, a line every 10 seconds."""

    def __init__(self) -> None:
        self.is_terminal, self.last_update = sys.stderr.isatty(), time.monotonic()

    def update(self, text: str) -> None:
        if time.monotonic() - self.last_update >= (0.2 if self.is_terminal else 10):
            self.last_update = time.monotonic()
            line = f"{text:<78}\r" if self.is_terminal else f"{text}\n"
            print(line, end="", file=sys.stderr, flush=True)

    def show_bar(self, step: str, fraction: float) -> None:
        self.update(f"[{'#' * round(20 * fraction):<20}] {fraction:4.0%} {step}")

    def log(self, text: str) -> None:
        print(f"{text:<78}" if self.is_terminal else text, file=sys.stderr, flush=True)


def format_class_table(counts: Mapping[str, Mapping[Any, int]]) -> Iterator[str]:
    """Yield the lines of a table of `Dataset.count_photos`."""
    from ..io.escaping import escape_terminal

    yield f"{'Training':>10} {'Validation':>10} {'Test':>10}  Class"
    for label, by_split in counts.items():
        yield f"{' '.join(f'{n:>10}' for n in by_split.values())}  {escape_terminal(label)}"


def expand_paths(paths: list[str]) -> Iterator[Any]:
    """Yield the photos that `paths` name. Windows' shells leave `*.jpg` to the program."""
    from ..io.directories import expand_sources

    matches = (sorted(glob(p)) if "*" in p and not os.path.exists(p) else [] for p in paths)
    names = (name for path, found in zip(paths, matches, strict=True) for name in found or [path])
    photo = None
    for photo in expand_sources(names):
        yield photo
    if photo is None:
        raise LeafLensError(f"There are no photos in {', '.join(paths)}.")
