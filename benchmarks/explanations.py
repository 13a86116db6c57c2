"""LIME and LayerCAM: speed beside the stock libraries, and memory."""

from collections import deque
from pathlib import Path
from statistics import mean
from time import perf_counter

import psutil
from lime.lime_image import LimeImageExplainer

from core import explain_photo, read_photo
from core.diagnosis.selection import resolve_models
from core.explain.explanation import Explanation, explain_subject
from core.explain.methods.lime import LIME
from core.explain.subject import create_subject
from core.models.store import find_model

from .measuring import (
    format_duration,
    list_regions,
    measure_memory,
    print_comparison,
    print_heading,
    print_row,
    sample_photos,
    time_call,
    time_each,
)
from .stock import Stock, decode

SETS = {"beans": "beans/test", "crops": "plantdoc/test"}
PHOTOS, LIME_PHOTOS = 20, 5


def stock_lime(stock: Stock, path: Path) -> float:
    """Seconds for the library's default 1,000 samples, extrapolated from runs of 10 and of 50."""
    pixels = decode(path, stock.size)
    _, short, long = (
        time_call(
            lambda n: LimeImageExplainer().explain_instance(pixels, stock.classify, num_samples=n),
            n,
        )
        for n in (10, 10, 50)
    )
    return long + (long - short) / 40 * 950


def measure(name: str, paths: list[Path]) -> None:
    model = find_model(name)
    options = LIME.get_defaults(model)
    explain_photo(paths[0], "lime", model, samples=16)
    firsts, wholes = [], []
    for path in paths[:: PHOTOS // LIME_PHOTOS]:
        start = perf_counter()
        subject = create_subject(read_photo(path), resolve_models(model))
        stream = LIME.compute(subject, options)
        Explanation(
            subject, LIME, options, LIME.attribute(next(stream), subject, options)
        ).overlay()
        firsts.append(perf_counter() - start)
        LIME.attribute(deque(stream, 1)[0], subject, options)
        wholes.append(perf_counter() - start)
    stock = Stock(model)
    print_comparison(f"`{name}`: LIME", mean(wholes), stock_lime(stock, paths[0]))
    print_row(f"`{name}`: LIME's first overlay", format_duration(mean(firsts)), "", "")
    regions = dict(zip(paths, list_regions(paths, name), strict=True))
    print_comparison(
        f"`{name}`: LayerCAM, with the verdict and shares",
        time_each(lambda path: explain_photo(path, model=model), paths),
        time_each(lambda path: stock.layercam(path, regions[path]), paths),
    )
    subjects = [create_subject(read_photo(path), resolve_models(model)) for path in paths]
    print_comparison(
        f"`{name}`: LayerCAM, after a verdict",
        time_each(explain_subject, subjects),
        time_each(stock.layercam, paths[:5]),
    )


def main() -> None:
    print_heading("Explanation", "LeafLens", "Stock", "Ratio")
    for name, directory in SETS.items():
        measure(name, sample_photos(directory, PHOTOS))
    memory = []
    for number, path in enumerate((sample_photos("lesions/images", 60) * 2)[:100]):
        if number < 80:
            explain_photo(path)
        else:
            explain_photo(path, "lime", samples=16)
        memory.append(measure_memory(psutil.Process()))
    print_row(
        "Memory after 10, 50 and 100 explanations",
        ", ".join(f"{memory[n - 1]:.2f}" for n in (10, 50, 100)) + " GB",
        "",
        "",
    )


if __name__ == "__main__":
    main()
