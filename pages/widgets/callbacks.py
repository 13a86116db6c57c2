"""Wrappers for functions that Streamlit calls outside the page's run, where no language is set."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

import streamlit as st

from core.errors import LeafLensError
from core.messages import current_language, use_language

from .lifecycle import format_error

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


def keep_language(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Return `function`, bound to the current language."""
    language = current_language.get()

    @wraps(function)
    def call(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        with use_language(language):
            return function(*args, **kwargs)

    return call


def toast_errors(function: Callable[Parameters, object]) -> Callable[Parameters, None]:
    """Return a widget's callback whose `LeafLensError` is a toast, so that the page stays."""

    @keep_language
    def call(*args: Parameters.args, **kwargs: Parameters.kwargs) -> None:
        try:
            function(*args, **kwargs)
        except LeafLensError as error:
            st.toast(format_error(str(error)), icon=":material/error:", duration="long")

    return call
