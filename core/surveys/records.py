"""A survey's record of one photo, and what it finally counts as."""

import datetime
from typing import Literal

from msgspec import Struct

from ..diagnosis.result import PhotoResult
from ..messages import format_message, translate
from ..taxonomy.labels import Label
from ..taxonomy.names import format_label

Finding = Label | Literal["healthy", "affected", "undecided"]
"""A disease, or how much is known of a photo that shows no identified one."""


class SurveyPhoto(Struct, frozen=True, kw_only=True):
    id: int = 0
    plot: str
    """Empty for the whole field."""
    date: datetime.date
    result: PhotoResult
    """The model's own, whatever is corrected."""
    measured_severity: float | None = None
    manual_severity: float | None = None
    correction: Label | None = None
    """The user's label, which may confirm the model's."""
    note: str = ""

    @property
    def affected(self) -> bool | None:
        return not self.correction.is_healthy if self.correction else self.result.affected

    @property
    def labels(self) -> tuple[Label, ...]:
        """The classes that agree with `affected`: the correction, or the leaves' diagnoses."""
        labels = (self.correction,) if self.correction else self.result.findings
        if self.affected is None:
            return labels[: bool(self.result.answer)]
        return tuple(label for label in labels if label.is_healthy != self.affected)

    @property
    def findings(self) -> tuple[Finding, ...]:
        if self.affected is False:
            return ("healthy",)
        return self.labels or ("affected" if self.affected else "undecided",)

    @property
    def final_findings(self) -> tuple[Finding, ...]:
        """`findings` as cards and exports name them: a healthy leaf by its class, if known."""
        return self.labels or self.findings

    @property
    def severity(self) -> float | None:
        """Percent of the leaf area. A leaf that the user calls healthy has none."""
        if self.manual_severity is not None:
            return self.manual_severity
        return 0.0 if self.correction and self.correction.is_healthy else self.measured_severity

    @property
    def review_priority(self) -> float:
        """Lowest for the photo that most needs a look."""
        rank = {"uncertain": 0, "unsupported": 1}.get(self.result.status, 2)
        return rank + self.result.top[0].probability


def format_finding(finding: Finding) -> str:
    if isinstance(finding, Label):
        return format_label(finding)
    if finding == "undecided":
        return translate("Undecided")
    return format_message("finding.true" if finding == "affected" else "finding.false")


def get_finding_code(finding: Finding) -> str:
    """Return a finding as machine-readable output has it."""
    return finding.name if isinstance(finding, Label) else finding


def format_plot(plot: str) -> str:
    return plot or translate("Whole field")
