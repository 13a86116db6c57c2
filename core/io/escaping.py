"""Escaping of users' text for paths, Markdown, spreadsheets and terminals."""

import re
import unicodedata
from pathlib import Path

from .directories import is_system_file

WINDOWS_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


def sanitize_filename(text: str, max_bytes: int = 150) -> str:
    """Return `text` as one file name that is valid, and not hidden, on every system. A name of
    more than `max_bytes` in UTF-8 loses the end of its stem, and keeps its suffix."""
    name = re.sub(r'[\x00-\x1f\x7f<>:"/\\|?*]', "_", unicodedata.normalize("NFC", text))
    suffix = "".join(re.findall(r"\.[A-Za-z0-9]{1,5}$", name))
    stem = name.removesuffix(suffix).encode(errors="replace")[: max_bytes - len(suffix)]
    name = (stem.decode(errors="ignore") + suffix).strip(" .")
    return (
        f"_{name}" if WINDOWS_DEVICES.fullmatch(name) or is_system_file(name) else name or "unnamed"
    )


def make_unique_name(name: str, taken: set[str]) -> str:
    """Return `name`, or the first of `name-2`, `name-3`... that is not taken, ignoring case."""
    folded = {other.casefold() for other in taken}
    choices = (name if n == 1 else f"{name}-{n}" for n in range(1, len(taken) + 2))
    return next(choice for choice in choices if choice.casefold() not in folded)


def escape_markdown(text: str) -> str:
    """Return `text` escaped so that Markdown renders no emphasis, link, image or emoji."""
    escaped = re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", " ".join(text.split()))
    # Renderers find addresses and emoji names even among escapes; a word joiner splits them.
    return re.sub(r"(\\[:@]|(?i:www))(?=\S)", "\\1\u2060", escaped)


def escape_markdown_file(text: str) -> str:
    """Return `text` for the middle of a line in a file that is also read as plain text: like
    `escape_markdown`, less the escapes that change nothing there."""
    redundant = r"""\\([,;./()'"%?+=-]|:(?= )|(?<=[^\W_]\\)_(?=[^\W_]))"""
    return re.sub(rf"(\\\\)|{redundant}", r"\1\2", escape_markdown(text))


def escape_spreadsheet_cell(text: str) -> str:
    """Return `text`, with a leading apostrophe if a spreadsheet would run it as a formula."""
    risky = text.lstrip()[:1] in tuple("=+-@\uff1d\uff0b\uff0d\uff20") or text[:1] in ("\t", "\r")
    return f"'{text}" if risky else text


def escape_terminal(text: str) -> str:
    """Return `text` with its control characters replaced."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", "?", text)


def get_unique_path(path: Path) -> Path:
    """Return `path`, numbered if it exists, and create its parent directory."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.exists():
        return path.with_stem(
            make_unique_name(path.stem, {other.stem for other in path.parent.iterdir()})
        )
    return path
