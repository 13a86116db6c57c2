"""Recipes are data, kept in `recipes.toml`. This module defines their fields."""

import math
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from ..data.augmentation_config import Augmentation
from ..errors import LeafLensError
from ..models.config import Role
from ..networks.config import HeadType

ANY_BRANCH = "*"


class Phase(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A stretch of training with one optimiser and one set of unfrozen stages."""

    name: str
    epochs: int
    batch_size: int
    learning_rate: float
    unfreeze_from: dict[str, str] = {}
    """By branch, or `*` for the others: the first stage that is trained. `first` and `tuning`
    name each branch's own. A branch with no pretrained weights is always trained."""
    linear_probe: bool = False
    """Train each branch independently, under a linear probe, and not the head."""
    branches: tuple[str, ...] = ()
    """With `linear_probe`: train only these."""
    patch_keep_ratio: float = 1.0
    """With `linear_probe`: the fraction of a transformer's patches that a step sees after its
    frozen stages. It must leave a square number."""
    references_only: bool = False
    """Train only on the photos of `select_references`."""
    cached_views: int = 0
    """Run the frozen stages once on this many views of a photo, and cache the result. A photo
    that an epoch shows several times gets as many times more."""
    cache_at: dict[str, str] = {}
    """Like `unfreeze_from`: an earlier stage at which to cache, so that phases share the cache."""
    cache_budget: int = 0
    """Use fewer views a photo where they would number more than this in all."""
    logit_adjustment: bool = False
    """Learn as if the classes were equally common (Menon et al. 2021)."""
    epoch_decay: float | None = None
    """The factor on the learning rate after each epoch; None for a warm-up and a cosine."""
    warmup: float = 0.05
    """The fraction of the steps that warm up."""
    backbone_lr_scale: dict[str, float] = {}
    """By branch, or `*`: the learning rate of its last stage, as a fraction of the phase's."""
    layer_decay: dict[str, float] = {}
    """By branch, or `*`: the learning rate of each stage, as a fraction of the next one's."""
    alpha_lr_scale: float = 1.0
    weight_decay: float = 0.0
    label_smoothing: float = 0.0
    branch_dropout: float = 0.0
    ema_span: float = 0.0
    """End on a moving average of the weights, over about this fraction of the phase."""

    def get_view_count(self, photo_count: int) -> int:
        """Return how many views of each photo are cached; 0 for none."""
        affordable = max(1, self.cache_budget // photo_count) if self.cache_budget else math.inf
        return int(min(self.cached_views, affordable))


class Recipe(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    name: str
    summary: str
    phases: tuple[Phase, ...]
    augmentation: Augmentation = Augmentation()
    architecture: str | None = None
    """Set where the recipe is for one architecture, which it trains from pretrained backbones."""
    branches: tuple[str, ...] | None = None
    input_size: int | None = None
    head_type: HeadType = "shortcut"
    balance: bool = False
    """Show the photos of small classes more often."""
    sources: str | None = None
    """The key under which manifests list the sets to read; None if the data is one set."""
    holdout: tuple[str, ...] = ()
    """Sets that a first run leaves out. Its outputs on them calibrate a second run, which goes on
    from its weights with all the sets."""
    base: str | None = None
    """A recipe that is run first, to give the model to start from, unless one is named."""
    int8_cache: bool = False
    """On a CPU, run the frozen stages in int8. That takes an export, so pays only on large sets."""
    role: Role = "diagnosis"
    is_shipped: bool = False
    """Whether `leaflens rebuild` runs it."""


@cache
def load_recipes() -> dict[str, Recipe]:
    tables = msgspec.toml.decode(Path(__file__).with_name("recipes.toml").read_bytes())
    return {name: msgspec.convert({"name": name} | table, Recipe) for name, table in tables.items()}


def find_recipe(name: str, architecture: str) -> Recipe:
    """Return a recipe by name. `paper` is the recipe of the architecture's own paper."""
    recipe = load_recipes().get(f"paper-{architecture}" if name == "paper" else name)
    if recipe is None:
        raise LeafLensError(f"No recipe '{name}'. Choose from: paper, {', '.join(load_recipes())}.")
    return recipe


def get_for_branch(values: Mapping[str, Any], branch: str, default: Any = None) -> Any:
    """Return a branch's entry in one of a phase's tables."""
    return values.get(branch, values.get(ANY_BRANCH, default))


def adjust_recipe(
    recipe: Recipe, epochs: int | None = None, rate: float | None = None, batch: int | None = None
) -> Recipe:
    """Return `recipe` with another total of epochs, first learning rate or batch size. The phases
    keep their proportions."""
    if (epochs is not None and epochs < 1) or (batch is not None and batch < 2):
        raise LeafLensError("Training needs at least 1 epoch, and at least 2 photos in a batch.")
    if rate is not None and not 0 < rate <= 1:
        raise LeafLensError(f"The learning rate must be above 0 and at most 1; got {rate}.")
    total, first_rate = sum(p.epochs for p in recipe.phases), recipe.phases[0].learning_rate
    phases = tuple(
        msgspec.structs.replace(
            phase,
            epochs=max(1, round(phase.epochs * (epochs or total) / total)),
            learning_rate=phase.learning_rate * (rate or first_rate) / first_rate,
            batch_size=batch or phase.batch_size,
        )
        for phase in recipe.phases
    )
    return msgspec.structs.replace(recipe, phases=phases)


def limit_views(recipe: Recipe, view_count: int) -> Recipe:
    """Return `recipe` with `view_count` cached views of each photo in place of fresh ones."""
    if view_count < 1:
        raise LeafLensError(f"Each photo needs at least 1 view; got {view_count}.")
    changes = {"cached_views": view_count, "cache_at": recipe.phases[-1].unfreeze_from}
    phases = tuple(msgspec.structs.replace(p, cache_budget=0, **changes) for p in recipe.phases)
    return msgspec.structs.replace(recipe, phases=phases)
