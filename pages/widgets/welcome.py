"""What the first page shows before there is a photo."""

import streamlit as st

from core.data.public_sets import list_example_photos
from core.io.escaping import escape_markdown
from core.io.photos import encode_image
from core.messages import translate
from core.models.config import Model
from core.taxonomy.names import format_crop

from .callbacks import toast_errors
from .photo_input import add_photos
from .session import Upload

LEAF_SHAPE = "M-40 22C-36-18 4-34 42-24C34 16-4 36-40 22Z"


def show_introduction() -> None:
    st.title("LeafLens", anchor=False)
    st.write(
        translate(
            "Photograph a leaf. LeafLens names the disease, measures the damage, and says when "
            "it cannot tell. It works offline, and keeps photos only in a survey that you name."
        )
    )


def show_first_steps(model: Model) -> None:
    st.button(translate("Try a sample"), on_click=toast_errors(_add_sample), type="primary")
    st.subheader(translate("How to take the photo"), anchor=False)
    tips = {
        translate("Good: close, sharp, in even daylight"): _draw_tip(1.2),
        translate("Too far: the spots are lost"): _draw_tip(0.22),
        translate("Blurred: tap the leaf to focus"): _draw_tip(1.2, blur=3),
    }
    with st.container(horizontal=True):
        for caption, drawing in tips.items():
            st.image(drawing, caption, width=105)
    st.subheader(translate("Plants that it knows"), anchor=False)
    st.write(escape_markdown(", ".join(sorted(map(format_crop, model.crops))).capitalize()))
    st.caption(translate("Choosing your plant above makes the answer more often right."))


def _add_sample() -> None:
    """Add a real example if the data directory has one, and else a drawn leaf."""
    from core.data.synthetic_leaves import draw_sample_leaf

    if paths := list_example_photos(1):
        add_photos([Upload("sample", translate("Example {number}", number=1), paths[0])])
    else:
        name = translate("A drawing, not a photo of a real disease")
        add_photos([Upload("sample", name, encode_image(draw_sample_leaf()))])


def _draw_tip(scale: float, blur: float = 0) -> str:
    spots = "".join(
        f'<circle cx="{x}" cy="{y}" r="3.5" fill="#7a4a1e" stroke="#d8c74a"/>'
        for x, y in ((-12, -4), (14, -16), (8, 10))
    )
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="-60 -45 120 90">'
        f'<filter id="b"><feGaussianBlur stdDeviation="{blur}"/></filter>'
        '<rect x="-60" y="-45" width="120" height="90" rx="8" fill="#b9a58c"/>'
        f'<g transform="scale({scale})" filter="url(#b)"><path d="{LEAF_SHAPE}" fill="#4d8f45"/>'
        f'<path d="M-46 26L34-20" stroke="#a8cf8e"/>{spots}</g></svg>'
    )
