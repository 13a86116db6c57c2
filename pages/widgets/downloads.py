"""A button for a file that is made only when it is asked for."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from core.messages import translate
from core.server.access import is_shared

from .callbacks import keep_language


def show_file_button(
    title: str, create_content: Callable[[], bytes], name: str, key: str, **options: Any
) -> None:
    with st.container(width="content"):  # A fragment would stretch across a row of buttons.
        titles = (title, translate("Save: {title}", title=title), translate("Preparing"))
        _show_button(titles, keep_language(create_content), name, key, **options)


@st.fragment
def _show_button(
    titles: tuple[str, str, str],
    create_content: Callable[[], bytes],
    name: str,
    key: str,
    **options: Any,
) -> None:
    """Streamlit drops a file made on a click once any two pages have run, which in a workshop is
    before a phone has fetched it. There it takes two clicks, and the file belongs to the visit."""
    (title, save_title, waiting_title), placeholder = titles, st.empty()
    if not is_shared():
        placeholder.download_button(
            title, create_content, name, key=key, on_click="ignore", **options
        )
    elif placeholder.button(title, key, **options):
        with st.spinner(waiting_title):
            content = create_content()
        placeholder.download_button(
            save_title, content, name, key=f"save-{key}", on_click="ignore", type="primary"
        )
