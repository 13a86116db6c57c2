import csv
import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

from core import diagnose
from core.models.store import find_model


def test_a_batch_keeps_its_order_and_goes_on_past_bad_files(leaflens, leaf_path, tmp_path):
    (tmp_path / "empty.jpg").touch()
    done = leaflens(
        "diagnose", "empty.jpg", leaf_path, "missing.png", "--format", "jsonl", status=1
    )
    empty, good, missing = map(json.loads, done.stdout.splitlines())
    assert good == diagnose(leaf_path).to_dict()
    assert (empty["status"], empty["message"], empty["top"]) == (
        "unreadable",
        "empty.jpg: the file is empty.",
        [],
    )
    assert "no such file" in missing["message"]


def test_csv_and_one_plant(leaflens, tiny, leaf_path):
    rows = leaflens(
        "diagnose", leaf_path.parent, "--model", tiny.directory, "--format", "csv"
    ).stdout.splitlines()
    assert [row["file"] for row in csv.DictReader(rows)] == sorted(
        map(str, leaf_path.parent.iterdir())
    )
    assert (
        "Based on 2 of 2"
        in leaflens(
            "diagnose", leaf_path, leaf_path, "--model", tiny.directory, "--together"
        ).stdout
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("diagnose x.jpg --crop cat", "does not cover 'cat'"),
        ("diagnose x.jpg --model nope", "No model 'nope'"),
        ("diagnose . --format xml", "xml"),
        ("diagnose .", "no photos"),
        ("train . --out m --alpha 1,2", "one number above 0 for each branch"),
        ("train . --out m --recipe slow", "No recipe 'slow'"),
        ("train . --out m --from beans --branches edge", "hog, mobilenet"),
        ("evaluate nowhere", "not a directory"),
        ("data get cats", "No public set"),
        ("app --address 127.0.0.1", "needs --share"),
    ],
)
def test_wrong_calls(leaflens, arguments, cause):
    assert cause in leaflens(*arguments.split(), status=2).stderr


def test_models(leaflens, home):
    beans, crops = map(json.loads, leaflens("models", "--format", "jsonl").stdout.splitlines())
    assert (beans["name"], beans["architecture"], beans["branches"]) == (
        "beans",
        "hog-fusion",
        ["hog", "mobilenet"],
    )
    assert (crops["input_size"], len(crops["labels"])) == (224, len(find_model("crops").labels))


def test_explain_suffixes_clashing_stems_and_repeats_a_record(
    leaflens, tiny, synthetic_set, tmp_path
):
    paths = sorted(synthetic_set.glob("*/drawn-000.jpg"))[:2]
    leaflens(
        "explain",
        *paths,
        "--method",
        "occlusion",
        "--windows",
        "3",
        "--out",
        "why",
        "--model",
        tiny.directory,
        "--label",
        "drawn_plain",
    )
    for name, path in zip(("drawn-000", "drawn-000-2"), paths, strict=True):
        directory = tmp_path / "why" / name
        record = json.loads((directory / "explanation.json").read_bytes())
        assert (record["file"], record["label"], record["model_version"]) == (
            str(path),
            "drawn_plain",
            tiny.version,
        )
        assert np.load(directory / "attribution.npy").shape == (256, 256)
        assert (directory / "overlay.png").read_bytes().startswith(b"\x89PNG")
    leaflens("explain", "--record", directory / "explanation.json", path, "--model", tiny.directory)
    for file in directory.iterdir():
        assert (tmp_path / "explanations/drawn-000" / file.name).read_bytes() == file.read_bytes()


def test_explain_refuses_the_other_methods_options(leaflens, leaf_path, tmp_path):
    done = leaflens(
        "explain", leaf_path, "--out", "why", "--seed", "3", "--samples", "99", status=2
    )
    assert "layercam has no option 'samples'" in done.stderr
    assert not (tmp_path / "why").exists()


def test_train_on_a_zip_then_evaluate(leaflens, tiny, held_out_set, tmp_path):
    leaflens(
        "data", "practice", "--out", "set", "--differ", "texture", "--photos", "12", "--seed", "3"
    )
    archive = shutil.make_archive(tmp_path / "set", "zip", tmp_path, "set")
    assert (
        "Epoch 24/24"
        in leaflens("train", archive, "--out", "mine", "--from", tiny.directory).stderr
    )
    result = json.loads(leaflens("evaluate", archive, "--model", "mine", "--format", "json").stdout)
    assert (result["photos"], result["training_photos_left_out"]) == (6, 30)
    table = leaflens("evaluate", held_out_set, "--model", "mine").stdout
    assert int(re.search(r"\((\d+)/18; 95% interval", table)[1]) >= 15


def test_diagnosing_loads_no_torch(leaf_path):
    diagnose(leaf_path)
    script = (
        "import sys; from leaflens.core import diagnose; diagnose(sys.argv[1]); "
        "print({'torch', 'onnx', 'core'} & set(sys.modules))"
    )
    assert (
        subprocess.check_output([sys.executable, "-P", "-c", script, leaf_path], text=True).strip()
        == "set()"
    )
