"""A model's weights as torch modules."""

import threading
from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar
from weakref import WeakValueDictionary

import torch
from safetensors import SafetensorError
from torch import nn

from ..features.cdc import convert_weights, to_cdc_weight
from ..networks.branch import Branch, build_branch
from ..networks.fusion import FusionNetwork, build_head
from ..networks.heads import Head
from ..networks.registry import BRANCH_SPECS
from .config import CLASSIFIER_HEAD, Model, create_damage_error
from .serialisation import deserialise_weights

Module = TypeVar("Module", bound=nn.Module)

_shared_branches: WeakValueDictionary[tuple[str, str], Branch] = WeakValueDictionary()
_load_lock = threading.Lock()


def load_branch(model: Model, name: str) -> Branch:
    spec = BRANCH_SPECS[name]
    return _load_part(model, name, lambda: build_branch(spec))


def load_head(model: Model) -> Head:
    return _load_part(model, CLASSIFIER_HEAD, lambda: build_head(model.config.network))


def load_network(
    model: Model, branch_loader: Callable[[Model, str], Branch] = load_branch
) -> FusionNetwork:
    """Return the network in fp32 on the CPU, frozen and in evaluation mode."""
    branches = {name: branch_loader(model, name) for name in model.config.branches}
    return FusionNetwork(branches, load_head(model)).eval()


@lru_cache(maxsize=4)
def get_shared_network(model: Model) -> FusionNetwork:
    """Return a cached network that callers must not modify. Models share equal branches."""
    with _load_lock:
        return load_network(model, _get_shared_branch)


def _get_shared_branch(model: Model, name: str) -> Branch:
    key = (name, model.config.backbones[name])
    if (branch := _shared_branches.get(key)) is None:
        # The photos' memory format; otherwise every convolution would first copy its weights.
        branch = load_branch(model, name).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        _shared_branches[key] = branch
    return branch


def _load_part(model: Model, part: str, build: Callable[[], Module]) -> Module:
    with torch.device("meta"):  # Skips random initialisation.
        module = build()
    try:
        weights, expected = deserialise_weights(model.read_part(part)), module.state_dict()
        for name, tensor in weights.items():
            if tensor.dtype != expected[name].dtype or not tensor.isfinite().all():
                raise ValueError(f"{name} is not finite, or not {expected[name].dtype}")
        module.load_state_dict(weights, assign=True)
    except (SafetensorError, RuntimeError, KeyError, ValueError) as error:
        cause = f"'{part}' does not hold finite weights of this network"
        raise create_damage_error(model.name, cause) from error
    convert_weights(module, to_cdc_weight)
    return module.eval().requires_grad_(False)
