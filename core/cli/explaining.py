"""The `explain` command, whose method options come from the explainer registry."""

import inspect
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option

from ..errors import LeafLensError
from .terminal import CropOption, ModelOption, PathsArgument, expand_paths


def add_method_options() -> None:
    """Add the explainers' options to the signature of `explain`. Importing those is slow, so it
    is done only when that command runs."""
    from ..explain.registry import DEFAULT_METHOD, EXPLAINERS

    method_help = f"{', '.join(EXPLAINERS)}; {DEFAULT_METHOD} by default."
    annotations: dict[str, Any] = {"method": Annotated[str | None, Option(help=method_help)]}
    for explainer in EXPLAINERS.values():
        for name, spec in explainer.option_specs.items():
            kind: Any = int if spec.bounds else str
            titles = (x.title for x in EXPLAINERS.values() if name in x.option_specs)
            text = f"{', '.join(titles)}: {spec.help}"
            annotations.setdefault(name, Annotated[kind | None, Option(help=text)])
    parameters = list(inspect.signature(explain).parameters.values())
    parameters += [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in annotations.items()
    ]
    explain.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    explain.__annotations__ |= annotations


def explain(
    paths: PathsArgument,
    out: Annotated[Path, Option(metavar="DIR", help="Gets a directory for each photo.")] = Path(
        "explanations"
    ),
    model: ModelOption = None,
    crop: CropOption = None,
    label: Annotated[str | None, Option(help="The class to explain; by default the best.")] = None,
    record: Annotated[
        Path | None, Option(metavar="FILE", help="Repeat this explanation.json exactly.")
    ] = None,
    **values: Any,
) -> None:
    """Write overlay.png, attribution.npy and explanation.json for each photo."""
    from ..explain.explanation import explain_photo
    from ..explain.records import repeat_explanation
    from ..explain.registry import DEFAULT_METHOD, find_explainer
    from ..io.decoding import UnreadablePhoto
    from ..io.escaping import escape_terminal, make_unique_name, sanitize_filename

    options = {name: value for name, value in values.items() if value is not None}
    if record and (options or label or crop):
        raise LeafLensError("--record holds the method, class, crop and options. Leave those out.")
    method = options.pop("method", DEFAULT_METHOD)
    if "seed" not in find_explainer(method).option_specs:  # Deterministic, so any seed holds.
        options.pop("seed", None)
    has_failed = False
    for path in list(expand_paths(paths)):
        try:
            explanation = (
                repeat_explanation(record, path, model)
                if record
                else explain_photo(path, method, model, label, crop, **options)
            )
        except UnreadablePhoto as error:
            print(escape_terminal(str(error)), file=sys.stderr)
            has_failed = True
            continue
        taken = {existing.name for existing in out.glob("*")}
        directory = out / make_unique_name(sanitize_filename(Path(path).stem), taken)
        explanation.save(directory)
        print(escape_terminal(str(directory)), flush=True)
    raise Exit(int(has_failed))


# Typer reads this signature, and cannot take `**values`.
explain.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
    list(inspect.signature(explain).parameters.values())[:-1]
)
