"""A survey's gallery, the doubtful photos first, and the correction of each."""

from collections import Counter
from collections.abc import Sequence
from datetime import date
from functools import partial
from pathlib import PurePath
from typing import Any

import streamlit as st

from core.diagnosis.presentation import format_finding as format_result_finding
from core.diagnosis.presentation import format_headline, format_probability
from core.diagnosis.severity import format_severity
from core.io.escaping import escape_markdown
from core.messages import format_message, translate
from core.surveys.corrections import correct_photo, list_choices
from core.surveys.database import MAX_NAME_LENGTH, Survey
from core.surveys.photos import (
    MAX_NOTE_LENGTH,
    PhotoFilter,
    list_photo_ids,
    read_copy,
    read_photos,
    remove_photo,
    update_photo,
)
from core.surveys.records import SurveyPhoto, format_finding, format_plot
from core.surveys.visits import Visit
from core.taxonomy.labels import Label
from core.taxonomy.names import format_label

from .callbacks import toast_errors
from .selectors import paginate
from .session import bind, bind_value, get_session
from .survey_results import select_visit
from .verdicts import format_badge

CARDS_PER_PAGE = 12


def show_photos(survey: Survey, visits: Sequence[Visit]) -> None:
    state = get_session().survey
    with st.container(horizontal=True):
        visit = select_visit(visits, translate("All"))
        counts = sum((Counter(v.finding_counts) for v in ([visit] if visit else visits)), Counter())
        titles = {finding: format_finding(finding) for finding, _ in counts.most_common()}
        state.findings = [finding for finding in state.findings if finding in titles]
        st.multiselect(
            translate("Show only"),
            titles,
            format_func=titles.__getitem__,
            placeholder=translate("All, the doubtful first"),
            width=340,
            **bind(state, "findings"),
        )
        plot, day = state.visit or (None, None)
        selection = PhotoFilter(plot, day, tuple(state.findings))
        ids = list_photo_ids(survey, selection, doubtful_first=True)
        page_ids = paginate(ids, CARDS_PER_PAGE, "survey")
    with st.container(horizontal=True):
        for photo in read_photos(survey, page_ids):
            key = f"{survey.directory.name}-{photo.id}"
            with st.container(border=True, width=290, gap="xsmall", key=f"card-{key}"):
                _show_verdict(survey, photo)
                _show_controls(survey, photo, key)


def _show_verdict(survey: Survey, photo: SurveyPhoto) -> None:
    result = photo.result
    if copy := read_copy(survey, photo.id):
        st.image(copy, alt=result.file)
    findings = escape_markdown("; ".join(map(format_finding, photo.final_findings)))
    lines = [f"{PurePath(result.file).name} · {format_plot(photo.plot)} · {photo.date}"]
    if photo.correction:
        st.markdown(f":blue-badge[:material/edit: {translate('Checked by you')}] **{findings}**")
        if not result.answer or result.answer.label != photo.correction.name:
            lines += [
                translate("Before your check: {finding}", finding=format_result_finding(result))
            ]
    else:
        st.markdown(f"{format_badge(result)} **{findings}**")
        if result.status == "uncertain" and result.candidates:
            name, probability = (
                format_label(result.top[0]),
                format_probability(result.top[0].probability),
            )
            lines += [format_message("note.candidate", name=name, probability=probability)]
        elif not result.answer:
            lines += [format_headline(result)]
    if photo.severity is not None:
        lines += [f"{translate('Severity')}: {format_severity(photo.severity)}"]
    st.caption("  \n".join(map(escape_markdown, filter(None, [*lines, photo.note]))))


def _show_controls(survey: Survey, photo: SurveyPhoto, key: str) -> None:
    update = toast_errors(partial(update_photo, survey, photo.id))
    choices = {format_label(label): label for label in reversed(list_choices(survey, photo))}

    def set_label(text: str | None) -> None:
        if text in choices:
            update_photo(survey, photo.id, correction=choices[text])
        elif text is not None:
            correct_photo(survey, photo.id, text)

    def bind_field(name: str) -> dict[str, Any]:
        return bind_value(f"{name}-{key}", getattr(photo, name), lambda x: update(**{name: x}))

    st.selectbox(
        translate("Correct the label"),
        list(choices)[::-1],
        None,
        placeholder=translate("Correct the label"),
        accept_new_options=True,
        label_visibility="collapsed",
        **bind_value(f"correction-{key}", None, toast_errors(set_label)),
    )
    with st.container(horizontal=True, gap="xsmall"):
        if photo.correction:
            st.button(
                translate("Undo"), f"undo-{key}", on_click=update, kwargs={"correction": None}
            )
        elif len(photo.labels) == 1:
            confirmed: dict[str, Label] = {"correction": photo.labels[0]}
            st.button(translate("Confirm"), f"confirm-{key}", on_click=update, kwargs=confirmed)
        details = st.popover(translate("Details"), key=f"details-{key}", on_change="rerun")
    if details.open:
        with details:
            st.text_area(translate("Note"), max_chars=MAX_NOTE_LENGTH, **bind_field("note"))
            title = translate("Severity by hand (%)")
            st.number_input(title, 0.0, 100.0, None, 1.0, "%g", **bind_field("manual_severity"))
            st.text_input(translate("Plot"), max_chars=MAX_NAME_LENGTH, **bind_field("plot"))
            bounds = min(photo.date, date(2000, 1, 1)), max(photo.date, date.today())
            st.date_input(
                translate("Date"), "today", *bounds, format="YYYY-MM-DD", **bind_field("date")
            )
            title = translate("Remove this photo from the survey")
            st.button(title, f"remove-{key}", on_click=remove_photo, args=(survey, photo.id))
