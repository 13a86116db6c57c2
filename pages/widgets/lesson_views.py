"""What each lesson shows. Every sentence about a result is checked against that result."""

from collections.abc import Callable, Hashable, Sequence
from itertools import count
from typing import Any, cast

import numpy as np
import streamlit as st
from PIL import Image

from core.data.synthetic_leaves import TRAITS
from core.diagnosis.presentation import format_probability
from core.io.photos import encode_data_uri
from core.lessons import background, field, views
from core.lessons.probes import Claim
from core.server.queues import SLOW_QUEUE
from core.system.progress import ProgressCallback

from . import charts
from .session import Value, bind, get_session
from .visitor import wait_in_queue

MAX_SHARED_RESULTS = 24
_results: dict[Hashable, Any] = {}
"""By lesson, settings and seed. Visitors share them, so a whole room waits for one run."""


def show_view_lesson() -> None:
    def run(seed: int, on_progress: ProgressCallback) -> views.ViewProgress:
        live, numbers = st.empty(), count()
        for result in views.run_view_lesson(trait, is_narrowed, seed):
            on_progress("Learning", result.progress)
            with live.container():
                _show_view_charts(result, f"live-{next(numbers)}")
        live.empty()
        return result

    form = get_session().workshop
    st.write(
        "Three classes of drawn leaves differ in one trait. Three branches look at them, and α "
        "says how much each is trusted. Which will it be?"
    )
    trait = cast(
        str, st.pills("The classes differ in", TRAITS, required=True, **bind(form, "trait"))
    )
    is_narrowed = st.toggle("Each branch sees one trait only", **bind(form, "is_narrowed"))
    if not (result := _run_on_request(("views", trait, is_narrowed), run)):
        return
    _show_view_charts(result, "final")
    _show_claims(views.list_view_claims(result, trait, is_narrowed))
    st.write(
        "Now switch the toggle off, and give each branch the whole photo, as the paper does."
        if is_narrowed
        else "When several branches can do the job, α goes to whichever happens to be surest. So α "
        "does not name the trait. The scores alone tell you who *could* have done it."
    )
    with st.container(horizontal=True):
        for name, images in result.examples.items():
            _show_images("The three classes" if name == "photo" else f"What {name} gets", images)


def show_background_lesson() -> None:
    st.write(
        "Someone photographed the healthy leaves on sand, and the spotted ones on a tablecloth. "
        "What does the model learn?"
    )
    if not (outcomes := _run_on_request(("background",), background.run_background_lesson)):
        return
    _show_images("Training photos: two healthy, two spotted", outcomes[0].examples)
    st.metric("Right on new leaves", f"{outcomes[0].usual_accuracy:.0%}")
    if not st.toggle(
        "Would you ship it? Look closer", **bind(get_session().workshop, "is_revealed")
    ):
        return
    titles = ("A backdrop for each class", "The cure: both backdrops in both classes")
    for column, title, outcome in zip(st.columns(2, border=True), titles, outcomes, strict=True):
        with column:
            st.markdown(f"**{title}**")
            _show_images("Training photos: two healthy, two spotted", outcome.examples)
            with st.container(horizontal=True):
                st.metric("Right on new leaves", f"{outcome.usual_accuracy:.0%}")
                st.metric("With backdrops swapped", f"{outcome.swapped_accuracy:.0%}")
            maps = [explanation.overlay() for explanation in outcome.explanations]
            caption = "A spotted leaf, LayerCAM and LIME. Magenta is evidence for “spotted”."
            _show_images(caption, [outcome.explanations[0].subject.photo.image, *maps], 160)
    _show_claims(background.list_background_claims(outcomes))


def show_field_lesson() -> None:
    st.write(
        "A model learns plain, spotted and striped leaves on a lab bench. Then it meets the same "
        "leaves among foliage: smaller, blurred and in other light."
    )
    if not (trials := _run_on_request(("field",), field.run_field_lesson)):
        return
    for column, title, trial in zip(
        st.columns(2, border=True), ("Lab", "Field"), trials, strict=True
    ):
        wrong = np.flatnonzero(~trial.is_right)
        with column:
            st.markdown(f"**{title}: {len(trial.images)} new photos**")
            _show_images("Four of them", trial.images[:4])
            with st.container(horizontal=True):
                st.metric("Right", f"{trial.is_right.mean():.0%}")
                st.metric("Uncertain", f"{trial.is_unfamiliar.mean():.0%}")
            st.write(
                f"Wrong answers: **{len(wrong)}** if it must always answer, and "
                f"**{(~trial.is_unfamiliar[wrong]).sum()}** if it may say “uncertain”."
            )
            if len(wrong):
                worst = wrong[trial.confidence[wrong].argmax()]
                truth, answer = (field.CLASSES[x[worst]] for x in (trial.targets, trial.predicted))
                probability = format_probability(trial.confidence[worst])
                caption = f"Its surest error: {truth}, taken for {answer}, with {probability}."
                _show_images(caption, [trial.images[worst]], 120)
    _show_claims(field.list_field_claims(trials))
    st.write(
        "Here “uncertain” means that a photo is unlike every photo that the model learned from."
    )


LESSONS = {
    "views": show_view_lesson,
    "background": show_background_lesson,
    "field": show_field_lesson,
}


def _run_on_request(name: Hashable, run: Callable[[int, ProgressCallback], Value]) -> Value | None:
    seeds = get_session().workshop.seeds
    st.button(
        "Again, with new leaves" if name in seeds else "Run the lesson",
        "run-lesson",
        type="secondary" if name in seeds else "primary",
        on_click=seeds.__setitem__,
        args=(name, seeds.get(name, -1) + 1),
    )
    if name not in seeds:
        return None
    key, placeholder = (name, seeds[name]), st.empty()
    if (result := _results.get(key)) is None:
        with placeholder.container(), wait_in_queue(SLOW_QUEUE):
            bar = st.empty()
            result = _results.get(key) or run(
                seeds[name], lambda step, x: bar.progress(float(x), step)
            )
            _results[key] = result
            for old in list(_results)[:-MAX_SHARED_RESULTS]:
                _results.pop(old, None)
        placeholder.empty()
    return cast(Value, result)


def _show_view_charts(result: views.ViewProgress, key: str) -> None:
    panels = {
        "α": (result.alpha, ".1f"),
        "Each branch alone, right on new leaves": (result.alone, ".0%"),
    }
    for column, (title, (values, unit)) in zip(st.columns(2), panels.items(), strict=True):
        with column:
            st.markdown(f"**{title}**")
            series = {name: (result.leaf_counts, points) for name, points in values.items()}
            charts.show_lines(
                series, f"{key}-{unit}", "Leaves seen", charts.FRACTION_RANGE, tickformat=unit
            )


def _show_claims(claims: Sequence[Claim]) -> None:
    for claim in claims:
        icon, prefix = ("check", "") if claim.holds else ("close", "**Not this time:** ")
        st.markdown(f":material/{icon}: {prefix}{claim.text}")


def _show_images(caption: str, images: Sequence[Image.Image], size: int = 76) -> None:
    strip = np.hstack([np.asarray(image.resize((2 * size, 2 * size))) for image in images])
    st.image(encode_data_uri(Image.fromarray(strip)), caption, width=size * len(images))
