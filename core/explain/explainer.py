"""The contract of an explanation method, from which the page and the command get its options."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Generic, TypeVar, cast

import numpy as np

from ..errors import LeafLensError
from ..models.config import Model
from ..system.imports import import_serially
from .subject import Subject

Options = TypeVar("Options")
State = TypeVar("State")


@dataclass(frozen=True)
class OptionSpec:
    """How one field of an explainer's options is offered and checked."""

    title: str
    help: str
    bounds: tuple[int, int] | None = None
    """The inclusive range of an integer."""
    page_maximum: int | None = None
    """A lower maximum for the page, where visitors share the processor."""
    scales_with: str | None = None
    """Another integer option. Where that is above its default, this one's default is as well."""
    list_choices: Callable[[Model, Any], Mapping[Any, str]] | None = None
    """Returns the titles of the allowed values, given the model and the other options."""


def declare_option(default: Any, title: str, help: str, **details: Any) -> Any:
    """Declare a field of an options dataclass. `details` are fields of `OptionSpec`."""
    return field(default=default, metadata={"spec": OptionSpec(title, help, **details)})


@dataclass(frozen=True)
class Attribution:
    """A map of the evidence for one class."""

    values: np.ndarray
    """float32, (height, width) of `get_map_size`, spanning the subject's `photo`."""
    peak: float
    """The magnitude that gets the strongest colour."""
    progress: float = 1.0
    note: str = ""
    """A sentence on the size of the values, which the colours do not show."""
    segments: np.ndarray | None = None
    """int, like `values`: the superpixel of each pixel, if the method has any."""
    weights: np.ndarray | None = None
    """One value a superpixel."""
    r2: float | None = None


@dataclass(frozen=True, kw_only=True)
class Explainer(Generic[Options, State]):
    name: str
    title: str
    summary: str
    """What its map shows, in a few words."""
    options_type: type[Options]
    """A frozen dataclass whose fields are declared with `declare_option`."""
    get_defaults: Callable[[Model], Options]
    compute: Callable[[Subject, Options], Iterator[State]]
    """The expensive part. It may yield partial states; the last is complete."""
    get_cache_key: Callable[[Subject, Options], Hashable]
    """What a state depends on, besides the photo, the model and the crop."""
    attribute: Callable[[State, Subject, Options], Attribution]
    """The cheap part."""
    is_signed: bool
    is_slow: bool
    """Whether it takes more than about a second."""
    library: str
    """The distribution whose version an explanation records."""
    imports: tuple[str, ...] = ()
    """The slow imports that it makes inside its functions."""
    rank: int = 10
    """Explainers are listed by it, and the first is the default."""

    @property
    def option_specs(self) -> dict[str, OptionSpec]:
        return {item.name: item.metadata["spec"] for item in fields(cast(Any, self.options_type))}

    def check_options(self, values: Mapping[str, Any]) -> None:
        """Raise `LeafLensError` for an unknown option or an integer out of bounds."""
        specs = self.option_specs
        for name, value in values.items():
            if name not in specs:
                raise LeafLensError(
                    f"{self.name} has no option '{name}'. It has: {', '.join(specs)}."
                )
            if (bounds := specs[name].bounds) and not bounds[0] <= value <= bounds[1]:
                raise LeafLensError(
                    f"{self.name} takes {bounds[0]:,} to {bounds[1]:,} {name}; got {value}."
                )

    def derive_defaults(self, model: Model, values: Mapping[str, Any]) -> Options:
        """Return the model's default options, scaled to the `values` that they grow with."""
        defaults = cast(Any, self.get_defaults(model))
        scaled = {
            name: getattr(defaults, name) * values[other] // getattr(defaults, other)
            for name, spec in self.option_specs.items()
            if (other := spec.scales_with) and values.get(other, 0) > getattr(defaults, other)
        }
        return cast(Options, replace(defaults, **scaled))

    def resolve_options(self, model: Model, values: Mapping[str, Any]) -> Options:
        """Return the model's default options with `values` applied and checked."""
        self.check_options(values)
        options = replace(cast(Any, self.derive_defaults(model, values)), **values)
        for name, spec in self.option_specs.items():
            choices = spec.list_choices(model, options) if spec.list_choices else None
            if choices and (value := getattr(options, name)) not in choices:
                allowed = ", ".join(filter(None, choices))
                raise LeafLensError(f"No {name} '{value}' here. Choose from: {allowed}.")
        return cast(Options, options)

    def load_libraries(self) -> None:
        for name in self.imports:
            import_serially(name)
