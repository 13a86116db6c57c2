"""ONNX Runtime sessions: graphs without weights, bound to a model's."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from weakref import WeakValueDictionary

import numpy as np
import onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument
from safetensors import SafetensorError

from ..models.config import CLASSIFIER_HEAD, Model, create_damage_error
from ..models.tensors import SCALE_SUFFIX, Weights, dequantise_weights, load_weights
from ..networks.registry import BRANCH_SPECS
from ..system.threads import CPU_COUNT
from .graph_store import Variant, get_graph_name, load_graph

onnxruntime.disable_telemetry_events()

RANGES_INPUT = "activation_ranges"
CLASS_AXIS = "classes"
INT8_PROBE_GRAPH = Path(__file__).with_name("int8_probe.onnx")
"""One MatMulInteger, uint8 (8, 64) by int8 (64, 16). A file, so that onnx is never imported."""


@dataclass(frozen=True)
class BoundGraph:
    """A part of a model, ready to run. Thread-safe."""

    session: onnxruntime.InferenceSession
    input_weights: Weights
    """The weights that the graph takes as inputs, as a classifier and gradient graphs do."""

    def run(self, inputs: Mapping[str, np.ndarray]) -> list[np.ndarray]:
        return self.session.run(None, {**inputs, **self.input_weights})


_graphs: WeakValueDictionary[tuple[object, ...], BoundGraph] = WeakValueDictionary()
_locks: dict[tuple[object, ...], threading.Lock] = {}


def is_quantised(model: Model, branch: str) -> bool:
    """Return whether `branch` can run in int8."""
    kind = BRANCH_SPECS[branch].quantisation
    return kind == "dynamic" or kind == "static" and branch in model.config.activation_ranges


def get_graph(model: Model, part: str, variant: Variant) -> BoundGraph:
    """Return a branch or the classifier. Models with the same weights share it."""
    content = model.read_part(part)  # Another model's session must not hide a damaged file.
    config, name = model.config, get_graph_name(model.config.network, part, variant)
    ranges = config.activation_ranges.get(part) if variant == "int8" else None
    key = (name, config.part_hashes[part], ranges, part == CLASSIFIER_HEAD and len(config.labels))
    with _locks.setdefault(key, threading.Lock()):
        if (graph := _graphs.get(key)) is None:
            template = load_graph(model, name)
            with _report_damage(model, part):
                graph = _graphs[key] = _bind_weights(template, content, model, part, variant)
    return graph


def create_session(
    graph: bytes,
    weights: Mapping[str, np.ndarray],
    thread_count: int = 1,
    class_count: int | None = None,
) -> onnxruntime.InferenceSession:
    """weights: the values of the graph's external initializers, which the session copies."""
    options = onnxruntime.SessionOptions()
    values = [onnxruntime.OrtValue.ortvalue_from_numpy(x) for x in weights.values()]
    if weights:
        options.add_external_initializers(list(weights), values)
    if class_count:
        options.add_free_dimension_override_by_name(CLASS_AXIS, class_count)
    options.intra_op_num_threads, options.log_severity_level = thread_count, 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # Weights then bypass the arena, which grows by doubling.
    options.add_session_config_entry("session.use_device_allocator_for_initializers", "1")
    if any(x.dtype == np.int8 for x in weights.values()) and _has_int8_overflow():
        options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"], enable_fallback=0)


@cache
def is_int8_faster() -> bool:
    """Without VNNI the exact int8 products have only AVX2 kernels, which AVX-512's fp32 outruns."""
    extensions = np.show_config(mode="dicts")["SIMD Extensions"].get("found", ())
    return not ({"AVX512F", "X86_V4"} & set(extensions) and _has_int8_overflow())


def _bind_weights(
    graph: bytes, content: bytes, model: Model, part: str, variant: Variant
) -> BoundGraph:
    weights = load_weights(content)
    if variant == "int8":
        if ranges := model.config.activation_ranges.get(part):
            if any(low > 0 or high <= 0 for low, high in ranges):
                raise ValueError(f"an activation range of {part} does not include 0")
            weights[RANGES_INPUT] = np.array(ranges, np.float32)
        return BoundGraph(create_session(graph, weights), {})
    # A transformer in fp32 mostly runs alone, while the other cores are idle.
    is_multithreaded = part != CLASSIFIER_HEAD and BRANCH_SPECS[part].has_tokens
    thread_count = min(CPU_COUNT, 4) if is_multithreaded else 1
    if variant == "fp32" and part != CLASSIFIER_HEAD:
        return BoundGraph(create_session(graph, dequantise_weights(weights), thread_count), {})
    session = create_session(graph, {}, thread_count, len(model.labels))
    shapes = {
        x.name: tuple(x.shape) for x in session.get_inputs() if x.name not in _list_inputs(model)
    }
    used = {k: x for k, x in weights.items() if k.removesuffix(SCALE_SUFFIX) in shapes}
    used = dequantise_weights(used)
    if {name: x.shape for name, x in used.items()} != shapes:
        raise ValueError(f"the weights of {part} must have the shapes {shapes}")
    return BoundGraph(session, used)


def _list_inputs(model: Model) -> tuple[str, ...]:
    """Return the names of the inputs that are not weights, in any of the model's graphs."""
    return (*model.config.branches, "present", "class_weights", "cam_input", "feature_gradient")


@contextmanager
def _report_damage(model: Model, part: str) -> Iterator[None]:
    try:
        yield
    except (SafetensorError, KeyError, ValueError, Fail, InvalidArgument) as error:
        cause = f"'{part}' does not hold finite weights of this network"
        raise create_damage_error(model.name, cause) from error


@cache
def _has_int8_overflow() -> bool:
    """Return whether the fastest int8 products saturate here, as on x86 without VNNI."""
    extremes = {"a": np.full((8, 64), 255, np.uint8), "b": np.full((64, 16), 127, np.int8)}
    sums = onnxruntime.InferenceSession(INT8_PROBE_GRAPH.read_bytes()).run(None, extremes)[0]
    return bool((sums != 64 * 255 * 127).any())
