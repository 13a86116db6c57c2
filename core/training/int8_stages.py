"""A branch's frozen stages on ONNX Runtime in int8, which is twice as fast as fp32 on a CPU."""

from collections.abc import Callable
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from ..inference.export import export_stages
from ..inference.quantisation import measure_ranges, quantise_graph
from ..inference.sessions import RANGES_INPUT, create_session
from ..models.serialisation import serialise_weights
from ..models.tensors import dequantise_weights, load_weights
from ..networks.branch import Branch
from ..system.threads import map_ordered


def compile_int8_stages(branch: Branch, cut: int, rgb: Tensor) -> Callable[[Tensor], Tensor]:
    """Return a function that equals `branch(x, 0, cut)` to within int8's error.

    rgb: uint8, (N, 3, H, W), from which activation ranges are measured.
    """
    frozen = Branch(branch.spec, dict(islice(branch.stages.named_children(), cut)))
    graph, weights = export_stages(frozen, rgb.shape[-1]), load_weights(serialise_weights(frozen))
    int8_graph = quantise_graph(graph, weights, branch.spec)
    if branch.spec.quantisation == "static":
        ranges = measure_ranges(graph, dequantise_weights(weights), _split_photos(rgb))
        weights[RANGES_INPUT] = np.array(ranges, np.float32)
    session = create_session(int8_graph.SerializeToString(), weights)

    def run_stages(batch: Tensor) -> Tensor:
        outputs = map_ordered(
            lambda x: session.run(None, {"rgb": x[None]})[0], _split_photos(batch)
        )
        return torch.from_numpy(np.concatenate(list(outputs)))

    return run_stages


def _split_photos(rgb: Tensor) -> list[np.ndarray]:
    return list(rgb.permute(0, 2, 3, 1).contiguous().numpy())
