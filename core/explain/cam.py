"""Class activation maps at any stage of any branch."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..inference.predictor import StageGradients
from ..models.config import Model
from ..networks.registry import BRANCH_SPECS, BranchSpec
from .colours import compute_robust_peak
from .explainer import Attribution, Explainer, declare_option
from .segments import get_map_size, resize_map
from .subject import Subject

DEFAULT_STAGES = "usual"
ALL_STAGES = "fused"
OPPOSING_WEIGHT = 0.05
"""A branch with a negative Shapley value keeps this fraction of its magnitude."""

Formula = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From an activation and its gradient, each (C, h, w), to a map before its ReLU, (h, w)."""
StageMaps = dict[str, dict[str, np.ndarray]]
"""By branch and stage: float32, (h, w) at the stage's own resolution, not rescaled."""


def _list_branches(model: Model, options: "CamOptions") -> dict[str | None, str]:
    return {None: "All together"} | {name: name for name in model.config.branches}


def _list_stages(model: Model, options: "CamOptions") -> dict[str, str]:
    own = BRANCH_SPECS[options.branch].cam_stages if options.branch else ()
    fusions = {DEFAULT_STAGES: "The most faithful stages", ALL_STAGES: "All stages fused"}
    return fusions | {name: name for name in own}


@dataclass(frozen=True)
class CamOptions:
    branch: str | None = declare_option(
        None, "Branch", "One branch, not all together.", list_choices=_list_branches
    )
    stage: str = declare_option(
        DEFAULT_STAGES,
        "Stage",
        "usual, fused (all stages), or a stage of the chosen branch. Early stages are finer.",
        list_choices=_list_stages,
    )


def compute_stage_maps(gradients: StageGradients, formula: Formula) -> StageMaps:
    maps: StageMaps = {}
    for (name, stage), (activation, gradient) in gradients.items():
        maps.setdefault(name, {})[stage] = np.maximum(formula(activation[0], gradient[0]), 0)
    return maps


def combine_maps(
    maps: StageMaps, shapley: Mapping[str, float], size: tuple[int, int], options: CamOptions
) -> np.ndarray:
    """Return one map of `size` (width, height): the sum over the chosen branches, each scaled so
    that its mean is its Shapley value. A fusion uses all the stages in `maps`."""
    total = np.zeros(size[::-1], np.float32)
    for name in [options.branch] if options.branch else maps:
        stages = maps[name]
        heat = (
            resize_map(stages[options.stage], size)
            if options.stage in stages
            else fuse_stages(list(stages.values()), size)
        )
        strength = max(shapley[name], -OPPOSING_WEIGHT * shapley[name])
        total += heat * np.float32(strength / max(float(heat.mean()), 1e-30))
    return total


def fuse_stages(maps: list[np.ndarray], size: tuple[int, int]) -> np.ndarray:
    """Return the paper's fusion: all stages but the last are lifted by tanh(2·M / max M), each
    is scaled to 0-1, and the largest value at each position is kept. A transformer's stages, which
    have one resolution, are averaged instead, each over its own mean."""
    if len(maps) > 1 and len({m.shape for m in maps}) == 1:
        return resize_map(np.mean([m / max(float(m.mean()), 1e-30) for m in maps], 0), size)
    scaled = [_rescale(np.tanh(2 * _rescale(m))) for m in maps[:-1]] + [_rescale(maps[-1])]
    return np.max([resize_map(m, size) for m in scaled], 0)


def _rescale(values: np.ndarray) -> np.ndarray:
    lowest = values.min()
    return (values - lowest) / max(float(values.max() - lowest), 1e-30)


def create_cam_explainer(
    name: str,
    title: str,
    summary: str,
    formula: Formula,
    list_default_stages: Callable[[BranchSpec], tuple[str, ...]],
    **details: Any,
) -> Explainer[CamOptions, StageMaps]:
    """Return the explainer of `formula`. `details` are further fields of `Explainer`."""

    def compute_maps(subject: Subject, options: CamOptions) -> Iterator[StageMaps]:
        is_default = options.stage == DEFAULT_STAGES
        stages = {
            spec.name: list_default_stages(spec) if is_default else spec.cam_stages
            for spec in subject.list_branch_specs()
        }
        yield compute_stage_maps(subject.compute_gradients(stages), formula)

    return Explainer(
        name=name,
        title=title,
        summary=summary,
        options_type=CamOptions,
        get_defaults=lambda model: CamOptions(),
        compute=compute_maps,
        get_cache_key=lambda subject, options: (subject.label, options.stage == DEFAULT_STAGES),
        attribute=_build_attribution,
        is_signed=False,
        is_slow=False,
        library="numpy",
        **details,
    )


def _build_attribution(maps: StageMaps, subject: Subject, options: CamOptions) -> Attribution:
    heat = combine_maps(maps, subject.shapley, get_map_size(subject.photo), options)
    if name := options.branch:
        note = f"The {name} branch, on its own colour scale: {subject.format_strength(name)}."
    else:
        note = f"Together the branches add {sum(subject.shapley.values()):+z.2f} log-odds."
    return Attribution(heat, compute_robust_peak(heat), note=note)
