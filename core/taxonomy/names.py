"""The names of classes as people read them."""

from ..messages import format_message, is_translated, translate
from .catalog import Condition, load_crops
from .labels import UNKNOWN_CROP, Label


def format_crop(crop: str) -> str:
    """Return a crop's name in lower case. A user's own crop is never translated."""
    return translate(crop) if is_translated() and crop in (UNKNOWN_CROP, *load_crops()) else crop


def format_condition(label: Label) -> str:
    """Return a class without its crop: `Late blight`."""
    if label.condition:
        return translate(label.condition.name)
    words = " ".join(label.name.rpartition("___")[2].replace("_", " ").split()) or label.name
    return words[0].upper() + words[1:]


def format_label(label: Label) -> str:
    """Return a class with its crop: `Tomato: Late blight`."""
    condition = format_condition(label)
    if label.crop == UNKNOWN_CROP:
        return condition
    return format_message(
        "name.with_crop", crop=format_crop(label.crop).capitalize(), condition=condition
    )


def format_action(label: Label | None) -> str:
    """Return the first thing to do about a class, or for None about an unknown problem."""
    if label and label.condition:
        return translate(label.condition.do_now)
    return format_message("action.healthy" if label and label.is_healthy else "action.unknown")


def list_guide_sections(condition: Condition) -> dict[str, tuple[str, ...]]:
    """Return the sentences of a guide entry, by section title."""
    names = ("signs", "look_alikes", "management")
    return {format_message(f"guide.{name}"): getattr(condition, name) for name in names}
