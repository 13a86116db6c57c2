"""Clocks, memory, inputs and table rows for the benchmarks."""

import subprocess
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np
import psutil
from PIL import Image

from core.data.photo_lists import select_evenly
from core.diagnosis.leaves import Scope
from core.diagnosis.selection import resolve_models
from core.diagnosis.service import predict_many
from core.io.directories import expand_sources
from core.io.photos import WHOLE_PHOTO, Box
from core.system.paths import get_data_directory


def print_heading(*titles: str) -> None:
    print()
    print_row(*titles)
    print("|---" * len(titles) + "|")


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def format_duration(value: float) -> str:
    return f"{value:.1f} s" if value >= 0.9995 else f"{value * 1000:.3g} ms"


def print_comparison(title: str, ours: float, stock: float) -> None:
    print_row(title, format_duration(ours), format_duration(stock), f"{stock / ours:.1f}x")


def time_call(work: Callable[..., object], *arguments: Any) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def time_each(work: Callable[[Any], object], items: list[Any]) -> float:
    """The mean time for an item, after one run to warm up."""
    work(items[0])
    return mean(time_call(work, item) for item in items)


def sample_photos(directory: str, count: int) -> list[Path]:
    """Evenly spread over a folder of the data folder."""
    found = [Path(path) for path in expand_sources([get_data_directory() / directory])]
    return select_evenly(found, count)


def list_regions(paths: list[Path], model: str | None, find_leaves: bool = True) -> list[list[Box]]:
    """Return, for each photo, the regions that LeafLens reads besides the whole photo."""
    return [
        [leaf.region for leaf in prediction.leaves if leaf.region != WHOLE_PHOTO]
        for prediction in predict_many(paths, resolve_models(model), None, Scope(find_leaves))
    ]


def write_enlarged(paths: Iterable[Path], directory: Path, size: tuple[int, int]) -> list[Path]:
    """Copies at another size, with a sensor's grain, so they decode as slowly as a camera's."""
    directory.mkdir(parents=True)
    grain = np.random.default_rng(0).normal(0, 3, (size[1], size[0], 1)).astype(np.int16)
    for number, path in enumerate(paths):
        pixels = np.asarray(Image.open(path).convert("RGB").resize(size)) + grain
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(
            directory / f"{number:03}.jpg", quality=90
        )
    return sorted(directory.iterdir())


def measure_memory(*processes: psutil.Process, kind: str = "rss") -> float:
    """The resident memory of processes and their children."""
    total = 0
    for process in processes:
        with suppress(psutil.Error):
            for member in (process, *process.children(recursive=True)):
                info = member.memory_info() if kind == "rss" else member.memory_full_info()
                total += getattr(info, kind)
    return total / 1e9


def run_measured(command: list[Any]) -> tuple[float, list[float]]:
    """Run a command. Gives its seconds, and its gigabytes five times a second."""
    start, memory = time.perf_counter(), []
    process = psutil.Popen(
        list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    while True:
        memory.append(measure_memory(process))
        with suppress(psutil.TimeoutExpired):
            if status := process.wait(0.2):
                raise RuntimeError(f"{command} ended with status {status}")
            return time.perf_counter() - start, memory
