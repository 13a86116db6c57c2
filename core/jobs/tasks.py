"""What a job can do. Tasks of one lane run one at a time, and never wait for another lane."""

from typing import ClassVar, Literal

from msgspec import Struct

from ..training.settings import Settings

Lane = Literal["compute", "transfer", "survey", "index"]
EXPORT_FILE = "model.onnx"
EVALUATION_FILE = "evaluation.json"
FAITHFULNESS_FILE = "faithfulness.csv"
SKIPPED_FILE = "skipped.txt"
FIGURE_STEM = "figure"
STUDY_DIRECTORY = "study"
"""What tasks write to their job's directory."""


class TrainTask(Struct, frozen=True, tag="train"):
    lane: ClassVar[Lane] = "compute"
    data: str
    """The photos' directory: absolute, or relative to the job's."""
    settings: Settings


class ImportTask(Struct, frozen=True, tag="import"):
    lane: ClassVar[Lane] = "transfer"
    file: str
    """A model's zip, relative to the job's directory."""


class ExportTask(Struct, frozen=True, tag="export"):
    """Writes `EXPORT_FILE` to the job's directory."""

    lane: ClassVar[Lane] = "transfer"
    model: str


class DownloadTask(Struct, frozen=True, tag="download"):
    lane: ClassVar[Lane] = "transfer"
    data_set: str


class SurveyTask(Struct, frozen=True, tag="survey"):
    """Adds the photos that wait in a survey of the job's workspace."""

    lane: ClassVar[Lane] = "survey"
    name: str


class IndexTask(Struct, frozen=True, tag="index"):
    """Builds the index of similar photos, after downloading `data_set` if one is named."""

    lane: ClassVar[Lane] = "index"
    data_set: str | None = None


class EvaluateTask(Struct, frozen=True, tag="evaluate"):
    """`data` is as in `TrainTask`, here and below."""

    lane: ClassVar[Lane] = "compute"
    data: str
    model: str | None
    crop_given: bool = False


class FaithfulnessTask(Struct, frozen=True, tag="faithfulness"):
    lane: ClassVar[Lane] = "compute"
    data: str
    models: tuple[str, ...]
    methods: tuple[str, ...]
    limit: int
    has_masks: bool = False
    randomise: bool = False


class FigureTask(Struct, frozen=True, tag="figure"):
    lane: ClassVar[Lane] = "compute"
    data: str
    models: tuple[str, ...]
    methods: tuple[str, ...]
    limit: int
    across: Literal["branches", "models", "methods"]


class StudyTask(Struct, frozen=True, tag="study"):
    lane: ClassVar[Lane] = "compute"
    data: str
    settings: Settings
    seed_count: int
    all_alphas: bool


ResearchTask = EvaluateTask | FaithfulnessTask | FigureTask | StudyTask
Task = TrainTask | ImportTask | ExportTask | DownloadTask | SurveyTask | IndexTask | ResearchTask
