"""The choices of model and crop, which follow the visitor from page to page; and paging."""

from collections.abc import Sequence
from typing import TypeVar

import streamlit as st

from core.diagnosis.selection import ModelSet, resolve_models
from core.messages import translate
from core.models.config import Model
from core.taxonomy.names import format_crop

from .session import bind, bind_item, get_session
from .visitor import find_model_title, list_visible_models

Item = TypeVar("Item")


def get_models() -> ModelSet:
    session, models = get_session(), list_visible_models()
    if session.model_name and session.model_name not in models:
        st.toast(translate("The chosen model is gone, so Auto answers now."), duration="long")
        session.model_name = ""
    return resolve_models(models.get(session.model_name))


def show_model_selector() -> None:
    titles = {"": translate("Auto")} | {name: name for name in list_visible_models()}
    binding = bind(get_session(), "model_name")
    st.selectbox(translate("Model"), titles, 0, titles.__getitem__, width=200, **binding)


def select_crop(
    crops: Sequence[str], owner: object, key: str = "crop", is_compact: bool = False
) -> str | None:
    """Show and edit the attribute `crop` of `owner`. Return it, or None for any."""
    names = sorted((format_crop(crop).capitalize(), crop) for crop in crops)
    titles = {"auto": translate("Any plant")} | {crop: name for name, crop in names}
    if vars(owner)["crop"] not in titles:
        vars(owner)["crop"] = "auto"
    crop = st.selectbox(
        translate("Plant"),
        titles,
        format_func=titles.__getitem__,
        width=170,
        label_visibility="collapsed" if is_compact else "visible",
        **bind(owner, "crop", key),
    )
    return None if crop == "auto" else crop


def select_models_and_crop() -> tuple[ModelSet, str | None]:
    models = get_models()
    with st.container(horizontal=True):
        crop = select_crop(models.general.crops, get_session())
        show_model_selector()
    return models, crop


def show_use_model_button(model: Model) -> None:
    if st.button("Use this model", f"use-{model.version}", type="primary", icon=":material/eco:"):
        get_session().model_name = find_model_title(model)
        st.switch_page("pages/diagnose.py")


def paginate(items: Sequence[Item], page_size: int, name: str) -> Sequence[Item]:
    """Return one page of the list `name`, and show a control to choose it."""
    starts, total = get_session().page_starts, len(items)
    if total <= page_size:
        return items
    template = translate("{first} to {last} of {total}")
    titles = {
        start: template.format(first=start + 1, last=min(start + page_size, total), total=total)
        for start in range(0, total, page_size)
    }
    starts[name] = min(starts.get(name, 0), max(titles))
    binding = bind_item(starts, name, 0, f"{name}-page-of-{total}")
    start = st.selectbox(translate("Page"), titles, 0, titles.__getitem__, width=220, **binding)
    return items[start : start + page_size]
