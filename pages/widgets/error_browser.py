"""A finished evaluation: its confusion matrix, a cell's photos, and likely label errors."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import msgspec
import streamlit as st

from core.data.entries import PhotoEntry
from core.diagnosis.presentation import format_probability
from core.evaluation.errors import EvaluatedPhoto, EvaluationRecord, list_label_errors
from core.io.decoding import UnreadablePhoto
from core.io.escaping import escape_markdown
from core.io.photos import encode_image
from core.jobs.job import Job
from core.jobs.tasks import EVALUATION_FILE, EvaluateTask
from core.messages import format_count
from core.models.store import find_model

from . import charts
from .photo_input import add_photos, create_thumbnail
from .selectors import paginate
from .session import Upload, bind_value, get_session
from .visitor import find_model_title

PAGE_SIZE = 12
ERRORS, SUSPECTS = "All errors", "Likely label errors"


def show_evaluation(job: Job) -> None:
    record = msgspec.json.decode(
        (job.directory / EVALUATION_FILE).read_bytes(), type=EvaluationRecord
    )
    metrics, (low, high), task = record.metrics, record.metrics.interval, _get_task(job)
    model = escape_markdown(Path(task.model).name) if task.model else "Auto"
    st.write(
        f"{model}{', with the crop given,' * task.crop_given} has the right first class for "
        f"**{metrics.correct_count:,} of {format_count(metrics.photo_count, 'photo')}**: "
        f"{metrics.accuracy:.1%} (95% interval {low:.1%} to {high:.1%})."
    )
    if count := record.training_photo_count:
        st.caption(f"Left out: {format_count(count, 'photo')} that the model was trained on.")
    if unknown := record.unknown_classes:
        names = ", ".join(f"{name} ({count})" for name, count in unknown.items())
        st.warning(f"Left out, as the model has no such class: {escape_markdown(names)}.")
    if record.unreadable:
        with st.expander(f"{format_count(len(record.unreadable), 'file')} could not be read"):
            st.text("\n".join(record.unreadable[:500]))
    counts = Counter((photo.label, photo.predicted) for photo in record.photos)
    labels, form = sorted({label for cell in counts for label in cell}), get_session().research
    matrix = [[counts[label, predicted] for predicted in labels] for label in labels]

    def select_cell(row: int, column: int) -> None:
        form.cell = _format_cell(labels[row], labels[column])

    st.caption("Click a cell to see its photos.")
    charts.show_confusion_matrix(matrix, labels, f"matrix-{job.id}", select_cell)
    ranked = sorted(record.photos, key=lambda photo: -photo.probability)
    lists = {
        ERRORS: [p for p in ranked if p.label != p.predicted],
        SUSPECTS: list_label_errors(ranked),
    }
    for photo in sorted(ranked, key=lambda photo: (photo.label, photo.predicted)):
        lists.setdefault(_format_cell(photo.label, photo.predicted), []).append(photo)
    choice = st.selectbox(
        "Show",
        lists,
        format_func=lambda title: f"{title} ({len(lists[title])})",
        **bind_value(
            f"cell-{job.id}",
            form.cell if form.cell in lists else ERRORS,
            lambda title: setattr(form, "cell", title),
        ),
    )
    if choice == SUSPECTS:
        st.caption(
            "The model is sure of another class. It may be the one that is wrong: look first."
        )
    _show_photos(job, paginate(lists[choice], PAGE_SIZE, f"errors-{choice}"))


def _show_photos(job: Job, photos: Sequence[EvaluatedPhoto]) -> None:
    root = job.directory / _get_task(job).data
    with st.container(horizontal=True):
        for index, photo in enumerate(photos):
            with st.container(width=150, gap="xsmall"):
                entry = PhotoEntry(root / photo.file, photo.label, None, region=photo.region)
                try:
                    content = (
                        encode_image(entry.read().image, "PNG") if photo.region else entry.path
                    )
                    st.image(create_thumbnail(content), alt=photo.file)
                except UnreadablePhoto:
                    st.caption(f"{escape_markdown(photo.file)} is no longer readable.")
                    continue
                st.caption(
                    f"{escape_markdown(photo.file)}  \nTaken for {escape_markdown(photo.predicted)}"
                    f", {format_probability(photo.probability)}"
                )
                if st.button("Explain", f"explain-{index}"):
                    _open_in_explain(
                        job,
                        photo,
                        Upload(f"{job.id} {photo.file} {photo.region}", photo.file, content),
                    )


def _open_in_explain(job: Job, photo: EvaluatedPhoto, upload: Upload) -> None:
    """Open the photo with the model and the crop that it was evaluated with."""
    task, session = _get_task(job), get_session()
    session.model_name = find_model_title(find_model(task.model)) if task.model else ""
    session.crop = photo.crop if task.crop_given else "auto"
    if not isinstance(upload.content, bytes):  # The job, and its photos, may be deleted.
        upload = Upload(upload.key, upload.name, upload.content.read_bytes())
    add_photos([upload])
    st.switch_page("pages/explain.py")


def _get_task(job: Job) -> EvaluateTask:
    assert isinstance(job.request.task, EvaluateTask)
    return job.request.task


def _format_cell(label: str, predicted: str) -> str:
    return f"{label}, right" if label == predicted else f"{label}, taken for {predicted}"
