"""The Train page's settings, and the button."""

from functools import partial
from pathlib import Path
from typing import Any

import streamlit as st

from core.diagnosis.selection import resolve_models
from core.errors import LeafLensError
from core.jobs.scheduler import prepare_training, submit_job
from core.jobs.tasks import TrainTask
from core.models.store import get_model_reference
from core.networks.registry import ARCHITECTURES
from core.server import limits
from core.training.recipes import find_recipe
from core.training.settings import Settings, make_plan

from .lifecycle import load_libraries
from .session import bind, bind_item, get_session
from .visitor import check_job_limit, check_model_limit, get_visitor, list_visible_models

RECIPES = {"quick": "Quick", "thorough": "Thorough", "paper": "The paper's"}
TRAIN_ICON = ":material/model_training:"


def show_form() -> None:
    load_libraries()
    from .train_data import choose_data

    draft, session = choose_data(), get_session()
    if draft or any(x.uploads for x in session.train.classes):
        prepare_training()
    action = st.container()
    with st.expander("Name, recipe, branches and α"):
        binding, title = bind(session.train, "name"), draft.title if draft else "my-model"
        name = st.text_input(
            "Name of the new model",
            max_chars=60,
            placeholder=title,
            width=400,
            live=True,
            **binding,
        )
        settings = _edit_settings()
    with action:
        if not draft:
            st.button("Train", type="primary", icon=TRAIN_ICON, disabled=True)
        elif _confirm_training(settings, draft.photo_count):
            title, source = name.strip() or title, draft.source
            task = TrainTask(str(source) if isinstance(source, Path) else "photos", settings)

            def copy_photos(directory: Path) -> None:
                if not isinstance(source, Path):
                    source(directory / task.data)

            submit = partial(submit_job, title, task, get_visitor().workspace, copy_photos)
            session.job_id = session.debounce("submit", (title, draft.key), submit).id
            session.train.trial = None
            st.rerun()


def _confirm_training(settings: Settings, photo_count: int) -> bool:
    """Show the button with the expected time, and return whether it was pressed."""
    from core.training.devices import describe_device, estimate_slowdown, select_device

    device = select_device(settings.device)
    seconds = make_plan(settings).estimate_seconds(photo_count, estimate_slowdown(device))
    check_model_limit()
    check_job_limit()
    if not get_visitor().is_host and seconds > limits.JOB_SECONDS:
        raise LeafLensError(
            f"In a workshop, a job may take {limits.JOB_SECONDS // 60} minutes. "
            "Choose the quick recipe."
        )
    is_pressed = st.button("Train", type="primary", icon=TRAIN_ICON)
    duration = (
        f"{round(seconds, -1):.0f} seconds" if seconds < 100 else f"{seconds / 60:.0f} minutes"
    )
    st.caption(f"About {duration}, on {describe_device(device)}.")
    return is_pressed


def _edit_settings() -> Settings:
    models = list_visible_models()
    general = resolve_models(None).general
    starts = {
        f"The model {name}": model
        for name, model in sorted(models.items(), key=lambda item: item[1] != general)
    }
    fresh = {
        f"{architecture.title} from ImageNet weights (a download)": name
        for name, architecture in ARCHITECTURES.items()
    }
    form, (left, right) = get_session().train, st.columns(2)
    choices = [*starts, *(fresh if get_visitor().is_host else ())]
    choice = form.start if form.start and form.start in choices else choices[0]
    form.start = choice
    left.selectbox("Start from", choices, **bind(form, "start"))
    model = starts.get(choice)
    architecture = ARCHITECTURES[model.config.architecture if model else fresh[choice]]
    right.segmented_control(
        "Recipe", RECIPES, required=True, format_func=RECIPES.__getitem__, **bind(form, "recipe")
    )
    right.caption(find_recipe(form.recipe, architecture.name).summary)
    offered = model.config.branches if model else architecture.branches
    default = list(offered if model else architecture.paper_branches)
    binding = bind_item(form.branches, choice, default, f"branches-{choice}")
    selected = left.pills("Branches", offered, selection_mode="multi", **binding)
    branches = tuple(branch for branch in offered if branch in selected)
    if not branches:
        raise LeafLensError("Choose at least one branch.")
    alpha = None
    if architecture.has_alpha and len(branches) > 1:
        alpha = tuple(
            column.slider(
                f"Starting α: {branch}",
                0.01,
                1.0,
                help="The values are scaled to sum to 1.",
                **bind_item(form.alpha, branch, round(1 / len(branches), 2), f"alpha-{branch}"),
            )
            for column, branch in zip(st.columns(len(branches)), branches, strict=True)
        )
    with st.container(horizontal=True):
        optional: dict[str, Any] = {"value": None, "placeholder": "As the recipe"}
        crop_binding = bind(form, "crop", "train-crop")
        st.text_input("Crop", max_chars=40, placeholder="such as black gram", **crop_binding)
        st.number_input("Epochs", 1, 500, **optional, **bind(form, "epochs"))
        st.number_input(
            "Learning rate", 1e-6, 0.1, step=1e-4, format="%.6f", **optional, **bind(form, "rate")
        )
        st.number_input("Batch size", 2, 64, **optional, **bind(form, "batch"))
        st.number_input("Seed", 0, 2**31, **bind(form, "seed"))
        st.selectbox("Device", ["auto", "cpu"], **bind(form, "device"))
    return Settings(
        recipe=form.recipe,
        start=get_model_reference(model) if model else None,
        architecture=None if model else architecture.name,
        branches=branches,
        alpha=alpha,
        crop=form.crop or None,
        epochs=form.epochs,
        rate=form.rate,
        batch=form.batch,
        seed=form.seed,
        device=form.device,
    )
