"""What happens when the app starts, when the page changes, and when a page fails."""

import gc
import threading
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from core.errors import LeafLensError
from core.io.escaping import escape_markdown
from core.messages import translate
from core.system.imports import import_serially
from core.system.paths import get_home_directory
from core.system.threads import limit_openmp_spinning

HEAVY_MODULES = (
    ".explain.randomisation",
    ".explain.views",
    ".explain.report",
    ".lessons.background",
    ".lessons.views",
    ".training.devices",
    ".data.dataset",
    ".models.weights",
)
page_drawn = threading.Event()


@asynccontextmanager
async def lifespan(app: object) -> AsyncIterator[None]:
    limit_openmp_spinning()
    threading.Thread(target=_warm_up, daemon=True).start()
    yield


def enter_page(name: str) -> None:
    from .restoring import restore_session
    from .session import get_session

    restore_session()
    session = get_session()
    if session.page not in (None, name):
        release_uploads()
    session.page = name


def release_uploads(file_ids: Sequence[str] | None = None) -> None:
    """Free these uploads, or all. Streamlit keeps them even once their uploader is gone."""
    if context := get_script_run_ctx():
        manager: Any = context.uploaded_file_mgr
        if file_ids is None:
            manager.remove_session_files(context.session_id)
        for file_id in file_ids or ():
            manager.remove_file(context.session_id, file_id)


def load_libraries() -> None:
    """Call before using torch or scikit-learn, which the warm-up may be importing."""
    with st.spinner("Loading libraries…"):
        import_heavy_modules()


def import_heavy_modules() -> None:
    for name in HEAVY_MODULES:
        import_serially(name)
    for explainer in import_serially(".explain.registry").EXPLAINERS.values():
        explainer.load_libraries()


def show_error(error: Exception) -> bool:
    """Show a message in place of a traceback, which goes to the terminal."""
    if isinstance(error, LeafLensError):
        st.error(format_error(str(error)))
    elif isinstance(error, OSError):
        cause = error.strerror or error
        st.error(
            format_error(translate("A file could not be read or written: {cause}.", cause=cause))
        )
    else:
        st.error(
            translate(
                "Something went wrong. Reload the page; the details are in the app's terminal."
            )
        )
    return True


def format_error(message: str) -> str:
    """Return `message` as literal Markdown, without the path of the host's home."""
    return escape_markdown(message.replace(str(get_home_directory()), "…"))


def _warm_up() -> None:
    """Load what the first clicks need, without delaying the first page."""
    import_serially("pages.widgets.photo_input")  # While the browser loads its scripts.
    page_drawn.wait(4)
    time.sleep(0.3)
    expire_sessions = import_serially("pages.widgets.restoring").expire_sessions
    threading.Thread(target=expire_sessions, daemon=True).start()
    with suppress(LeafLensError, OSError):  # The page that needs it will show the cause.
        from core.diagnosis.selection import resolve_models
        from core.inference.predictor import get_predictor

        models = resolve_models(None)
        models.warm_up()
        time.sleep(2)
        for model in (models.general, *models.specialists):
            get_predictor(model, int8=True).warm_up_gradients()
        import_serially("pages.widgets.charts")
        import_heavy_modules()
        # Streamlit collects garbage after every click, and would traverse these libraries again.
        gc.collect()
        gc.freeze()
