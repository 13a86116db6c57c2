"""Shipped and own models: cards, comparison, download, export, import and deletion."""

from pathlib import Path

import streamlit as st

from core.io.escaping import escape_markdown, get_unique_path, sanitize_filename
from core.jobs.job import list_jobs
from core.jobs.scheduler import delete_job
from core.jobs.tasks import ExportTask, ImportTask
from core.models.card import format_model_card
from core.models.config import Model
from core.models.sharing import MAX_MODEL_BYTES, pack_model
from core.models.store import delete_model, get_models_directory, list_models
from pages.widgets import charts
from pages.widgets.downloads import show_file_button
from pages.widgets.selectors import show_use_model_button
from pages.widgets.session import bind, get_session
from pages.widgets.transfers import show_transfers, submit_transfer
from pages.widgets.visitor import check_model_limit, get_visitor, list_visible_models


def show_delete_button(directory: Path) -> None:
    with st.popover("Delete", icon=":material/delete:", key=f"menu-delete-{directory.name}"):
        title = f"Delete {escape_markdown(directory.name)} for good"
        st.button(
            title,
            f"delete-{directory.name}",
            on_click=delete_model,
            args=(directory, visitor.workspace),
        )


def show_model(model: Model) -> None:
    with st.container(horizontal=True):
        show_use_model_button(model)
        show_file_button(
            "Download",
            lambda: pack_model(model),
            f"{model.name}.zip",
            f"zip-{model.directory.name}-{model.version}",
            icon=":material/download:",
        )
        if st.button("Export to ONNX", help="Takes up to half a minute."):
            for job in list_jobs(visitor.workspace):  # An export is large, so only one is kept.
                if isinstance(job.request.task, ExportTask) and job.read_state().status == "done":
                    delete_job(job)
            submit_transfer(f"Export of {model.name}", ExportTask(str(model.directory)))
        if model.directory.parent == get_models_directory(visitor.workspace).resolve():
            show_delete_button(model.directory)
    st.markdown(format_model_card(model.name, model.config).partition("\n")[2])


def show_comparison() -> None:
    chosen = list(models)[-5:] if form.compared_models is None else form.compared_models
    form.compared_models = [name for name in chosen if name in models]
    names = st.multiselect("Runs", models, max_selections=5, **bind(form, "compared_models"))
    configs = {name: models[name].config for name in names}
    st.dataframe(
        [
            {
                "Model": name,
                "Photos": title,
                "Accuracy %": round(100 * metrics.accuracy, 1),
                "F1 %": round(100 * metrics.f1, 1),
                "Count": metrics.photo_count,
                "Branches": " + ".join(config.branches),
                "Recipe": str(config.recipe.get("name")),
                "Seconds": round(config.provenance.seconds),
            }
            for name, config in configs.items()
            for title, metrics in config.metrics.items()
        ]
    )
    st.markdown("**Validation accuracy while training**")
    curves = {
        charts.escape_label(name): config.provenance.accuracy_by_epoch
        for name, config in configs.items()
    }
    charts.show_lines(
        {name: (list(range(1, len(y) + 1)), y) for name, y in curves.items()},
        "runs",
        "Epoch",
        charts.FRACTION_RANGE,
        tickformat=".0%",
    )
    st.caption("Figures compare only between runs on the same photos.")


def show_import() -> None:
    file = st.file_uploader(
        "A model's zip, as Download gives it", "zip", max_upload_size=MAX_MODEL_BYTES // 10**6
    )
    if file and st.button("Import", type="primary"):
        check_model_limit()
        name, content = sanitize_filename(file.name), file.getvalue()
        submit_transfer(
            f"Import of {name}",
            ImportTask(f"input/{name}"),
            lambda directory: get_unique_path(directory / "input" / name).write_bytes(content),
        )


st.title("Models", anchor=False)
visitor, models, form = get_visitor(), list_visible_models(), get_session().workshop
transfers = st.container()
for directory, cause in list_models(visitor.workspace)[1].items():
    st.warning(escape_markdown(cause))
    show_delete_button(directory)
card, comparison, importing = st.tabs(["Cards", "Compare runs", "Import"])
with card:
    form.shown_model = form.shown_model if form.shown_model in models else next(iter(models))
    show_model(models[st.selectbox("Model", models, width=400, **bind(form, "shown_model"))])
with comparison:
    show_comparison()
with importing:
    show_import()
with transfers:
    show_transfers(ImportTask, ExportTask)
