"""Figure grids for a paper: photos down, and branches, models or methods across."""

import io
import textwrap
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any, Literal, get_args

from PIL import Image

from ..diagnosis.presentation import format_probability
from ..diagnosis.selection import ModelSet, resolve_models
from ..errors import LeafLensError
from ..io.directories import expand_sources
from ..io.photos import Photo, PhotoSources, read_photo, shrink_image
from ..models.store import ModelChoice
from ..system.atomic import check_new_file, write_atomically
from ..system.progress import ProgressCallback, ignore_progress
from ..taxonomy.names import format_label
from .explanation import Explanation, explain_branches, explain_subject
from .registry import DEFAULT_METHOD, EXPLAINERS, find_explainer
from .subject import Subject, find_subject

Across = Literal["branches", "models", "methods"]
FIGURE_FORMATS = ("png", "svg", "pdf")
MAX_FIGURE_PHOTOS = 24
FONTS = ("DejaVu Sans", "Arial Unicode MS", "Microsoft YaHei", "Nirmala UI", "Noto Sans CJK JP")
"""Those that are installed supply the glyphs of a name, in this order."""
CELL_INCHES, CELL_PIXELS = 1.9, 480


@dataclass(frozen=True)
class Cell:
    title: str
    """Of its column."""
    image: Image.Image
    caption: str = ""


def save_figure(
    photos: PhotoSources,
    out: str | PathLike[str],
    across: Across = "branches",
    models: Sequence[ModelChoice] = (),
    methods: Sequence[str] = (),
    crop: str | None = None,
    on_progress: ProgressCallback = ignore_progress,
) -> None:
    """Write a grid to the new file `out`, whose suffix is .png, .svg or .pdf.

    models, methods: several only for what is `across`. The defaults are Auto and LayerCAM, or all
    shipped models, or all methods.
    """
    if (image_format := Path(out).suffix[1:].lower()) not in FIGURE_FORMATS:
        raise LeafLensError(f"The figure's name must end in .png, .svg or .pdf; got {out}.")
    check_new_file(Path(out))
    rows = build_grid(photos, across, models, methods, crop, on_progress)
    write_atomically(Path(out), render_grid(rows, image_format))


def build_grid(
    photos: PhotoSources,
    across: Across,
    models: Sequence[ModelChoice] = (),
    methods: Sequence[str] = (),
    crop: str | None = None,
    on_progress: ProgressCallback = ignore_progress,
) -> list[list[Cell]]:
    """Return a row for each photo: the plain photo, then the maps of each model's best class."""
    if across not in get_args(Across):
        raise LeafLensError(f"across must be branches, models or methods; got '{across}'.")
    for name, values in (("models", models), ("methods", methods)):
        if len(values) > 1 and across != name:
            raise LeafLensError(f"Several {name} need a figure across {name}, not {across}.")
    auto = resolve_models(None)
    shipped = [auto.general, *auto.specialists] if across == "models" else []
    model_sets = [resolve_models(model) for model in models or shipped] or [auto]
    methods = methods or (list(EXPLAINERS) if across == "methods" else [DEFAULT_METHOD])
    explainers = [find_explainer(method) for method in methods]
    if across == "branches" and "branch" not in explainers[0].option_specs:
        raise LeafLensError(f"{explainers[0].title} has no map of one branch. Choose a CAM.")
    sources = list(islice(expand_sources(photos), MAX_FIGURE_PHOTOS + 1))
    if not 0 < len(sources) <= MAX_FIGURE_PHOTOS:
        raise LeafLensError(f"A figure takes 1 to {MAX_FIGURE_PHOTOS} photos.")
    rows = []
    for index, photo in enumerate([read_photo(source) for source in sources]):
        on_progress("Explaining the photos", index / len(sources))
        plain = Cell("Photo", shrink_image(photo.image, CELL_PIXELS), Path(photo.name).name)
        maps = (c for m in model_sets for c in _build_cells(photo, m, across, methods, crop))
        rows.append([plain, *maps])
    return rows


def render_grid(rows: Sequence[Sequence[Cell]], image_format: str) -> bytes:
    """Return the grid as a file. In SVG and PDF its text stays text."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure
    from matplotlib.font_manager import get_font_names

    column_count, file = max(map(len, rows)), io.BytesIO()
    size = (CELL_INCHES * column_count, (CELL_INCHES + 0.5) * len(rows) + 0.3)
    settings: Any = {"svg.fonttype": "none", "pdf.fonttype": 42, "text.parse_math": False}
    settings["font.family"] = [name for name in FONTS if name in get_font_names()]
    with rc_context(settings), warnings.catch_warnings(action="ignore"):  # Of missing glyphs.
        figure = Figure(size, layout="constrained")
        grid = figure.add_gridspec(len(rows), column_count)
        previous_titles: list[str] = []
        for row_index, row in enumerate(rows):
            titles = [cell.title for cell in row]
            for column_index, cell in enumerate(row):
                axes = figure.add_subplot(grid[row_index, column_index], xticks=[], yticks=[])
                axes.imshow(cell.image, interpolation="none")
                axes.set_xlabel(textwrap.fill(cell.caption, 32, max_lines=3), fontsize=7)
                if titles != previous_titles:  # On Auto, rows may have different branches.
                    axes.set_title(textwrap.fill(cell.title, 22), fontsize=9)
            previous_titles = titles
        key = "Magenta: evidence for a disease. Blue: for health. Striped: against the class."
        key += " Each map has its own scale."
        figure.supxlabel(textwrap.fill(key, 36 * column_count), fontsize=7)
        figure.savefig(file, format=image_format, dpi=CELL_PIXELS / CELL_INCHES)
    return file.getvalue()


def _build_cells(
    photo: Photo, models: ModelSet, across: Across, methods: Sequence[str], crop: str | None
) -> list[Cell]:
    subject = find_subject(photo, models, None, models.resolve_crop(crop))
    if across == "branches":
        return _build_branch_cells(subject, methods[0])
    explanations = (explain_subject(subject, method) for method in methods)
    return [
        _build_cell(subject.model.name if across == "models" else x.explainer.title, x)
        for x in explanations
    ]


def _build_branch_cells(subject: Subject, method: str) -> list[Cell]:
    explainer = find_explainer(method)
    options = explainer.get_defaults(subject.model)
    *_, state = explainer.compute(subject, options)
    combined = Explanation(
        subject, explainer, options, explainer.attribute(state, subject, options)
    )
    branches = explain_branches(explainer, subject, options, state)
    cells = [_build_cell(name, x, subject.format_strength(name)) for name, x in branches.items()]
    return [*cells, _build_cell("All together", combined)]


def _build_cell(title: str, explanation: Explanation, caption: str = "") -> Cell:
    subject = explanation.subject
    name = format_label(subject.model.config.labels[subject.target])
    caption = caption or f"{name}, {format_probability(subject.probability)}"
    return Cell(title, shrink_image(explanation.overlay(), CELL_PIXELS), caption)
