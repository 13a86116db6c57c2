"""The field report: one printed page of HTML, which loads nothing and holds no position."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path

from jinja2 import Template

from ..errors import LeafLensError
from ..io.photos import encode_data_uri, read_photo, shrink_image
from ..messages import current_language, format_message, translate
from ..taxonomy.labels import Label
from . import presentation
from .charts import draw_progress_chart
from .database import Survey
from .photos import PhotoFilter, list_photo_ids, read_copy, read_photos
from .records import format_finding, format_plot
from .visits import Visit, list_visits, select_latest_visits

MAX_PLOTS = 6
MAX_FINDINGS = 4
PHOTO_COUNT = 4
PHOTO_SIZE = 420


def render_field_report(survey: Survey, plot: str | None = None) -> str:
    """Return the report of one plot, or of all, in the current language."""
    visits = [visit for visit in list_visits(survey) if plot in (None, visit.plot)]
    if not visits:
        raise LeafLensError(f"The survey '{survey.name}' has no photos to report on.")
    latest = select_latest_visits(visits)
    plots = [visit.plot for visit in latest]
    charts = {
        translate("Share of leaves affected"): "incidence",
        translate("Mean severity"): "severity",
    }
    template = Template(Path(__file__).with_suffix(".html").read_text("utf-8"), autoescape=True)
    return template.render(
        translate=translate,
        language=current_language.get(),
        name=survey.name,
        today=date.today(),
        headline=presentation.format_headline(latest),
        spread=presentation.format_spread(latest),
        findings=[
            (format_finding(f), n) for f, n in presentation.count_problems(latest)[:MAX_FINDINGS]
        ],
        rows=list(map(presentation.format_visit_row, latest[:MAX_PLOTS])),
        omitted_count=len(latest[MAX_PLOTS:]),
        charts={t: draw_progress_chart(visits, plots, m) for t, m in charts.items()}
        if len({visit.date for visit in visits}) > 1
        else {},
        figures=_list_figures(survey, latest[:MAX_PLOTS]),
        actions=presentation.list_actions(latest),
        notice=format_message("guide.notice"),
    )


def _list_figures(survey: Survey, visits: Sequence[Visit]) -> list[tuple[str, str]]:
    """Return a caption and a data URI for the surest photos, one of each plot's findings first."""
    groups = []
    for visit in visits:
        problems = sorted(visit.problem_counts, key=lambda finding: not isinstance(finding, Label))
        for rank, finding in enumerate(problems[:PHOTO_COUNT] or list(visit.finding_counts)[:1]):
            selection = PhotoFilter(visit.plot, visit.date, (finding,))
            ids = list_photo_ids(survey, selection, doubtful_first=True)[::-1][:PHOTO_COUNT]
            groups += [((not problems, order, rank), i) for order, i in enumerate(ids)]
    ids = list(dict.fromkeys(i for _, i in sorted(groups, key=lambda item: item[0])))[:PHOTO_COUNT]
    return [
        (
            f"{format_plot(photo.plot)}: {'; '.join(map(format_finding, photo.findings))}",
            encode_data_uri(shrink_image(read_photo(copy).image, PHOTO_SIZE)),
        )
        for photo in read_photos(survey, ids)
        if (copy := read_copy(survey, photo.id))
    ]
