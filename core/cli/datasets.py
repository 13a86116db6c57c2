"""The `data` commands."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Literal

from typer import Argument, Option

from .terminal import DataArgument, Progress, format_class_table


def check(
    data: DataArgument, format: Annotated[Literal["table", "json"], Option()] = "table"
) -> None:
    """Show the classes, splits and skipped files that training would see, and train nothing."""
    from ..data.dataset import read_dataset
    from ..data.layouts import open_data
    from ..io.escaping import escape_terminal

    with TemporaryDirectory() as directory:
        dataset = read_dataset(open_data(data, Path(directory)), on_progress=Progress().show_bar)
    counts = dataset.count_photos()
    if format == "json":
        totals = {label: sum(by_split.values()) for label, by_split in counts.items()}
        summary = {"layout": dataset.layout, "class_counts": totals, "split_counts": counts}
        print(json.dumps(summary | {"skipped": dataset.skipped}))
        return
    for message in dataset.skipped:
        print(escape_terminal(f"Skipped {message}"))
    print(
        f"Read as {dataset.layout}; {len(dataset.skipped)} skipped.",
        *format_class_table(counts),
        sep="\n",
    )


def get(name: Annotated[str, Argument(help="beans, plantvillage or plantdoc.")]) -> None:
    """Download a public set from its makers into the data directory."""
    from ..data.manifests import format_credit
    from ..data.public_sets import download_set

    progress = Progress()
    print(download_set(name, progress.show_bar))
    progress.log(format_credit(name) or "")


def index() -> None:
    """Index the data directory's training photos, to show similar ones. It resumes."""
    from ..diagnosis.similar import build_index

    print(f"Photos added to the index: {build_index(Progress().show_bar)}")


def practice(
    out: Annotated[Path, Option(metavar="DIR", help="The new directory of class directories.")],
    differ: Annotated[str, Option(help="Any of colour, outline, texture.")] = "colour",
    photos: Annotated[int, Option(min=5, max=5000, help="In each of the three classes.")] = 40,
    seed: Annotated[int, Option(min=0)] = 0,
) -> None:
    """Draw a practice set of leaves, with no download."""
    from ..data.synthetic_leaves import generate_synthetic_leaves
    from ..system.atomic import stage_directory

    with stage_directory(out) as directory:
        generate_synthetic_leaves(directory, differ.replace(",", " ").split(), photos, seed)
    print(out)
