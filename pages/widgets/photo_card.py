"""One photo on the Diagnose page: its verdict, its leaves and their outlines, and the evidence."""

import io
from dataclasses import replace

import streamlit as st
from PIL import Image

from core.diagnosis.decision import rank_leaves
from core.diagnosis.prediction import Prediction
from core.diagnosis.presentation import format_finding, format_notes, format_probability
from core.diagnosis.result import PhotoResult
from core.diagnosis.severity import SeverityResult, to_severity
from core.io.escaping import escape_markdown
from core.messages import translate
from core.taxonomy.names import format_label

from .leaf_picker import show_leaf_picker
from .session import PhotoState, PredictedUpload, bind, get_session
from .similar_photos import offer_similar_photos, show_similar_photos
from .verdicts import format_badge, show_guide_entry, show_report_button, show_verdict

MIN_SHOWN_PROBABILITY = 0.02


def show_photo_card(state: PhotoState, predicted: PredictedUpload, crop: str | None) -> None:
    outcome, key = predicted.outcome, state.upload.key
    measured = to_severity(outcome, crop, state.sensitivity, state.manual_severity)
    result = measured.diagnosis
    if not isinstance(outcome, Prediction) or predicted.preview is None:
        show_verdict(result)
        _show_remove_button(state)
        return
    leaves = [leaf for leaf, _ in rank_leaves(outcome, crop)]
    index = next((i for i, leaf in enumerate(leaves) if leaf.box == state.selected_box), 0)
    text_column, image_column = st.columns(2, gap="medium")
    with text_column:
        show_verdict(result, "" if measured.reason == "not_a_leaf" else measured.format_sentence())
    with image_column:
        _show_photo(state, Image.open(io.BytesIO(predicted.preview)), measured, index)
    with st.container():
        if len(leaves) > 1:
            _show_leaf(measured, leaves[index], index)
        _show_candidates(result.select_leaf(index), leaves[index], key)
    with st.container(horizontal=True, vertical_alignment="center"):
        if st.button(translate("Show why"), f"why-{key}", icon=":material/lightbulb:"):
            get_session().current, get_session().explain.label = state, None
            st.switch_page("pages/explain.py")
        show_report_button(result, [state], f"report-{key}")
        _show_remove_button(state)


def _show_photo(
    state: PhotoState, image: Image.Image, measured: SeverityResult, index: int
) -> None:
    key, result = state.upload.key, measured.diagnosis
    boxes = [
        (leaf.box, _format_leaf_title(result, i))
        for i, leaf in enumerate(result.leaves)
        if leaf.box
    ]
    if state.show_outline:
        show_leaf_picker(state, measured.draw_outlines(image), boxes, index)
    else:
        show_leaf_picker(state, image, boxes * (len(boxes) > 1), index)
    legend = translate("Blue outlines the leaf; pink marks its symptoms.")
    hint = translate("Drag across the photo, around one leaf.")
    is_outlined = state.show_outline and measured.maps
    note = hint if state.is_drawing else legend if is_outlined else ""
    st.caption(f"{escape_markdown(state.upload.name)}  \n{note}")
    with st.container(horizontal=True, vertical_alignment="center"):
        st.toggle(translate("Outline"), **bind(state, "show_outline", f"outline-{key}"))
        st.toggle(translate("Mark a leaf"), **bind(state, "is_drawing", f"drawing-{key}"))
        if state.boxes:
            title = translate("Undo the last mark")
            st.button(
                title, f"undo-{key}", on_click=setattr, args=(state, "boxes", state.boxes[:-1])
            )
    with st.expander(translate("Adjust the severity")):
        st.slider(
            translate("Sensitivity: more counts fainter symptoms"),
            0.0,
            1.0,
            step=0.05,
            disabled=not measured.maps,
            **bind(state, "sensitivity", f"sensitivity-{key}"),
        )
        binding = bind(state, "manual_severity", f"severity-{key}")
        st.number_input(translate("Severity by hand (%)"), 0.0, 100.0, None, 1.0, "%g", **binding)


def _show_leaf(measured: SeverityResult, leaf: Prediction, index: int) -> None:
    own = measured.diagnosis.select_leaf(index)
    maps = (leaf.symptom_map,) if leaf.symptom_map else ()
    sentence = replace(measured, diagnosis=own, maps=maps, manual_severity=None).format_sentence()
    title = escape_markdown(_format_leaf_title(measured.diagnosis, index))
    notes = "  \n".join(map(escape_markdown, [sentence, *format_notes(own)]))
    st.markdown(f"{format_badge(own)} **{title}**  \n{notes}")
    st.caption(translate("Tap another leaf in the photo to see it."))


def _show_candidates(result: PhotoResult, leaf: Prediction, key: str) -> None:
    if not (candidates := result.candidates):
        return
    shown = [candidates[0], *(c for c in candidates[1:] if c.probability >= MIN_SHOWN_PROBABILITY)]
    without_photos = []
    with st.container(horizontal=True):
        for candidate in shown:
            with st.container(border=True, width=340, gap="xsmall"):
                name = escape_markdown(format_label(candidate))
                st.markdown(f"**{name}**  \n{format_probability(candidate.probability)}")
                if not show_similar_photos(candidate, leaf.embedding, 3):
                    without_photos.append(candidate)
    offer_similar_photos(without_photos, key)
    if condition := candidates[0].condition:
        title = translate("Guide to {name}", name=escape_markdown(format_label(candidates[0])))
        with st.expander(title, icon=":material/menu_book:"):
            show_guide_entry(condition)


def _format_leaf_title(result: PhotoResult, index: int) -> str:
    finding = format_finding(result.select_leaf(index))
    return translate("Leaf {number}: {finding}", number=index + 1, finding=finding)


def _show_remove_button(state: PhotoState) -> None:
    def remove_photo() -> None:
        session = get_session()
        session.photos = [other for other in session.photos if other is not state]
        if session.current is state:
            session.current = next(iter(session.photos), None)

    key = f"remove-{state.upload.key}"
    st.button(
        translate("Remove"), key, on_click=remove_photo, icon=":material/close:", type="tertiary"
    )
