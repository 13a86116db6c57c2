"""Finding ONNX graphs. They hold no weights, so each serves every model of its architecture.

Those of the shipped models and the built-in recipes are committed. Any other is exported on first
use, and cached.
"""

import hashlib
import subprocess
import sys
import zlib
from functools import cache
from pathlib import Path
from typing import Literal

import msgspec
from filelock import FileLock

from ..errors import LeafLensError
from ..models.config import CLASSIFIER_HEAD, Model
from ..networks.config import NetworkConfig
from ..networks.registry import HOG_FUSION
from ..system.atomic import write_atomically
from ..system.paths import PROJECT_DIRECTORY, create_home_directory, get_home_directory
from ..system.processes import start_module

GRAPHS_DIRECTORY = Path(__file__).with_name("graphs")
EXPORTER_SOURCES = (
    "features/*.py",
    "networks/**/*.py",
    "models/serialisation.py",
    "inference/export.py",
    "inference/quantisation.py",
    "inference/tracing.py",
)

Variant = Literal["fp32", "int8", "gradients"]


def get_graph_name(network: NetworkConfig, part: str, variant: Variant) -> str:
    """Return a name that holds all that the graph of a branch or of the classifier depends on."""
    if part != CLASSIFIER_HEAD:
        return f"{part}-{network.input_size}-{variant}"
    has_flat_features = network.architecture == HOG_FUSION  # Then the input size changes nothing.
    kind = HOG_FUSION if has_flat_features else f"{network.head_type}-{network.input_size}"
    return f"{part}-{kind}-{'-'.join(network.branches)}-{variant}"


def get_committed_path(name: str) -> Path:
    return GRAPHS_DIRECTORY / f"{name}.onnx"


def get_cache_path(name: str) -> Path:
    return get_home_directory() / "cache" / f"{name}.{_hash_exporter()}.graph"


def write_graph(name: str, graph: bytes) -> None:
    write_atomically(get_cache_path(name), graph + _compute_checksum(graph))


def read_graph(name: str) -> bytes | None:
    """Return a committed or cached graph; None if it is missing, truncated or damaged."""
    if (path := get_committed_path(name)).is_file():
        return path.read_bytes()
    try:
        content = get_cache_path(name).read_bytes()
    except OSError:
        return None
    return content[:-4] if content[-4:] == _compute_checksum(content[:-4]) else None


def load_graph(model: Model, name: str) -> bytes:
    """Return one of the model's graphs. A miss exports all that it lacks, in a subprocess: the
    exporter is not thread-safe, and this process need not import torch."""
    if graph := read_graph(name):
        return graph
    directory = create_home_directory("cache")
    with FileLock(directory / "export.lock"):
        if not read_graph(name):
            print("Preparing a model for its first use...", file=sys.stderr, flush=True)
            for path in directory.glob("*.graph"):
                if _hash_exporter() not in path.name:
                    path.unlink(missing_ok=True)
            run_exporter(model)
        if graph := read_graph(name):
            return graph
    raise LeafLensError(f"The graph {name} was exported, but {directory} does not hold it.")


def run_exporter(model: Model, output_file: Path | None = None) -> None:
    """Fill the cache for `model`, or write the whole model to `output_file`."""
    network = msgspec.json.encode(model.config.network).decode()
    arguments = [model.directory, output_file] if output_file else [network]
    process = start_module(
        "inference.export", *arguments, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    error_lines = process.communicate()[1].decode(errors="replace").strip().splitlines()
    if process.returncode:
        cause = error_lines[-1] if error_lines else "the exporter was killed"
        raise LeafLensError(f"The model '{model.name}' could not be exported. {cause}")


def _compute_checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(4)


@cache
def _hash_exporter() -> str:
    """Return a hash of the source code that produces a graph."""
    root = PROJECT_DIRECTORY / "core"
    paths = sorted(path for pattern in EXPORTER_SOURCES for path in root.glob(pattern))
    return hashlib.sha256(b"".join(map(Path.read_bytes, paths))).hexdigest()[:16]
