"""The `leaflens` command. Commands import what they need when they run, so it starts fast."""

import atexit
import gc
import io
import sys

import typer

from ..errors import LeafLensError
from . import datasets, diagnosing, evaluating, explaining, managing, surveys, training

app = typer.Typer(
    help="Diagnose leaf diseases from photos, and see why.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    managing.app,
    diagnosing.diagnose,
    diagnosing.severity,
    explaining.explain,
    diagnosing.report,
    training.train,
    evaluating.evaluate,
    evaluating.faithfulness,
    evaluating.figure,
    training.ablate,
    training.rebuild,
    managing.models,
    managing.export,
):
    app.command()(command)
data = typer.Typer(
    help="Check and get photos to train on.", no_args_is_help=True, rich_markup_mode=None
)
data.command()(datasets.check)
data.command()(datasets.get)
data.command()(datasets.practice)
data.command()(datasets.index)
app.add_typer(data, name="data")
survey = typer.Typer(
    help="Keep a field's photos by plot and visit.", no_args_is_help=True, rich_markup_mode=None
)
for action in (surveys.add, surveys.show, surveys.export, surveys.correct, surveys.delete):
    survey.command()(action)
survey.command("list")(surveys.list_all)
app.add_typer(survey, name="survey")


def main() -> None:
    atexit.register(gc.freeze)  # Skips the final garbage collection.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    if sys.argv[1:2] == ["explain"]:
        explaining.add_method_options()
    try:
        app(prog_name="leaflens", windows_expand_args=False)  # `leaf[1].jpg` is a name.
    except (LeafLensError, OSError) as error:
        message = str(error)
        if isinstance(error, OSError) and error.filename:
            message = f"Cannot use {error.filename}: {error.strerror}."
        print(f"leaflens: {message}", file=sys.stderr)
        sys.exit(2)
