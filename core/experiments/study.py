"""The record of an ablation study, and the papers' own figures. Needs no torch."""

from functools import cache
from itertools import combinations
from pathlib import Path

import msgspec

from ..errors import LeafLensError
from ..models.config import Metrics
from ..networks.registry import find_architecture

RESULTS_FILE = "results.json"
SHIPPED_STUDIES = Path(__file__).with_name("studies")

MODE_RECIPES = {"quick": "quick", "full": "paper", "every-layer": "every-layer"}

Setup = tuple[tuple[str, ...], tuple[float, ...] | None]
"""Branches, and their starting α where there is one to choose."""


class PaperRun(msgspec.Struct, frozen=True):
    branches: tuple[str, ...]
    accuracy: float
    alpha: tuple[float, ...] | None = None
    final: tuple[float, ...] | None = None
    recipe: str = "paper"


class Paper(msgspec.Struct, frozen=True):
    source: str
    differences: str
    """How the shipped studies differ from the paper's."""
    runs: tuple[PaperRun, ...]


class Epoch(msgspec.Struct, frozen=True, array_like=True):
    loss: float
    """The mean over the epoch's training batches."""
    accuracy: float
    """On the validation photos, 0 to 1."""
    alpha: tuple[float, ...] | None


class Run(msgspec.Struct, frozen=True):
    branches: tuple[str, ...]
    alpha: tuple[float, ...] | None
    seed: int
    final: tuple[float, ...] | None
    metrics: Metrics = msgspec.field(name="figures")
    errors: tuple[int, ...] | None = None
    """The indices of the misclassified photos, so that runs can be compared photo by photo."""
    transfers: dict[str, Metrics] = {}
    """The same weights on other data sets, by name."""
    history: tuple[Epoch, ...] = ()
    shares: dict[str, float] = {}
    """By branch: its Shapley share of the true class's log-odds on validation photos."""
    device: str = ""


class Study(msgspec.Struct, frozen=True):
    data: str
    architecture: str
    mode: str
    identity: str
    split: str
    training_photos: int
    runs: list[Run]
    input_size: int | None = None
    views: int | None = None
    """As in `Settings`."""


@cache
def load_papers() -> dict[str, Paper]:
    return msgspec.toml.decode(
        Path(__file__).with_name("papers.toml").read_bytes(), type=dict[str, Paper]
    )


def find_paper_run(
    architecture: str, branches: tuple[str, ...], alpha: tuple[float, ...] | None
) -> PaperRun | None:
    runs = load_papers()[architecture].runs
    return next((run for run in runs if (run.branches, run.alpha) == (branches, alpha)), None)


def list_setups(
    architecture: str, branches: tuple[str, ...], all_alphas: bool = True
) -> list[Setup]:
    """Return each branch alone, each pair and all together at equal α, and then, with
    `all_alphas`, at the other starting α that the paper tried."""
    sizes = sorted({1, 2, len(branches)})
    equal: list[Setup] = []
    others: list[Setup] = []
    for subset in (subset for size in sizes for subset in combinations(branches, size)):
        starts = [run.alpha for run in load_papers()[architecture].runs if run.branches == subset]
        equal.append((subset, starts[0] if starts else None))
        others += [(subset, alpha) for alpha in starts[1:]]
    return equal + others if all_alphas else equal


def parse_study(content: bytes) -> Study:
    try:
        study = msgspec.json.decode(content.decode("utf-8-sig"), type=Study)
    except (ValueError, msgspec.DecodeError) as error:
        raise LeafLensError(
            f"This is not the {RESULTS_FILE} of `leaflens ablate` ({error})."
        ) from error
    find_architecture(study.architecture)
    return study
