import json
import os
import subprocess
import sys

import numpy as np
import onnxruntime
import pytest
import torch

from core import diagnose
from core.errors import LeafLensError
from core.inference.graph_store import get_cache_path, get_graph_name, read_graph
from core.inference.predictor import Predictor, get_predictor, softmax
from core.models.sharing import read_parts
from core.models.store import find_model, write_model
from core.models.weights import get_shared_network
from core.networks.branch import to_batch
from core.system.paths import PROJECT_DIRECTORY
from tests.support.fixtures import SHIPPED


@pytest.mark.parametrize("name", SHIPPED)
def test_the_fast_path_equals_torch(name, photo):
    model = find_model(name)
    pixels = photo.to_array(model.config.input_size)
    logits = get_shared_network(model)(torch.tensor(pixels)[None].permute(0, 3, 1, 2))
    expected = (logits / model.config.calibration.temperature).softmax(1)[0]
    np.testing.assert_allclose(
        compute_probabilities(get_predictor(model, int8=False), pixels), expected, atol=1e-3
    )
    fast = Predictor(model, int8=True)
    np.testing.assert_allclose(compute_probabilities(fast, pixels), expected, atol=0.1)
    features = fast.recompute_in_fp32(pixels, fast.extract_features(pixels))
    np.testing.assert_allclose(softmax(fast.compute_logits(features)), expected, atol=0.02)


def test_export_gives_the_apps_probabilities(photo, leaflens, tmp_path):
    name = "beans"
    leaflens("export", name, "--out", "model.onnx")
    session, model = onnxruntime.InferenceSession(tmp_path / "model.onnx"), find_model(name)
    pixels = photo.to_array(model.config.input_size)
    rows = session.run(None, {"rgb": np.stack([pixels, pixels * 0, pixels])})[0]
    labels = json.loads(session.get_modelmeta().custom_metadata_map["labels"])
    for candidate in diagnose(photo, model=name).top:
        assert rows[[0, 2], labels.index(candidate.label)] == pytest.approx(
            candidate.probability, abs=0.02
        )
    assert "never overwritten" in leaflens("export", name, "--out", "model.onnx", status=2).stderr


def test_damaged_cache_files_are_rebuilt_and_stale_ones_deleted(tiny, photo, tmp_path, monkeypatch):
    rgb = photo.to_array(tiny.config.input_size)
    expected = compute_probabilities(get_predictor(tiny, int8=True), rgb)
    name = get_graph_name(tiny.config.network, "hog", "fp32")
    content = get_cache_path(name).read_bytes()
    monkeypatch.setenv("LEAFLENS_HOME", str(tmp_path))
    (tmp_path / "cache").mkdir()
    (stale := tmp_path / "cache" / "colour-0123.graph").touch()
    for damaged in (b"", content[:-100], content[:50] + bytes([content[50] ^ 1]) + content[51:]):
        get_cache_path(name).write_bytes(damaged)
        assert not read_graph(name)
    np.testing.assert_array_equal(compute_probabilities(Predictor(tiny, int8=True), rgb), expected)
    assert read_graph(name) and not stale.exists()


def test_damaged_weights_are_refused_even_if_a_session_holds_valid_ones(tiny, tiny_copy, photo):
    diagnose(photo, model=tiny)
    model = write_model(tiny_copy.with_name("damaged"), tiny.config, read_parts(tiny))
    for directory, path in (
        (tiny_copy, tiny_copy / "hog.safetensors"),
        (model.directory, model.find_part("hog")),
    ):
        path.write_bytes(b"\x80\x04 a pickle")
        with pytest.raises(LeafLensError, match=f"{path.name} does not match"):
            diagnose(photo, model=directory)


def test_a_first_diagnosis_map_and_report_need_neither_torch_nor_a_cache(leaf_path, tmp_path):
    code = (
        "import sys; from core import explain_photo; from core.cli.diagnosing import report;"
        "from pathlib import Path; explain_photo(sys.argv[1], model='beans');"
        "report([sys.argv[1]], Path(sys.argv[2]), 'tomato'); explain_photo(sys.argv[1]);"
        "assert not {'torch', 'onnx', 'scipy', 'ml_dtypes'} & set(sys.modules)"
    )
    environment = os.environ | {"LEAFLENS_HOME": str(tmp_path / "home")}
    command = [sys.executable, "-c", code, leaf_path, tmp_path / "report.html"]
    subprocess.run(command, env=environment, cwd=PROJECT_DIRECTORY, check=True)
    assert not (tmp_path / "home" / "cache").exists()


def test_a_negligible_branch_runs_only_for_explanations(photo):
    model, rgb = find_model("crops"), photo.to_array(224)
    fast, exact = Predictor(model, int8=False), get_predictor(model, int8=False)
    features = fast.extract_features(rgb)
    assert set(model.config.branches) - set(features.by_branch) == {"edge"}
    completed, expected = fast.complete_features(rgb, features), exact.extract_features(rgb)
    np.testing.assert_array_equal(completed.by_branch["edge"], expected.by_branch["edge"])
    np.testing.assert_array_equal(fast.compute_logits(completed), fast.compute_logits(features))
    np.testing.assert_allclose(
        softmax(fast.compute_logits(features)), softmax(exact.compute_logits(expected)), atol=0.01
    )


def test_patch_tokens_are_the_transformers_own(photo):
    model, rgb = find_model("crops"), photo.to_array(224)
    branch = get_shared_network(model).branches["context"]
    expected = branch.stages[-1][0](branch(to_batch(rgb), 0, -1))[0, 1:].reshape(16, 16, 384)
    tokens = get_predictor(model, int8=False).extract_features(rgb).patch_tokens
    np.testing.assert_allclose(tokens, expected, atol=0.01)


def compute_probabilities(predictor, rgb):
    return softmax(predictor.compute_logits(predictor.extract_features(rgb)))
