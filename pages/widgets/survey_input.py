"""Choosing, naming and deleting a survey, and adding photos to it through a job."""

from collections.abc import Sequence
from datetime import date

import streamlit as st

from core.errors import LeafLensError
from core.io.escaping import escape_markdown
from core.jobs.surveys import delete_survey_jobs, ensure_survey_job
from core.messages import translate
from core.server import limits
from core.surveys.adding import Placement
from core.surveys.database import (
    MAX_NAME_LENGTH,
    Survey,
    clean_name,
    delete_survey,
    list_surveys,
    open_survey,
    set_keeps_positions,
)
from core.surveys.inbox import (
    clear_skipped,
    count_waiting_photos,
    discard_first_batch,
    enqueue_photos,
    list_skipped,
)
from core.surveys.visits import Visit

from .callbacks import keep_language, toast_errors
from .lifecycle import format_error
from .photo_input import show_uploader
from .selectors import get_models, select_crop
from .session import SurveyState, Upload, bind, bind_value, get_session
from .survey_results import withdraw_from_train
from .visitor import check_upload_limits, get_visitor

POLL_SECONDS = 1.5
MAX_SHOWN_SKIPPED = 200


def select_survey() -> Survey:
    """Return the open survey, with ways to open, create and delete one. Without any, stop."""
    session = get_session()
    found, errors = list_surveys(get_visitor().workspace)
    surveys = {survey.name: survey for survey in found}
    for error in errors:
        st.warning(format_error(error))
    if not surveys:
        st.title(translate("Survey a field"), anchor=False)
        st.write(
            translate(
                "A survey keeps your photos by plot and date, and shows how widespread a disease "
                "is and whether it is getting worse. Name it to begin."
            )
        )
        _show_new_survey_form(0)
        st.stop()
    if session.survey.name not in surveys:
        _open_survey(found[0])
    survey = surveys[str(session.survey.name)]
    with st.container(horizontal=True, gap="xsmall"):
        st.selectbox(
            translate("Survey"),
            sorted(surveys),
            label_visibility="collapsed",
            width=260,
            **bind_value("survey-name", survey.name, lambda name: _open_survey(surveys[name])),
        )
        with st.popover(translate("New"), key=f"new-beside-{survey.directory.name}"):
            _show_new_survey_form(len(surveys))
        with st.popover(translate("Delete"), key=f"delete-{survey.directory.name}"):
            question = translate(
                "Delete '{name}' with all its photos? This cannot be undone.", name=survey.name
            )
            st.write(escape_markdown(question))
            st.button(translate("Yes, delete it"), on_click=_delete_survey, args=(survey,))
    return survey


def show_add_form(survey: Survey, visits: Sequence[Visit]) -> None:
    session, state, models = get_session(), get_session().survey, get_models()

    def hold_uploads(uploads: list[Upload]) -> None:
        check_upload_limits([*state.pending, *uploads])
        state.pending += uploads

    def add_pending() -> None:
        stored_count = sum(visit.photo_count for visit in visits) + count_waiting_photos(survey)
        if not get_visitor().is_host and stored_count + len(state.pending) > limits.PHOTOS:
            raise LeafLensError(
                translate("In a workshop, a survey holds {count} photos.", count=limits.PHOTOS)
            )
        placement = Placement(
            clean_name(state.plot or ""), state.date, models.resolve_crop(state.crop)
        )
        files = ((u.name, u.content) for u in state.pending if isinstance(u.content, bytes))
        model = str(models.general.directory) if session.model_name else None
        enqueue_photos(survey, files, placement, model)
        state.pending, state.view = [], "results"
        ensure_survey_job(survey)

    st.caption(
        translate(
            "Walk the plot in a W, and photograph one leaf at each stop, sick or not. Picking "
            "only sick leaves makes the shares too high."
        )
    )
    with st.container(horizontal=True):
        st.selectbox(
            translate("Plot"),
            sorted({*(visit.plot for visit in visits), state.plot or ""} - {""}),
            None,
            placeholder=translate("Whole field, or type a name"),
            accept_new_options=True,
            width=250,
            **bind(state, "plot"),
        )
        title = translate("Date (empty: from the photos)")
        st.date_input(
            title,
            None,
            date(2000, 1, 1),
            date.today(),
            format="YYYY-MM-DD",
            width=220,
            **bind(state, "date"),
        )
        select_crop(models.general.crops, state, "survey-crop")
    if session.model_name:
        st.caption(f"{translate('Model')}: {escape_markdown(session.model_name)}")
    if not survey.keeps_positions:
        title = translate("Keep where the photos were taken, for a map")
        st.checkbox(
            title,
            key=f"keep-{survey.directory.name}",
            on_change=set_keeps_positions,
            args=(survey, True),
        )
    else:
        with st.popover(translate("Positions are kept"), icon=":material/location_on:"):
            title = translate("Erase all positions, and keep no more")
            st.button(title, on_click=set_keeps_positions, args=(survey, False))
    show_uploader(translate("Photos of leaves"), hold_uploads)
    if state.pending:
        with st.container(horizontal=True):
            title = translate("Add these photos ({count})", count=len(state.pending))
            st.button(title, on_click=toast_errors(add_pending), type="primary")
            st.button(translate("Cancel"), on_click=state.pending.clear)


def show_progress(survey: Survey) -> None:
    """Show the photos that wait and those that were skipped. A killed job starts again."""
    with st.container():
        if cause := ensure_survey_job(survey):
            st.error(format_error(cause))
            with st.container(horizontal=True):
                st.button(translate("Try again"), on_click=delete_survey_jobs, args=(survey,))
                st.button(
                    translate("Discard the upload that failed"),
                    on_click=_discard_batch,
                    args=(survey,),
                )
        elif count := count_waiting_photos(survey):
            st.fragment(keep_language(_show_waiting), run_every=POLL_SECONDS)(survey, count)
        if skipped := list_skipped(survey):
            with st.expander(translate("Not added: {count}", count=len(skipped)), len(skipped) < 4):
                st.text("\n".join(skipped[:MAX_SHOWN_SKIPPED]))
                st.button(translate("Dismiss"), on_click=clear_skipped, args=(survey,))


def _discard_batch(survey: Survey) -> None:
    discard_first_batch(survey)
    delete_survey_jobs(survey)


def _show_waiting(survey: Survey, first_count: int) -> None:
    if not (count := count_waiting_photos(survey)) or ensure_survey_job(survey):
        st.rerun()
    text = translate(
        "Photos still to add: {count}. This goes on if you leave the page.", count=count
    )
    st.progress(max(0.0, 1 - count / first_count), text)


def _show_new_survey_form(survey_count: int) -> None:
    def create_survey() -> None:
        visitor = get_visitor()
        if not visitor.is_host and survey_count >= limits.SURVEYS:
            raise LeafLensError(
                translate("In a workshop you may keep {count} surveys.", count=limits.SURVEYS)
            )
        _open_survey(open_survey(st.session_state["new-survey"], True, visitor.workspace))

    with st.form("new-survey-form", border=False, width=420):
        st.text_input(translate("Name of the survey"), key="new-survey", max_chars=MAX_NAME_LENGTH)
        st.form_submit_button(
            translate("Create"), on_click=toast_errors(create_survey), type="primary"
        )


def _open_survey(survey: Survey) -> None:
    session = get_session()
    session.survey = SurveyState(
        survey.name, crop=survey.crop or "auto", pending=session.survey.pending
    )


def _delete_survey(survey: Survey) -> None:
    delete_survey_jobs(survey)
    delete_survey(survey)
    withdraw_from_train(survey)
