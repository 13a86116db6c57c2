"""The tasks that run over a data set. Each writes its results to its job's directory."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from ..data.photo_lists import find_mask_directory, list_evaluation_photos, select_evenly
from ..evaluation.errors import EvaluationRecord
from ..evaluation.evaluate import evaluate
from ..evaluation.faithfulness import evaluate_faithfulness
from ..explain.figures import FIGURE_FORMATS, build_grid, render_grid
from ..io.decoding import UnreadablePhoto
from ..io.photos import Photo, read_photo
from ..system.atomic import write_atomically
from ..system.progress import ProgressCallback
from .job import Job
from .tasks import (
    EVALUATION_FILE,
    FAITHFULNESS_FILE,
    FIGURE_STEM,
    SKIPPED_FILE,
    STUDY_DIRECTORY,
    EvaluateTask,
    FaithfulnessTask,
    FigureTask,
    ResearchTask,
    StudyTask,
)


def run_research_task(task: ResearchTask, job: Job, on_progress: ProgressCallback) -> None:
    directory, data = job.directory, job.directory / task.data
    match task:
        case EvaluateTask():
            result = evaluate(data, task.model, task.crop_given, on_progress, known_only=True)
            unreadable = [message.replace(f"{data}{os.sep}", "") for message in result.unreadable]
            record = EvaluationRecord(
                result.figures,
                result.photos,
                unreadable,
                result.training_photo_count,
                result.unknown_classes,
            )
            write_atomically(directory / EVALUATION_FILE, msgspec.json.encode(record))
        case FaithfulnessTask():
            skipped: list[str] = []
            evaluate_faithfulness(
                data,
                directory / FAITHFULNESS_FILE,
                task.models,
                task.methods,
                find_mask_directory(data) if task.has_masks else None,
                task.limit,
                task.randomise,
                on_progress,
                skipped.append,
            )
            write_atomically(directory / SKIPPED_FILE, "\n".join(skipped).encode())
        case FigureTask():
            photos = _read_photos(
                select_evenly(list(list_evaluation_photos(data).values()), task.limit)
            )
            rows = build_grid(photos, task.across, task.models, task.methods, None, on_progress)
            for suffix in FIGURE_FORMATS:
                write_atomically(directory / f"{FIGURE_STEM}.{suffix}", render_grid(rows, suffix))
        case StudyTask():
            from ..experiments.ablation import ablate  # It loads torch.

            ablate(
                data,
                directory / STUDY_DIRECTORY,
                task.settings,
                task.seed_count,
                lambda done, total: on_progress(f"Run {int(done) + 1} of {total}", done / total),
                task.all_alphas,
                title=job.request.name,
            )


def _read_photos(paths: list[Path]) -> Iterator[Photo]:
    """Yield the readable photos. The job chose them, so one that is not readable only drops out."""
    for path in paths:
        with suppress(UnreadablePhoto):
            yield read_photo(path)
