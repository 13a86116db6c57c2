"""Sentences for users, in the current language. English is the source, and each other language
is one gettext catalogue in `locales/`. The templates of results are keyed, in `en.toml`."""

import tomllib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path

from ..errors import LeafLensError

SOURCE_LANGUAGE = "en"
LOCALES_DIRECTORY = Path(__file__).with_name("locales")
current_language = ContextVar("current_language", default=SOURCE_LANGUAGE)


@cache
def list_languages() -> list[str]:
    return [SOURCE_LANGUAGE, *sorted(path.stem for path in LOCALES_DIRECTORY.glob("*.po"))]


def match_language(locales: Iterable[str]) -> str | None:
    """Return the language of the first locale, such as `fr-CA` or `sw_KE`, that has one."""
    codes = (locale.strip().lower().replace("_", "-").partition("-")[0] for locale in locales)
    return next((code for code in codes if code in list_languages()), None)


@contextmanager
def use_language(locale: str) -> Iterator[None]:
    """Translate into the language of `locale` within the block, in this thread."""
    if not (language := match_language([locale])):
        raise LeafLensError(f"No language '{locale}'. Choose from: {', '.join(list_languages())}.")
    token = current_language.set(language)
    try:
        yield
    finally:
        current_language.reset(token)


def is_translated() -> bool:
    return current_language.get() != SOURCE_LANGUAGE


def translate(text: str, /, **values: object) -> str:
    """Return the English `text` in the current language, with any `values` filled in."""
    if is_translated():
        text = load_catalogue(current_language.get()).get(text) or text
    return text.format(**values) if values else text


def format_message(key: str, **values: object) -> str:
    """Return the template at `key` (`table.name`), translated, with `values` filled in."""
    table, _, name = key.partition(".")
    return translate(load_templates()[table][name], **values)


def format_file_error(file: str, code: str, detail: str) -> str:
    """Return why `file` cannot be read, after its name."""
    return f"{file}: {format_message(f'unreadable.{code}', detail=detail)}"


@cache
def load_templates() -> dict[str, dict[str, str]]:
    return tomllib.loads(Path(__file__).with_name("en.toml").read_text("utf-8"))


@cache
def load_catalogue(language: str) -> dict[str, str]:
    from babel.messages.pofile import read_po  # English needs no catalogue, nor this import.

    with (LOCALES_DIRECTORY / f"{language}.po").open("rb") as file:
        return {str(entry.id): str(entry.string) for entry in read_po(file) if not entry.fuzzy}


def format_count(count: int, noun: str) -> str:
    """Return a count with its English noun, whose plural takes an s: `1 photo`, `2,000 photos`."""
    return f"{count:,} {noun}{'s' * (count != 1)}"
