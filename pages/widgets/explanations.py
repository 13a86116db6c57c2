"""The maps of the Explain page. An explainer's controls come from its options."""

import threading
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import streamlit as st

from core.explain.colours import OVERLAY_SIZE, draw_colour_key
from core.explain.explainer import Explainer
from core.explain.explanation import Explanation, OverlayStyle, explain_branches
from core.explain.registry import DEFAULT_METHOD
from core.explain.subject import Subject
from core.io.escaping import escape_markdown
from core.io.photos import encode_data_uri, encode_image, shrink_image
from core.models.config import Model
from core.server.queues import DIAGNOSIS_QUEUE, FAST_QUEUE, SLOW_QUEUE

from . import charts
from .downloads import show_file_button
from .session import bind_value, get_session
from .visitor import get_visitor, wait_in_queue

FILE_TITLES = {"overlay.png": "Overlay", "attribution.npy": "Array", "explanation.json": "Record"}
MAX_PAUSE_SECONDS = 10
"""How long a slow explainer pauses between its steps while diagnoses wait."""
BRANCH_MAP_SIZE = 360


@dataclass
class _Computation:
    """An explainer's states. The session keeps it, so a click or another page only pauses it."""

    states: Iterator[Any]
    state: Any = None
    is_complete: bool = False
    lock: threading.Lock = field(default_factory=threading.Lock)
    """An interrupted run of the page may still be inside `states`."""

    def advance(self) -> None:
        with self.lock:
            try:
                self.state = next(self.states)
            except StopIteration:
                self.is_complete = True


def is_requested(name: str, key: Hashable, title: str) -> bool:
    """Return whether the work `name` was asked for on `key`; if not, offer a button for it."""
    requests = get_session().explain.requests
    if requests.get(name) != key:
        st.button(title, f"request-{name}", on_click=requests.__setitem__, args=(name, key))
    return requests.get(name) == key


def show_explanation(
    explainer: Explainer[Any, Any], subject: Subject, photo_key: str
) -> Explanation | None:
    """Show the default method's map at once, and another's when it is asked for."""
    st.subheader(f"{explainer.title}: {explainer.summary}", anchor=False)
    figure = st.container()
    with st.expander(f"{explainer.title} settings"):
        options = _edit_options(explainer, subject.model)
    with figure:
        title = f"Run {explainer.title}"
        if explainer.name != DEFAULT_METHOD and not is_requested(explainer.name, photo_key, title):
            return None
        state = _compute_state(explainer, subject, options, photo_key)
        explanation = _create_explanation(explainer, subject, options, state)
        _show_map(explanation)
        if "branch" in explainer.option_specs and len(subject.shapley) > 1 and not options.branch:
            _show_branch_maps(explain_branches(explainer, subject, options, state))
    return explanation


def show_shapley_values(subject: Subject) -> None:
    st.subheader("Which branch decided?", anchor=False)
    alpha = subject.model.config.provenance.final_alpha
    groups = {"Shapley value (log-odds)": subject.shapley} | ({"α": alpha} if alpha else {})
    charts.show_grouped_bars(groups, "shares")
    st.caption(
        "A Shapley value is what the branch adds to this class on this photo."
        + " α is only a scale, the same for every photo." * bool(alpha)
    )


def show_thumbnail(explanation: Explanation, caption: str) -> None:
    image = shrink_image(replace(explanation, style=_get_style()).overlay(), BRANCH_MAP_SIZE)
    with st.container(width=164, gap="xxsmall"):
        st.image(encode_data_uri(image), alt=caption, width="stretch")
        st.caption(caption)


def _get_style() -> OverlayStyle:
    settings = get_session().explain
    return OverlayStyle(settings.opacity, settings.show_borders, whole_photo=False)


def _create_explanation(
    explainer: Explainer[Any, Any], subject: Subject, options: Any, state: Any
) -> Explanation:
    attribution = explainer.attribute(state, subject, options)
    return Explanation(subject, explainer, options, attribution, _get_style())


def _compute_state(
    explainer: Explainer[Any, Any], subject: Subject, options: Any, photo_key: str
) -> Any:
    session, placeholder = get_session(), st.empty()
    own_key = explainer.get_cache_key(subject, options)
    key = (photo_key, subject.model, subject.result.chosen_crop, own_key)
    work = session.memoise(
        explainer.name, key, lambda: _Computation(explainer.compute(subject, options))
    )
    if work.is_complete:
        return work.state
    with placeholder.container(), wait_in_queue(SLOW_QUEUE if explainer.is_slow else FAST_QUEUE):
        preview, bar = st.empty(), st.empty()
        explainer.load_libraries()
        while not work.is_complete:
            if explainer.is_slow and work.state is not None:
                so_far = _create_explanation(explainer, subject, options, work.state)
                image = encode_image(so_far.overlay(), quality=80)
                preview.image(image, alt="The map so far", width=360)
                bar.progress(so_far.map.progress, f"Refining: {so_far.map.progress:.0%}")
                DIAGNOSIS_QUEUE.wait_until_empty(MAX_PAUSE_SECONDS)
            try:
                work.advance()
            except Exception:  # A generator that has raised would next seem complete.
                session.cache.pop(explainer.name, None)
                raise
    placeholder.empty()
    return work.state


def _show_map(explanation: Explanation) -> None:
    explainer, (left, right) = explanation.explainer, st.columns(2)
    with left:
        photo = shrink_image(explanation.subject.photo.image, OVERLAY_SIZE)
        charts.show_zoomable(photo, f"{explainer.name}-photo")
    with right:
        charts.show_zoomable(explanation.overlay(), explainer.name)
        key = draw_colour_key(explanation.colour_scale, explainer.is_signed, _get_style().opacity)
        most = "fits best" if explanation.subject.is_unlikely else "most evidence"
        with st.container(horizontal=True, horizontal_alignment="center", gap="xsmall"):
            st.caption("against" if explainer.is_signed else "none", width="content")
            st.image(encode_data_uri(key), alt="The colour scale", width=170)
            st.caption(most, width="content")
    stripes = "Stripes mark what counts against it." * explainer.is_signed
    st.write(escape_markdown(f"{explanation.format_meaning()} {stripes} {explanation.map.note}"))
    with st.container(horizontal=True):
        for name, title in FILE_TITLES.items():
            file_name, read = f"{explainer.name}-{name}", partial(_read_file, explanation, name)
            show_file_button(
                title, read, file_name, file_name, icon=":material/download:", type="tertiary"
            )


def _show_branch_maps(explanations: dict[str, Explanation]) -> None:
    st.markdown("**Each branch, on its own colour scale**")
    with st.container(horizontal=True, gap="xsmall"):
        for name, explanation in explanations.items():
            show_thumbnail(explanation, f"{name}: {explanation.subject.format_strength(name)}")


def _edit_options(explainer: Explainer[Any, Any], model: Model) -> Any:
    """Show a control for each option. One that the model does not allow shows its default."""
    changed = get_session().explain.options.setdefault(explainer.name, {})
    options = explainer.derive_defaults(model, changed)
    for name, spec in explainer.option_specs.items():
        choices = spec.list_choices(model, options) if spec.list_choices else None
        if name in changed and (choices is None or changed[name] in choices):
            options = replace(options, **{name: changed[name]})
        key, store = f"{explainer.name}-{name}", partial(changed.__setitem__, name)
        binding = bind_value(key, getattr(options, name), store)
        if choices:
            titles = {value: title for value, title in choices.items() if value is not None}
            index, placeholder = None if None in choices else 0, choices.get(None)
            st.selectbox(
                spec.title, titles, index, titles.__getitem__, placeholder=placeholder, **binding
            )
        elif spec.bounds:
            low, high = spec.bounds
            is_limited = spec.page_maximum and not get_visitor().is_host
            st.number_input(spec.title, low, spec.page_maximum if is_limited else high, **binding)
    return options


def _read_file(explanation: Explanation, name: str) -> bytes:
    return explanation.serialise()[name]
