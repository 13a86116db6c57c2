"""The commands that train and measure."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from ..errors import LeafLensError
from .terminal import DataArgument, DeviceOption, Progress, format_class_table

Branches = Annotated[str | None, Option(metavar="A,B", help="A subset of the branches.")]
Epochs = Annotated[int | None, Option(help="In place of the recipe's total.")]


def train(
    data: DataArgument,
    out: Annotated[Path, Option(metavar="DIR", help="The new model's directory.")],
    start: Annotated[
        str | None, Option("--from", metavar="MODEL", help="By default crops.")
    ] = None,
    architecture: Annotated[
        str | None, Option(help="hog-fusion or adaptive-fusion: start from pretrained backbones.")
    ] = None,
    recipe: Annotated[str, Option(help="quick, thorough, paper, or a shipped model's.")] = "quick",
    branches: Branches = None,
    alpha: Annotated[
        str | None, Option(metavar="X,Y", help="The starting α, one a branch.")
    ] = None,
    crop: Annotated[str | None, Option(help="The crop that the classes belong to.")] = None,
    epochs: Epochs = None,
    rate: Annotated[float | None, Option(help="In place of the recipe's learning rate.")] = None,
    batch: Annotated[int | None, Option(help="In place of the recipe's batch size.")] = None,
    input_size: Annotated[int | None, Option(help="The side that photos are stretched to.")] = None,
    seed: int = 0,
    device: DeviceOption = "auto",
) -> None:
    """Train a model. If it is stopped, the same command goes on from the last checkpoint."""
    from ..training.settings import Settings, make_plan

    try:
        alphas = tuple(map(float, _split_list(alpha) or ())) or None
    except ValueError as error:
        raise LeafLensError(
            "--alpha takes numbers with commas between, such as 0.5,0.3,0.2."
        ) from error
    settings = Settings(
        recipe,
        start,
        architecture,
        _split_list(branches),
        alphas,
        crop,
        epochs,
        rate,
        batch,
        input_size,
        seed,
        device,
    )
    make_plan(settings)  # A wrong call fails before torch is loaded.
    from ..training import pipeline

    if trained := pipeline.train(data, out, settings, partial(_show_event, Progress())):
        for title, metrics in trained.model.config.metrics.items():
            counts = f"{metrics.correct_count}/{metrics.photo_count}"
            print(f"{title}: {counts} right ({metrics.accuracy:.1%})")
        print(f"Saved to {trained.model.directory}")


def rebuild(
    data: Annotated[Path, Argument(help="The data directory, with every training set.")],
    out: Annotated[Path, Option(metavar="DIR", help="Gets what `models/` holds.")],
    device: DeviceOption = "auto",
) -> None:
    """Rebuild the shipped models. If it is stopped, the same command resumes."""
    from ..training.rebuild import rebuild_leaf_heads, rebuild_models

    durations = rebuild_models(data, out, device, partial(_show_event, Progress()))
    for name, seconds in durations.items():
        print(f"{name}: {seconds / 60:.1f} minutes")
    rebuild_leaf_heads(data, out, Progress().show_bar)


def ablate(
    data: DataArgument,
    out: Annotated[
        Path, Option(metavar="DIR", help="Gets results.json, tables.md and tables.csv.")
    ],
    architecture: Annotated[Literal["adaptive-fusion", "hog-fusion"], Option()] = "adaptive-fusion",
    mode: Annotated[
        Literal["quick", "full", "every-layer"],
        Option(help="Frozen backbones, the papers' recipes, or every layer with augmentation."),
    ] = "quick",
    seeds: Annotated[int, Option(min=1)] = 3,
    branches: Branches = None,
    only: Annotated[
        list[str] | None, Option(metavar="A,B", help="Run only this combination; repeatable.")
    ] = None,
    alphas: Annotated[
        Literal["all", "equal"], Option(help="Every starting α of the paper, or equal α alone.")
    ] = "all",
    transfer: Annotated[
        list[Path] | None, Option(metavar="DATA", help="Also measure each new run on this set.")
    ] = None,
    epochs: Epochs = None,
    input_size: Annotated[int | None, Option(help="The input's side, in pixels.")] = None,
    views: Annotated[
        int | None, Option(help="Reuse this many augmented views a photo: far faster on a CPU.")
    ] = None,
    device: DeviceOption = "auto",
) -> None:
    """Train each branch alone, each pair and all together. The same command resumes."""
    from ..experiments import ablation
    from ..experiments.study import MODE_RECIPES
    from ..experiments.tables import format_study
    from ..training.settings import Settings

    recipe, progress = MODE_RECIPES[mode], Progress()
    settings = Settings(
        recipe,
        architecture=architecture,
        branches=_split_list(branches),
        epochs=epochs,
        input_size=input_size,
        device=device,
        views=views,
    )
    study = ablation.ablate(
        data,
        out,
        settings,
        seeds,
        lambda done, total: progress.show_bar(f"Run {int(done) + 1} of {total}", done / total),
        alphas == "all",
        [_split_list(text) or () for text in only or ()],
        transfer or (),
    )
    print(format_study(study))


def _split_list(text: str | None) -> tuple[str, ...] | None:
    return None if text is None else tuple(text.replace(",", " ").split())


def _show_event(progress: Progress, event: dict[str, Any]) -> None:
    from ..io.escaping import escape_terminal

    match event["kind"]:
        case "data":
            for message in event["skipped"]:
                progress.log(escape_terminal(f"Skipped {message}"))
            progress.log(f"Read as {event['layout']}.")
            for line in format_class_table(event["classes"]):
                progress.log(line)
            template = "Training on {train} photos, validating on {validation}; {device}"
            progress.log(template.format(**event))
        case "epoch":
            template = "Epoch {epoch}/{epochs}: loss {loss:.3f}, validation {accuracy:.1%}"
            progress.log(template.format(**event))
        case "stage" | "warning":
            progress.log(event.get("doing") or event["message"])
        case "step":
            progress.update("Step {step}/{steps}".format(**event))
