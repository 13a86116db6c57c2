"""ONNX graphs, derived from the torch modules. `run_exporter` runs this module as a program."""

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import msgspec
import onnx
import torch
from torch import Tensor, nn

from ..errors import LeafLensError
from ..features.cdc import fold_cdc
from ..models.config import CLASSIFIER_HEAD, Model
from ..models.reader import read_model
from ..models.serialisation import serialise_weights
from ..models.tensors import load_weights
from ..models.weights import load_network
from ..networks.branch import Branch, to_grid
from ..networks.config import NetworkConfig
from ..networks.fusion import FusionNetwork, build_network
from ..networks.gradients import find_cam_start, record_stages
from ..networks.heads import Head
from ..system.atomic import write_atomically
from .graph_store import Variant, get_graph_name, read_graph, write_graph
from .quantisation import quantise_graph
from .tracing import export_function, export_module, make_weights_external

TRACED_CLASS_COUNT = 37
"""No other axis of a head has this length."""


class _ModelWrapper(nn.Module):
    """Maps uint8 (N, H, W, 3) to calibrated probabilities, (N, classes)."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.network, self.temperature = load_network(model), model.config.calibration.temperature
        fold_cdc(self.network)

    def forward(self, rgb: Tensor) -> Tensor:
        return (self.network(rgb.permute(0, 3, 1, 2)) / self.temperature).softmax(1)


def export_model(model: Model, path: Path) -> None:
    """Write one file: any number of photos in, probabilities out, labels in the metadata."""
    inputs = (_create_input(2, model.config.input_size),)
    shapes = ({0: torch.export.Dim("photos")},)
    graph = export_module(
        _ModelWrapper(model), inputs, ["rgb"], ["probabilities"], dynamic_shapes=shapes
    )
    metadata = {"labels": json.dumps(model.labels), "model": model.name, "version": model.version}
    onnx.helper.set_model_props(graph, metadata)
    write_atomically(path, graph.SerializeToString())


def export_graphs(
    config: NetworkConfig, is_needed: Callable[[str], bool], with_gradients: bool = False
) -> Iterator[tuple[str, bytes]]:
    """Yield the name and content of each graph of an architecture whose name `is_needed`.

    The caller stores each before the next: an int8 graph is derived from the stored fp32 one.
    """
    network = build_network(replace(config, class_count=TRACED_CLASS_COUNT))
    fold_cdc(network.eval().requires_grad_(False))
    variants: list[Variant] = ["fp32", "gradients"] if with_gradients else ["fp32"]
    for part in (*config.branches, CLASSIFIER_HEAD):
        for variant in variants:
            if is_needed(name := get_graph_name(config, part, variant)):
                graph = _export_part(network, part, variant, config.input_size)
                yield name, graph.SerializeToString()
    for spec in config.specs:
        if spec.quantisation and is_needed(name := get_graph_name(config, spec.name, "int8")):
            content = read_graph(get_graph_name(config, spec.name, "fp32"))
            assert content
            graph = onnx.load_from_string(content)
            weights = load_weights(serialise_weights(network.branches[spec.name]))
            yield name, quantise_graph(graph, weights, spec).SerializeToString()


def export_stages(branch: Branch, input_size: int) -> onnx.ModelProto:
    """Return the graph from `rgb` to the output of a branch that may lack its last stages."""
    fold_cdc(branch := deepcopy(branch).cpu())
    inputs = {"rgb": _create_input(1, input_size)}
    graph = export_function(lambda b, x: [b(x.permute(0, 3, 1, 2))], branch, inputs, ["features"])
    return make_weights_external(graph, inputs)


def _export_part(network: FusionNetwork, part: str, variant: Variant, size: int) -> onnx.ModelProto:
    rgb = _create_input(1, size)
    if part == CLASSIFIER_HEAD:
        features = {name: _run_branch(b, rgb)[0] for name, b in network.branches.items()}
        return _export_head(network.head, features, variant)
    branch = network.branches[part]
    if variant == "gradients":
        feature, cam_input, *_ = _run_branch(branch, rgb)
        inputs = {"cam_input": cam_input, "feature_gradient": torch.ones_like(feature)}
        stages = branch.spec.usual_cam_stages
        names = [f"{stage}.{kind}" for stage in stages for kind in ("activation", "gradient")]
        return export_function(_differentiate_branch, branch, inputs, names, has_gradients=True)
    names = ["features", "cam_input", *["patch_tokens"] * branch.spec.has_tokens]
    return make_weights_external(export_function(_run_branch, branch, {"rgb": rgb}, names), ["rgb"])


def _export_head(head: Head, features: dict[str, Tensor], variant: Variant) -> onnx.ModelProto:
    if variant == "gradients":
        inputs = features | {"class_weights": torch.ones(1, TRACED_CLASS_COUNT)}
        names = [f"{name}.gradient" for name in features]
        return export_function(_differentiate_head, head, inputs, names, TRACED_CLASS_COUNT, True)
    inputs = features | {"present": torch.ones(1, len(features))}
    return export_function(
        lambda head, *x: [head(x[:-1], x[-1])], head, inputs, ["logits"], TRACED_CLASS_COUNT
    )


def _run_branch(branch: Branch, rgb: Tensor) -> Sequence[Tensor]:
    """Return the features, the input of the default CAM's stages, and any patch tokens."""
    start = find_cam_start(branch)
    cam_input = branch(rgb.permute(0, 3, 1, 2), 0, start)
    x, last_stage = branch(cam_input, start, -1), branch.stages[-1]
    if not branch.spec.has_tokens:
        return last_stage(x), cam_input
    norm, pooling = last_stage.children()
    tokens = norm(x)
    return pooling(tokens), cam_input, to_grid(tokens).permute(0, 2, 3, 1)


def _differentiate_branch(branch: Branch, x: Tensor, feature_gradient: Tensor) -> Sequence[Tensor]:
    """Return the activation and then the gradient of each stage of the default CAM."""
    stages = branch.spec.usual_cam_stages
    feature, outputs = record_stages(branch, x.clone(), stages, find_cam_start(branch))
    activations = [outputs[stage] for stage in stages]
    pairs = zip(
        activations, torch.autograd.grad(feature, activations, feature_gradient), strict=True
    )
    return [to_grid(tensor.detach()) for pair in pairs for tensor in pair]


def _differentiate_head(head: Head, *inputs: Tensor) -> Sequence[Tensor]:
    """inputs: each branch's features, and then the weights of the logits, (1, classes)."""
    features = [x.clone().requires_grad_() for x in inputs[:-1]]
    return torch.autograd.grad(head(features), features, inputs[-1])


def _create_input(count: int, size: int) -> Tensor:
    return torch.zeros(count, size, size, 3, dtype=torch.uint8)


def main(source: str, output_file: str | None = None) -> None:
    """source: with `output_file`, a model's directory; else a `NetworkConfig` as JSON."""
    if output_file:
        export_model(read_model(Path(source)), Path(output_file))
        return
    config = msgspec.json.decode(source, type=NetworkConfig)
    for name, graph in export_graphs(config, lambda name: not read_graph(name)):
        write_graph(name, graph)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except (LeafLensError, OSError) as error:
        sys.exit(str(error))
