"""A study's figures. Its table, chart and sentences all come from `summarise_setups`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mean, stdev, variance
from typing import Any

import numpy as np

from ..io.escaping import escape_markdown
from ..messages import format_count
from ..surveys.statistics import compute_wilson_interval
from .study import PaperRun, Run, Study, find_paper_run

MODE_TITLES = {
    "quick": "frozen backbones",
    "full": "the paper's recipe",
    "every-layer": "every layer tuned",
}
Z_95 = 1.96


@dataclass(frozen=True)
class SetupSummary:
    """The runs of one combination of branches and starting α. Accuracies are in per cent."""

    runs: list[Run]
    paper: PaperRun | None

    @property
    def title(self) -> str:
        return " + ".join(self.runs[0].branches)

    @property
    def has_equal_alpha(self) -> bool:
        return len(set(self.runs[0].alpha or ())) <= 1

    @property
    def accuracies(self) -> list[float]:
        return [100 * run.metrics.accuracy for run in self.runs]

    @property
    def accuracy(self) -> float:
        """The mean over seeds, as it is shown."""
        return round(mean(self.accuracies), 1)

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% Wilson interval that the number of photos leaves."""
        low, high = compute_wilson_interval(self.accuracy / 100, self.runs[0].metrics.photo_count)
        return 100 * float(low), 100 * float(high)


def summarise_setups(study: Study) -> list[SetupSummary]:
    """Return a summary for each setup: single branches first, and each combination's together."""
    groups: dict[Any, list[Run]] = {}
    for run in sorted(study.runs, key=lambda run: (len(run.branches), run.branches, run.seed)):
        groups.setdefault((run.branches, run.alpha), []).append(run)
    summaries = [
        SetupSummary(runs, find_paper_run(study.architecture, *setup))
        for setup, runs in groups.items()
    ]
    return sorted(
        summaries, key=lambda s: (len(s.runs[0].branches), s.title, not s.has_equal_alpha)
    )


def build_table(study: Study) -> list[dict[str, str]]:
    """Return a row for each setup. A cell without a value is empty, and so no column is."""
    rows = []
    for summary in summarise_setups(study):
        runs, paper = summary.runs, summary.paper
        finals = tuple(map(mean, zip(*(run.final or () for run in runs), strict=False)))
        row = {
            "Branches": summary.title,
            "Starting α": _format_alpha(runs[0].alpha),
            "Final α": _format_alpha(finals),
            "Accuracy": f"{summary.accuracy:.1f}",
            "±": f"{stdev(summary.accuracies):.1f}" if len(runs) > 1 else "",
            "Seeds": str(len(runs)),
            "Precision": _format_mean([run.metrics.precision for run in runs]),
            "Recall": _format_mean([run.metrics.recall for run in runs]),
            "F1": _format_mean([run.metrics.f1 for run in runs]),
            "AUC": _format_mean([run.metrics.auc for run in runs], 2),
            "Paper's accuracy": f"{paper.accuracy:.1f}" if paper else "",
            "Paper's final α": _format_alpha(paper.final if paper else None),
        }
        for name in dict.fromkeys(name for run in runs for name in run.transfers):
            values = [run.transfers[name].accuracy for run in runs if name in run.transfers]
            row[f"On {name}"] = _format_mean(values)
        rows.append(row)
    titles = dict.fromkeys(
        title for row in rows for title in row if any(r.get(title) for r in rows)
    )
    return [{title: row.get(title, "") for title in titles} for row in rows]


def list_conclusions(study: Study) -> list[str]:
    """Return, for each fusion from equal α, how it compares with the best of its own branches."""
    setups = {s.runs[0].branches: s for s in summarise_setups(study) if s.has_equal_alpha}
    lines = []
    for branches, fused in setups.items():
        singles = [setups[name,] for name in branches if (name,) in setups]
        if len(branches) > 1 and singles:
            best = max(singles, key=lambda single: single.accuracy)
            gain, margin = fused.accuracy - best.accuracy, _compute_margin(fused, best)
            verb = (
                "shows no clear gain" if abs(gain) <= margin else "helps" if gain > 0 else "hurts"
            )
            lines.append(
                f"Fusing {fused.title} {verb}: {fused.accuracy:.1f} against {best.accuracy:.1f} "
                f"for {best.title} alone, {gain:+z.1f} points (95% interval "
                f"{gain - margin:+z.1f} to {gain + margin:+z.1f})."
            )
    return lines


def describe_study(study: Study) -> str:
    """Return a sentence on how the study was run."""
    parts = [MODE_TITLES.get(study.mode, study.mode)]
    parts += [f"{study.input_size} px"] if study.input_size else []
    parts += [f"{format_count(study.views, 'cached view')} a photo"] if study.views else []
    measured = format_count(study.runs[0].metrics.photo_count, f"{study.split} photo")
    return (
        f"{study.architecture} on {study.data}, with {', '.join(parts)}: "
        f"{format_count(study.training_photos, 'training photo')}, {measured}."
    )


def format_study(study: Study) -> str:
    """Return the study in Markdown."""
    if not study.runs:
        return "No run has finished yet.\n"
    rows = build_table(study)
    lines = [
        describe_study(study).replace(f" {study.data},", f" {escape_markdown(study.data)},"),
        "",
        f"| {' | '.join(title.replace('|', ' ') for title in rows[0])} |",
        "|---" * len(rows[0]) + "|",
        *(f"| {' | '.join(row.values())} |" for row in rows),
        "",
        *(f"- {line}" for line in list_conclusions(study)),
    ]
    return "\n".join(lines) + "\n"


def _compute_margin(first: SetupSummary, second: SetupSummary) -> float:
    """Return the half-width, in points, of the 95% interval of two setups' difference. It adds
    the variance over photos, paired where the runs list their errors, to that over seeds."""
    count, pair = first.runs[0].metrics.photo_count, (first, second)
    if all(run.errors is not None for summary in pair for run in summary.runs):
        rates = [
            np.mean([np.isin(np.arange(count), run.errors or ()) for run in summary.runs], 0)
            for summary in pair
        ]
        by_photo = float(np.var(100 * (rates[0] - rates[1])))
    else:
        by_photo = sum(summary.accuracy * (100 - summary.accuracy) for summary in pair)
    by_seed = sum(variance(s.accuracies) / len(s.runs) for s in pair if len(s.runs) > 1)
    return max(Z_95 * math.sqrt(by_photo / count + by_seed), 100 / count)


def _format_alpha(values: tuple[float, ...] | None) -> str:
    return " / ".join(f"{value:.2f}" for value in values) if values and len(values) > 1 else ""


def _format_mean(fractions: Sequence[float | None], digits: int = 1) -> str:
    known = [value for value in fractions if value is not None]
    return f"{100 * mean(known):.{digits}f}" if known else ""
