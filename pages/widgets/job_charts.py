"""A training's charts, from its events."""

from collections.abc import Sequence
from typing import Any

import streamlit as st

from core.training.events import Event

from . import charts


def split_by_branch(events: Sequence[Event], x_field: str, field: str) -> charts.Series:
    """Return a series for each branch, from a field that holds a value by branch."""
    known = [event for event in events if event.get(field)]
    x, values = _extract_series(known, x_field, field)
    return {branch: (x, [v[branch] for v in values]) for branch in (values[0] if known else ())}


def show_main_charts(steps: list[Event], epochs: list[Event]) -> None:
    left, right = st.columns(2)
    if steps[0]["alpha"]:
        with left:
            st.markdown("**α by branch**")
            charts.show_lines(
                split_by_branch(steps, "step", "alpha"),
                "alpha",
                "Step",
                tickformat=".2f",
                rangemode="tozero",
            )
    with right if steps[0]["alpha"] else left:
        st.markdown("**Right on validation photos: each branch alone, and together**")
        series = {
            **split_by_branch(epochs, "epoch", "alone"),
            "together": _extract_series(epochs, "epoch", "accuracy"),
        }
        charts.show_lines(series, "accuracy", "Epoch", charts.FRACTION_RANGE, tickformat=".0%")
    st.caption(
        "α is only a learned scale, and need not name the branch that tells the classes apart."
    )


def show_detail_charts(steps: list[Event], epochs: list[Event]) -> None:
    left, right = st.columns(2)
    with left:
        st.markdown("**Shapley share by branch: what it adds on the validation photos**")
        shares = split_by_branch(epochs, "epoch", "shares")
        charts.show_lines(shares, "shapley", "Epoch", tickformat=".0%")
    with right:
        st.markdown("**Loss**")
        losses = {
            "training": _extract_series(steps, "step", "loss"),
            "validation": _extract_series(epochs, "step", "validation_loss"),
        }
        charts.show_lines(losses, "loss", "Step", tickformat=".1f")


def _extract_series(
    events: Sequence[Event], x_field: str, field: str
) -> tuple[list[Any], list[Any]]:
    return [event[x_field] for event in events], [event[field] for event in events]
