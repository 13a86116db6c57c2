import numpy as np
import pytest
import torch

from core.inference.leaf_heads import bind_graph
from core.inference.tracing import get_weights
from core.networks.leaf_heads import LeafDetector, LeafSegmenter


@pytest.mark.parametrize(
    ("name", "network"), [("detector", LeafDetector), ("segmenter", LeafSegmenter)]
)
def test_a_committed_graph_equals_its_module_under_new_weights(name, network):
    """If this fails, run `python -m core.inference.generate_graphs`."""
    torch.manual_seed(1)
    module = network().eval().requires_grad_(False)
    for tensor in module.state_dict().values():
        if tensor.is_floating_point():
            tensor += 0.05 * torch.rand_like(tensor) - 0.025
    inputs = {"tokens": torch.randn(1, 16, 16, 384)}
    if name == "segmenter":
        inputs |= {
            "prompt": torch.rand(1, 16, 16),
            "rgb": torch.randint(256, (1, 384, 384, 3)).byte(),
        }
    outputs = bind_graph(name, get_weights(module)).run(
        None, {k: v.numpy() for k, v in inputs.items()}
    )
    expected = module(**inputs)
    for output, tensor in zip(outputs, expected if name == "detector" else [expected], strict=True):
        np.testing.assert_allclose(output, tensor, atol=1e-3)
