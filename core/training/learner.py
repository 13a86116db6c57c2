"""The part of a network that one phase trains, with its loss, optimiser and schedule."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

import torch
from timm.layers import PatchDropout
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.optim import lr_scheduler

from ..networks.branch import Branch
from ..networks.heads import Head
from .cuda_graphs import run_concurrently
from .feature_loader import Cuts
from .recipes import Phase, get_for_branch


def find_cuts(branches: Mapping[str, Branch], phase: Phase, untrained: Collection[str]) -> Cuts:
    """Return the branches that `phase` runs, each with its first unfrozen stage."""
    cuts = {}
    for name, branch in branches.items():
        if phase.branches and name not in phase.branches:
            continue
        first = get_for_branch(phase.unfreeze_from, name)
        if name in untrained and not branch.spec.backbone:
            first = "first"
        aliases = {"first": branch.stage_names[1], "tuning": branch.spec.tuning_stage}
        cuts[name] = (branch, [*branch.stage_names, None].index(aliases.get(first, first)))
    return cuts


class Learner(nn.Module):
    """Maps activations at the cuts to the loss. Only the modules that learn are its children.

    log_priors: (classes,), added to the logits in the loss.
    """

    def __init__(
        self,
        head: Head,
        probes: nn.ModuleDict,
        cuts: Cuts,
        phase: Phase,
        log_priors: Tensor,
    ) -> None:
        super().__init__()
        self.phase, self.cuts, self.log_priors = phase, cuts, log_priors * phase.logit_adjustment
        self.dropout = PatchDropout(1 - phase.patch_keep_ratio)
        self.probes = {name: probes[name] for name in cuts if phase.linear_probe}
        self.trainable = nn.ModuleDict(
            {
                "top": nn.ModuleList(self.probes.values()) if self.probes else head,
                **{name: branch.stages[cut:] for name, (branch, cut) in cuts.items()},
            }
        )

    def compute_features(self, inputs: Sequence[Tensor]) -> dict[str, Tensor]:
        features = run_concurrently([self.trainable[name] for name in self.cuts], inputs)
        return dict(zip(self.cuts, features, strict=True))

    def forward(self, inputs: Sequence[Tensor], targets: Tensor) -> Tensor:
        """Return the loss of a batch. targets: int64, (N,)."""
        features = self.compute_features([self.dropout(x) if x.ndim == 3 else x for x in inputs])
        if self.phase.linear_probe:
            logits_by_branch = (self.probes[name](x).float() for name, x in features.items())
            losses = [self._compute_label_loss(logits, targets) for logits in logits_by_branch]
            return torch.stack(losses).mean()
        draws = torch.rand(len(targets), len(features), device=targets.device)
        present = (draws >= self.phase.branch_dropout) | (draws == draws.amax(1, keepdim=True))
        logits = self.trainable["top"](list(features.values()), present.float())
        return self._compute_label_loss(logits.float(), targets)

    def create_optimiser(self, untrained: Collection[str], fused: bool) -> torch.optim.Optimizer:
        """Return AdamW, with a parameter group for each learning rate and weight decay."""
        phase = self.phase
        modules: list[tuple[nn.Module, float]] = [(self.trainable["top"], 1.0)]
        for name, (branch, cut) in self.cuts.items():
            is_random = name in untrained and not branch.spec.backbone
            scale = 1.0 if is_random else get_for_branch(phase.backbone_lr_scale, name, 1.0)
            decay = get_for_branch(phase.layer_decay, name, 1.0)
            stages = list(branch.stages)[cut:][::-1]
            modules += [(stage, scale * decay**depth) for depth, stage in enumerate(stages)]
        groups: dict[tuple[float, float], list[nn.Parameter]] = defaultdict(list)
        for module, scale in modules:
            for name, parameter in module.named_parameters():
                boost = phase.alpha_lr_scale if name == "alpha_logits" else 1
                weight_decay = phase.weight_decay if parameter.ndim in (2, 4) else 0
                groups[phase.learning_rate * scale * boost, weight_decay].append(parameter)
        options = [{"params": p, "lr": lr, "weight_decay": wd} for (lr, wd), p in groups.items()]
        return torch.optim.AdamW(options, fused=fused)

    def _compute_label_loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        smoothing = self.phase.label_smoothing
        return cross_entropy(logits + self.log_priors, targets, label_smoothing=smoothing)


def create_scheduler(
    optimiser: torch.optim.Optimizer, phase: Phase, steps_per_epoch: int
) -> lr_scheduler.LRScheduler:
    """Return the phase's schedule, to be stepped after every batch."""
    if phase.epoch_decay is not None:
        return lr_scheduler.StepLR(optimiser, steps_per_epoch, phase.epoch_decay)
    total = phase.epochs * steps_per_epoch
    warmup = max(1, round(phase.warmup * total))
    schedulers = [
        lr_scheduler.LinearLR(optimiser, 0.05, total_iters=warmup),
        lr_scheduler.CosineAnnealingLR(optimiser, max(1, total - warmup)),
    ]
    return lr_scheduler.SequentialLR(optimiser, schedulers, [warmup])
