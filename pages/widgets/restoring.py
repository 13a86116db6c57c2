"""Giving a reloaded tab the `Session` that it had. Streamlit starts a new one."""

import threading
import time
from dataclasses import dataclass

import streamlit as st
from streamlit import runtime
from streamlit.runtime.scriptrunner import get_script_run_ctx

from .session import Session, get_session
from .visitor import get_visitor

RETENTION_SECONDS = 900
"""How long the session of a closed tab is kept."""
SWEEP_SECONDS = 30


@dataclass
class _Entry:
    browser: tuple[str, str]
    session: Session
    last_seen: float


_entries: dict[str, _Entry] = {}
"""By Streamlit's session identifier."""
_lock = threading.Lock()


def restore_session() -> None:
    """On a tab's first run, take over the last session of this browser whose tab has gone."""
    context = get_script_run_ctx()
    # This cookie is masked anew on every request, but ends in the time of the browser's first.
    browser = (get_visitor().name, st.context.cookies.get("_streamlit_xsrf", "").split("|")[-1])
    with _lock:
        if "session" not in st.session_state:
            closed = [
                key for key, e in _entries.items() if e.browser == browser and not _is_open(key)
            ]
            if closed:
                latest = max(closed, key=lambda key: _entries[key].last_seen)
                st.session_state["session"] = _entries.pop(latest).session
        if context:
            _entries[context.session_id] = _Entry(browser, get_session(), time.monotonic())


def expire_sessions() -> None:
    """Free the photos of closed tabs after `RETENTION_SECONDS`. It runs until the app stops."""
    while True:
        time.sleep(SWEEP_SECONDS)
        with _lock:
            for key, entry in list(_entries.items()):
                if _is_open(key):
                    entry.last_seen = time.monotonic()
                elif time.monotonic() - entry.last_seen > RETENTION_SECONDS:
                    del _entries[key]


def _is_open(session_id: str) -> bool:
    return runtime.exists() and runtime.get_instance().is_active_session(session_id)
