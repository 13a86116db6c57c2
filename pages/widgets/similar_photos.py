"""Labelled photos to compare a leaf with, and the offer to get some."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import streamlit as st

from core.data.manifests import load_manifests
from core.data.public_sets import find_missing_set
from core.diagnosis.similar import find_similar_photos, list_unindexed_photos
from core.errors import LeafLensError
from core.io.escaping import escape_markdown
from core.jobs.tasks import IndexTask
from core.messages import translate
from core.surveys.database import list_surveys
from core.surveys.photos import find_confirmed_photos
from core.system.paths import get_data_directory
from core.taxonomy.labels import Label, get_class_key
from core.taxonomy.names import format_label

from .photo_input import create_thumbnail
from .transfers import show_task_button
from .visitor import get_visitor


def show_similar_photos(label: Label, embedding: np.ndarray | None, count: int) -> bool:
    """Show the nearest photos of `label` that this visitor may see; return False if none."""
    visitor, thumbnails, credits = get_visitor(), [], []
    photos = find_similar_photos(label, embedding, count) if visitor.is_host else []
    for survey in list_surveys(visitor.workspace)[0]:
        photos += find_confirmed_photos(survey, label, embedding, count)
    for photo in sorted(photos, key=lambda photo: -photo.similarity)[:count]:
        with suppress(LeafLensError):  # It has been damaged since it was indexed.
            thumbnails.append(create_thumbnail(photo.source))
            credits.append(photo.credit)
    if thumbnails:
        with st.container(horizontal=True, gap="xxsmall"):
            for thumbnail in thumbnails:
                st.image(thumbnail, width=92, alt=format_label(label))
        st.caption(escape_markdown(" ".join(dict.fromkeys(credits))))
    return bool(thumbnails)


def offer_similar_photos(labels: Sequence[Label], key: str) -> None:
    """Offer the host the one click that brings photos of `labels`, the first if it can."""
    if not labels or not get_visitor().is_host:
        return
    root, job_name = get_data_directory(), translate("Photos to compare with")
    unindexed = _count_unindexed(root)
    for label in labels:
        if get_class_key(label) in unindexed:
            title = translate(
                "Prepare the {count} photos on this computer for comparing", count=unindexed.total()
            )
            show_task_button(title, IndexTask(), job_name, f"index-{key}")
            return
        if name := find_missing_set(label.condition.label if label.condition else label.name):
            size = load_manifests()[name].megabytes
            title = translate("Download photos to compare with (about {size} MB)", size=size)
            show_task_button(title, IndexTask(name), job_name, f"index-{key}")
            return
    st.caption(translate("Photos that you confirm in a survey will appear here."))


@st.cache_data(ttl=60, show_spinner=False)
def _count_unindexed(root: Path) -> Counter[str]:
    return Counter(key for _, key in list_unindexed_photos())
