"""Work over a data set, as jobs: a model's errors, the maps' faithfulness, and figure grids."""

from typing import get_args

import streamlit as st

from core.explain.figures import FIGURE_FORMATS, MAX_FIGURE_PHOTOS, Across
from core.explain.registry import DEFAULT_METHOD, EXPLAINERS
from core.jobs.job import Job
from core.jobs.tasks import (
    FAITHFULNESS_FILE,
    FIGURE_STEM,
    SKIPPED_FILE,
    EvaluateTask,
    FaithfulnessTask,
    FigureTask,
)
from core.models.store import get_model_reference
from core.server import limits
from pages.widgets.downloads import show_file_button
from pages.widgets.error_browser import show_evaluation
from pages.widgets.lifecycle import load_libraries
from pages.widgets.research_jobs import select_data, show_jobs, show_start_button
from pages.widgets.selectors import get_models, show_model_selector
from pages.widgets.session import bind, get_session
from pages.widgets.visitor import get_visitor, list_visible_models

DOWNLOAD_ICON = ":material/download:"


def select_models(several: bool) -> tuple[str, ...]:
    """Return references to the chosen models; none for the default."""
    models = list_visible_models()
    if several:
        form.models = [name for name in form.models if name in models]
        most = None if get_visitor().is_host else limits.EXPLAINED_PHOTOS
        names = st.multiselect(
            "Models", models, max_selections=most, placeholder="The default", **bind(form, "models")
        )
    else:
        get_models()
        show_model_selector()
        names = [name for name in [get_session().model_name] if name]
    return tuple(get_model_reference(models[name]) for name in names)


def select_methods() -> tuple[str, ...]:
    titles = {name: explainer.title for name, explainer in EXPLAINERS.items()}
    binding = bind(form, "methods")
    return tuple(
        st.multiselect("Methods", titles, None, titles.__getitem__, placeholder="All", **binding)
    )


def select_limit(name: str, maximum: int, models: tuple[str, ...]) -> int:
    if not get_visitor().is_host:
        maximum = max(1, limits.EXPLAINED_PHOTOS // max(1, len(models)))
    setattr(form, name, min(getattr(form, name), maximum))
    title = "Photos, spread over the set"
    return st.number_input(title, 1, maximum, width=220, **bind(form, name))


def show_errors() -> None:
    st.caption("Measure a model on labelled photos, and look at what it gets wrong.")
    data = select_data(needs_labels=True)
    model = next(iter(select_models(several=False)), None)
    st.toggle("Choose each photo's true crop", **bind(form, "crop_given"))
    show_start_button("Evaluate", data, lambda path: EvaluateTask(path, model, form.crop_given))
    show_jobs(EvaluateTask, show_evaluation)


def show_faithfulness() -> None:
    st.caption("Check each default map against random orders. LIME takes up to a minute a photo.")
    data, models, methods = select_data(needs_labels=False), select_models(True), select_methods()
    limit = select_limit("faithfulness_limit", 10_000, models)
    st.toggle("Score lesions, from the set's folder `masks`", **bind(form, "has_masks"))
    st.toggle("Also redraw the weights", **bind(form, "randomise"))
    details = (models, methods, limit, form.has_masks, form.randomise)
    show_start_button("Measure", data, lambda path: FaithfulnessTask(path, *details))
    show_jobs(FaithfulnessTask, show_faithfulness_table, has_partial_results=True)


def show_faithfulness_table(job: Job) -> None:
    load_libraries()
    from core.evaluation.faithfulness_table import compare_methods, read_rows, summarise_rows

    if not (rows := read_rows(path := job.directory / FAITHFULNESS_FILE)):
        return
    st.caption(
        "Mean areas, and gains paired by photo with 95% intervals. A positive gain is better."
    )
    for lines in filter(None, (summarise_rows(rows), compare_methods(rows))):
        st.dataframe(lines, placeholder="")
    if (skipped := job.directory / SKIPPED_FILE).is_file() and (text := skipped.read_text("utf-8")):
        st.expander("Skipped").text(text)
    show_file_button("Every row", path.read_bytes, path.name, "rows", icon=DOWNLOAD_ICON)


def show_figure() -> None:
    st.caption("A grid for a paper: photos down, and branches, models or methods across.")
    data = select_data(needs_labels=False)
    st.segmented_control("Across", get_args(Across), required=True, **bind(form, "across"))
    models = select_models(form.across == "models")
    methods = select_methods() if form.across == "methods" else (DEFAULT_METHOD,)
    limit = select_limit("figure_limit", MAX_FIGURE_PHOTOS, models)
    show_start_button(
        "Draw", data, lambda path: FigureTask(path, models, methods, limit, form.across)
    )
    show_jobs(FigureTask, show_figure_files)


def show_figure_files(job: Job) -> None:
    paths = [job.directory / f"{FIGURE_STEM}.{suffix}" for suffix in FIGURE_FORMATS]
    with st.container(horizontal=True):
        for path in paths:
            title = path.suffix[1:].upper()
            show_file_button(title, path.read_bytes, path.name, path.name, icon=DOWNLOAD_ICON)
    st.image(paths[0], alt="The figure", width=1100)


st.title("Evaluate on a data set", anchor=False)
form = get_session().research
sections = {"Errors": show_errors, "Faithfulness": show_faithfulness, "Figure": show_figure}
binding = bind(form, "section")
sections[
    st.segmented_control("Work", sections, required=True, label_visibility="collapsed", **binding)
]()
