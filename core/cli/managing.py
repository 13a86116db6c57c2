"""The commands that start the app and look after models."""

import json
import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option


def app(
    port: Annotated[int, Option(min=1, max=65535)] = 8501,
    share: Annotated[bool, Option("--share", help="Let a room join, with an access code.")] = False,
    address: Annotated[
        str | None, Option(help="With --share: listen on this address alone, not on all.")
    ] = None,
    browser: Annotated[bool, Option(help="Open the app in a browser.")] = True,
) -> None:
    """Start the app, for this computer alone unless it is shared."""
    from ..server.launch import launch_app

    raise Exit(launch_app(port, share, address, browser and sys.stdout.isatty()))


def models(format: Annotated[Literal["table", "csv", "jsonl"], Option()] = "table") -> None:
    """List the shipped models and your own."""
    from ..diagnosis.tables import format_csv_row
    from ..io.escaping import escape_terminal
    from ..models.store import list_models

    found, errors = list_models()
    for message in errors.values():
        print(escape_terminal(message), file=sys.stderr)
    if format == "csv":
        print(format_csv_row(["name", "architecture", "branches", "input_size", "labels"]), end="")
    for model in found:
        config, branches = model.config, " ".join(model.config.branches)
        if format == "jsonl":
            fields: dict[str, object] = {
                "name": model.name,
                "architecture": config.architecture,
                "branches": config.branches,
            }
            fields |= {
                "input_size": config.input_size,
                "labels": model.labels,
                "crops": model.crops,
            }
            print(json.dumps(fields | {"version": model.version, "folder": str(model.directory)}))
        elif format == "csv":
            print(
                format_csv_row(
                    [
                        model.name,
                        config.architecture,
                        branches,
                        config.input_size,
                        "|".join(model.labels),
                    ]
                ),
                end="",
            )
        else:
            print(
                escape_terminal(
                    f"{model.name:<16} {config.architecture:<16} "
                    f"{len(model.labels):>3} classes  {branches}"
                )
            )


def export(
    model: Annotated[str, Argument(help="A model's name or directory.")],
    out: Annotated[Path, Option(metavar="FILE", help="The ONNX file to write.")],
) -> None:
    """Write a model as one ONNX file: RGB in, probabilities out."""
    from ..inference.graph_store import run_exporter
    from ..models.store import find_model
    from ..system.atomic import check_new_file

    found = find_model(model)
    check_new_file(out)
    run_exporter(found, out.resolve())
    print(out)
