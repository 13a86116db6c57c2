"""The papers' experiments, rerun, beside the papers' figures; and a study of your own."""

import streamlit as st

from core.errors import LeafLensError
from core.experiments.study import (
    MODE_RECIPES,
    RESULTS_FILE,
    SHIPPED_STUDIES,
    load_papers,
    parse_study,
)
from core.experiments.tables import MODE_TITLES
from core.jobs.job import Job
from core.jobs.tasks import STUDY_DIRECTORY, StudyTask
from core.networks.registry import ARCHITECTURES
from core.training.settings import Settings
from pages.widgets.downloads import show_file_button
from pages.widgets.lifecycle import format_error
from pages.widgets.research_jobs import select_data, show_jobs, show_start_button
from pages.widgets.session import bind, get_session
from pages.widgets.study_view import show_study
from pages.widgets.visitor import get_visitor


def show_file(content: bytes, key: str) -> None:
    """Show a results.json. A wrong one gets a message, and the rest of the page stays."""
    try:
        study = parse_study(content)
    except LeafLensError as error:
        st.error(format_error(str(error)))
        return
    if study.runs:
        show_study(study, key)
    else:
        st.info("No run of this study has finished yet.")


def show_results(job: Job) -> None:
    if (path := job.directory / STUDY_DIRECTORY / RESULTS_FILE).is_file():
        show_file(path.read_bytes(), job.id)
        show_file_button(
            "Results", path.read_bytes, RESULTS_FILE, "study", icon=":material/download:"
        )


def show_form() -> None:
    data = select_data(needs_labels=True)
    titles = {name: architecture.title for name, architecture in ARCHITECTURES.items()}
    with st.container(horizontal=True):
        st.selectbox("Architecture", titles, 0, titles.__getitem__, **bind(form, "architecture"))
        st.selectbox(
            "Training", MODE_TITLES, 0, lambda m: MODE_TITLES[m].capitalize(), **bind(form, "mode")
        )
        st.number_input("Seeds", 1, 10, **bind(form, "seed_count"))
    if ARCHITECTURES[form.architecture].has_alpha:
        st.toggle("Every starting α that the paper tried", **bind(form, "all_alphas"))
    st.caption(
        "The first study downloads ImageNet weights. Frozen backbones take minutes to an hour on a "
        "laptop; the other two take a day or more without a GPU."
    )
    settings = Settings(MODE_RECIPES[form.mode], None, form.architecture)
    show_start_button(
        "Start the study",
        data,
        lambda path: StudyTask(path, settings, form.seed_count, form.all_alphas),
    )


def store_upload() -> None:
    file = st.session_state["study-file"]
    form.study_file = file.getvalue() if file else None


st.title("The papers' experiments", anchor=False)
st.caption("Each branch alone, each pair and all together, beside the papers' own figures.")
form = get_session().research
with st.expander("Your own study"):
    if get_visitor().is_host:
        show_form()
    st.file_uploader(
        "Show the results.json of a study",
        key="study-file",
        on_change=store_upload,
        max_upload_size=5,
    )
if form.study_file is not None:
    with st.container(border=True):
        show_file(form.study_file, "own")
        st.button("Close", on_click=setattr, args=(form, "study_file", None))
show_jobs(StudyTask, show_results, has_partial_results=True)
studies = {path.stem: parse_study(path.read_bytes()) for path in SHIPPED_STUDIES.glob("*.json")}
for name, architecture in ARCHITECTURES.items():
    st.subheader(architecture.title, anchor=False)
    st.write(load_papers()[name].differences)
    own = {
        mode_title.capitalize(): (stem, study)
        for mode, mode_title in sorted(MODE_TITLES.items(), key=lambda item: item[0] != "full")
        for stem, study in studies.items()
        if (study.architecture, study.mode) == (name, mode)
    }
    for tab, (stem, study) in zip(st.tabs(list(own)), own.values(), strict=True):
        with tab:
            show_study(study, stem)
