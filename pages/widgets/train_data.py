"""The Train page's four ways to bring photos, and a look at them before training."""

import io
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import streamlit as st

from core.data.dataset import Dataset, check_named_classes, read_dataset
from core.data.layouts import read_layout
from core.data.manifests import list_downloadable_sets
from core.data.public_sets import list_local_sets
from core.data.synthetic_leaves import TRAITS, generate_synthetic_leaves
from core.errors import LeafLensError
from core.io.archives import MAX_ARCHIVE_BYTES, extract_archive
from core.io.escaping import escape_markdown, get_unique_path, sanitize_filename
from core.io.photos import encode_image, read_photo
from core.jobs.tasks import DownloadTask
from core.messages import format_count
from core.server import limits
from core.server.queues import SLOW_QUEUE

from .class_editor import check_photo_count, edit_classes
from .session import Upload, bind, get_session
from .transfers import show_download_button, show_transfers
from .visitor import get_visitor, memoise_queued

SHOWN_CLASSES = 12


@dataclass(frozen=True)
class Draft:
    """Photos to train on."""

    title: str
    photo_count: int
    key: Hashable
    source: Path | Callable[[Path], object]
    """Their directory, if they stay there; otherwise what writes a job's copy of them."""


@dataclass(frozen=True)
class _Preview:
    """Photos that have been read. The temporary directory goes when the visit ends."""

    data: Dataset
    thumbnails: dict[str, list[bytes]]
    temporary_directory: TemporaryDirectory[str]


def choose_data() -> Draft | None:
    sources = {
        "My photos": _edit_own_photos,
        "A zip": _upload_zip,
        "Practice leaves": _generate_leaves,
    }
    if get_visitor().is_host:
        sources["Data folder"] = _select_local_set
    source = st.segmented_control(
        "Photos from",
        sources,
        required=True,
        label_visibility="collapsed",
        **bind(get_session().train, "source", "train-source"),
    )
    return sources[source]()


def _edit_own_photos() -> Draft | None:
    if not (labelled := edit_classes()):
        return None
    key = tuple((label, upload.key) for label, upload in labelled)
    return Draft("my-model", len(labelled), key, partial(_write_uploads, labelled))


def _write_uploads(labelled: list[tuple[str, Upload]], directory: Path) -> None:
    for label, upload in labelled:
        name = sanitize_filename(f"{Path(upload.name).stem}.jpg")
        target = get_unique_path(directory / "train" / sanitize_filename(label) / name)
        content = upload.content
        target.write_bytes(content if isinstance(content, bytes) else content.read_bytes())
    check_named_classes(directory, {label for label, _ in labelled})


def _upload_zip() -> Draft | None:
    def store_archive() -> None:
        file = st.session_state["train-zip"]
        form.archive = Upload(file.file_id, file.name, file.getvalue()) if file else None

    form, title = (
        get_session().train,
        "A zip of class folders, of photos with a table of labels, or of a YOLO export",
    )
    st.file_uploader(title, "zip", key="train-zip", on_change=store_archive)
    if not (archive := form.archive) or not isinstance(content := archive.content, bytes):
        return None
    st.caption(f"Using {escape_markdown(archive.name)}.")
    limit = MAX_ARCHIVE_BYTES if get_visitor().is_host else limits.UNPACKED_BYTES
    extract = partial(extract_archive, io.BytesIO(content))
    return _read_draft(Path(archive.name).stem, archive.key, lambda path: extract(path, limit))


def _generate_leaves() -> Draft | None:
    st.caption("These leaves are drawn by code. To see which view helps, take the first lesson.")
    traits = st.pills(
        "The classes differ in",
        TRAITS,
        selection_mode="multi",
        **bind(get_session().train, "traits"),
    )
    title = "-".join(["drawn", *traits])
    return (
        _read_draft(title, title, partial(generate_synthetic_leaves, traits=traits))
        if traits
        else None
    )


def _select_local_set() -> Draft | None:
    sets = {directory.name: directory for directory in list_local_sets()}
    form = get_session().train
    form.data_set = form.data_set if form.data_set in sets else None
    name = st.selectbox("A set in the data folder", sets, None, **bind(form, "data_set"))
    with st.container(horizontal=True):
        for public in list_downloadable_sets():
            if public not in sets:
                show_download_button(f"Download {public}", public)
    show_transfers(DownloadTask)
    return _read_draft(f"my-{name}", sets[name], sets[name]) if name else None


def _read_draft(title: str, key: Hashable, source: Path | Callable[[Path], object]) -> Draft | None:
    def read() -> _Preview | str:
        temporary_directory = TemporaryDirectory(prefix="leaflens-")
        copies, directory = Path(temporary_directory.name), Path(temporary_directory.name, "photos")
        try:
            if isinstance(source, Path):
                data = read_dataset(source)
            else:
                directory.mkdir()
                source(directory)
                check_photo_count(len(read_layout(directory).entries))
                data = read_dataset(directory, copies_directory=copies)
        except LeafLensError as error:
            temporary_directory.cleanup()
            return str(error)
        thumbnails = {
            label: _create_thumbnails(data, label) for label in data.labels[:SHOWN_CLASSES]
        }
        return _Preview(data, thumbnails, temporary_directory)

    with st.spinner("Reading the photos"):
        preview = memoise_queued("draft", key, SLOW_QUEUE, read)
    if isinstance(preview, str):
        st.warning(escape_markdown(preview))
        return None
    _show_preview(preview)
    data = preview.data
    return Draft(title, len(data.train), key, source if isinstance(source, Path) else data.copy_to)


def _create_thumbnails(data: Dataset, label: str) -> list[bytes]:
    samples = [sample for sample in data.train if sample.label == label][:3]
    return [
        encode_image(read_photo(sample.path).image.resize((144, 144)), quality=85)
        for sample in samples
    ]


def _show_preview(preview: _Preview) -> None:
    data = preview.data
    with st.container(horizontal=True):
        for label, thumbnails in preview.thumbnails.items():
            with st.container(border=True, width=280):
                st.markdown(f"**{escape_markdown(label)}**")
                st.image(thumbnails, width=72)
    if data.layout != "class directories":
        st.caption(f"Read as {data.layout}.")
    titles = {"train": "Training", "validation": "Validation", "test": "Test"}
    st.dataframe(
        [
            {"Class": label} | {titles[s]: n for s, n in by_split.items() if getattr(data, s)}
            for label, by_split in data.count_photos().items()
        ]
    )
    if data.skipped:
        with st.expander(
            f"Skipped: {format_count(len(data.skipped), 'file')}", expanded=len(data.skipped) < 6
        ):
            st.text("\n".join(data.skipped[:500]))
