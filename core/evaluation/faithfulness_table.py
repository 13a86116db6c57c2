"""The table of `leaflens faithfulness`: its rows, its CSV file and its summary."""

import csv
import io
from collections.abc import Callable, Sequence
from itertools import combinations
from pathlib import Path

import msgspec
from msgspec.structs import asdict

from ..errors import LeafLensError
from ..explain.faithfulness import Outcome, estimate_mean
from ..io.escaping import escape_spreadsheet_cell
from ..system.atomic import write_atomically


class FaithfulnessRow(msgspec.Struct, frozen=True, kw_only=True):
    """Areas are under the curve of the class's probability, from 0 to 1. Text is escaped."""

    file: str
    model: str
    method: str
    label: str
    probability: float
    deletion: float
    insertion: float
    random_deletion: float
    random_insertion: float
    deletion_margin: float
    insertion_margin: float
    """Half-widths of the 95% intervals of the two random means."""
    outcome: Outcome
    lesion_heat: float | None = None
    lesion_area: float | None = None
    pointing: float | None = None
    randomised_correlation: float | None = None
    selection: str
    """The model that was asked for, or `auto`."""
    inputs: str
    """A hash of the photo's file and the models' versions."""
    mask: str | None = None
    """A hash of the lesions."""


TEXT_FIELDS = ("file", "model", "label", "selection")


def escape_row(row: FaithfulnessRow) -> FaithfulnessRow:
    cells = {name: escape_spreadsheet_cell(getattr(row, name)) for name in TEXT_FIELDS}
    return msgspec.structs.replace(row, **cells)


def merge_rows(old: FaithfulnessRow | None, new: FaithfulnessRow) -> FaithfulnessRow:
    """Return `new`, with what only `old` has measured."""
    kept = {name: getattr(old, name, None) for name, value in asdict(new).items() if value is None}
    return msgspec.structs.replace(new, **kept)


def read_rows(path: Path) -> list[FaithfulnessRow]:
    """Return the rows of an earlier run, less a last line that was cut off; none without a file."""
    try:
        text = path.read_text("utf-8-sig") if path.exists() else ""
        reader = csv.DictReader(io.StringIO(text[: text.rfind("\n") + 1] or text))
        if text and reader.fieldnames != list(FaithfulnessRow.__struct_fields__):
            raise ValueError("it has other columns")
        cells = [{name: value or None for name, value in row.items()} for row in reader]
        return msgspec.convert(cells, list[FaithfulnessRow], strict=False)
    except (ValueError, csv.Error, msgspec.ValidationError) as error:
        raise LeafLensError(
            f"{path} is not a table of `leaflens faithfulness` ({error}). Name a new file."
        ) from error


def write_rows(path: Path, rows: Sequence[FaithfulnessRow]) -> None:
    writer = csv.DictWriter(text := io.StringIO(), FaithfulnessRow.__struct_fields__)
    writer.writeheader()
    for row in map(asdict, rows):
        writer.writerow({k: f"{v:.6g}" if isinstance(v, float) else v for k, v in row.items()})
    write_atomically(path, text.getvalue().encode("utf-8-sig"))


def summarise_rows(rows: Sequence[FaithfulnessRow]) -> list[dict[str, str]]:
    """Return a line for each model and method. Gains are paired by photo, with 95% intervals."""
    lines = []
    for (selection, method), group in _group_rows(rows).items():
        own = list(group.values())
        win_count = sum(
            _compute_deletion_gain(row) > 0 and _compute_insertion_gain(row) > 0 for row in own
        )
        line = {
            "Model": selection,
            "Method": method,
            "Photos": str(len(own)),
            "Deletion": _format_means(own, "deletion", "random_deletion"),
            "Insertion": _format_means(own, "insertion", "random_insertion"),
            "Deletion gain": f"{estimate_mean(list(map(_compute_deletion_gain, own))):+z.3f}",
            "Insertion gain": f"{estimate_mean(list(map(_compute_insertion_gain, own))):+z.3f}",
            "Better on both": str(win_count),
            "Clearly better": str(sum(row.outcome == "better" for row in own)),
        }
        if traced := [row for row in own if row.lesion_area]:
            line["Heat on lesions"] = _format_means(traced, "lesion_heat", "lesion_area")
            line["Pointing game"] = _format_means(traced, "pointing", "lesion_area")
        if values := [x for row in own if (x := row.randomised_correlation) is not None]:
            line["Correlation when randomised"] = f"{estimate_mean(values):z.2f}"
        lines.append(line)
    return lines


def compare_methods(rows: Sequence[FaithfulnessRow]) -> list[dict[str, str]]:
    """Return a line for each pair of one model's methods: the first's gains over the second."""
    lines = []
    for (key, first), (other_key, second) in combinations(_group_rows(rows).items(), 2):
        if key[0] == other_key[0] and (files := [file for file in first if file in second]):
            gains: dict[str, Callable[[FaithfulnessRow], float]] = {
                "Deletion gain": _compute_deletion_gain,
                "Insertion gain": _compute_insertion_gain,
            }
            line = {"Model": key[0], "Methods": f"{key[1]} over {other_key[1]}"}
            for title, gain in gains.items():
                line[title] = (
                    f"{estimate_mean([gain(first[f]) - gain(second[f]) for f in files]):+z.3f}"
                )
            lines.append(line)
    return lines


def _compute_deletion_gain(row: FaithfulnessRow) -> float:
    return row.random_deletion - row.deletion


def _compute_insertion_gain(row: FaithfulnessRow) -> float:
    return row.insertion - row.random_insertion


def _format_means(rows: Sequence[FaithfulnessRow], field: str, baseline_field: str) -> str:
    own, baseline = (
        estimate_mean([getattr(row, name) for row in rows]).mean for name in (field, baseline_field)
    )
    return f"{own:.3f} (random {baseline:.3f})"


def _group_rows(
    rows: Sequence[FaithfulnessRow],
) -> dict[tuple[str, str], dict[str, FaithfulnessRow]]:
    groups: dict[tuple[str, str], dict[str, FaithfulnessRow]] = {}
    for row in rows:
        groups.setdefault((row.selection, row.method), {})[row.file] = row
    return groups
