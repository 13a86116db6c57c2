"""Many results as a table: CSV."""

import csv
import io
from collections.abc import Iterable

from ..io.escaping import escape_spreadsheet_cell
from .result import PhotoResult

RANKS = (1, 2, 3)


def list_result_columns(gps: bool = False) -> list[str]:
    columns = ["file", "status", "model", "diagnosis", "message", "taken"]
    columns += [f"{name}_{rank}" for rank in RANKS for name in ("label", "probability")]
    return columns + ["latitude", "longitude"] * gps


def list_result_values(result: PhotoResult, gps: bool = False) -> list[str | float | None]:
    """Return a row under `list_result_columns`. The position is included only with `gps`."""
    row: list[str | float | None] = [result.file, result.status, result.model]
    row += [result.answer.label if result.answer else None, result.message]
    row += [result.taken.isoformat(" ") if result.taken else None]
    for candidate in result.top:
        row += [candidate.label, round(candidate.probability, 6)]
    row += [None, None] * (len(RANKS) - len(result.top))
    return [*row, *(result.position or (None, None))] if gps else row


def format_csv_row(values: Iterable[str | float | None]) -> str:
    # Text is always quoted, so a semicolon in a name starts no cell in any locale.
    line = io.StringIO()
    writer = csv.writer(line, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(escape_spreadsheet_cell(v) if isinstance(v, str) else v for v in values)
    return line.getvalue()
