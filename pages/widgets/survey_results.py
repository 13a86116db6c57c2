"""A survey's figures, curves and map, and its files."""

from collections.abc import Mapping, Sequence
from functools import partial

import streamlit as st

from core.io.escaping import escape_markdown, sanitize_filename
from core.messages import translate
from core.surveys import presentation
from core.surveys.charts import PLOT_COLOURS, draw_map, draw_progress_chart
from core.surveys.corrections import list_corrected_photos
from core.surveys.database import Survey
from core.surveys.exports import ExportKind, encode_export
from core.surveys.photos import PhotoFilter, list_photo_ids, list_positions, read_copy
from core.surveys.records import format_finding, format_plot
from core.surveys.visits import Visit, select_latest_visits

from .downloads import show_file_button
from .session import Upload, bind, get_session


def show_results(survey: Survey, visits: list[Visit]) -> None:
    latest = select_latest_visits(visits)
    st.header(escape_markdown(presentation.format_headline(latest)), anchor=False)
    st.markdown(f"**{escape_markdown(presentation.format_spread(latest))}**")
    actions = (f"- {escape_markdown(action)}" for action in presentation.list_actions(latest))
    st.info("\n".join([f"**{translate('What to do this week')}**", *actions]))
    chosen = select_visit(visits, translate("Each plot's last visit"))
    shown = [chosen] if chosen else latest[: len(PLOT_COLOURS)]
    with st.container(horizontal=True):
        for visit in shown:
            with st.container(border=True, width=380, gap="xsmall"):
                _show_visit(visit)
    with st.container(horizontal=True, gap="medium"):
        plots = [visit.plot for visit in shown]
        titles = {
            "incidence": translate("Share of leaves affected"),
            "severity": translate("Mean severity"),
        }
        for measure, title in titles.items() if len({v.date for v in visits}) > 1 else ():
            _show_chart(title, draw_progress_chart(visits, plots, measure))
        if positions := list_positions(survey):
            selections = (PhotoFilter(v.plot, v.date) for v in ([chosen] if chosen else latest))
            ids = {i for selection in selections for i in list_photo_ids(survey, selection)}
            if points := [position[1:] for position in positions if position[0] in ids]:
                _show_chart(translate("Map"), draw_map(points))
    with st.expander(translate("All visits ({count})", count=len(visits))):
        _show_table(list(map(presentation.format_visit_row, visits)))
    st.caption(
        translate(
            "The shares hold for the plot only if the leaves were picked at random, and do not "
            "allow for the model's mistakes."
        )
    )


def select_visit(visits: Sequence[Visit], placeholder: str) -> Visit | None:
    state, by_key = get_session().survey, {(v.plot, v.date): v for v in visits}
    titles = {key: f"{format_plot(key[0])}, {key[1]}" for key in by_key}
    state.visit = state.visit if state.visit in by_key else None
    st.selectbox(
        translate("Plot and visit"),
        titles,
        None,
        titles.__getitem__,
        placeholder=placeholder,
        width=300,
        **bind(state, "visit"),
    )
    return by_key[state.visit] if state.visit else None


def show_exports(survey: Survey) -> None:
    state = get_session().survey
    if survey.keeps_positions:
        st.checkbox(
            translate("Include positions in the table of photos"), **bind(state, "include_gps")
        )
    files: dict[ExportKind, tuple[str, str]] = {
        "report": (translate("Field report"), " report.html"),
        "photos": (translate("Table of photos (CSV)"), " photos.csv"),
        "visits": (translate("Table of visits (CSV)"), " visits.csv"),
        "geojson": (translate("Map layer (GeoJSON)"), ".geojson"),
    }
    gps = survey.keeps_positions and state.include_gps
    for kind, (title, suffix) in files.items():
        if kind != "geojson" or survey.keeps_positions:
            create = partial(encode_export, survey, kind, gps=gps)
            name = sanitize_filename(survey.name) + suffix
            show_file_button(title, create, name, f"export-{kind}", icon=":material/download:")
    count = len(list_photo_ids(survey, PhotoFilter(is_corrected=True)))
    title = translate("Send the checked photos to Train ({count})", count=count)
    if st.button(title, disabled=not count, icon=":material/model_training:"):
        _send_to_train(survey)
        st.switch_page("pages/train.py")


def withdraw_from_train(survey: Survey) -> None:
    """Remove this survey's photos from those sent to the Train page."""
    session, prefix = get_session(), survey.directory.name
    session.corrected = [pair for pair in session.corrected if not pair[1].key.startswith(prefix)]


def _send_to_train(survey: Survey) -> None:
    """Add this survey's corrected photos to those sent from others, and update its own."""
    withdraw_from_train(survey)
    session, prefix = get_session(), survey.directory.name
    for photo in list_corrected_photos(survey):
        if photo.correction and (copy := read_copy(survey, photo.id)):
            upload = Upload(f"{prefix}-{photo.id}", f"{photo.id}.jpg", copy)
            session.corrected.append((photo.correction.name, upload))
    session.job_id, session.train.source = "", "My photos"


def _show_visit(visit: Visit) -> None:
    st.subheader(escape_markdown(f"{format_plot(visit.plot)}, {visit.date}"), anchor=False)
    rows = dict(list(presentation.format_visit_row(visit).items())[2:])
    if visit.audpc is not None:
        rows[translate("Damage over time (%-days)")] = f"{visit.audpc:.0f}"
    findings = (
        f"- {escape_markdown(format_finding(finding))}: **{count}**, "
        + escape_markdown(presentation.format_incidence(visit, count))
        for finding, count in visit.problem_counts.items()
    )
    st.markdown(
        "  \n".join(f"{escape_markdown(k)}: **{escape_markdown(v)}**" for k, v in rows.items())
    )
    st.markdown("\n".join(findings))
    st.caption(" ".join(presentation.format_sampling_notes(visit)))


def _show_chart(title: str, svg: str) -> None:
    if svg:
        with st.container(width=380, gap="xsmall"):
            st.markdown(f"**{title}**")
            st.image(svg, width="stretch", alt=title)


def _show_table(rows: Sequence[Mapping[str, str]]) -> None:
    lines = [map(escape_markdown, rows[0]), ["---"] * len(rows[0])]
    lines += [map(escape_markdown, row.values()) for row in rows]
    st.markdown("\n".join(f"|{'|'.join(cells)}|" for cells in lines))
