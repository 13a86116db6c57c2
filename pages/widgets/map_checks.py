"""The Explain page's two checks: the maps against random orders, and against random weights."""

from collections.abc import Hashable, Sequence
from dataclasses import asdict
from functools import partial

import numpy as np
import streamlit as st

from core.explain.explanation import Explanation
from core.explain.faithfulness import (
    AREA_STEPS,
    CURVE_KINDS,
    RANDOM_ORDER_COUNT,
    Faithfulness,
    measure_faithfulness,
)
from core.explain.randomisation import DEPTHS, MAX_CORRELATION, check_randomisation, is_constant
from core.explain.segments import DEFAULT_FILL, DEFAULT_SEGMENT_COUNT
from core.server.queues import SLOW_QUEUE

from . import charts
from .explanations import is_requested, show_thumbnail
from .session import bind, get_session
from .visitor import memoise_queued

VERDICTS = {
    "better": "**beats** the random orders on both curves",
    "unclear": "is **not clearly better** than the random orders",
    "worse": "is **worse** than the random orders on a curve",
}
AHEAD = "is ahead of the random orders' mean on both curves, but **not clearly**"
MOVES = {"deletion": "hidden", "insertion": "shown"}


def show_faithfulness(explanations: Sequence[Explanation], photo_key: str) -> None:
    def measure() -> Faithfulness:
        maps = {e.explainer.title: e.map.values for e in explanations}
        values = {name: v for e in explanations[::-1] for name, v in asdict(e.options).items()}
        shared = {name: values[name] for name in ("segments", "fill", "seed") if name in values}
        subject = explanations[0].subject
        key = (photo_key, subject.model, subject.result.chosen_crop, subject.context is None)
        image_key = (
            shared.get("segments", DEFAULT_SEGMENT_COUNT),
            shared.get("fill", DEFAULT_FILL),
        )
        cache: dict[bytes, np.ndarray] = get_session().memoise(
            "masks", (key, image_key, *subject.list_idle_branches()), dict
        )
        with st.spinner("Hiding and showing the segments in each map's order"):
            return measure_faithfulness(subject, maps, **shared, probability_cache=cache)

    st.subheader("Can I trust this map?", anchor=False)
    if not is_requested("faithfulness", photo_key, "Check the maps against random orders"):
        return
    result = memoise_queued("faithfulness", _get_key(explanations, photo_key), SLOW_QUEUE, measure)
    steps, tabs = AREA_STEPS.tolist(), st.tabs([kind.capitalize() for kind in CURVE_KINDS])
    for tab, kind in zip(tabs, CURVE_KINDS, strict=True):
        series = {name: (steps, curves[kind].tolist()) for name, curves in result.curves.items()}
        series["Random orders"] = (steps, result.random_curves[kind].mean(0).tolist())
        with tab:
            x_title = f"Share of the photo {MOVES[kind]}, strongest first"
            charts.show_lines(series, kind, x_title, charts.FRACTION_RANGE, tickformat=".0%")
    st.caption(
        f"The mean area of {RANDOM_ORDER_COUNT} random orders, with its 95% interval: "
        "deletion "
        f"{result.get_baseline('deletion'):.2f}, where lower is better; insertion "
        f"{result.get_baseline('insertion'):.2f}, where higher is better."
    )
    for title in result.curves:
        areas = (
            f"{kind} {result.get_area(title, kind):.2f}, {result.judge_curve(title, kind)}"
            for kind in CURVE_KINDS
        )
        outcome = result.judge_map(title)
        is_ahead = all(result.compute_gain(title, kind) > 0 for kind in CURVE_KINDS)
        verdict = AHEAD if outcome == "unclear" and is_ahead else VERDICTS[outcome]
        st.write(f"{title} {verdict}: {'; '.join(areas)}.")
    if result.agreement is not None:
        st.write(
            f"The rank correlation of {' and '.join(list(result.curves)[:2])} is "
            f"**{result.agreement:z.2f}** (1: the same order, 0: unrelated)."
        )


def show_randomisation(explanations: Sequence[Explanation], photo_key: str) -> None:
    st.subheader("Does the map depend on the model?", anchor=False)
    settings, by_title = get_session().explain, {e.explainer.title: e for e in explanations}
    if settings.randomised_method not in by_title:
        settings.randomised_method = next(iter(by_title))
    if len(by_title) > 1:
        st.pills("Method", by_title, required=True, **bind(settings, "randomised_method"))
    explanation = by_title[settings.randomised_method]
    if is_constant(explanation):
        st.write("This map is blank, so there is nothing to compare.")
        return
    if not is_requested(
        "randomisation", (photo_key, settings.randomised_method), "Redraw the weights"
    ):
        return
    depths = ["all"] if explanation.explainer.is_slow else list(DEPTHS)
    key = _get_key([explanation], photo_key)
    with st.spinner("Explaining a network with random weights"):
        results = {
            depth: memoise_queued(
                f"randomised-{depth}",
                key,
                SLOW_QUEUE,
                partial(check_randomisation, explanation, depth),
            )
            for depth in depths
        }
    with st.container(horizontal=True, gap="xsmall"):
        show_thumbnail(explanation, "As trained")
        for depth, (other, correlation) in results.items():
            show_thumbnail(other, f"{DEPTHS[depth]} redrawn: rank correlation {correlation:z.2f}")
    st.write(
        "The map **changes** when every layer is redrawn, so it depends on what the model learned."
        if abs(results["all"][1]) < MAX_CORRELATION
        else "The map **hardly changes** when every layer is redrawn: it shows the photo more "
        "than the model."
    )


def _get_key(explanations: Sequence[Explanation], photo_key: str) -> Hashable:
    subject = explanations[0].subject
    maps = tuple((e.explainer.name, e.options) for e in explanations)
    return photo_key, subject.model, subject.result.chosen_crop, subject.label, maps
