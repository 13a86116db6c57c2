"""Everything that a visitor has entered, in one typed object. Widgets display and edit it."""

import datetime
import time
import uuid
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeVar, cast

import streamlit as st

from core.diagnosis.service import PredictionOrError
from core.diagnosis.symptom_maps import DEFAULT_SENSITIVITY
from core.io.photos import Box, Photo, read_photo
from core.messages import current_language, is_translated
from core.surveys.records import Finding

DOUBLE_CLICK_SECONDS = 2

Value = TypeVar("Value")


@dataclass(frozen=True)
class Upload:
    """A photo that has not been decoded yet."""

    key: str
    name: str
    content: bytes | Path

    def read(self) -> Photo:
        return read_photo(self.content, self.name)


@dataclass(frozen=True)
class PredictedUpload:
    outcome: PredictionOrError
    preview: bytes | None


@dataclass(eq=False)
class PhotoState:
    """One photo of the Diagnose page, with all that the visitor has set for it."""

    upload: Upload
    boxes: tuple[Box, ...] = ()
    """Drawn by the visitor."""
    selected_box: Box | None = None
    """The leaf that Explain and Views show; None for the verdict's."""
    is_drawing: bool = False
    show_outline: bool = True
    sensitivity: float = DEFAULT_SENSITIVITY
    manual_severity: float | None = None
    predicted: PredictedUpload | None = None
    predicted_key: Hashable = None
    """The models and boxes that `predicted` is for."""


@dataclass
class SurveyState:
    name: str | None = None
    view: str = "results"
    pending: list[Upload] = field(default_factory=list)
    """Uploaded, and not yet added."""
    plot: str | None = None
    date: datetime.date | None = None
    crop: str = "auto"
    include_gps: bool = False
    visit: tuple[str, datetime.date] | None = None
    findings: list[Finding] = field(default_factory=list)
    """These two filter the photos."""


@dataclass
class GuideState:
    query: str = ""
    crop: str = "auto"
    label: str | None = None


@dataclass
class ExplainState:
    label: str | None = None
    opacity: float = 0.7
    show_borders: bool = True
    options: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By method, the options that the visitor has changed."""
    requests: dict[str, Hashable] = field(default_factory=dict)
    """By method or check, what it was last asked for. Slow work waits until it is asked for."""
    randomised_method: str | None = None


@dataclass
class ResearchState:
    """The Evaluate and Experiments pages."""

    section: str = "Errors"
    source: str = ""
    archive: tuple[str, bytes] | None = None
    """An uploaded zip's name and content."""
    job_id: str = ""
    cell: str = ""
    """The list of photos that the error browser shows."""
    crop_given: bool = False
    models: list[str] = field(default_factory=list)
    methods: list[str] = field(default_factory=list)
    faithfulness_limit: int = 20
    has_masks: bool = False
    randomise: bool = False
    figure_limit: int = 4
    across: Literal["branches", "models", "methods"] = "branches"
    architecture: str = "hog-fusion"
    mode: str = "quick"
    seed_count: int = 3
    all_alphas: bool = False
    study_file: bytes | None = None


@dataclass(eq=False)
class ClassDraft:
    name: str = ""
    uploads: list[Upload] = field(default_factory=list)
    """Shrunk copies."""
    key: str = field(default_factory=lambda: uuid.uuid4().hex)
    """Identifies its widgets, which must not pass to another class when one is removed."""


@dataclass
class WorkshopState:
    """The Lessons, Room and Models pages."""

    lesson: str = "views"
    trait: str = "colour"
    is_narrowed: bool = True
    is_revealed: bool = False
    seeds: dict[Hashable, int] = field(default_factory=dict)
    """By lesson and its settings, the seed that was last asked for."""
    new_classes: str = ""
    room_class: str | None = None
    is_room_camera: bool = False
    shown_model: str = ""
    compared_models: list[str] | None = None


@dataclass
class TrainState:
    source: str = "My photos"
    classes: list[ClassDraft] = field(default_factory=list)
    camera_class: str = ""
    """The key of the class whose camera is open."""
    archive: Upload | None = None
    trial: PhotoState | None = None
    is_trial_camera: bool = False
    show_details: bool = False
    traits: list[str] = field(default_factory=lambda: ["colour"])
    data_set: str | None = None
    name: str = ""
    """The new model's; empty for the one that the photos suggest."""
    start: str | None = None
    recipe: str = "quick"
    branches: dict[str, list[str]] = field(default_factory=dict)
    """By `start`."""
    alpha: dict[str, float] = field(default_factory=dict)
    crop: str = ""
    epochs: int | None = None
    rate: float | None = None
    batch: int | None = None
    seed: int = 0
    device: str = "auto"


@dataclass
class Session:
    page: str | None = None
    model_name: str = ""
    """Empty for Auto."""
    crop: str = "auto"
    language: str | None = None
    """None for the browser's."""
    source: str = "upload"
    photos: list[PhotoState] = field(default_factory=list)
    """The Diagnose page's, newest first."""
    is_one_plant: bool = False
    current: PhotoState | None = None
    """The photo that Explain and Views show."""
    upload_counts: dict[str, int] = field(default_factory=dict)
    """By name, part of an uploader's key, so that each batch gets an empty one."""
    page_starts: dict[str, int] = field(default_factory=dict)
    """By list, the index of its first visible item."""
    guide: GuideState = field(default_factory=GuideState)
    survey: SurveyState = field(default_factory=SurveyState)
    explain: ExplainState = field(default_factory=ExplainState)
    research: ResearchState = field(default_factory=ResearchState)
    workshop: WorkshopState = field(default_factory=WorkshopState)
    train: TrainState = field(default_factory=TrainState)
    corrected: list[tuple[str, Upload]] = field(default_factory=list)
    """Labelled photos that the survey sent to the Train page."""
    job_id: str | None = None
    """The job that the Train page shows; empty for the form, None before the page is opened."""
    cache: dict[str, tuple[Hashable, Any]] = field(default_factory=dict)

    def memoise(self, slot: str, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Return the one result that `slot` holds, computed anew if `key` has changed."""
        if slot not in self.cache or self.cache[slot][0] != key:
            self.cache[slot] = (key, compute())
        return cast(Value, self.cache[slot][1])

    def debounce(self, slot: str, key: Hashable, action: Callable[[], Value]) -> Value:
        """Run a button's action. A click during it, or just after, gets the same result."""
        if slot in self.cache and time.monotonic() - self.cache[slot][1][1] > DOUBLE_CLICK_SECONDS:
            del self.cache[slot]
        return self.memoise(slot, key, lambda: (action(), time.monotonic()))[0]


def get_session() -> Session:
    return cast(Session, st.session_state.setdefault("session", Session()))


def bind(owner: object, name: str, key: str | None = None) -> dict[str, Any]:
    """Return the arguments that make a widget display and edit the attribute `name` of `owner`."""
    return bind_value(key or name, getattr(owner, name), partial(setattr, owner, name))


def bind_item(values: dict[Any, Any], name: Hashable, default: object, key: str) -> dict[str, Any]:
    """`bind` for an entry of `values`, which is `default` until it is edited."""
    return bind_value(key, values.get(name, default), partial(values.__setitem__, name))


def bind_value(key: str, value: object, store: Callable[[Any], object]) -> dict[str, Any]:
    """Return the arguments that make a widget display `value`, and pass changes to `store`."""
    if is_translated():  # A browser identifies the chosen option by its text.
        key += f"-{current_language.get()}"
    if key not in st.session_state or st.session_state[key] != value:
        st.session_state[key] = value
    return {"key": key, "on_change": lambda: store(st.session_state[key])}
