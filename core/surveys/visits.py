"""A survey's figures for each plot and visit. Pages, exports and the report all read these."""

import datetime
from collections import Counter
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, Literal

import msgspec

from .database import Survey, get_survey
from .records import Finding, get_finding_code
from .statistics import (
    Interval,
    compute_audpc,
    compute_difference_interval,
    compute_wilson_interval,
    count_needed_trials,
)

Trend = Literal["rising", "falling", "unclear"]


@dataclass(frozen=True)
class Visit:
    """One plot on one date. A photo is one sampled leaf or plant."""

    plot: str
    date: datetime.date
    photo_count: int
    assessed_count: int
    """The photos that are surely affected or surely healthy: the base of every incidence."""
    affected_count: int
    finding_counts: dict[Finding, int]
    """The commonest first. A photo with two diseases counts for each."""
    severity: float | None
    """The mean over the photos that have one, healthy ones included, in percent."""
    trend: Trend | None = None
    """Of incidence since the plot's last visit; `unclear` if chance could explain the change."""
    audpc: float | None = None
    incidence_audpc: float | None = None
    """The areas under severity and under incidence up to this visit, in percent-days."""

    @property
    def incidence(self) -> float | None:
        return self.affected_count / self.assessed_count if self.assessed_count else None

    @property
    def interval(self) -> Interval | None:
        return self.compute_interval(self.affected_count)

    @property
    def needed_count(self) -> int:
        """How many more assessed leaves would narrow the interval to ±10 points."""
        incidence = 0.5 if self.incidence is None else self.incidence
        return count_needed_trials(incidence, self.assessed_count)

    @property
    def problem_counts(self) -> dict[Finding, int]:
        """`finding_counts` of the affected photos."""
        return {f: n for f, n in self.finding_counts.items() if f not in ("healthy", "undecided")}

    def compute_interval(self, count: int) -> Interval | None:
        """Return the 95% Wilson interval of the incidence of `count` photos."""
        total = self.assessed_count
        return compute_wilson_interval(count / total, total) if total >= max(1, count) else None

    def to_dict(self) -> dict[str, Any]:
        """Return the fields of the JSON line."""
        findings = [
            {"finding": get_finding_code(finding), "count": count, **self._describe_count(count)}
            for finding, count in self.problem_counts.items()
        ]
        return {
            "plot": self.plot,
            "date": self.date.isoformat(),
            "photo_count": self.photo_count,
            "assessed_count": self.assessed_count,
            "affected_count": self.affected_count,
            **self._describe_count(self.affected_count),
            "needed_count": self.needed_count,
            "severity": _round(self.severity),
            "trend": self.trend,
            "audpc": _round(self.audpc),
            "incidence_audpc": _round(self.incidence_audpc),
            "findings": findings,
        }

    def _describe_count(self, count: int) -> dict[str, float | None]:
        interval = self.compute_interval(count)
        values = (count / self.assessed_count, *interval) if interval else (None,) * 3
        names = ("incidence", "incidence_low", "incidence_high")
        return dict(zip(names, map(_round, values), strict=True))


def list_visits(survey: Survey | str) -> list[Visit]:
    """Return the visits of a survey, or of the survey of that name, by plot and then date."""
    query = """
        SELECT plot, date, findings, count(*), count(affected), count(nullif(affected, 0)),
        count(severity), total(severity) FROM photos GROUP BY plot, date, findings"""
    with get_survey(survey).connect() as database:
        rows = sorted(database.execute(query), key=lambda row: (row[0].casefold(), row[1]))
    visits: list[Visit] = []
    for _, plot_rows in groupby(rows, lambda row: row[0]):
        history: list[Visit] = []
        for _, group in groupby(plot_rows, lambda row: row[1]):
            history.append(_add_history(_sum_rows(list(group)), history))
        visits += history
    return visits


def select_latest_visits(visits: list[Visit]) -> list[Visit]:
    """Return each plot's last visit, the highest incidence first."""
    latest = {visit.plot: visit for visit in visits}.values()
    return sorted(latest, key=lambda visit: -(visit.incidence or 0))


def _sum_rows(rows: list[tuple[Any, ...]]) -> Visit:
    counts: Counter[Finding] = Counter()
    for row in rows:
        counts.update(dict.fromkeys(msgspec.json.decode(row[2], type=list[Finding]), row[3]))
    photos, assessed, affected, measured, total = map(sum, zip(*(r[3:] for r in rows), strict=True))
    date, severity = datetime.date.fromisoformat(rows[0][1]), total / measured if measured else None
    return Visit(rows[0][0], date, photos, assessed, affected, dict(counts.most_common()), severity)


def _add_history(visit: Visit, history: list[Visit]) -> Visit:
    visits = [*history, visit]
    severities = [(v.date.toordinal(), v.severity) for v in visits if v.severity is not None]
    incidences = [
        (v.date.toordinal(), 100 * v.incidence) for v in visits if v.incidence is not None
    ]
    assessed = [(v.incidence or 0, v.interval) for v in visits if v.interval]
    trend: Trend | None = None
    if visit.interval and len(assessed) > 1:
        low, high = compute_difference_interval(*assessed[-1], *assessed[-2])
        trend = "rising" if low > 0 else "falling" if high < 0 else "unclear"
    areas = compute_audpc(severities), compute_audpc(incidences)
    return replace(visit, trend=trend, audpc=areas[0], incidence_audpc=areas[1])


def _round(value: float | None) -> float | None:
    return None if value is None else round(value, 6)
