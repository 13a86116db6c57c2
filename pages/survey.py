"""Saved surveys: photos by plot and visit, and how a disease develops."""

import streamlit as st

from core.messages import translate
from core.surveys.visits import list_visits
from pages.widgets import survey_input, survey_photos, survey_results
from pages.widgets.session import bind, get_session

survey = survey_input.select_survey()
state, visits = get_session().survey, list_visits(survey)
survey_input.show_progress(survey)
views = {
    "results": translate("Results"),
    "photos": translate("Photos"),
    "add": translate("Add"),
    "export": translate("Export"),
}
view = "add"
if visits:
    view = st.segmented_control(
        translate("Survey"),
        views,
        format_func=views.__getitem__,
        required=True,
        label_visibility="collapsed",
        **bind(state, "view"),
    )
match view:
    case "results":
        survey_results.show_results(survey, visits)
    case "photos":
        survey_photos.show_photos(survey, visits)
    case "export":
        survey_results.show_exports(survey)
    case _:
        survey_input.show_add_form(survey, visits)
