"""The Train page's classes: a name each, and photos from the camera or from files."""

from dataclasses import replace
from functools import partial

import streamlit as st

from core.data.directory_names import has_repeated_class
from core.data.samples import encode_training_copy
from core.data.splits import MIN_CLASS_PHOTOS
from core.errors import LeafLensError
from core.io.archives import MAX_ARCHIVE_PHOTOS
from core.io.decoding import UnreadablePhoto
from core.io.escaping import escape_markdown
from core.messages import format_count
from core.server import limits
from core.system.threads import map_ordered

from .photo_input import create_thumbnail, show_camera, show_uploader
from .session import ClassDraft, Upload, bind, get_session
from .visitor import get_visitor

MAX_CLASSES, SHOWN_PHOTOS = 60, 4


def edit_classes() -> list[tuple[str, Upload]] | None:
    """Return the labelled photos; None, with a message, until every class has enough."""
    session, form = get_session(), get_session().train
    surveyed = [label for label, _ in session.corrected]
    for label in dict.fromkeys(surveyed):
        if label not in [draft.name for draft in form.classes]:
            form.classes = [ClassDraft(label), *(d for d in form.classes if d.name or d.uploads)]
    form.classes += [ClassDraft() for _ in range(2 - len(form.classes))]
    names = [d.name.strip() or f"Class {number}" for number, d in enumerate(form.classes, 1)]
    with st.container(horizontal=True):
        for number, draft in enumerate(form.classes, 1):
            is_first = all(other.name != draft.name for other in form.classes[: number - 1])
            with st.container(border=True, width=340):
                _edit_class(draft, number, surveyed.count(draft.name) * is_first)
    with st.container(horizontal=True):
        is_full = len(form.classes) >= MAX_CLASSES
        st.button(
            "Add a class", on_click=form.classes.append, args=(ClassDraft(),), disabled=is_full
        )
        if surveyed:
            st.button("Leave out the survey's photos", on_click=session.corrected.clear)
    if has_repeated_class(names):
        st.info("Two classes have the same name. Rename or remove one.")
        return None
    labelled = [*session.corrected]
    labelled += [(name, x) for name, d in zip(names, form.classes, strict=True) for x in d.uploads]
    counts = {name: sum(label == name for label, _ in labelled) for name in names}
    for index, draft in enumerate(form.classes):
        if len(counts) > 2 and not (draft.name.strip() or draft.uploads):
            del counts[names[index]]
    if short := [name for name, count in counts.items() if count < MIN_CLASS_PHOTOS]:
        st.info(
            f"Each class needs at least {MIN_CLASS_PHOTOS} photos, and a few dozen is better. "
            f"Too few in: {escape_markdown(', '.join(short))}."
        )
        return None
    check_photo_count(len(labelled))
    return labelled


def check_photo_count(count: int) -> None:
    if count > (limit := MAX_ARCHIVE_PHOTOS if get_visitor().is_host else limits.JOB_PHOTOS):
        raise LeafLensError(f"A job here takes up to {limit:,} photos, and these are {count:,}.")


def _edit_class(draft: ClassDraft, number: int, surveyed_count: int) -> None:
    form, store = get_session().train, partial(_add_photos, draft)
    st.text_input(
        f"Class {number}",
        max_chars=100,
        disabled=bool(surveyed_count),
        placeholder="healthy, rust, …",
        live=True,
        **bind(draft, "name", f"class-name-{draft.key}"),
    )
    if form.camera_class == draft.key:
        show_camera(store, draft.key)
    else:
        show_uploader(f"Photos of class {number}", store, True, draft.key)
    if draft.uploads:
        st.image([create_thumbnail(x.content) for x in draft.uploads[-SHOWN_PHOTOS:]], width=60)
    from_survey = f", {surveyed_count} of them from the survey" * bool(surveyed_count)
    st.caption(format_count(len(draft.uploads) + surveyed_count, "photo") + from_survey)
    with st.container(horizontal=True, gap="xsmall"):
        is_on = form.camera_class == draft.key
        toggle = partial(setattr, form, "camera_class", "" if is_on else draft.key)
        st.button("Files" if is_on else "Camera", f"camera-of-{draft.key}", on_click=toggle)
        st.button(
            "Undo",
            f"undo-{draft.key}",
            on_click=_undo,
            args=(draft,),
            disabled=not draft.uploads,
            help="Remove the last photo.",
        )
        with st.popover("Remove", disabled=bool(surveyed_count), key=f"remove-{draft.key}"):
            st.button("Remove this class", f"really-{draft.key}", on_click=_remove, args=(draft,))


def _undo(draft: ClassDraft) -> None:
    del draft.uploads[-1:]


def _remove(draft: ClassDraft) -> None:
    form = get_session().train
    form.classes = [other for other in form.classes if other is not draft]


def _add_photos(draft: ClassDraft, uploads: list[Upload]) -> None:
    """Keep shrunk copies, so that a phone's originals do not fill the memory."""

    def shrink(upload: Upload) -> Upload | str:
        try:
            return replace(upload, content=encode_training_copy(upload.read()))
        except UnreadablePhoto as error:
            return str(error)

    check_photo_count(len(uploads) + sum(len(d.uploads) for d in get_session().train.classes))
    results = list(map_ordered(shrink, uploads))
    draft.uploads += [result for result in results if isinstance(result, Upload)]
    if errors := [result for result in results if isinstance(result, str)]:
        raise LeafLensError(f"{format_count(len(errors), 'file')} left out. {' '.join(errors[:3])}")
