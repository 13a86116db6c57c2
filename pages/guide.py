"""The guide: search across plants and symptoms, and read an entry."""

import streamlit as st

from core.io.escaping import escape_markdown
from core.jobs.tasks import IndexTask
from core.messages import is_translated, translate
from core.taxonomy.catalog import load_crops
from core.taxonomy.labels import Label
from core.taxonomy.names import format_action, format_label
from core.taxonomy.search import list_guide_labels, list_look_alikes, search_guide
from pages.widgets.selectors import select_crop
from pages.widgets.session import bind, get_session
from pages.widgets.similar_photos import offer_similar_photos, show_similar_photos
from pages.widgets.transfers import show_transfers
from pages.widgets.verdicts import show_action, show_guide_entry


def show_link(label: Label, **options: object) -> None:
    title = escape_markdown(format_label(label))
    st.button(title, label.name, on_click=setattr, args=(state, "label", label.name), **options)  # type: ignore[arg-type]


def show_entry(label: Label) -> None:
    back = translate("Back to the list")
    st.button(back, on_click=setattr, args=(state, "label", None), icon=":material/arrow_back:")
    st.header(escape_markdown(format_label(label)), anchor=False)
    show_action(format_action(label))
    if not show_similar_photos(label, None, 6):
        offer_similar_photos([label], "guide")
    show_transfers(IndexTask)
    if look_alikes := list_look_alikes(label):
        st.caption(translate("Compare with"))
        with st.container(horizontal=True, gap="xsmall"):
            for other in look_alikes:
                show_link(other)
    if label.condition:
        st.write(escape_markdown(label.condition.telltale))
        show_guide_entry(label.condition)


def show_search() -> None:
    st.title(translate("Disease guide"), anchor=False)
    with st.container(horizontal=True):
        title = translate("Search by plant, disease or symptom")
        st.text_input(title, icon=":material/search:", width=340, **bind(state, "query"))
        crop = select_crop(list(load_crops()), state, "guide-crop")
    if not (labels := search_guide(state.query, crop)):
        st.info(translate("Nothing matches. Try fewer words; symptoms are described in English."))
    for label in labels if state.query else sorted(labels, key=format_label):
        with st.container(gap=None):
            show_link(label, type="tertiary", icon=":material/chevron_right:")
            if (state.query or crop) and label.condition:
                st.caption(
                    escape_markdown(
                        format_action(label) if is_translated() else label.condition.telltale
                    )
                )


state = get_session().guide
if chosen := next((label for label in list_guide_labels() if label.name == state.label), None):
    show_entry(chosen)
else:
    show_search()
