"""Navigation. Start it with `leaflens app` or `streamlit run app.py`."""

import streamlit as st
from starlette.middleware import Middleware

from core.server.access import AccessGuard
from pages.widgets.lifecycle import enter_page, lifespan, page_drawn, show_error
from pages.widgets.menu import create_pages, show_menu


def navigate() -> None:
    st.set_page_config("LeafLens", "🍃", layout="wide")
    pages = create_pages()
    page = st.navigation(list(pages.values()), position="hidden")
    name = page.url_path or next(iter(pages))
    enter_page(name)
    show_menu(pages, name)
    try:
        page.run()
    finally:  # A page may end in `st.stop()`.
        page_drawn.set()


app = st.App(
    navigate, lifespan=lifespan, middleware=[Middleware(AccessGuard)], on_script_error=show_error
)
