"""Writes the committed graphs that are missing. After changing a network, delete its graphs and
run this module."""

from collections.abc import Iterator
from dataclasses import replace

import torch
from torch import nn

from ..models.store import list_shipped_models
from ..networks.config import NetworkConfig
from ..networks.leaf_heads import GRID_SIZE, TOKEN_WIDTH, LeafDetector, LeafSegmenter
from ..networks.registry import ADAPTIVE_FUSION, ARCHITECTURES
from .export import export_graphs
from .graph_store import get_committed_path
from .leaf_heads import SEGMENTER_SIZE
from .tracing import export_function, make_weights_external


def list_committed_networks() -> Iterator[tuple[NetworkConfig, bool]]:
    """Yield the architectures that the built-in recipes give, and whether they are explained."""
    paper_branches = ARCHITECTURES[ADAPTIVE_FUSION].paper_branches
    for model in list_shipped_models():
        yield (config := model.config.network), True
        if config.architecture == ADAPTIVE_FUSION:
            for branches in (config.branches, paper_branches):
                yield replace(config, branches=branches, head_type="paper"), True
                yield replace(config, branches=branches, head_type="shortcut"), True
        else:
            for branch in config.branches:
                yield replace(config, branches=(branch,)), True
    yield list_shipped_models("gate")[0].config.network, False


def _is_missing(name: str) -> bool:
    return not get_committed_path(name).exists()


def _write_leaf_head(
    name: str, module: nn.Module, inputs: dict[str, torch.Tensor], output_names: list[str]
) -> None:
    if _is_missing(name):
        graph = export_function(nn.Module.__call__, module, inputs, output_names)
        content = make_weights_external(graph, inputs).SerializeToString()
        get_committed_path(name).write_bytes(content)


def main() -> None:
    for config, is_explained in list_committed_networks():
        for name, graph in export_graphs(config, _is_missing, is_explained):
            get_committed_path(name).write_bytes(graph)
    inputs = {"tokens": torch.zeros(1, GRID_SIZE, GRID_SIZE, TOKEN_WIDTH)}
    _write_leaf_head("detector", LeafDetector(), inputs, ["boxes", "logits"])
    inputs["prompt"] = torch.zeros(1, GRID_SIZE, GRID_SIZE)
    inputs["rgb"] = torch.zeros(1, SEGMENTER_SIZE, SEGMENTER_SIZE, 3, dtype=torch.uint8)
    _write_leaf_head("segmenter", LeafSegmenter(), inputs, ["logits"])


if __name__ == "__main__":
    main()
