"""The presentation layer: a result in sentences, from the templates in `core.messages`."""

from collections import Counter
from collections.abc import Sequence

import msgspec

from ..messages import format_file_error, format_message, is_translated
from ..taxonomy.labels import UNKNOWN_CROP, Label
from ..taxonomy.names import format_action, format_condition, format_crop, format_label
from .result import DEFECTS, Candidate, PhotoResult

MIN_RIVAL_PROBABILITY = 0.1
"""A candidate from this probability on is named beside the best one."""
_OWN_HEADLINE = (
    "not_a_leaf",
    "uncovered_crop",
    "wrong_crop",
    "single_class",
    "unlisted_condition",
    "photos_disagree",
)
_DOUBTS = (*DEFECTS, "unfamiliar", "crop_in_doubt", "unreliable_model")


def format_probability(probability: float) -> str:
    """Return a percentage, never 100%, which no sample of photos can support."""
    return format_message("name.near_certain") if probability > 0.99 else f"{probability:.0%}"


def format_result(result: PhotoResult) -> str:
    """Return the headline and the notes as one paragraph."""
    return " ".join((f"{format_headline(result)}.", *format_notes(result)))


def format_answer(label: Label, crop_labels: Sequence[Label]) -> str:
    """Return a class as an answer. Healthy means only that the crop's diseases were not found."""
    if not _list_excluded(label, crop_labels):
        return format_label(label)
    key = "name.none_found" if label.crop == UNKNOWN_CROP else "name.none_found_with_crop"
    return format_message(key, crop=format_crop(label.crop).capitalize())


def format_headline(result: PhotoResult) -> str:
    if result.status == "unreadable":
        return format_file_error(*msgspec.structs.astuple(result.errors[0]))
    if result.answer:
        return format_answer(result.answer, result.leaf.crop_labels)
    key = result.reason if result.reason in _OWN_HEADLINE else "uncertain"
    return format_message(
        f"headline.{key}",
        crop=format_crop(result.top[0].crop),
        chosen_crop=format_crop(result.chosen_crop or ""),
    )


def format_finding(result: PhotoResult) -> str:
    """Return what a result is counted as: its diagnosis, or else how much is known."""
    if result.answer:
        return format_headline(result)
    is_sure = result.affected is not None
    return format_message(
        f"finding.{result.affected}".lower() if is_sure else f"status.{result.status}"
    )


def format_first_action(result: PhotoResult) -> str | None:
    """Return what to do in the field; None if the notes ask for a better photo instead."""
    if result.answer:
        return format_action(result.answer)
    return format_action(None) if result.affected else None


def format_notes(result: PhotoResult) -> list[str]:
    """Return the sentences that follow the headline."""
    notes, plant = _format_verdict_notes(result) if result.leaves else [], result.plant
    notes += _format_other_leaves(result)
    if plant and not plant.conflicting:
        notes += [
            format_message("note.photo_count", used=plant.used_count, total=plant.photo_count)
        ]
    omitted = result.errors if result.leaves else result.errors[1:]
    errors = (format_file_error(*msgspec.structs.astuple(error)) for error in omitted)
    return notes + [format_message("note.left_out", error=error) for error in errors]


def _format_other_leaves(result: PhotoResult) -> list[str]:
    """Return a sentence that names each different finding, if the photo has several leaves."""
    if len(result.leaves) < 2:
        return []
    counts = Counter(format_finding(result.select_leaf(i)) for i in range(len(result.leaves)))
    findings = "; ".join(f"{finding} ({count})" for finding, count in counts.items())
    return [format_message("note.leaves", count=len(result.leaves), findings=findings)]


def _format_verdict_notes(result: PhotoResult) -> list[str]:
    leaf, best = result.leaf, result.top[0]
    doubts = [
        format_message(f"doubt.{r}", crop=format_crop(best.crop))
        for r in leaf.reasons
        if r in _DOUBTS
    ]
    health = [] if leaf.affected is None else [format_message(f"health.{leaf.affected}".lower())]
    if "health_in_doubt" in leaf.reasons and best.is_healthy and not health:
        health = [format_message("health.unsure")]
    match result.reason:
        case None:
            return _format_diagnosis(best, leaf.crop_labels)
        case "not_a_leaf":
            return [format_message("note.not_a_leaf"), *doubts]
        case "uncovered_crop":
            if result.covered_crops == (UNKNOWN_CROP,):
                return [format_message("note.unlike_training")]
            covered = format_message(
                "note.covered_crops", crops=", ".join(map(format_crop, result.covered_crops))
            )
            return [covered, format_message("note.uncovered_crop")]
        case "wrong_crop":
            return [format_message("note.wrong_crop", crop=format_crop(leaf.likely_crop or ""))]
        case "single_class":
            key = "note.only_healthy" if best.is_healthy else "note.only_diseased"
            condition = format_condition(best).lower()
            return [
                *health,
                format_message(key, crop=format_crop(best.crop), condition=condition),
                *doubts,
            ]
        case "unlisted_condition":
            known = "; ".join(format_condition(c) for c in leaf.crop_labels if not c.is_healthy)
            key = "note.unlisted" if known else "note.no_conditions"
            note = format_message(key, crop=format_crop(best.crop), conditions=known)
            return [note, format_message("note.unlisted_next_step")]
        case "photos_disagree" if result.plant:
            names = "; ".join(map(format_label, result.plant.conflicting))
            return [format_message("note.findings", names=names), format_message("note.judge_each")]
    rivals = [
        best,
        *(c for c in result.plausible_top[1:] if c.probability >= MIN_RIVAL_PROBABILITY),
    ]
    needs_crop = not result.chosen_crop and (
        len({candidate.crop for candidate in rivals}) > 1 or "crop_in_doubt" in leaf.reasons
    )
    next_step = format_message("note.next_step_crop" if needs_crop else "note.next_step")
    return [*health, *doubts, *map(_format_candidate, rivals), next_step]


def _format_diagnosis(best: Candidate, crop_labels: Sequence[Label]) -> list[str]:
    if best.is_healthy and len(crop_labels) == 1:  # Its probability is only that of the crop.
        return [format_message("note.healthy_by_other_crops", crop=format_crop(best.crop))]
    notes = [format_message("note.probability", probability=format_probability(best.probability))]
    if excluded := _list_excluded(best, crop_labels):
        checked = format_message("note.checked", conditions="; ".join(excluded))
        return [checked, format_message("note.not_ruled_out"), *notes]
    return notes


def _format_candidate(candidate: Candidate) -> str:
    probability = format_probability(candidate.probability)
    line = format_message("note.candidate", name=format_label(candidate), probability=probability)
    # The guide's descriptions are in English only.
    condition = None if is_translated() else candidate.condition
    return f"{line} {condition.telltale}" if condition else line


def _list_excluded(label: Label, crop_labels: Sequence[Label]) -> list[str]:
    """Return the names of the diseases that a healthy `label` excludes."""
    return [format_condition(c) for c in crop_labels if label.is_healthy and not c.is_healthy]
