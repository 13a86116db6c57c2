"""The one training loop, for both architectures and every recipe."""

import math
import time
import warnings
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np
import torch
from msgspec.structs import replace
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn, update_bn

from ..data.augmentation import PLAIN_VIEW, View
from ..data.dataset import Dataset
from ..data.samples import Sample
from ..errors import LeafLensError
from ..explain.shapley import compute_mean_shares, list_coalitions
from ..models.serialisation import round_to_stored
from ..networks.branch import pool_features
from ..networks.fusion import FusionNetwork
from ..networks.heads import PooledHead
from ..networks.registry import select_embedding_branch
from .checkpoints import Checkpoint, load_checkpoint, restore_optimiser, save_checkpoint
from .cuda_graphs import GraphedBackward
from .devices import move_to_device
from .events import EventCallback, ignore_event
from .feature_loader import Cuts, FeatureLoader
from .learner import Learner, create_scheduler, find_cuts
from .outputs import Outputs, select_references
from .probes import Probe
from .recipes import Phase, Recipe

REPORT_SECONDS = 0.25
CHECKPOINT_SECONDS = 5.0
"""The least time between checkpoints, which are written at the end of an epoch."""
CHECKPOINT_OVERHEAD = 0.05
"""The largest fraction of the time that writing checkpoints may take."""
EVALUATION_BATCH_SIZE = 32
"""Also the number of validation photos on which Shapley shares are followed."""


@dataclass
class Trainer:
    """Trains `network` in place, and ends on the weights as they will be stored.

    new_branches: those that start from pretrained or random weights, not from a model.
    run_ids: with `checkpoint_path`, a run with one of these IDs resumes, to the same result.
    """

    network: FusionNetwork
    dataset: Dataset
    recipe: Recipe
    loader: FeatureLoader
    seed: int = 0
    new_branches: Collection[str] = ()
    on_event: EventCallback = ignore_event
    checkpoint_path: Path | None = None
    run_ids: Sequence[str] = ("",)

    def __post_init__(self) -> None:
        self.accelerator = self.loader.accelerator
        self.device = self.accelerator.device
        torch.manual_seed(self.seed)
        self.branches, classes = self.network.branches, self.dataset.classes
        probed = self.branches if any(phase.linear_probe for phase in self.recipe.phases) else {}
        self.probes = nn.ModuleDict({n: Probe(b.spec.width, classes) for n, b in probed.items()})
        self.modules = nn.ModuleDict({"network": self.network, "probes": self.probes})
        move_to_device(self.modules, self.device)
        self.targets = torch.from_numpy(self.dataset.get_targets(self.loader.dataset.samples))
        self.repeats = [_count_repeats(self.dataset, self.recipe, p) for p in self.recipe.phases]
        self.latest_cuts: Cuts = {}
        self.changed_tensor_ids: set[int] = set()
        self.total_steps = self._count_steps_before(len(self.recipe.phases))
        self.last_report, self.next_checkpoint = 0.0, time.monotonic() + CHECKPOINT_SECONDS

    def run(self) -> None:
        path, names = self.checkpoint_path, list(self.network.branches)
        checkpoint = load_checkpoint(path, self.run_ids, names) if path else None
        if not checkpoint:
            self._report_step(0, None, force=True)
        self._prepare_new_branches()
        if checkpoint:
            self.modules.load_state_dict(checkpoint.weights, strict=False)
        untrained = set(self.new_branches)
        for index, phase in enumerate(self.recipe.phases):
            cuts = find_cuts(self.branches, phase, untrained)
            self.latest_cuts |= cuts
            targets = self.dataset.get_targets(self.dataset.train)
            log_priors = torch.tensor(np.bincount(targets, self.repeats[index])).log().float()
            self.learner = Learner(
                self.network.head, self.probes, cuts, phase, log_priors.to(self.device)
            )
            self.changed_tensor_ids |= set(
                map(id, self.learner.state_dict(keep_vars=True).values())
            )
            if cuts and (not checkpoint or index >= checkpoint.phase_index):
                is_resumed = checkpoint and index == checkpoint.phase_index
                self._run_phase(index, untrained, checkpoint if is_resumed else None)
            untrained -= set(cuts)
        self.modules.eval().requires_grad_(False)
        if isinstance(head := self.network.head, PooledHead):
            for name, norm, linear in zip(names, head.norms, head.classifiers, strict=True):
                cast(Probe, self.probes[name]).copy_to(norm, linear)
            round_to_stored(head)

    @torch.no_grad()
    def compute_outputs(self, samples: Sequence[Sample]) -> Outputs:
        """Return the trained network's outputs for samples of the data set."""
        head, specs = self.network.head, [b.spec for b in self.network.branches.values()]
        embedding_index = specs.index(select_embedding_branch(specs))
        embeddings, logits = [], []
        cuts = {name: self.latest_cuts[name] for name in self.branches}
        for features in self._load_features(samples, cuts):
            embeddings.append(normalize(pool_features(features[embedding_index])))
            is_pooled = isinstance(head, PooledHead)
            logits.append(
                cast(PooledHead, head).compute_branch_logits(features)
                if is_pooled
                else head(features)[None]
            )
        return Outputs(
            samples, torch.cat(embeddings).cpu().numpy(), torch.cat(logits, 1).cpu().numpy()
        )

    def _run_phase(self, index: int, untrained: set[str], checkpoint: Checkpoint | None) -> None:
        learner, phase = self.learner, self.learner.phase
        for name, (_, cut) in learner.cuts.items():
            self.loader.invalidate(name, cut)
        self.modules.eval().requires_grad_(False)
        learner.requires_grad_(True)
        optimiser = learner.create_optimiser(untrained, fused=self.device.type != "mps")
        steps, first_epoch = self._count_steps(index), checkpoint.next_epoch if checkpoint else 0
        scheduler, average = create_scheduler(optimiser, phase, steps), None
        if phase.ema_span:
            ema_decay = max(0, 1 - 1 / (phase.ema_span * phase.epochs * steps))
            update = get_ema_multi_avg_fn(ema_decay)
            average = AveragedModel(learner.trainable, multi_avg_fn=update, use_buffers=True)
        if checkpoint:
            restore_optimiser(optimiser, checkpoint.optimiser)
            if average:
                average.load_state_dict(checkpoint.average, strict=False)
        model, prepared_optimiser = self.accelerator.prepare(learner, optimiser)
        run_backward = self._create_backward(model)
        _advance_scheduler(scheduler, first_epoch * steps)
        for epoch in range(first_epoch, phase.epochs):
            learner.train()
            plan, losses = self._plan_epoch(index, epoch), []
            step = self._count_steps_before(index) + epoch * steps
            batches = self._load_batches(plan, learner.cuts)
            for views, inputs in zip(plan, batches, strict=True):
                targets = self.targets[[sample_index for sample_index, _ in views]]
                targets = targets.to(self.device, non_blocking=self.device.type == "cuda")
                losses.append(run_backward(inputs, targets))
                prepared_optimiser.step()
                _advance_scheduler(scheduler, 1)
                if average:
                    average.update_parameters(learner.trainable)
                self._report_step(step + len(losses), losses[-1], force=len(losses) == steps)
            if epoch == phase.epochs - 1:
                if average:
                    learner.trainable.load_state_dict(average.module.state_dict())
                round_to_stored(learner)
            if self.on_event is not ignore_event:
                self._report_epoch(index, epoch, step + steps, losses)
            self._save_checkpoint(index, epoch + 1, average, optimiser)
        learner.zero_grad()
        self.accelerator.free_memory()

    def _create_backward(self, model: nn.Module) -> Callable[[Sequence[Tensor], Tensor], Tensor]:
        """Return the function that sets the gradients of a batch, and returns its loss."""
        accelerator = self.accelerator
        if self.device.type == "cuda" and accelerator.num_processes == 1 and not accelerator.scaler:
            return GraphedBackward(model)

        def run_backward(inputs: Sequence[Tensor], targets: Tensor) -> Tensor:
            model.zero_grad()
            accelerator.backward(loss := model(inputs, targets))
            return loss.detach()

        return run_backward

    def _count_steps(self, phase_index: int) -> int:
        return math.ceil(
            self.repeats[phase_index].sum() / self.recipe.phases[phase_index].batch_size
        )

    def _count_steps_before(self, phase_index: int) -> int:
        phases = enumerate(self.recipe.phases[:phase_index])
        return sum(phase.epochs * self._count_steps(index) for index, phase in phases)

    def _plan_epoch(self, phase_index: int, epoch: int) -> list[list[View]]:
        """Return this process's batches. Seeding every epoch anew makes resuming exact."""
        phase, accelerator = self.recipe.phases[phase_index], self.accelerator
        if phase.batch_size < 2 * accelerator.num_processes:
            raise LeafLensError("Each process needs at least 2 photos of a batch: raise --batch.")
        rng = np.random.default_rng([self.seed, phase_index, epoch])
        torch.manual_seed(int(rng.integers(2**31)) + accelerator.process_index)
        photo_count = len(self.dataset.train)
        counts = (self.repeats[phase_index] + rng.random(photo_count)).astype(int)
        order = rng.permutation(np.repeat(np.arange(photo_count), counts))
        indices = np.resize(order, self._count_steps(phase_index) * phase.batch_size)
        if view_count := phase.get_view_count(photo_count):
            # New views come in over the first half, so learning starts while the cache fills.
            available = min(view_count, 1 + 2 * epoch * view_count // phase.epochs)
            available = view_count if phase.cache_at else available
            copies = np.ceil([sample.repeat for sample in self.dataset.train]).astype(int)
            copies = np.minimum(copies, 1) if phase.references_only else copies
            numbers = (indices + epoch) % available + view_count * rng.integers(copies[indices])
        else:
            numbers = rng.integers(100, 2**31, len(indices))
        indices = self.loader.get_indices(self.dataset.train)[indices]
        batches = np.column_stack([indices, numbers]).reshape(-1, phase.batch_size, 2)
        own = batches[:, accelerator.process_index :: accelerator.num_processes]
        return [[(index, number) for index, number in batch] for batch in own.tolist()]

    @torch.no_grad()
    def _prepare_new_branches(self) -> None:
        """Round new backbones as they will be stored. ImageNet's batch-norm statistics fit
        neither Sobel images nor CDC, so measure those branches' anew."""
        for name in self.new_branches:
            branch = self.branches[name]
            round_to_stored(branch)
            if branch.spec.backbone and (branch.spec.input != "rgb" or branch.spec.uses_cdc):
                indices = np.resize(self.loader.get_indices(self.dataset.train), (4, 16)).tolist()
                plan = [[(index, PLAIN_VIEW) for index in batch] for batch in indices]
                update_bn(self.loader.load_batches(plan, {name: (branch, 0)}, False), branch)

    def _load_batches(self, plan: Sequence[Sequence[View]], cuts: Cuts) -> Iterator[list[Tensor]]:
        """Yield the activations at `cuts`, from the phase's `cache_at` where that is earlier."""
        phase = self.learner.phase
        cached = find_cuts(self.branches, replace(phase, unfreeze_from=phase.cache_at), ())
        starts = {n: (b, min(cut, cached.get(n, cuts[n])[1])) for n, (b, cut) in cuts.items()}
        for inputs in self.loader.load_batches(plan, starts, phase.cached_views > 0):
            with torch.no_grad(), self.accelerator.autocast():
                pairs = zip(cuts.items(), inputs, strict=True)
                inputs = [branch(x, starts[name][1], cut) for (name, (branch, cut)), x in pairs]
            yield inputs

    def _load_features(self, samples: Sequence[Sample], cuts: Cuts) -> Iterator[list[Tensor]]:
        """Yield the features of the branches in `cuts`, a batch at a time. A training photo is
        taken in its first view if views are cached."""
        use_cache, train = self.learner.phase.cached_views > 0, set(map(id, self.dataset.train))
        numbers = (0 if use_cache and id(sample) in train else PLAIN_VIEW for sample in samples)
        views = list(zip(self.loader.get_indices(samples).tolist(), numbers, strict=True))
        size = EVALUATION_BATCH_SIZE
        plan = [views[start : start + size] for start in range(0, len(views), size)]
        self.modules.eval()
        for inputs in self._load_batches(plan, cuts):
            with torch.no_grad(), self.accelerator.autocast():
                pairs = zip(cuts.values(), inputs, strict=True)
                features = [branch(x, cut) for (branch, cut), x in pairs]
            yield [x.float() for x in features]

    def _report_step(self, step: int, loss: Tensor | None, force: bool) -> None:
        if force or time.monotonic() - self.last_report >= REPORT_SECONDS:
            self.last_report = time.monotonic()
            value = None if loss is None else loss.item()
            if not math.isfinite(value or 0):
                raise LeafLensError("The loss is no longer finite. Lower the learning rate.")
            position = {"kind": "step", "step": step, "steps": self.total_steps}
            self.on_event(position | {"loss": value, "alpha": self.network.get_alpha()})

    @torch.no_grad()
    def _report_epoch(self, index: int, epoch: int, step: int, losses: list[Tensor]) -> None:
        learner, samples = self.learner, self.dataset.validation
        targets = torch.from_numpy(self.dataset.get_targets(samples)).to(self.device)
        batches, alone_batches, shares = [], [], None
        for features in self._load_features(samples, learner.cuts):
            if learner.phase.linear_probe:
                pairs = zip(learner.cuts, features, strict=True)
                alone_batches.append(torch.stack([learner.probes[n](x) for n, x in pairs]))
                batches.append(alone_batches[-1].mean(0))
            else:
                rows = torch.eye(len(features), device=self.device).split(1)
                alone_batches.append(torch.stack([self.network.head(features, r) for r in rows]))
                batches.append(self.network.head(features))
                shares = shares or self._compute_shares(features, targets)
        logits = torch.cat(batches)
        is_correct = (logits.argmax(1) == targets).cpu().numpy()
        alone = (torch.cat(alone_batches, 1).argmax(2) == targets).float().mean(1).tolist()
        sources = np.array([sample.source for sample in samples])
        self.on_event(
            {
                "kind": "epoch",
                "phase": learner.phase.name,
                "epoch": sum(phase.epochs for phase in self.recipe.phases[:index]) + epoch + 1,
                "epochs": sum(phase.epochs for phase in self.recipe.phases),
                "step": step,
                "loss": torch.stack(losses).mean().item(),
                "validation_loss": cross_entropy(logits, targets).item(),
                "accuracy": float(is_correct.mean()),
                "by_set": {
                    str(s): float(is_correct[sources == s].mean()) for s in np.unique(sources) if s
                },
                "alone": dict(zip(learner.cuts, alone, strict=True)),
                "shares": shares,
            }
        )

    def _compute_shares(self, features: list[Tensor], targets: Tensor) -> dict[str, float]:
        """Return each branch's Shapley share of the true class's log-odds, over one batch."""
        rows = torch.from_numpy(list_coalitions(len(features))).to(self.device)
        with self.accelerator.autocast():
            logits = torch.stack([self.network.head(features, row[None]) for row in rows], 1)
        values = compute_mean_shares(logits.float().cpu().numpy(), targets[: len(logits)].tolist())
        return dict(zip(self.learner.cuts, values, strict=True))

    def _save_checkpoint(
        self, index: int, epoch: int, average: nn.Module | None, optimiser: torch.optim.Optimizer
    ) -> None:
        start = time.monotonic()
        if (
            self.checkpoint_path
            and start >= self.next_checkpoint
            and self.accelerator.is_main_process
        ):
            state = self.modules.state_dict(keep_vars=True)
            weights = {k: v for k, v in state.items() if id(v) in self.changed_tensor_ids}
            averages, moments = average.state_dict() if average else {}, optimiser.state_dict()
            checkpoint = Checkpoint(index, epoch, weights, averages, moments["state"])
            save_checkpoint(self.checkpoint_path, checkpoint, self.run_ids[0])
            pause = (time.monotonic() - start) / CHECKPOINT_OVERHEAD
            self.next_checkpoint = start + max(CHECKPOINT_SECONDS, pause)


def _advance_scheduler(scheduler: torch.optim.lr_scheduler.LRScheduler, step_count: int) -> None:
    with warnings.catch_warnings(action="ignore"):  # It warns if no optimiser step came first.
        for _ in range(step_count):
            scheduler.step()


def _count_repeats(dataset: Dataset, recipe: Recipe, phase: Phase) -> np.ndarray:
    """Return how often an epoch of `phase` shows each training photo: (N,)."""
    if phase.references_only:
        references = set(map(id, select_references(dataset)))
        return np.array([float(id(sample) in references) for sample in dataset.train])
    counts = Counter((sample.source, sample.label) for sample in dataset.train)
    median = float(np.median(list(counts.values())))
    boosts = {key: min(4, max(1, median / n)) if recipe.balance else 1 for key, n in counts.items()}
    return np.array([s.repeat * boosts[s.source, s.label] for s in dataset.train])
