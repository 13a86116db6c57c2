"""Three lessons of one click each. They draw their own leaves, and need no network."""

import streamlit as st

from pages.widgets.lifecycle import load_libraries
from pages.widgets.session import bind, get_session

TITLES = {
    "views": "Which view helps?",
    "background": "It learned the background",
    "field": "Lab and field",
}

st.title("Lessons", anchor=False)
lesson = st.segmented_control(
    "Lesson",
    TITLES,
    format_func=TITLES.__getitem__,
    required=True,
    label_visibility="collapsed",
    wrap=True,
    **bind(get_session().workshop, "lesson"),
)
load_libraries()

from pages.widgets.lesson_views import LESSONS  # noqa: E402 (it loads torch)

LESSONS[lesson]()
