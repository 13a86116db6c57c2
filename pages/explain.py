"""Why the model says what it says: each explainer's map, branch shares, and a check of the maps."""

from functools import partial

import streamlit as st

from core.diagnosis.presentation import format_headline, format_probability
from core.explain.registry import EXPLAINERS
from core.explain.subject import create_region_subject
from core.io.escaping import escape_markdown
from core.server.queues import DIAGNOSIS_QUEUE
from core.taxonomy.names import format_label
from pages.widgets import explanations
from pages.widgets.leaf_choice import require_leaf
from pages.widgets.lifecycle import load_libraries
from pages.widgets.selectors import select_models_and_crop
from pages.widgets.session import bind, get_session
from pages.widgets.verdicts import format_badge
from pages.widgets.visitor import memoise_queued

st.title("Why this answer?", anchor=False)
settings = get_session().explain
models, crop = select_models_and_crop()
photo_key, photo, _, leaf = require_leaf(models, crop)

heading = st.container()
labels = models.general.get_crop_labels(crop) if crop else models.general.config.labels
names = {label.name: format_label(label) for label in labels}
if settings.label not in names:
    settings.label = None
left, right = st.columns(2, gap="medium")
left.selectbox(
    "Class to explain",
    names,
    None,
    names.__getitem__,
    placeholder="The likeliest",
    **bind(settings, "label"),
)
right.slider("Opacity of the maps", 0.0, 1.0, step=0.05, **bind(settings, "opacity"))
right.toggle("Show the superpixels", **bind(settings, "show_borders"))
subject = memoise_queued(
    "subject",
    (photo_key, models, settings.label, crop),
    DIAGNOSIS_QUEUE,
    partial(create_region_subject, photo, leaf.region, models, settings.label, crop, leaf.context),
)
heading.markdown(
    f"{format_badge(subject.result)} "
    f"**{escape_markdown(format_headline(subject.result))}.** "
    f"The maps show the evidence for {escape_markdown(names[subject.label])} in "
    f"{escape_markdown(photo.name)}"
    + (
        f", to which the model {escape_markdown(subject.model.name)} gives "
        f"{format_probability(subject.probability)}."
        if len(labels) > 1
        else "."
    )
)
shown = [explanations.show_explanation(x, subject, photo_key) for x in EXPLAINERS.values()]
left, right = st.columns(2, gap="medium")
with left:
    explanations.show_shapley_values(subject)
load_libraries()

from pages.widgets import map_checks  # noqa: E402 (it loads torch)

with right:
    map_checks.show_faithfulness(list(filter(None, shown)), photo_key)
map_checks.show_randomisation(list(filter(None, shown)), photo_key)
