"""A function of a torch module as an ONNX graph that holds none of the module's weights."""

import logging
import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.fx.experimental.proxy_tensor import make_fx

from .sessions import CLASS_AXIS

ModuleFunction = Callable[..., Sequence[Tensor]]
"""Called with the module and then the inputs."""


class _Function(nn.Module):
    def __init__(self, function: Callable[..., Any], module: nn.Module | None = None) -> None:
        super().__init__()
        self.function, self.module = function, module

    def forward(self, tensors: list[Tensor]) -> Any:
        return self.function(self.module, *tensors)


def get_weights(module: nn.Module) -> dict[str, np.ndarray]:
    """Return the weights that a graph of `module` is bound to, by name."""
    return {name: x.numpy() for name, x in module.state_dict().items() if x.is_floating_point()}


def export_function(
    function: ModuleFunction,
    module: nn.Module,
    inputs: Mapping[str, Tensor],
    output_names: Sequence[str],
    class_count: int | None = None,
    has_gradients: bool = False,
) -> onnx.ModelProto:
    """Return the graph of `function`, whose inputs are `inputs` and the weights that it uses.

    class_count: every axis of this length becomes the symbolic `CLASS_AXIS`.
    has_gradients: whether `function` calls autograd, whose operations are then recorded.
    """
    weights, bound = get_weights(module), _Function(function, module).eval()
    tensors = [*(x.clone() for x in inputs.values()), *map(torch.tensor, weights.values())]

    def call_with_weights(*values: Tensor) -> Sequence[Tensor]:
        named = dict(zip((f"module.{n}" for n in weights), values[len(inputs) :], strict=True))
        return torch.func.functional_call(bound, named, (list(values[: len(inputs)]),))

    call = call_with_weights
    if has_gradients:
        call = make_fx(call, _DECOMPOSITIONS, "symbolic" if class_count else "real")(*tensors)
        tensors = [x.detach() for x in tensors]
    axis = torch.export.Dim(CLASS_AXIS, min=2)
    shapes = [{i: axis for i, n in enumerate(x.shape) if n == class_count} for x in tensors]
    model = export_module(
        _Function(lambda _, *values: call(*values)),
        (tensors,),
        [*inputs, *weights],
        output_names,
        dynamic_shapes=(shapes,),
    )
    used = {name for node in model.graph.node for name in node.input}
    for value in [x for x in model.graph.input if x.name in weights and x.name not in used]:
        model.graph.input.remove(value)
    del model.graph.value_info[:], model.graph.metadata_props[:]
    for value in (*model.graph.input, *model.graph.output, *model.graph.initializer):
        del value.metadata_props[:]
    return model


def make_weights_external(model: onnx.ModelProto, input_names: Collection[str]) -> onnx.ModelProto:
    """Turn all inputs but `input_names` into initializers whose values are bound at load.

    ONNX Runtime folds and repacks initializers once, which it cannot do for inputs.
    """
    for value in [x for x in model.graph.input if x.name not in input_names]:
        kind = value.type.tensor_type
        tensor = model.graph.initializer.add(
            name=value.name,
            data_type=kind.elem_type,
            dims=[dimension.dim_value for dimension in kind.shape.dim],
            data_location=onnx.TensorProto.EXTERNAL,
        )
        # A directory, so that a weight that is not bound can never be read from a file.
        tensor.external_data.add(key="location", value=".")
        model.graph.input.remove(value)
    return model


def export_module(
    module: nn.Module,
    inputs: tuple[Any, ...],
    input_names: Sequence[str],
    output_names: Sequence[str],
    **options: Any,
) -> onnx.ModelProto:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            module.eval(),
            inputs,
            input_names=input_names,
            output_names=output_names,
            dynamo=True,
            opset_version=20,
            verbose=False,
            **options,
        )
    assert program is not None
    graph = program.model_proto
    for node in graph.graph.node:
        del node.metadata_props[:]  # Stack traces, with local paths.
    return graph


def _differentiate_convolution(
    gradient: Tensor, x: Tensor, weight: Tensor, _: Any, *settings: Any
) -> tuple[Tensor, None, None]:
    """Return `convolution_backward`'s gradient of the input; the weights are frozen."""
    stride, padding, dilation, _, _, groups, _ = settings
    remainder = (x.shape[2] + 2 * padding[0] - weight.shape[2]) % stride[0]
    options = (stride, padding, remainder, groups, dilation)
    return nn.functional.conv_transpose2d(gradient, weight, None, *options), None, None


def _differentiate_average_pooling(
    gradient: Tensor, x: Tensor, kernel: list[int], stride: list[int], *_: Any
) -> Tensor:
    """Return `avg_pool2d_backward` of windows without padding that cover `x` exactly."""
    weight = gradient.new_full((1, 1, *kernel), 1 / (kernel[0] * kernel[1]))
    planes = gradient.transpose(0, 1)
    return nn.functional.conv_transpose2d(planes, weight, None, stride or kernel).transpose(0, 1)


_DECOMPOSITIONS: dict[Any, Callable[..., Any]] = {
    torch.ops.aten.convolution_backward.default: _differentiate_convolution,
    torch.ops.aten.avg_pool2d_backward.default: _differentiate_average_pooling,
}
"""The backward operations that the exporter lacks, as forward ones."""
