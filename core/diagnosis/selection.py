"""Which models may answer, and the one function that selects the model of a verdict."""

import unicodedata
from dataclasses import dataclass

from ..errors import LeafLensError
from ..inference.leaf_heads import get_head
from ..inference.predictor import get_predictor
from ..models.config import Model
from ..models.leaf_heads import load_leaf_heads_config
from ..models.store import ModelChoice, find_model, list_shipped_models
from ..taxonomy.catalog import find_crop
from ..taxonomy.labels import Label
from .quality import get_gate


@dataclass(frozen=True)
class ModelSet:
    """The model that reads every photo, and specialists that take over for their crops."""

    general: Model
    specialists: tuple[Model, ...] = ()

    def resolve_crop(self, crop: str | None) -> str | None:
        """Return `crop` as the models spell it; None for None or `auto`."""
        spelling = (crop or "auto").strip().lower()
        if spelling in self.general.crops:
            return spelling
        if spelling == "auto":
            return None
        if (known := find_crop(spelling)) and known.name in self.general.crops:
            return known.name
        raise LeafLensError(
            f"'{self.general.name}' does not cover '{crop}'. "
            f"It covers: {', '.join(self.general.crops)}."
        )

    def find_label(self, name: str) -> Label:
        """Return a class by its label, in any case."""
        for label in self.general.config.labels:
            if unicodedata.normalize("NFC", name).casefold() == label.name.casefold():
                return label
        raise LeafLensError(
            f"'{self.general.name}' has no class '{name}'. "
            "`leaflens models --format jsonl` lists its labels."
        )

    def select_model(self, crop: str | None) -> Model:
        """Return the model that answers for `crop`."""
        return next((model for model in self.specialists if crop in model.crops), self.general)

    def warm_up(self) -> None:
        """Load the graphs that the first photo would wait for."""
        for model in (self.general, get_gate(), *self.specialists):
            get_predictor(model, int8=True).warm_up()
        list(map(get_head, load_leaf_heads_config().heads))


def resolve_models(choice: ModelSet | ModelChoice | None) -> ModelSet:
    """Return the chosen model alone or, for None, the shipped ones: the model with the most
    crops is the general one."""
    if choice is None:
        general, *specialists = sorted(list_shipped_models(), key=lambda model: -len(model.crops))
        return ModelSet(general, tuple(specialists))
    return choice if isinstance(choice, ModelSet) else ModelSet(find_model(choice))
