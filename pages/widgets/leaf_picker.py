"""A photo on which the visitor taps a leaf, or draws a box around one."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import streamlit as st
from PIL import Image

from core.io.photos import Box, check_box, encode_data_uri

from .session import PhotoState

MAX_DRAWN_BOXES = 12


def show_leaf_picker(
    state: PhotoState, image: Image.Image, leaves: Sequence[tuple[Box, str]], selected: int
) -> None:
    """leaves: each leaf's box and title. selected: an index into them."""
    key = f"leaves-{state.upload.key}".replace("_", "-")

    def select_leaf() -> None:
        if event := st.session_state[key].get("selected"):
            state.selected_box = leaves[event["index"]][0]

    def add_box() -> None:
        if corners := st.session_state[key].get("drawn"):
            left, top, right, bottom = (round(float(value), 4) for value in corners)
            check_box(box := (left, top, right, bottom))
            state.boxes = (*state.boxes, box)[-MAX_DRAWN_BOXES:]
            state.selected_box, state.is_drawing = box, False

    data = {
        "source": encode_data_uri(image),
        "name": state.upload.name,
        "leaves": [{"box": box, "title": title} for box, title in leaves],
        "selected": selected,
        "isDrawing": state.is_drawing,
    }
    picker = st.components.v2.component("leaf_picker", **_read_sources())
    picker(key=key, data=data, on_selected_change=select_leaf, on_drawn_change=add_box)


@cache
def _read_sources() -> dict[str, Any]:
    files = {kind: Path(__file__).with_suffix(f".{kind}") for kind in ("css", "js")}
    sources = {kind: path.read_text("utf-8") for kind, path in files.items()}
    return sources | {"html": '<div class="frame"><img></div>'}
