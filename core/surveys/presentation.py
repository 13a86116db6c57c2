"""A survey's figures as sentences and a table, for the page and the report alike."""

from collections import Counter
from collections.abc import Sequence

from ..diagnosis.severity import format_severity
from ..messages import translate
from ..taxonomy.labels import Label
from ..taxonomy.names import format_action
from .records import Finding, format_finding, format_plot
from .visits import Visit


def format_incidence(visit: Visit, count: int) -> str:
    """Return the share of the assessed photos that `count` is, with its interval."""
    if not (interval := visit.compute_interval(count)):
        return "–"
    return f"{count / visit.assessed_count:.0%} ({interval[0]:.0%}–{interval[1]:.0%})"


def format_trend(visit: Visit) -> str:
    return {
        "rising": translate("Worse than at the last visit"),
        "falling": translate("Better than at the last visit"),
        "unclear": translate("No clear change"),
        None: translate("Nothing to compare yet"),
    }[visit.trend]


def format_visit_row(visit: Visit) -> dict[str, str]:
    """Return a visit's cells by column title."""
    return {
        translate("Plot"): format_plot(visit.plot),
        translate("Date"): visit.date.isoformat(),
        translate("Photos"): str(visit.photo_count),
        translate("Affected"): f"{visit.affected_count} / {visit.assessed_count}",
        translate("Share (95% range)"): format_incidence(visit, visit.affected_count),
        translate("Mean severity"): "–"
        if visit.severity is None
        else format_severity(visit.severity),
        translate("Trend"): format_trend(visit),
    }


def format_sampling_notes(visit: Visit) -> list[str]:
    notes = []
    if undecided := visit.photo_count - visit.assessed_count:
        notes += [translate("Undecided photos, left out of the shares: {count}.", count=undecided)]
    if needed := visit.needed_count:
        notes += [
            translate("Leaves still needed for a range of ±10 points: {count}.", count=needed)
        ]
    return notes


def count_problems(visits: Sequence[Visit]) -> list[tuple[Finding, int]]:
    """Return the findings of the affected photos with their counts, the commonest first."""
    return sum((Counter(visit.problem_counts) for visit in visits), Counter()).most_common()


def format_headline(visits: Sequence[Visit]) -> str:
    """Return the main finding of `visits`: the commonest identified disease, if any."""
    problems = [finding for finding, _ in count_problems(visits)]
    if problems:
        return format_finding(next((f for f in problems if isinstance(f, Label)), problems[0]))
    if any(visit.assessed_count for visit in visits):
        return translate("No symptoms found")
    return translate("No photo could be assessed")


def format_spread(visits: Sequence[Visit]) -> str:
    return translate(
        "At each plot's last visit, {affected} of {assessed} assessed photos show symptoms.",
        affected=sum(visit.affected_count for visit in visits),
        assessed=sum(visit.assessed_count for visit in visits),
    )


def list_actions(visits: Sequence[Visit], max_count: int = 3) -> list[str]:
    """Return what to do this week about each of the commonest findings, and when to return."""
    actions = []
    for finding, _ in count_problems(visits)[:max_count]:
        label = finding if isinstance(finding, Label) else None
        actions.append(f"{format_finding(finding)}. {format_action(label)}")
    return [*actions, translate("Photograph the same plots again in a week.")]
