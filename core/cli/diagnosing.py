"""The `diagnose`, `severity` and `report` commands."""

import json
import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Exit, Option

from .terminal import CropOption, LanguageOption, ModelOption, PathsArgument, Progress, expand_paths


def diagnose(
    paths: PathsArgument,
    crop: CropOption = None,
    model: ModelOption = None,
    format: Annotated[Literal["table", "csv", "jsonl"], Option()] = "table",
    together: Annotated[
        bool, Option("--together", help="The photos show one plant: give one verdict.")
    ] = False,
    gps: Annotated[bool, Option("--gps", help="Add the photos' positions to the CSV.")] = False,
    whole: Annotated[
        bool, Option("--whole", help="Read each photo as one leaf, without looking for leaves.")
    ] = False,
) -> None:
    """Diagnose photos: one record each, in the order given."""
    from ..diagnosis.service import diagnose_many, diagnose_plant
    from ..diagnosis.tables import format_csv_row, list_result_columns, list_result_values
    from ..io.escaping import escape_terminal
    from ..messages import format_count

    photos, progress, has_errors = expand_paths(paths), Progress(), False
    results = (
        [diagnose_plant(photos, crop, model, find_leaves=not whole)]
        if together
        else diagnose_many(photos, crop, model, find_leaves=not whole)
    )
    for index, result in enumerate(results):
        has_errors |= bool(result.errors)
        if format == "jsonl":
            line = json.dumps(result.to_dict()) + "\n"
        elif format == "csv":
            line = "" if index else format_csv_row(list_result_columns(gps))
            line += format_csv_row(list_result_values(result, gps))
        else:
            line = escape_terminal(f"{result.status:<12} {result.file}  {result.message}") + "\n"
        print(line, end="", flush=True)
        if not sys.stdout.isatty():
            progress.update(format_count(index + 1, "photo"))
    raise Exit(int(has_errors))


def severity(
    paths: PathsArgument,
    masks: Annotated[
        Path | None,
        Option(metavar="DIR", help="Gets <stem>.png: 0 background, 1 leaf, 2 symptom."),
    ] = None,
    format: Annotated[Literal["table", "csv", "jsonl"], Option()] = "table",
    sensitivity: Annotated[float, Option(help="From 0 to 1; more counts fainter symptoms.")] = 0.5,
) -> None:
    """Measure the percentage of leaf area with symptoms: one record a photo."""
    from PIL import Image

    from ..diagnosis.severity import measure_severity_many
    from ..diagnosis.tables import format_csv_row
    from ..io.escaping import escape_terminal, get_unique_path, sanitize_filename
    from ..io.photos import encode_image, get_source_name
    from ..messages import format_count
    from ..system.atomic import write_atomically

    progress, has_errors = Progress(), False
    for index, result in enumerate(measure_severity_many(expand_paths(paths), sensitivity)):
        has_errors |= result.status == "unreadable"
        record = result.to_dict()
        if masks:
            record["mask"] = None
            if (mask := result.mask) is not None:
                path = get_unique_path(
                    masks / sanitize_filename(f"{Path(result.file).stem}.png", 240)
                )
                write_atomically(path, encode_image(Image.fromarray(mask), "PNG"))
                record["mask"] = get_source_name(path)
        if format == "jsonl":
            line = json.dumps(record) + "\n"
        elif format == "csv":
            line = ("" if index else format_csv_row(record)) + format_csv_row(record.values())
        else:
            value = "" if result.severity is None else f"{result.severity:.1f}%"
            text = (
                f"{result.message} Mask: {record['mask']}" if record.get("mask") else result.message
            )
            line = escape_terminal(f"{value:>6} {result.file}  {text}") + "\n"
        print(line, end="", flush=True)
        if not sys.stdout.isatty():
            progress.update(format_count(index + 1, "photo"))
    raise Exit(int(has_errors))


def report(
    paths: PathsArgument,
    out: Annotated[Path, Option(metavar="FILE", help="The HTML file to write.")],
    crop: CropOption = None,
    model: ModelOption = None,
    language: LanguageOption = "en",
) -> None:
    """Write a report to print or send, from one or more photos of one plant."""
    from ..diagnosis.leaves import Scope, predict_photo
    from ..diagnosis.selection import resolve_models
    from ..explain.report import ReportedPhoto, render_report
    from ..io.decoding import UnreadablePhoto
    from ..io.photos import read_photo
    from ..messages import use_language
    from ..system.atomic import check_new_file, write_atomically

    check_new_file(out)
    models = resolve_models(model)
    crop = models.resolve_crop(crop)
    try:
        photos = [read_photo(path, Path(path).name) for path in expand_paths(paths)]
    except UnreadablePhoto as error:
        print(error, file=sys.stderr)
        raise Exit(1) from error
    with use_language(language):
        scope = Scope(outline=True)
        items = [ReportedPhoto(p, predict_photo(p, models, crop, scope)) for p in photos]
        write_atomically(out, render_report(items, crop).encode(errors="replace"))
    print(out)
