"""Finding, writing and deleting models, and the backbones that stored models share."""

import hashlib
import os
import shutil
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from functools import cache
from pathlib import Path

import msgspec
from filelock import FileLock

from ..errors import LeafLensError
from ..io.directories import is_system_file
from ..io.escaping import make_unique_name, sanitize_filename
from ..networks.registry import BRANCH_SPECS
from ..system.atomic import get_temporary_path, stage_directory, write_atomically
from ..system.paths import (
    SHIPPED_MODELS_DIRECTORY,
    create_home_directory,
    get_home_directory,
    list_workspaces,
)
from .card import format_model_card
from .config import (
    BACKBONES_DIRECTORY,
    CARD_FILE,
    CONFIG_FILE,
    Model,
    ModelConfig,
    Role,
    get_backbone_path,
)
from .reader import read_model

ModelChoice = Model | str | os.PathLike[str]


def get_models_directory(workspace: Path | None = None) -> Path:
    """Return the directory of a user's models. A workshop visitor has their own `workspace`."""
    return (workspace or get_home_directory()) / "models"


@cache
def list_shipped_models(role: Role = "diagnosis") -> list[Model]:
    """Return the shipped models of a role, by name."""
    paths = sorted(SHIPPED_MODELS_DIRECTORY.glob(f"*/{CONFIG_FILE}"))
    return [model for path in paths if (model := read_model(path.parent)).config.role == role]


def list_models(workspace: Path | None = None) -> tuple[list[Model], dict[Path, str]]:
    """Return the shipped and stored models, and the error for each unreadable directory."""
    models, errors = list(list_shipped_models()), {}
    for directory in _list_stored_directories(workspace):
        try:
            models.append(read_model(directory))
        except LeafLensError as error:
            errors[directory] = str(error)
    return models, errors


def find_model(choice: ModelChoice) -> Model:
    """Return a model by name or directory. A shipped name precedes a directory of that name."""
    if isinstance(choice, Model):
        return choice
    if isinstance(choice, str) and choice == sanitize_filename(choice):
        if shipped := [model for model in list_shipped_models() if model.name == choice]:
            return shipped[0]
        for directory in (Path(choice), get_models_directory() / choice):
            if (directory / CONFIG_FILE).is_file():
                return read_model(directory)
    if os.path.isdir(choice):
        return read_model(Path(choice))
    if Path(choice).is_absolute():
        raise LeafLensError(f"There is no model at {choice}.")
    names = ", ".join(model.name for model in list_models()[0])
    raise LeafLensError(f"No model '{choice}'. Give a model's directory, or one of: {names}.")


def find_shipped_model(branch: str) -> Model:
    """Return the shipped model of the architecture that `branch` belongs to."""
    architecture = BRANCH_SPECS[branch].architecture
    return next(m for m in list_shipped_models() if m.config.architecture == architecture)


def is_shipped(model: Model) -> bool:
    return model.directory.parent == SHIPPED_MODELS_DIRECTORY.resolve()


def choose_model_directory(name: str, workspace: Path | None = None) -> Path:
    """Return an unused directory in the store, named `name` or `name` with a number."""
    parent = get_models_directory(workspace)
    taken = {model.name for model in list_shipped_models()} | {p.name for p in parent.glob("*")}
    return parent / make_unique_name(sanitize_filename(name), taken)


def add_parts(config: ModelConfig, parts: Mapping[str, bytes]) -> ModelConfig:
    """Return `config` with the hashes of `parts`, which are keyed by branch or head name."""
    hashes = {part: hashlib.sha256(content).hexdigest() for part, content in parts.items()}
    backbones = {part: hashes.pop(part) for part in config.branches if part in hashes}
    return msgspec.structs.replace(
        config, backbones=config.backbones | backbones, heads=config.heads | hashes
    )


def serialise_model(
    name: str, config: ModelConfig, parts: Mapping[str, bytes]
) -> dict[Path, bytes]:
    """Return the files of a model directory by relative path: `parts`, configuration and card."""
    config = add_parts(config, parts)
    files = {
        get_backbone_path(Path(), config.backbones[part])
        if part in config.backbones
        else Path(f"{part}.safetensors"): content
        for part, content in parts.items()
    }
    return files | {
        Path(CONFIG_FILE): msgspec.json.format(msgspec.json.encode(config), indent=1) + b"\n",
        Path(CARD_FILE): format_model_card(name, config).encode(),
    }


def write_model(
    directory: Path,
    config: ModelConfig,
    parts: Mapping[str, bytes],
    share_backbones: bool = False,
) -> Model:
    """Write a new model directory atomically.

    share_backbones: keep the backbones in the home's store. Otherwise the directory holds them,
    and opens anywhere.
    """
    config = add_parts(config, parts)
    own_parts = {p: c for p, c in parts.items() if not (share_backbones and p in config.backbones)}
    with _lock_store() if share_backbones else nullcontext(), stage_directory(directory) as staging:
        for part in parts.keys() - own_parts.keys():
            _store_backbone(config.backbones[part], parts[part])
        for path, content in serialise_model(directory.name, config, own_parts).items():
            (staging / path).parent.mkdir(exist_ok=True)
            write_atomically(staging / path, content)
    return read_model(directory)


def delete_model(directory: Path, workspace: Path | None = None) -> None:
    """Delete one of the workspace's models, and the stored backbones that no model names."""
    if directory.parent.resolve() != get_models_directory(workspace).resolve():
        raise LeafLensError(f"'{directory.name}' is not one of your own models.")
    with _lock_store():
        shutil.rmtree(directory.rename(get_temporary_path(directory)), ignore_errors=True)
        # As text, so that a damaged model, or one of a later format, keeps its backbones.
        configs = [
            path.read_bytes()
            for owner in list_workspaces()
            for model_directory in _list_stored_directories(owner)
            for path in model_directory.rglob(CONFIG_FILE)
        ]
        for path in get_home_directory().glob(f"{BACKBONES_DIRECTORY}/*.safetensors"):
            if not any(path.stem.encode() in config for config in configs):
                path.unlink()


def _list_stored_directories(workspace: Path | None) -> list[Path]:
    paths = get_models_directory(workspace).glob("*")
    return sorted(path for path in paths if path.is_dir() and not is_system_file(path.name))


def _lock_store() -> FileLock:
    return FileLock(create_home_directory() / "store.lock")


def _store_backbone(sha256: str, content: bytes) -> None:
    """A shipped backbone is stored too, since a later release may replace it. A hard link
    takes no space where the file system allows one."""
    path = get_backbone_path(get_home_directory(), sha256)
    path.parent.mkdir(exist_ok=True)
    with suppress(OSError):
        os.link(get_backbone_path(SHIPPED_MODELS_DIRECTORY, sha256), path)
    if not path.is_file() or path.read_bytes() != content:
        write_atomically(path, content)


def get_model_reference(model: Model) -> str:
    """Return what finds `model` again from a job, also after the install has moved."""
    return model.name if is_shipped(model) else str(model.directory)
