"""Getting photos from the visitor. The session holds them, and the widgets are emptied."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit

import streamlit as st
from PIL import ImageOps
from streamlit.runtime.uploaded_file_manager import UploadedFile

from core.data.public_sets import EXAMPLES_SET, list_example_photos
from core.io.photos import encode_image, read_photo
from core.jobs.tasks import DownloadTask
from core.messages import translate
from core.server.access import LOOPBACK, is_shared

from .callbacks import toast_errors
from .lifecycle import release_uploads
from .session import PhotoState, Upload, bind, get_session
from .transfers import show_download_button, show_transfers
from .visitor import check_upload_limits

Store = Callable[[list[Upload]], None]


def show_uploader(label: str, store: Store, is_compact: bool = False, name: str = "") -> None:
    """Show an uploader that hands each batch to `store`. `name` tells a page's uploaders apart."""
    key = f"upload-{name}{get_session().upload_counts.get(name, 0)}"
    # No suffixes and no size limit: the decoder judges by content, and names what it refuses.
    st.file_uploader(
        label,
        None,
        True,
        key,
        on_change=_create_upload_callback(key, name, store),
        label_visibility="collapsed" if is_compact else "visible",
    )


def show_camera(store: Store, name: str = "") -> None:
    """Show the live camera. A browser refuses that to a visitor, who comes over plain HTTP, so
    there it is an uploader that opens the phone's own camera (see `browser_setup.js`)."""
    if is_shared() and urlsplit(st.context.url or "").hostname not in LOOPBACK:
        with st.container(key=f"phone-camera-{name}"):
            show_uploader(translate("Tap Upload to take a photo"), store, name=name)
        return
    key = f"camera-{name}{get_session().upload_counts.get(name, 0)}"
    on_change = _create_upload_callback(key, name, store)
    st.camera_input(translate("Camera"), key, on_change=on_change, resolution="1080p", width=480)


def add_photos(uploads: list[Upload]) -> None:
    """Put photos first in the session's list. One that is there already only moves."""
    session = get_session()
    known = {state.upload.key: state for state in session.photos}
    states = {upload.key: known.get(upload.key) or PhotoState(upload) for upload in uploads} | known
    check_upload_limits([state.upload for state in states.values()])
    session.photos, session.page_starts["photos"] = list(states.values()), 0
    session.current, session.explain.label = next(iter(session.photos), None), None


def select_source() -> None:
    titles = {
        "upload": translate("Upload"),
        "camera": translate("Camera"),
        "examples": translate("Examples"),
    }
    st.segmented_control(
        translate("Photos"),
        titles,
        format_func=titles.__getitem__,
        required=True,
        label_visibility="collapsed",
        **bind(get_session(), "source"),
    )


def show_photo_input() -> None:
    """Show the chosen way to give photos."""
    session = get_session()
    if session.source == "upload":
        show_uploader(translate("Photos of leaves"), add_photos, bool(session.photos))
    elif session.source == "examples":
        _show_examples()
    else:
        show_camera(add_photos)


def _create_upload_callback(key: str, name: str, store: Store) -> Callable[[], None]:
    def store_files() -> None:
        value = st.session_state.get(key)
        # A click during the run sends the widget's state again, with the files already taken.
        files = [
            x
            for x in (value if isinstance(value, list) else [value])
            if isinstance(x, UploadedFile)
        ]
        if uploads := list(map(_to_upload, files)):
            counts = get_session().upload_counts
            counts[name] = counts.get(name, 0) + 1
            release_uploads([upload.key for upload in uploads])
            store(uploads)

    return toast_errors(store_files)


def _to_upload(file: UploadedFile) -> Upload:
    return Upload(file.file_id, file.name, file.getvalue())


def _show_examples() -> None:
    paths = list_example_photos()
    if not paths:
        st.write(translate("No example photos are on this computer yet."))
        show_download_button(translate("Download bean photos (18 MB)"), EXAMPLES_SET)
    show_transfers(DownloadTask)
    with st.container(horizontal=True):
        for number, path in enumerate(paths, 1):
            title = translate("Example {number}", number=number)
            upload = Upload(hashlib.sha256(bytes(path)).hexdigest(), title, path)
            with st.container(width=104):
                st.image(create_thumbnail(path), alt=title)
                on_click = toast_errors(add_photos)
                st.button(title, on_click=on_click, args=([upload],), width="stretch")


@st.cache_data(max_entries=256, show_spinner=False)
def create_thumbnail(source: Path | bytes) -> bytes:
    return encode_image(ImageOps.fit(read_photo(source).image, (240, 240)), quality=85)
