"""The menu, which stays in view on a phone, and the choice of language."""

from pathlib import Path
from typing import Any

import streamlit as st

from core.messages import (
    SOURCE_LANGUAGE,
    current_language,
    is_translated,
    list_languages,
    match_language,
    translate,
)
from core.server.access import is_shared

FIELD_PAGES = ("diagnose", "survey", "guide")
"""These are translated, and always in view."""
RESEARCH_PAGES = {
    "explain": "lightbulb",
    "views": "visibility",
    "evaluate": "fact_check",
    "experiments": "science",
}
TEACHING_PAGES = {
    "lessons": "school",
    "train": "model_training",
    "room": "groups",
    "projector": "cast",
    "models": "inventory_2",
}
STYLE = """<style>
[data-testid=stMainBlockContainer] { padding-top: 3.5rem }
[data-testid=stFileUploaderDropzoneInstructions] { display: none }
[data-testid=stMarkdownContainer] table { display: block; max-width: 100%; overflow-x: auto }
</style>"""
"""No option sets these: the verdict must fit a phone's first screen, the uploader's English
caption gives the limit for a zip, and a model card's table is wider than a phone."""


def create_pages() -> dict[str, Any]:
    names = (*FIELD_PAGES, *RESEARCH_PAGES, *TEACHING_PAGES)
    return {name: st.Page(f"pages/{name}.py", title=name.capitalize()) for name in names}


def show_menu(pages: dict[str, Any], current: str) -> None:
    """Show the menu, and set the language in which the page `current` then runs."""
    from .session import bind_value, get_session
    from .visitor import get_visitor

    session = get_session()
    accepted = st.context.headers.get("Accept-Language", "").replace(";", ",").split(",")
    language = session.language or match_language([st.context.locale or "", *accepted])
    current_language.set(language := language or SOURCE_LANGUAGE)
    titles = (translate("Diagnose"), translate("Survey"), translate("Guide"))
    groups = {
        translate("For researchers"): RESEARCH_PAGES,
        translate("For workshops"): TEACHING_PAGES,
    }
    st.html(STYLE)
    if is_shared():
        script = Path(__file__).with_name("browser_setup.js").read_text("utf-8")
        st.html(f"<script>{script}</script>", unsafe_allow_javascript=True)
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="menu"):
        for name, title in zip(FIELD_PAGES, titles, strict=True):
            st.page_link(pages[name], label=title)
        with st.popover(translate("More"), type="tertiary", key=f"more-{current}"):
            for title, icons in groups.items():
                st.caption(title)
                for name, icon in icons.items():
                    if name != "projector" or get_visitor().is_host:
                        st.page_link(pages[name], icon=f":material/{icon}:")
            st.radio(
                translate("Language"),
                list_languages(),
                format_func=_get_language_name,
                **bind_value("language", language, lambda code: setattr(session, "language", code)),
            )
            if is_translated():
                st.caption(translate("Translations are model-written."))
    if current not in FIELD_PAGES:
        current_language.set(SOURCE_LANGUAGE)


def _get_language_name(code: str) -> str:
    from babel import Locale

    return str(Locale(code).get_language_name()).capitalize()
