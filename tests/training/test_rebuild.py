"""Recipes that mix data sets, on synthetic sets of green, yellow and brown leaves."""

import re

import msgspec
import numpy as np
import pytest
import torch

from core import Settings, train
from core.data.manifests import Manifest, Usage, load_manifests
from core.data.synthetic_leaves import generate_synthetic_leaves
from core.data.synthetic_non_leaves import generate_synthetic_non_leaves
from core.io.photos import read_photo
from core.models.health import load_health_head
from core.models.ood import OOD_DOUBT, OOD_REFUSAL, load_ood_detector, normalise_vectors
from core.models.reader import read_model
from core.models.weights import load_branch
from core.networks.branch import pool_features, to_batch
from core.training.events import select_series
from core.training.rebuild import rebuild_models
from core.training.recipes import adjust_recipe, load_recipes


def write_set(root, name, classes, seed, split="train"):
    generate_synthetic_leaves(directory := root / name / split, ["colour"], 8, seed)
    for colour, label in zip(("green", "yellow", "brown"), classes, strict=True):
        (directory / f"drawn_{colour}").rename(directory / label)


@pytest.fixture
def root(tmp_path, monkeypatch):
    """`third` repeats a class of `first`, and has a condition and a crop of its own."""
    sets = {
        "first": ["Tomato___healthy", "Tomato___Late_blight", "Potato___Late_blight"],
        "second": ["Potato___healthy", "Tomato___Late_blight", "Potato___Late_blight"],
        "third": ["Tomato___healthy", "Tomato___Leaf_Mold", "Okra___wilt"],
    }
    for seed, (name, classes) in enumerate(sets.items()):
        write_set(tmp_path / "data", name, classes, seed)
        monkeypatch.setitem(load_manifests(), name, Manifest(name, "MIT", usage={"own": Usage()}))
    generate_synthetic_non_leaves(tmp_path / "data" / "weeds" / "train" / "dock", 6)
    usage = {"own": Usage(is_outlier=True)}
    monkeypatch.setitem(load_manifests(), "weeds", Manifest("", "", usage=usage))
    return tmp_path / "data"


def test_a_holdout_recipe_resumes_after_its_runs_and_fits_every_head(root, tmp_path, monkeypatch):
    def interrupt(event):
        if event.get("doing") == "Calibrating and measuring":
            raise KeyboardInterrupt

    changes = {"name": "own", "sources": "own", "holdout": ("third",)}
    recipe = msgspec.structs.replace(load_recipes()["crops-head"], **changes)
    monkeypatch.setitem(load_recipes(), "own", recipe)
    settings, events = Settings("own", branches=("colour", "edge"), input_size=96, batch=16), []
    with pytest.raises(KeyboardInterrupt):
        train(root, tmp_path / "model", settings, interrupt)
    model = train(root, tmp_path / "model", settings, events.append).model
    assert not select_series(events, "step")
    assert (model.crops, model.config.head_type) == (["okra", "potato", "tomato"], "pooled")
    assert sum(model.config.provenance.final_alpha.values()) == pytest.approx(1)
    branch = load_branch(model, "colour")

    def embed(pattern):
        batches = [to_batch(read_photo(path).to_array(96)) for path in root.glob(pattern)]
        return normalise_vectors(pool_features(branch(torch.cat(batches))).numpy())

    write_set(root, "new", ["green", "yellow", "brown"], seed=9)
    generate_synthetic_non_leaves(root / "new" / "other", 6, seed=9)
    detector, health = load_ood_detector(model), load_health_head(model)
    leaves, others = (
        detector.compute_ood_scores(embed(p)) for p in ("new/train/*/*", "new/other/*")
    )
    assert np.median(leaves) < min(OOD_DOUBT, others.min())
    assert (others > OOD_DOUBT).sum() >= len(others) - 1  # One lies at the threshold.
    assert np.median(others) > OOD_REFUSAL
    green, brown = (health.compute_log_odds(embed(f"new/train/{c}/*")) for c in ("green", "brown"))
    assert np.median(green) < 0 < np.median(brown)


def test_rebuild_lays_out_shipped_models_with_their_test_results(root, tmp_path, monkeypatch):
    changes = {"name": "own", "sources": "own", "branches": ("hog",), "input_size": 96}
    recipe = adjust_recipe(msgspec.structs.replace(load_recipes()["beans"], **changes), epochs=3)
    for name in list(load_recipes()):
        monkeypatch.delitem(load_recipes(), name)
    monkeypatch.setitem(load_recipes(), "own", msgspec.structs.replace(recipe, base="first"))
    monkeypatch.setitem(load_recipes(), "first", msgspec.structs.replace(recipe, is_shipped=False))
    classes = ["Tomato___healthy", "Tomato___Late_blight", "Potato___Late_blight"]
    write_set(root, "first", classes, seed=8, split="test")
    write_set(root, "unseen", classes, seed=9, split="farm")
    seconds = rebuild_models(root, tmp_path / "models", "cpu")
    assert rebuild_models(root, tmp_path / "models", "cpu") == seconds
    model = read_model(tmp_path / "models" / "own")
    assert model.config.provenance.started_from == "first"
    assert model.find_part("hog").parent == tmp_path.resolve() / "models" / "backbones"
    assert [model.config.metrics[key].photo_count for key in ("first/test", "farm/unseen")] == [
        24,
        24,
    ]
    assert set(model.config.independent_results) == set(classes)
    card = (model.directory / "README.md").read_text("utf-8")
    assert re.search(r"okra \| Wilt \| \d+ \| not tested", card)
    assert re.search(r"tomato \| Healthy \| \d+ \| \d/8", card)
