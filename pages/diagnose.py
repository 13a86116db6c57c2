"""Photos in, verdicts out."""

import streamlit as st

from core.diagnosis.presentation import format_headline
from core.diagnosis.service import to_plant_result, to_result
from core.io.escaping import escape_markdown
from core.jobs.tasks import IndexTask
from core.messages import translate
from pages.widgets.photo_card import show_photo_card
from pages.widgets.photo_input import select_source, show_photo_input
from pages.widgets.predictions import predict_photos
from pages.widgets.selectors import get_models, paginate, select_crop, show_model_selector
from pages.widgets.session import bind, get_session
from pages.widgets.transfers import show_transfers
from pages.widgets.verdicts import format_badge, show_coverage, show_report_button, show_verdict
from pages.widgets.welcome import show_first_steps, show_introduction

CARDS_PER_PAGE = 6


def remove_all() -> None:
    session.photos, session.current = [], None


def show_plant() -> None:
    outcomes = [predicted.outcome for predicted in predict_photos(session.photos, models, crop)]
    result = to_plant_result(outcomes, crop)
    show_verdict(result)
    st.markdown(
        "  \n".join(
            f"{format_badge(own)} {escape_markdown(f'{own.file}: {format_headline(own)}')}"
            for own in (to_result(outcome, crop) for outcome in outcomes)
            if not own.errors
        )
    )
    if result.leaves:
        show_report_button(result, session.photos[:CARDS_PER_PAGE], "report")


session, models = get_session(), get_models()
with st.container(gap="xsmall"):
    if not session.photos:
        show_introduction()
    with st.container(horizontal=True, gap="xsmall", key="photo-source"):
        select_source()
        crop = select_crop(models.general.crops, session, is_compact=True)
    show_photo_input()
    if session.model_name:
        st.caption(f"{translate('Model')}: {escape_markdown(session.model_name)}")
if len(session.photos) > 1:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.toggle(translate("These photos show one plant"), **bind(session, "is_one_plant"))
    if session.is_one_plant:
        with st.container(border=True):
            show_plant()

cards = st.container()
visible = paginate(session.photos, CARDS_PER_PAGE, "photos")
with cards:
    for state, predicted in zip(visible, predict_photos(visible, models, crop), strict=True):
        with st.container(border=True, key=f"card-{state.upload.key}"):
            show_photo_card(state, predicted, crop)
if len(session.photos) > 1:
    with st.popover(translate("Remove all photos"), icon=":material/delete:"):
        st.button(translate("Yes, remove them"), on_click=remove_all)
show_transfers(IndexTask)
if not session.photos:
    show_first_steps(models.general)
show_coverage(models.general)
with st.expander(translate("Choose another model"), key="model-choice"):
    show_model_selector()
