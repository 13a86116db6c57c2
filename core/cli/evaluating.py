"""The commands that run over a data set: `evaluate`, `faithfulness` and `figure`."""

import json
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option

from .terminal import CropOption, DataArgument, ModelOption, PathsArgument, Progress, expand_paths

MAX_HEADING_LENGTH = 6
ModelsOption = Annotated[
    list[str] | None, Option(metavar="NAME|DIR", help="A model; repeatable. Auto by default.")
]


def evaluate(
    data: DataArgument,
    model: ModelOption = None,
    crop_given: Annotated[
        bool, Option("--crop-given", help="Choose each photo's true crop.")
    ] = False,
    known_only: Annotated[
        bool, Option("--known-only", help="Leave out the classes that the model lacks.")
    ] = False,
    format: Annotated[Literal["table", "json"], Option()] = "table",
) -> None:
    """Measure a model on labelled photos: on the test split, if there is one."""
    from ..diagnosis.presentation import format_probability
    from ..evaluation.evaluate import evaluate as evaluate_model
    from ..io.escaping import escape_terminal
    from ..messages import format_count

    result = evaluate_model(data, model, crop_given, Progress().show_bar, known_only)
    for name, photo_count in result.unknown_classes.items():
        Progress().log(escape_terminal(f"Left out the class {name} ({photo_count})."))
    for message in result.unreadable:
        Progress().log(escape_terminal(f"Skipped {message}"))
    if count := result.training_photo_count:
        Progress().log(f"Left out {format_count(count, 'photo')} that the model was trained on.")
    summary, metrics = result.to_dict(), result.figures
    if format == "json":
        print(json.dumps(summary))
        raise Exit(int(bool(result.unreadable)))
    low, high = metrics.interval
    print(
        f"Accuracy   {metrics.accuracy:.2%} ({metrics.correct_count}/{metrics.photo_count}; "
        f"95% interval {low:.1%} to {high:.1%})"
    )
    shares = {
        "Top 3": "top3",
        "Precision": "precision",
        "Recall": "recall",
        "F1": "f1",
        "AUC": "auc",
    }
    for title, key in (shares | {"Right when diagnosed": "right_when_diagnosed"}).items():
        print(f"{title:<10} {'n/a' if summary[key] is None else f'{summary[key]:.2%}'}")
    print(f"Calibration error {metrics.calibration_error:.3f}")
    print("Verdicts  ", ", ".join(f"{n} {status}" for status, n in summary["statuses"].items()))
    if suspects := result.likely_label_errors:
        print("\nLikely label errors")
    for photo in suspects:
        line = f"{photo.file}: labelled {photo.label}, looks like {photo.predicted}"
        print(escape_terminal(f"{line} ({format_probability(photo.probability)})"))
    print("\nConfusion matrix (rows: true class, columns: predicted)")
    used = [
        i
        for i in range(len(result.labels))
        if result.confusion[i].any() or result.confusion[:, i].any()
    ]
    names = [escape_terminal(result.labels[index]) for index in used]
    # A bare number would be taken for a class of that name.
    is_short = max(map(len, names)) <= MAX_HEADING_LENGTH
    headings = names if is_short else [f"#{number}" for number in range(1, len(used) + 1)]
    width = max(map(len, [str(result.confusion.max()), *headings])) + 1
    print(*(f"{heading:>{width}}" for heading in ["", *headings]), sep="")
    for heading, name, row in zip(headings, names, used, strict=True):
        cells = (f"{cell or '.':>{width}}" for cell in [heading, *result.confusion[row, used]])
        print(*cells, "" if is_short else f"  {name}", sep="")
    raise Exit(int(bool(result.unreadable)))


def faithfulness(
    data: Annotated[Path, Argument(help="A directory or zip of photos; of splits, the test one.")],
    out: Annotated[Path, Option(metavar="FILE.csv", help="Gets a row a photo, model and method.")],
    model: ModelsOption = None,
    method: Annotated[list[str] | None, Option(help="Repeatable. All by default.")] = None,
    masks: Annotated[
        Path | None, Option(metavar="DIR", help="Lesion masks, named like the photos.")
    ] = None,
    limit: Annotated[int | None, Option(help="Only this many photos, spread evenly.")] = None,
    randomise: Annotated[
        bool, Option("--randomise", help="Also explain a network with redrawn weights.")
    ] = False,
) -> None:
    """Measure maps against random orders, over many photos. The same command resumes."""
    from ..evaluation.faithfulness import evaluate_faithfulness
    from ..evaluation.faithfulness_table import compare_methods, summarise_rows
    from ..io.escaping import escape_terminal

    progress, skipped = Progress(), []

    def log_skip(message: str) -> None:
        skipped.append(message)
        progress.log(escape_terminal(f"Skipped {message}"))

    rows = evaluate_faithfulness(
        data, out, model or (), method or (), masks, limit, randomise, progress.show_bar, log_skip
    )
    print("Mean areas, and gains paired by photo with 95% intervals. A positive gain is better.")
    for line in (*summarise_rows(rows), *compare_methods(rows)):
        model_name, methods, *_ = line.values()
        print(f"\n{escape_terminal(model_name)}: {methods}")
        for title, value in list(line.items())[2:]:
            print(f"  {title:<28} {value}")
    raise Exit(int(bool(skipped)))


def figure(
    paths: PathsArgument,
    out: Annotated[Path, Option(metavar="FILE", help="A new .png, .svg or .pdf file.")],
    across: Annotated[Literal["branches", "models", "methods"], Option()] = "branches",
    model: ModelsOption = None,
    method: Annotated[list[str] | None, Option(help="Repeatable across methods.")] = None,
    crop: CropOption = None,
) -> None:
    """Draw a grid of maps: photos down, and branches, models or methods across."""
    from ..explain.figures import save_figure

    photos = expand_paths(paths)
    save_figure(photos, out, across, model or (), method or (), crop, Progress().show_bar)
