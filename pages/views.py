"""The photo as the HOG, edge and texture branches see it."""

from typing import Any

import streamlit as st
from PIL import Image

from core.io.escaping import escape_markdown
from core.io.photos import encode_data_uri, encode_image, shrink_image
from core.models.config import Model
from core.models.store import find_shipped_model
from pages.widgets import charts
from pages.widgets.leaf_choice import require_leaf
from pages.widgets.lifecycle import load_libraries
from pages.widgets.selectors import select_models_and_crop
from pages.widgets.session import get_session

st.title("What the model sees", anchor=False)
models, crop = select_models_and_crop()
photo_key, _, photo, leaf = require_leaf(models, crop)
chosen = leaf.get_model(crop)
load_libraries()

from core.explain import views  # noqa: E402 (these load torch)
from core.features import cdc, hog  # noqa: E402
from core.models.weights import get_shared_network  # noqa: E402


def find_model_with(branch: str) -> Model:
    """Return the verdict's model if it has the branch, else the shipped one that does."""
    return chosen if branch in chosen.config.branches else find_shipped_model(branch)


def persist_widget(key: str) -> dict[str, Any]:
    """Only the open tab is drawn. A control with these arguments keeps its value meanwhile."""
    return {"key": key, "persist_state": "page"}


def show_image(image: Image.Image, caption: str) -> None:
    st.image(encode_data_uri(image), caption, width="stretch")  # Inline, which saves a round trip.


def show_model_setting(is_used: bool, model: Model, setting: str) -> None:
    words = f"{escape_markdown(model.name)} uses {setting}"
    if model != chosen:
        st.markdown(
            f"The model {escape_markdown(chosen.name)}, which judges this photo, has no such "
            f"branch. The model {words}."
        )
    elif is_used:
        st.markdown(f":blue-badge[:material/check: As in the model] {words}.")
    else:
        st.markdown(f"The model {words}.")


@st.fragment
def show_hog() -> None:
    model = find_model_with("hog")
    st.write(
        "HOG keeps only which way the edges run in each small cell: "
        "veins and outline, without colour."
    )
    left, right = st.columns(2)
    cell = left.select_slider(
        "Cell size", [4, 6, 8, 12, 16, 24, 32], hog.CELL, "{} px".format, **persist_widget("cell")
    )
    orientations = right.slider(
        "Orientations", 2, 18, hog.ORIENTATIONS, **persist_widget("orientations")
    )
    size, is_used = model.config.input_size, (cell, orientations) == (hog.CELL, hog.ORIENTATIONS)
    show_model_setting(
        is_used,
        model,
        f"{hog.CELL} px cells and {hog.ORIENTATIONS} orientations on a {size} px square",
    )
    image, histogram = views.draw_hog_view(photo, size, cell, orientations)
    first, second, third = st.columns(3)
    first.image(original, "Photo", width="stretch")
    with second:
        show_image(image, "HOG picture")
    third.image(
        charts.draw_orientation_histogram(histogram.tolist()),
        "Gradient strength by direction, in %",
        width="stretch",
    )


def show_sobel() -> None:
    model = find_model_with("edge")
    st.write(
        "Sobel marks where brightness changes quickly: "
        "the rims of spots, the veins and the outline."
    )
    show_model_setting(
        True,
        model,
        f"the magnitude on a {model.config.input_size} px square, and not the direction",
    )
    magnitude, direction = views.draw_sobel_views(photo, model.config.input_size)
    first, second, third = st.columns(3)
    first.image(original, "Photo", width="stretch")
    with second:
        show_image(magnitude, "Magnitude")
    with third:
        show_image(direction, "Direction, as hue. The model does not see it.")
        caption = "Key: an edge has the colour of the ring where it runs the same way."
        st.image(encode_data_uri(views.draw_direction_key()), caption, width=160)


@st.fragment
def show_cdc() -> None:
    model = find_model_with("texture")
    branch = get_shared_network(model).branches["texture"]
    st.write(
        "CDC answers to differences between neighbouring pixels more "
        "than to their level, which brings out fine texture."
    )
    first, second, third = st.columns(3)
    theta = first.slider(
        "θ",
        0.0,
        1.0,
        cdc.THETA,
        0.05,
        help="0 is plain convolution, 1 differences alone.",
        **persist_widget("theta"),
    )
    layer = second.selectbox(
        "Layer",
        views.CDC_LAYERS,
        help="The first convolution of that stage.",
        **persist_widget("layer"),
    )
    available = range(views.find_cdc_convolution(branch, layer).out_channels)
    channels = third.multiselect(
        "Channels",
        available,
        views.list_most_affected_channels(branch, layer, 3),
        max_selections=6,
        **persist_widget(f"channels-{model.version}-{layer}"),
    )
    show_model_setting(
        abs(theta - cdc.THETA) < 1e-6,
        model,
        f"θ = {cdc.THETA} in every convolution of its texture branch",
    )
    responses = views.compute_cdc_responses(photo, model.config.input_size, branch, layer, theta)
    first, second = st.columns([1, 2])
    first.image(original, "Photo", width="stretch")
    titles = ("plain convolution", f"CDC, θ = {theta:.2f}")
    for channel in channels:
        pair = second.columns(2, wrap=False)
        for column, title, response in zip(pair, titles, responses, strict=True):
            with column:
                show_image(
                    views.draw_response_view(response[channel], photo),
                    f"Channel {channel}: {title}",
                )
    st.caption("Blue is below zero and orange above. Each picture is scaled to its own range.")


original = get_session().memoise(
    "view-photo",
    photo_key,
    lambda: encode_image(shrink_image(photo.image, views.VIEW_SIZE), quality=90),
)
sections = {"HOG": show_hog, "Sobel": show_sobel, "CDC": show_cdc}
for tab, section in zip(st.tabs(list(sections), on_change="rerun"), sections.values(), strict=True):
    if tab.open:
        with tab:
            section()
