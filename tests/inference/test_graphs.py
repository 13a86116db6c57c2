"""The committed graphs against the torch modules. If one differs, delete it and run
`python -m core.inference.generate_graphs`."""

from dataclasses import replace

import msgspec
import numpy as np
import pytest
import torch

from core.errors import LeafLensError
from core.inference.generate_graphs import list_committed_networks
from core.inference.graph_store import GRAPHS_DIRECTORY, get_graph_name
from core.inference.predictor import Predictor
from core.models.serialisation import round_to_stored, serialise_weights
from core.models.sharing import read_parts
from core.models.store import find_model, write_model
from core.models.weights import get_shared_network
from core.networks.branch import to_batch
from core.networks.fusion import FusionNetwork, build_head
from core.networks.gradients import compute_gradients
from core.networks.registry import HOG_FUSION

NETWORKS = dict(list_committed_networks())


def test_the_committed_graphs_are_those_of_the_listed_networks():
    expected = {"detector", "segmenter"}
    for config, is_explained in NETWORKS.items():
        for variant in ["fp32", *["gradients"] * is_explained]:
            expected |= {
                get_graph_name(config, p, variant) for p in (*config.branches, "classifier")
            }
        expected |= {get_graph_name(config, s.name, "int8") for s in config.specs if s.quantisation}
    assert {path.stem for path in GRAPHS_DIRECTORY.iterdir()} == expected


@pytest.mark.parametrize("config", NETWORKS, ids=lambda c: get_graph_name(c, "classifier", "fp32"))
def test_a_new_head_gives_torchs_logits_and_gradients(config, photo, tmp_path):
    torch.manual_seed(0)
    base = find_model("beans" if config.architecture == HOG_FUSION else "crops")
    head = build_head(replace(config, class_count=2)).eval().requires_grad_(False)
    for tensor in filter(torch.is_floating_point, head.state_dict().values()):
        tensor += 0.02 * torch.rand_like(tensor) - 0.01
    round_to_stored(head)
    branches = {name: get_shared_network(base).branches[name] for name in config.branches}
    parts = {name: base.read_part(name) for name in branches}
    changes = {"branches": config.branches, "input_size": config.input_size}
    changes |= {"head_type": config.head_type, "labels": base.config.labels[:2]}
    changes |= {"backbones": {}, "heads": {}}
    model = write_model(
        tmp_path / "model",
        msgspec.structs.replace(base.config, **changes),
        parts | {"classifier": serialise_weights(head)},
    )
    network, rgb = FusionNetwork(branches, head), photo.to_array(config.input_size)
    predictor = Predictor(model, int8=False, is_exact=True)
    features = predictor.extract_features(rgb)
    logits = predictor.compute_logits(features) * model.config.calibration.temperature
    np.testing.assert_allclose(logits, network(to_batch(rgb))[0], atol=1e-4)
    if NETWORKS[config]:
        assert predictor.has_gradient_graphs()
        weights = np.array([1, -0.5], np.float32)
        stages = {spec.name: spec.usual_cam_stages for spec in config.specs}
        gradients = predictor.compute_gradients(features, weights)
        for key, pair in compute_gradients(network, rgb, weights, stages).items():
            for actual, expected in zip(gradients[key], pair, strict=True):
                assert np.linalg.norm(actual - expected) < 0.01 * np.linalg.norm(expected), key


@pytest.mark.parametrize("branch", ["colour", "edge", "texture", "context"])
def test_an_int8_graph_stays_near_its_branch(branch, photo):
    model, rgb = find_model("crops"), photo.to_array(224)
    others = set(model.config.branches) - {branch}
    actual = Predictor(model, int8=True, is_exact=True).submit(rgb, others)[branch].result()[0]
    expected = get_shared_network(model).branches[branch](to_batch(rgb)).numpy()
    assert 0 < np.linalg.norm(actual - expected) < 0.15 * np.linalg.norm(expected)


@pytest.mark.parametrize(
    ("part", "source"), [("classifier", "ood"), ("colour", "edge"), ("context", "colour")]
)
@pytest.mark.parametrize("int8", [False, True])
def test_weights_of_another_network_are_refused(part, source, int8, photo, tmp_path):
    parts = read_parts(crops := find_model("crops"))
    model = write_model(tmp_path / "model", crops.config, parts | {part: parts[source]})
    with pytest.raises(LeafLensError, match=f"damaged: '{part}' does not hold"):
        others = set(model.config.branches) - {part}
        Predictor(model, int8).submit(photo.to_array(224), others)[part].result()
