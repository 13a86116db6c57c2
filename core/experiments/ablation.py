"""The papers' experiments: every branch alone, in pairs and together, from pretrained backbones."""

import csv
import dataclasses
import io
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import msgspec
import numpy as np
import torch
from filelock import FileLock, Timeout

from ..data.dataset import Dataset, read_dataset
from ..data.layouts import open_data, read_layout, select_evaluation_entries
from ..data.samples import Sample, read_samples
from ..errors import LeafLensError
from ..evaluation.metrics import compute_metrics
from ..inference.predictor import softmax
from ..networks.branch import Branch
from ..networks.fusion import build_network
from ..system.atomic import check_new_directory, write_atomically
from ..training.devices import create_accelerator, describe_device
from ..training.events import Event, append_event, read_events, select_series
from ..training.feature_loader import FeatureLoader, open_loader
from ..training.identity import compute_run_ids
from ..training.recipes import get_for_branch
from ..training.settings import Plan, Settings, make_plan
from ..training.trainer import Trainer
from .study import (
    MODE_RECIPES,
    RESULTS_FILE,
    Epoch,
    Run,
    Study,
    find_paper_run,
    list_setups,
    parse_study,
)
from .tables import build_table, format_study

QUICK_VIEW_COUNT = 17_000
"""Quick mode shows each run about this many views, however large the data set."""
RUNS_DIRECTORY = ".runs"
"""Holds the locks, and each unfinished run's checkpoint and events."""


def ablate(
    data: Path,
    out: Path,
    settings: Settings,
    seed_count: int = 3,
    on_progress: Callable[[float, int], object] = lambda done, total: None,
    all_alphas: bool = True,
    only: Sequence[tuple[str, ...]] = (),
    transfer: Sequence[Path] = (),
    title: str = "",
) -> Study:
    """Run what `out` does not hold yet. Processes that are given the same `out` share the runs.

    settings: names the architecture and the recipe.
    on_progress: gets the runs done, with the fraction of the current one, and their total.
    all_alphas: start from every α that the paper tried, not only from equal α.
    only: the combinations of branches to run; all of them by default.
    transfer: other data sets with the same class names, on which the same weights are measured.
    Weights are not kept, so this holds only for the runs that are still to do.
    title: the data set's name in the study; by default that of `data`.
    """
    make_plan(settings)
    if not (out / RUNS_DIRECTORY).is_dir() and not (out / RESULTS_FILE).is_file():
        check_new_directory(out)
    accelerator = create_accelerator(settings.device)
    with TemporaryDirectory() as name:
        temporary_directory = Path(name)
        dataset = read_dataset(open_data(data, temporary_directory), temporary_directory)
        transfers = {
            path.resolve().stem: _read_transfer(path, dataset, Path(mkdtemp(dir=name)))
            for path in transfer
        }
        if settings.recipe == "quick":
            settings = _apply_budget(settings, len(dataset.train))
        plan = make_plan(settings)
        setups = list_setups(plan.architecture, plan.branches, all_alphas)
        setups = [s for s in setups if not only or set(s[0]) in map(set, only)]
        runs = [(*setup, seed) for seed in range(seed_count) for setup in setups]
        if not runs:
            raise LeafLensError(f"No such combination of the branches {', '.join(plan.branches)}.")
        split = _open_study(out, title or data.resolve().stem, plan, dataset).split
        loadable = dataclasses.replace(dataset, outliers=sum(transfers.values(), ()))
        with open_loader(loadable, plan, accelerator, temporary_directory) as loader:
            runner = _Runner(out, dataset, split, transfers, loader)
            for index, (branches, alpha, seed) in enumerate(runs):
                on_progress(index, len(runs))
                paper = find_paper_run(plan.architecture, branches, alpha)
                recipe = paper.recipe if paper and settings.recipe == "paper" else settings.recipe
                own = msgspec.structs.replace(
                    settings, recipe=recipe, branches=branches, alpha=alpha, seed=seed
                )
                runner.add_run(make_plan(own), lambda x, i=index: on_progress(i + x, len(runs)))  # type: ignore[misc]
    on_progress(len(runs), len(runs))
    return _read_study(out)


@dataclasses.dataclass
class _Runner:
    out: Path
    dataset: Dataset
    split: str
    transfers: dict[str, tuple[Sample, ...]]
    loader: FeatureLoader
    frozen: dict[str, Branch] = dataclasses.field(default_factory=dict)
    """Branches that never change, so that their cached features serve every run."""

    def add_run(self, plan: Plan, on_progress: Callable[[float], object]) -> None:
        """Train one setup and store its result, unless it is done or another process has it."""
        path = self.out / RUNS_DIRECTORY / compute_run_ids(plan, self.dataset)[0][:16]
        key = (plan.branches, plan.settings.alpha, plan.settings.seed)
        with suppress(Timeout), FileLock(path.with_suffix(".lock"), blocking=False):
            if key in {(run.branches, run.alpha, run.seed) for run in _read_study(self.out).runs}:
                return
            run = self._train(plan, path, on_progress)
            with _lock_study(self.out):
                study = _read_study(self.out)
                study.runs.append(run)
                _save_study(study, self.out)
            for suffix in (".safetensors", ".jsonl"):
                path.with_suffix(suffix).unlink(missing_ok=True)

    def _train(self, plan: Plan, path: Path, on_progress: Callable[[float], object]) -> Run:
        settings, dataset, events_path = plan.settings, self.dataset, path.with_suffix(".jsonl")
        torch.manual_seed(settings.seed)
        new_branches = [name for name in plan.branches if name not in self.frozen]
        config = plan.get_network_config(len(dataset.labels))
        network = build_network(config, settings.alpha, True, self.frozen)

        def get_alpha() -> tuple[float, ...] | None:
            alpha = network.get_alpha()
            return tuple(round(value, 3) for value in alpha.values()) if alpha else None

        def record_event(event: Event) -> None:
            if event["kind"] == "epoch":
                append_event(events_path, event | {"alpha": get_alpha()})
            else:
                on_progress(event["step"] / event["steps"])

        trainer = Trainer(
            network,
            dataset,
            plan.recipe,
            self.loader,
            settings.seed,
            new_branches,
            record_event,
            path.with_suffix(".safetensors"),
            compute_run_ids(plan, dataset),
        )
        trainer.run()
        for name, branch in network.branches.items():
            is_tuned = any(get_for_branch(p.unfreeze_from, name) for p in plan.recipe.phases)
            if branch.spec.backbone and not is_tuned:
                self.frozen[name] = branch

        def predict(samples: Sequence[Sample]) -> tuple[np.ndarray, np.ndarray]:
            return softmax(trainer.compute_outputs(samples).logits[0]), dataset.get_targets(samples)

        probabilities, targets = predict(getattr(dataset, self.split))
        epochs = select_series(read_events(events_path), "epoch")
        return Run(
            plan.branches,
            settings.alpha,
            settings.seed,
            get_alpha(),
            compute_metrics(probabilities, targets),
            tuple(np.flatnonzero(probabilities.argmax(1) != targets).tolist()),
            {name: compute_metrics(*predict(samples)) for name, samples in self.transfers.items()},
            tuple(Epoch(round(e["loss"], 4), round(e["accuracy"], 4), e["alpha"]) for e in epochs),
            {name: round(share, 3) for name, share in (epochs[-1]["shares"] or {}).items()},
            describe_device(self.loader.accelerator.device.type),
        )


def _read_transfer(data: Path, dataset: Dataset, directory: Path) -> tuple[Sample, ...]:
    root = open_data(data, directory)
    entries = select_evaluation_entries(read_layout(root).entries)
    if unknown := sorted({str(entry.label) for entry in entries} - set(dataset.labels)):
        raise LeafLensError(f"{data} has classes that are not trained: {', '.join(unknown)}.")
    if not (samples := read_samples(root, entries, directory, [])):
        raise LeafLensError(f"{data} has no readable photos in class directories.")
    return tuple(samples)


def _apply_budget(settings: Settings, photo_count: int) -> Settings:
    epochs = settings.epochs or min(24, max(3, round(QUICK_VIEW_COUNT / photo_count)))
    return msgspec.structs.replace(settings, epochs=epochs, batch=16 if photo_count < 2000 else 48)


def _lock_study(out: Path) -> FileLock:
    return FileLock(out / RUNS_DIRECTORY / "study.lock")


def _read_study(out: Path) -> Study:
    return parse_study((out / RESULTS_FILE).read_bytes())


def _open_study(out: Path, title: str, plan: Plan, dataset: Dataset) -> Study:
    run_ids, split = compute_run_ids(plan, dataset), "test" if dataset.test else "validation"
    mode = {r: mode for mode, r in MODE_RECIPES.items()}.get(plan.settings.recipe, plan.recipe.name)
    (out / RUNS_DIRECTORY).mkdir(parents=True, exist_ok=True)
    with _lock_study(out):
        if not (out / RESULTS_FILE).is_file():
            facts = (title, plan.architecture, mode, run_ids[0], split)
            study = Study(*facts, len(dataset.train), [], plan.input_size, plan.settings.views)
            write_atomically(out / RESULTS_FILE, msgspec.json.encode(study))
    if (study := _read_study(out)).identity not in run_ids:
        raise LeafLensError(
            f"{out} holds a study of other photos or settings. Name a new directory."
        )
    return study


def _save_study(study: Study, out: Path) -> None:
    write_atomically(out / RESULTS_FILE, msgspec.json.encode(study))
    write_atomically(out / "tables.md", format_study(study).encode())
    rows, text = build_table(study), io.StringIO()
    writer = csv.DictWriter(text, rows[0])
    writer.writeheader()
    writer.writerows(rows)
    write_atomically(out / "tables.csv", text.getvalue().encode("utf-8-sig"))
