"""Measuring the default maps of several models and methods over a data set, resumably."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from filelock import AcquireReturnProxy, FileLock, Timeout

from ..data.layouts import open_data
from ..data.photo_lists import list_evaluation_photos, select_evenly
from ..diagnosis.selection import ModelSet, resolve_models
from ..errors import LeafLensError
from ..explain.explanation import explain_subject
from ..explain.faithfulness import measure_faithfulness
from ..explain.registry import EXPLAINERS, find_explainer
from ..explain.subject import Subject, find_subject
from ..io.decoding import UnreadablePhoto
from ..io.escaping import escape_spreadsheet_cell, make_unique_name
from ..io.photos import get_source_name, read_photo
from ..models.store import ModelChoice
from ..system.paths import create_home_directory
from ..system.progress import ProgressCallback, ignore_progress
from .faithfulness_table import FaithfulnessRow, escape_row, merge_rows, read_rows, write_rows
from .lesion_masks import match_masks, read_lesions, score_lesions


def evaluate_faithfulness(
    data: str | PathLike[str],
    out: str | PathLike[str],
    models: Sequence[ModelChoice] = (),
    methods: Sequence[str] = (),
    masks: str | PathLike[str] | None = None,
    limit: int | None = None,
    randomise: bool = False,
    on_progress: ProgressCallback = ignore_progress,
    on_skip: Callable[[str], object] = lambda message: None,
) -> list[FaithfulnessRow]:
    """Add to the CSV file `out` the rows that it lacks, and return those that were asked for.

    data: a directory or zip of photos; of one with splits, the test split.
    models, methods: Auto, and all methods, by default.
    masks: a directory of lesion masks, named like the photos.
    limit: measure only this many photos, spread evenly over the set.
    randomise: also correlate each map with that of a network with redrawn weights.
    on_skip: gets a message for each photo or mask that cannot be used.
    """
    methods = [find_explainer(name).name for name in dict.fromkeys(methods or EXPLAINERS)]
    selections, path = _name_selections(models), Path(out)
    with TemporaryDirectory() as temporary_directory, _lock_table(path):
        root = open_data(Path(data), Path(temporary_directory))
        listed = list_evaluation_photos(root, Path(masks) if masks else None)
        photos = select_evenly(list(listed.items()), limit)
        mask_paths = match_masks(listed, Path(masks)) if masks else {}
        if masks and not mask_paths:
            raise LeafLensError(f"No mask in {masks} is named like a photo of {data}.")
        rows = {(row.file, row.selection, row.method): row for row in read_rows(path)}
        path.parent.mkdir(parents=True, exist_ok=True)
        requested = []
        for index, (name, photo_path) in enumerate(photos):
            on_progress(f"Photo {index + 1} of {len(photos)}", index / len(photos))
            mask = mask_paths.get(name)
            if masks and not mask:
                on_skip(f"the mask of {name}: none, or more than one, has its name.")
            try:
                photo = read_photo(photo_path, name)
            except UnreadablePhoto as error:
                on_skip(str(error))
                continue
            try:
                lesions = read_lesions(mask, photo) if mask else None
            except LeafLensError as error:
                lesions = None
                on_skip(str(error))
            for selection, model_set in selections.items():
                inputs = _hash_inputs(photo_path, model_set)
                prefix = (escape_spreadsheet_cell(name), escape_spreadsheet_cell(selection))
                known = {method: rows.get((*prefix, method)) for method in methods}
                if any(row and row.inputs != inputs for row in known.values()):
                    raise LeafLensError(
                        f"{out} holds results of another photo named {name}, or of other weights "
                        f"of '{selection}'. Name a new file."
                    )
                if missing := [
                    m for m, row in known.items() if _is_incomplete(row, lesions, randomise)
                ]:
                    subject = find_subject(photo, model_set)
                    facts = {"file": name, "selection": selection, "inputs": inputs}
                    for row in _measure_subject(subject, missing, lesions, randomise, facts):
                        rows[*prefix, row.method] = merge_rows(known[row.method], row)
                    write_rows(path, list(rows.values()))
                requested += [rows[*prefix, method] for method in methods]
    if not requested:
        raise LeafLensError(f"No photo in {data} can be read.")
    return requested


def _measure_subject(
    subject: Subject,
    methods: Sequence[str],
    lesions: np.ndarray | None,
    randomise: bool,
    facts: dict[str, str],
) -> Iterator[FaithfulnessRow]:
    """Yield a row for each method. They share one prediction and one set of random orders."""
    explanations = {method: explain_subject(subject, method) for method in methods}
    result = measure_faithfulness(subject, {m: x.map.values for m, x in explanations.items()})
    deletion, insertion = result.get_baseline("deletion"), result.get_baseline("insertion")
    for method, explanation in explanations.items():
        scores = None if lesions is None else score_lesions(explanation.attribution, lesions)
        correlation = None
        if randomise:
            from ..explain.randomisation import check_randomisation, is_constant  # It loads torch.

            if not is_constant(explanation):
                correlation = check_randomisation(explanation, "all")[1]
        row = FaithfulnessRow(
            model=subject.model.name,
            method=method,
            label=subject.label,
            probability=subject.probability,
            deletion=result.get_area(method, "deletion"),
            insertion=result.get_area(method, "insertion"),
            random_deletion=deletion.mean,
            random_insertion=insertion.mean,
            deletion_margin=deletion.margin,
            insertion_margin=insertion.margin,
            outcome=result.judge_map(method),
            lesion_heat=scores.heat if scores else None,
            lesion_area=scores.area if scores else None,
            pointing=scores.pointing if scores else None,
            randomised_correlation=correlation,
            mask=None if lesions is None else _hash_mask(lesions),
            **facts,
        )
        yield escape_row(row)


def _is_incomplete(
    row: FaithfulnessRow | None, lesions: np.ndarray | None, randomise: bool
) -> bool:
    return (
        row is None
        or (lesions is not None and row.mask != _hash_mask(lesions))
        or (randomise and row.randomised_correlation is None)
    )


def _name_selections(models: Sequence[ModelChoice]) -> dict[str, ModelSet]:
    selections: dict[str, ModelSet] = {}
    for model_set in dict.fromkeys(map(resolve_models, models)):
        selections[make_unique_name(model_set.general.name, {"auto", *selections})] = model_set
    return selections or {"auto": resolve_models(None)}


def _hash_inputs(path: Path, models: ModelSet) -> str:
    versions = " ".join(model.version for model in (models.general, *models.specialists))
    return _hash_content(path.read_bytes() + versions.encode())


def _hash_mask(lesions: np.ndarray) -> str:
    return _hash_content(np.packbits(lesions).tobytes())


def _hash_content(content: bytes) -> str:
    """With a letter first, a spreadsheet never reads the hash as a number."""
    return "h" + hashlib.sha256(content).hexdigest()[:12]


def _lock_table(path: Path) -> AcquireReturnProxy:
    name = hashlib.sha256(get_source_name(path.resolve()).encode()).hexdigest()[:24]
    try:
        return FileLock(create_home_directory("locks") / name).acquire(blocking=False)
    except Timeout:
        raise LeafLensError(f"Another process is already writing {path}.") from None
