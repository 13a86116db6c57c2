"""The room's class set: visitors add photos, and the host trains on them for everybody."""

from collections import Counter

import streamlit as st

from core.errors import LeafLensError
from core.io.escaping import escape_markdown
from core.messages import format_count
from core.server import limits
from core.server.class_set import (
    add_room_photo,
    find_room_model,
    list_room_photos,
    read_room,
    remove_room_photo,
)
from pages.widgets import room_host
from pages.widgets.photo_input import show_camera, show_uploader
from pages.widgets.selectors import paginate, show_use_model_button
from pages.widgets.session import Upload, bind, get_session
from pages.widgets.visitor import get_visitor


def add_uploads(class_name: str, uploads: list[Upload]) -> None:
    errors = []
    if len(uploads) > limits.ROOM_PHOTOS and not visitor.is_host:
        raise LeafLensError(f"Nothing was added: a visitor may add {limits.ROOM_PHOTOS} photos.")
    for upload in uploads:
        try:
            add_room_photo(upload.read(), class_name, visitor.name)
        except LeafLensError as error:
            errors.append(str(error))
    if errors:
        causes = " ".join(list(dict.fromkeys(errors))[:3])
        raise LeafLensError(f"{format_count(len(errors), 'photo')} left out. {causes}")


def show_photo_input() -> None:
    st.info(
        "Photos that you add here are seen by the host, shown on the projector, and train the "
        "room's model. Their location is removed. Your other photos stay yours alone."
    )
    form.room_class = form.room_class if form.room_class in room.classes else None
    name = st.pills(
        "What does it show?",
        room.classes,
        format_func=escape_markdown,
        **bind(form, "room_class"),
    )
    if name:
        slot = f"room-{room.classes.index(name)}-"
        if st.toggle("Camera", **bind(form, "is_room_camera")):
            show_camera(lambda uploads: add_uploads(name, uploads), slot)
        else:
            title = f"Add to {escape_markdown(name)}"
            show_uploader(title, lambda uploads: add_uploads(name, uploads), name=slot)


def show_photos() -> None:
    photos = list_room_photos()
    counts = Counter(photo.class_name for photo in photos)
    totals = ", ".join(f"{name}: {counts[name]}" for name in room.classes)
    st.write(escape_markdown(f"In the set: {totals}."))
    own = [photo for photo in photos if visitor.is_host or photo.owner == visitor.name]
    if own:
        st.subheader("All photos" if visitor.is_host else f"Your photos ({len(own)})", anchor=False)
    visible = paginate(own, 24, "room")
    with st.container(horizontal=True):
        for photo in visible:
            with st.container(width=104, gap="xxsmall"):
                room_host.show_room_photo(photo, 104)
                st.button(
                    "Remove", f"remove-{photo.path.stem}", on_click=remove_room_photo, args=(photo,)
                )


st.title("The room's class set", anchor=False)
visitor, room, form = get_visitor(), read_room(), get_session().workshop
if model := find_room_model():
    with st.container(horizontal=True, border=True, vertical_alignment="center"):
        st.write(f"The room's model is **{escape_markdown(model.name)}**.")
        show_use_model_button(model)
if visitor.is_host:
    room_host.show_controls(room)
if room.is_open:
    show_photo_input()
elif not visitor.is_host:
    st.write(
        "The host has closed the class set."
        if room.classes
        else "The host has opened no class set."
    )
if room.classes:
    show_photos()
st.button("Refresh", icon=":material/refresh:")
