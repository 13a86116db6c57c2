"""The `survey` commands."""

import json
import sys
from collections import Counter
from typing import Annotated, Any, Literal

from typer import Argument, Exit, Option, confirm

from ..errors import LeafLensError
from .terminal import CropOption, LanguageOption, ModelOption, PathsArgument, Progress, expand_paths

NameArgument = Annotated[str, Argument(help="The survey's name.")]
FormatOption = Annotated[Literal["table", "jsonl"], Option()]


def add(
    name: NameArgument,
    paths: PathsArgument,
    plot: Annotated[str, Option(help="By default the whole field.")] = "",
    date: Annotated[
        str | None, Option(metavar="YYYY-MM-DD", help="By default each photo's own, or today.")
    ] = None,
    crop: CropOption = None,
    model: ModelOption = None,
    gps: Annotated[bool, Option("--gps", help="Keep the photos' positions from now on.")] = False,
) -> None:
    """Diagnose photos into a survey, which is created if it is new. The same command resumes."""
    from ..io.escaping import escape_terminal
    from ..surveys.adding import Addition, add_to_survey

    counts: Counter[str] = Counter()

    def show_addition(addition: Addition) -> None:
        counts[addition.outcome] += 1
        text = f"{addition.file}  {addition.message}" if addition.photo else addition.message
        print(escape_terminal(f"{addition.outcome:<12} {text}"), flush=True)

    add_to_survey(
        name, expand_paths(paths), plot, date, crop, model, gps=gps, on_photo=show_addition
    )
    Progress().log(", ".join(f"{count} {outcome}" for outcome, count in counts.items()))
    raise Exit(int("unreadable" in counts))


def list_all(format: FormatOption = "table") -> None:
    """List the surveys, the last changed first."""
    from ..io.escaping import escape_terminal
    from ..surveys.database import list_surveys
    from ..surveys.visits import list_visits

    surveys, errors = list_surveys()
    rows = []
    for survey in surveys:
        visits = list_visits(survey)
        rows.append(
            {
                "name": survey.name,
                "photo_count": sum(visit.photo_count for visit in visits),
                "plot_count": len({visit.plot for visit in visits}),
                "last_date": max((visit.date.isoformat() for visit in visits), default=None),
            }
        )
    _print_rows(rows, format)
    for error in errors:
        Progress().log(escape_terminal(error))


def show(name: NameArgument, format: FormatOption = "table") -> None:
    """Show incidence, severity and the trend: a line for each plot and visit."""
    from ..surveys import presentation
    from ..surveys.visits import list_visits

    rows = [
        visit.to_dict()
        if format == "jsonl"
        else presentation.format_visit_row(visit)
        | {"Main finding": presentation.format_headline([visit])}
        for visit in list_visits(name)
    ]
    _print_rows(rows, format)


def export(
    name: NameArgument,
    out: Annotated[
        str, Option(metavar="FILE", help="A .csv, .geojson or .html file; - prints the CSV.")
    ],
    visits: Annotated[
        bool, Option("--visits", help="A CSV row for each visit and finding, not each photo.")
    ] = False,
    plot: Annotated[str | None, Option(help="Only this plot.")] = None,
    gps: Annotated[bool, Option("--gps", help="Add the kept positions to the CSV.")] = False,
    language: LanguageOption = "en",
) -> None:
    """Write a survey as CSV, as GeoJSON, or as a field report to print."""
    from ..io.escaping import escape_terminal
    from ..surveys.database import open_survey
    from ..surveys.exports import export_survey, format_export

    survey = open_survey(name)
    if not survey.keeps_positions and (gps or out.lower().endswith("json")):
        Progress().log(
            "This survey keeps no positions. To keep them, add the photos again with --gps."
        )
    if out == "-":
        sys.stdout.writelines(format_export(survey, "visits" if visits else "photos", plot, gps))
        return
    export_survey(survey, out, visits=visits, plot=plot, gps=gps, language=language)
    print(escape_terminal(out))


def correct(
    name: NameArgument,
    photo_id: Annotated[int, Argument(metavar="ID", min=1, max=2**62, help="The CSV's `id`.")],
    label: Annotated[str | None, Option(help="The photo's true class.")] = None,
    severity: Annotated[float | None, Option(help="Percent of the leaf area.")] = None,
    note: str | None = None,
    plot: str | None = None,
    date: Annotated[str | None, Option(metavar="YYYY-MM-DD")] = None,
) -> None:
    """Correct a photo's label, severity, plot or date, or give it a note."""
    from ..io.escaping import escape_terminal
    from ..surveys.corrections import correct_photo
    from ..surveys.records import format_finding

    if {label, severity, note, plot, date} == {None}:
        raise LeafLensError("Give --label, --severity, --note, --plot or --date.")
    photo = correct_photo(name, photo_id, label, severity, note, plot, date)
    findings = "; ".join(map(format_finding, photo.final_findings))
    print(escape_terminal(f"{photo.result.file}  {findings}{' (affected)' * bool(photo.affected)}"))


def delete(
    name: NameArgument, yes: Annotated[bool, Option("--yes", help="Do not ask.")] = False
) -> None:
    """Delete a survey with its photos."""
    from ..io.escaping import escape_terminal
    from ..surveys.database import delete_survey, find_survey_directory

    find_survey_directory(name)
    if not yes:
        confirm(escape_terminal(f"Delete '{name}' and its photos?"), abort=True, err=True)
    delete_survey(name)


def _print_rows(rows: list[dict[str, Any]], format: str) -> None:
    from ..io.escaping import escape_terminal

    if format == "jsonl":
        sys.stdout.writelines(json.dumps(row) + "\n" for row in rows)
    elif rows:
        table = [[*rows[0]], *(["" if v is None else str(v) for v in r.values()] for r in rows)]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        for cells in table:
            print(escape_terminal("  ".join(map(str.ljust, cells, widths)).rstrip()))
