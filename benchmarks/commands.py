"""Whole processes on the command line, beside stock programs."""

import json
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from unittest.mock import patch

from tests.support.browser import LEAFLENS

from .measuring import (
    format_duration,
    list_regions,
    print_comparison,
    print_heading,
    print_row,
    run_measured,
    sample_photos,
    write_enlarged,
)

STOCK = (
    "import json, sys; from benchmarks.stock import Stock; "
    "from core.models.store import find_model; "
    "getattr(Stock(find_model('crops')), sys.argv[1])(sys.argv[2], json.loads(sys.argv[3]))"
)


def time_processes(commands: Iterable[list[object]]) -> float:
    """Return the mean seconds of a command."""
    return mean(run_measured(command)[0] for command in commands)


def time_command(command: str, paths: list[Path], *options: object) -> float:
    return time_processes([*LEAFLENS, command, path, *options] for path in paths)


def time_stock(method: str, paths: list[Path]) -> float:
    pairs = zip(paths, map(json.dumps, list_regions(paths, None)), strict=True)
    return time_processes([sys.executable, "-c", STOCK, method, *pair] for pair in pairs)


def print_time(title: str, seconds: float) -> None:
    print_row(title, format_duration(seconds), "", "")


def main() -> None:
    print_heading("A whole process", "LeafLens", "Stock", "Ratio")
    small = [*sample_photos("plantdoc/test", 3), *sample_photos("beans/test", 2)]
    time_stock("layercam", small[:1])  # Brings the libraries into the file cache.
    with TemporaryDirectory() as name, patch.dict(os.environ, LEAFLENS_HOME=f"{name}/home"):
        directory = Path(name)
        print_time("The first verdict, in an empty home", time_command("diagnose", small[:1]))
        print_time("The same photo again", time_command("diagnose", small[:1]))
        large = write_enlarged(small, directory / "large", (4032, 3024))
        for title, paths in (("one small photo", small), ("one of 12 MP", large)):
            times = time_command("diagnose", paths), time_stock("diagnose", paths)
            print_comparison(f"`leaflens diagnose`, {title}", *times)
        times = time_command("explain", large, "--out", directory), time_stock("layercam", large)
        print_comparison("`leaflens explain`, LayerCAM, 12 MP", *times)
        lime = time_command("explain", large[:1], "--out", directory, "--method", "lime")
        print_time("`leaflens explain`, LIME, 12 MP", lime)
        reports = ([*LEAFLENS, "report", x, "--out", x.with_suffix(".html")] for x in large)
        print_time("`leaflens report`, 12 MP", time_processes(reports))
    print_time("`leaflens --help`", time_processes([[*LEAFLENS, "--help"]] * 3))


if __name__ == "__main__":
    main()
