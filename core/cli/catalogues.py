"""Creates or updates a language's catalogue: `python -m core.cli.catalogues CODE`."""

import ast
import re
import sys
from collections.abc import Iterator

from babel.messages.catalog import Catalog
from babel.messages.pofile import write_po

from ..messages import LOCALES_DIRECTORY, load_catalogue, load_templates
from ..system.paths import PROJECT_DIRECTORY
from ..taxonomy.catalog import load_crops
from ..taxonomy.labels import UNKNOWN_CROP

CALL_PATTERN = re.compile(r"""translate\(((?:\s*"[^"]*")+|'[^']*')""")


def list_source_texts() -> list[str]:
    """Return every English text that is translated."""
    crops = load_crops().values()
    conditions = [condition for crop in crops for condition in crop.conditions]
    texts = [
        *(text for table in load_templates().values() for text in table.values()),
        *_find_literals(),
        UNKNOWN_CROP,
        *(crop.name for crop in crops),
        *(condition.name for condition in conditions),
        *(condition.do_now for condition in conditions),
    ]
    return list(dict.fromkeys(texts))


def write_catalogue(language: str, translations: dict[str, str]) -> None:
    catalogue = Catalog(language)
    for text in list_source_texts():
        catalogue.add(text, translations.get(text, "")).flags.clear()
    with (LOCALES_DIRECTORY / f"{language}.po").open("wb") as file:
        header = f'msgid ""\nmsgstr ""\n"Language: {language}\\n"\n'
        file.write(f'{header}"Content-Type: text/plain; charset=utf-8\\n"\n\n'.encode())
        write_po(file, catalogue, width=0, omit_header=True)


def _find_literals() -> Iterator[str]:
    for pattern in ("core/**/*.py", "core/**/*.html", "pages/**/*.py"):
        for path in sorted(PROJECT_DIRECTORY.glob(pattern)):
            for literal in CALL_PATTERN.findall(path.read_text("utf-8")):
                yield ast.literal_eval(f"({literal})")


if __name__ == "__main__":
    code = sys.argv[1]
    write_catalogue(
        code, load_catalogue(code) if (LOCALES_DIRECTORY / f"{code}.po").exists() else {}
    )
