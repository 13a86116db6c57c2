"""Rewriting a graph without weights to compute in int8. The stored weights are int8 already.

The new graph is bound to their levels and scales, and a ResNet's also to its activation ranges.
It derives all else from those in nodes that ONNX Runtime folds at load.
"""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ..models.tensors import SCALE_SUFFIX
from ..networks.registry import BranchSpec
from .sessions import RANGES_INPUT, create_session
from .tracing import make_weights_external

Range = tuple[float, float]
MIN_WEIGHT_SCALE = 1e-7
"""With a smaller one, a dead channel's bias would overflow int32."""


def measure_ranges(
    model: onnx.ModelProto, weights: Mapping[str, np.ndarray], photos: Iterable[np.ndarray]
) -> tuple[Range, ...]:
    """Return a ResNet's activation ranges, each covering 90% of `photos`: uint8, (H, W, 3).

    model, weights: its fp32 graph, and the values to bind.
    """
    probe = deepcopy(model)
    del probe.graph.output[:]
    names = _list_activations(model.graph)
    probe.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    session = create_session(probe.SerializeToString(), weights, thread_count=0)
    extremes = np.array(
        [
            [(values.min(), values.max()) for values in session.run(None, {"rgb": pixels[None]})]
            for pixels in photos
        ]
    )
    lows, highs = np.quantile(extremes[..., 0], 0.1, 0), np.quantile(extremes[..., 1], 0.9, 0)
    return tuple(
        (round(min(float(low), 0), 3), round(max(float(high), 0.001), 3))
        for low, high in zip(lows, highs, strict=True)
    )


def quantise_graph(
    model: onnx.ModelProto, weights: Mapping[str, np.ndarray], spec: BranchSpec
) -> onnx.ModelProto:
    """Return the int8 form of a branch's graph. Of `weights`, as `load_weights` gives them, only
    the shapes and types are read."""
    graph = _GraphBuilder(model, weights)
    (_quantise_convolutions if spec.quantisation == "static" else _quantise_matmuls)(graph)
    return graph.build()


class _GraphBuilder:
    """Collects the nodes and constants of a graph's new form."""

    def __init__(self, model: onnx.ModelProto, weights: Mapping[str, np.ndarray]) -> None:
        self.source, self.weights = deepcopy(model), dict(weights)
        self.constants = [x for x in model.graph.initializer if x.name not in weights]
        self.nodes: list[onnx.NodeProto] = []

    def add_constant(self, values: np.ndarray | np.generic) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(values), name))
        return name

    def add_node(self, op_type: str, *inputs: Any, output: str = "", **attributes: Any) -> str:
        """Add a node and return its output's name. An input is a name or a constant."""
        names = [x if isinstance(x, str) else self.add_constant(x) for x in inputs]
        output = output or f"value{len(self.nodes)}"
        self.nodes.append(helper.make_node(op_type, names, [output], **attributes))
        return output

    def is_int8_weight(self, name: str) -> bool:
        return name in self.weights and self.weights[name].dtype == np.int8

    def add_flat_scale(self, weight: str) -> str:
        return self.add_node("Reshape", weight + SCALE_SUFFIX, np.array([-1]))

    def copy_node(self, node: onnx.NodeProto) -> None:
        """Keep a node in fp32, dequantising any int8 weight that it reads."""
        for index, name in enumerate(node.input):
            if self.is_int8_weight(name):
                levels = self.add_node("Cast", name, to=onnx.TensorProto.FLOAT)
                node.input[index] = self.add_node("Mul", levels, name + SCALE_SUFFIX)
        self.nodes.append(node)

    def build(self) -> onnx.ModelProto:
        old = self.source.graph
        weights = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in sorted(self.weights.items())
        ]
        inputs = [*old.input, *weights]
        graph = helper.make_graph(self.nodes, old.name, inputs, old.output, self.constants)
        opsets = [*self.source.opset_import, helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=self.source.ir_version)
        return make_weights_external(model, [value.name for value in old.input])


def _quantise_convolutions(graph: _GraphBuilder) -> None:
    """Run a ResNet in uint8 from its first convolution on. A range from 0 clips as a ReLU does."""
    source, add = graph.source.graph, graph.add_node
    activations = _list_activations(source)
    graph.weights[RANGES_INPUT] = np.empty((len(activations), 2), np.float32)
    lows, highs = (add("Gather", RANGES_INPUT, np.int64(column), axis=1) for column in (0, 1))
    scales = add("Div", add("Sub", highs, lows), np.float32(255))
    zero_points = add("Round", add("Div", add("Neg", lows), scales))
    zero_points = add("Cast", zero_points, to=onnx.TensorProto.UINT8)
    parameters = {
        name: [add("Gather", values, np.int64(index)) for values in (scales, zero_points)]
        for index, name in enumerate(activations)
    }
    consumers = {node.input[0]: node for node in source.node}
    quantised: dict[str, list[str]] = {}  # By fp32 tensor: its uint8 tensor, scale and zero point.
    first = next(index for index, node in enumerate(source.node) if node.op_type == "Conv")
    for node in source.node[:first]:
        graph.copy_node(node)
    name = activations[0]
    quantised[name] = [add("QuantizeLinear", name, *parameters[name]), *parameters[name]]
    for node in source.node[first:]:
        attributes = {item.name: helper.get_attribute_value(item) for item in node.attribute}
        x, name = quantised.get(node.input[0], []), _get_activation(node, consumers)
        if node.op_type == "Conv":
            scale, bias = _fold_batch_norm(graph, node.input[1], consumers[node.output[0]], x[1])
            zeros = np.zeros(len(graph.weights[node.input[1]]), np.int8)
            operands = [*x, node.input[1], scale, zeros, *parameters[name], bias]
            quantised[name] = [add("QLinearConv", *operands, **attributes), *parameters[name]]
        elif node.op_type == "Add":
            operands = [*x, *quantised[node.input[1]], *parameters[name]]
            quantised[name] = [
                add("QLinearAdd", *operands, domain="com.microsoft"),
                *parameters[name],
            ]
        elif node.op_type == "MaxPool":
            quantised[name] = [add("MaxPool", x[0], **attributes), *x[1:]]
    for value in source.output:
        add("DequantizeLinear", *quantised[value.name], output=value.name)


def _fold_batch_norm(
    graph: _GraphBuilder, weight: str, norm: onnx.NodeProto, input_scale: str
) -> tuple[str, str]:
    """Return a convolution's weight scales, which may be negative, and its int32 bias."""
    add, (_, gain, offset, mean, variance) = graph.add_node, norm.input
    epsilon = np.float32(helper.get_node_attr_value(norm, "epsilon"))
    factor = add("Div", gain, add("Sqrt", add("Add", variance, epsilon)))
    scale, minimum = add("Mul", graph.add_flat_scale(weight), factor), np.float32(MIN_WEIGHT_SCALE)
    scale = add("Where", add("Less", add("Abs", scale), minimum), minimum, scale)
    bias = add("Div", add("Sub", offset, add("Mul", mean, factor)), add("Mul", scale, input_scale))
    bias = add("Clip", add("Round", bias), np.float32(-(2**30)), np.float32(2**30))
    return scale, add("Cast", bias, to=onnx.TensorProto.INT32)


def _quantise_matmuls(graph: _GraphBuilder) -> None:
    """Do a transformer's products with its weights in int8.

    Each token is first divided by its own range. Otherwise a few tokens with huge values set the
    scale for all, which nearly doubles the error.
    """
    add, last_axis = graph.add_node, graph.add_constant(np.array([-1]))
    transposed = {}
    for node in graph.source.graph.node:
        if node.op_type == "Transpose" and graph.is_int8_weight(node.input[0]):
            transposed[node.output[0]] = node.input[0]
            graph.nodes.append(node)
        elif node.op_type == "MatMul" and node.input[1] in transposed:
            x, scale = node.input[0], graph.add_flat_scale(transposed[node.input[1]])
            span = add("Sub", add("ReduceMax", x, last_axis), add("ReduceMin", x, last_axis))
            span = add("Max", span, np.float32(1e-6))
            operands = [add("Div", x, span), node.input[1], scale]
            product = add("DynamicQuantizeMatMul", *operands, domain="com.microsoft")
            add("Mul", product, span, output=node.output[0])
        else:
            graph.copy_node(node)


def _list_activations(graph: onnx.GraphProto) -> list[str]:
    """Return the first convolution's input, then the activation of each convolution and sum."""
    first = next(index for index, node in enumerate(graph.node) if node.op_type == "Conv")
    nodes, consumers = graph.node[first:], {node.input[0]: node for node in graph.node}
    steps = (node for node in nodes if node.op_type in ("Conv", "Add"))
    return [nodes[0].input[0], *(_get_activation(node, consumers) for node in steps)]


def _get_activation(node: onnx.NodeProto, consumers: Mapping[str, onnx.NodeProto]) -> str:
    """Return a node's output after the batch norm and the ReLU that follow it, if any do."""
    name = node.output[0]
    while name in consumers and consumers[name].op_type in ("BatchNormalization", "Relu"):
        name = consumers[name].output[0]
    return name
