import csv
import shutil

import numpy as np
import pytest
from PIL import Image

from core import evaluate_faithfulness
from core.data.photo_lists import find_mask_directory, list_evaluation_photos
from core.errors import LeafLensError
from core.evaluation import faithfulness
from core.evaluation.errors import EvaluatedPhoto, list_label_errors
from core.evaluation.faithfulness_table import compare_methods, summarise_rows
from core.evaluation.lesion_masks import match_masks, score_lesions

METHODS = ["layercam", "occlusion"]


@pytest.fixture
def traced_set(synthetic_set, tmp_path):
    root = tmp_path / "set"
    for name in ("images", "masks"):
        (root / name).mkdir(parents=True)
    for name, source in zip(
        ("=a", "b.1"), sorted(synthetic_set.glob("*/drawn-000.jpg")), strict=False
    ):
        shutil.copy(source, root / "images" / f"{name}.jpg")
        Image.fromarray(np.pad(np.ones((64, 64), np.uint8), 32)).save(
            root / "masks" / f"{name}.png"
        )
    return root


def test_rows_resume_and_never_mix_photos(traced_set, tiny, tmp_path, monkeypatch):
    out, images, skipped = tmp_path / "new" / "rows.csv", traced_set / "images", []
    (images / "c.jpg").write_bytes(b"not a photo")

    def run():
        masks = traced_set / "masks"
        return evaluate_faithfulness(images, out, [tiny], METHODS, masks, on_skip=skipped.append)

    rows, complete = run(), out.read_bytes()
    cells = list(csv.DictReader(complete.decode("utf-8-sig").splitlines()))
    assert [row["file"] for row in cells] == ["'=a.jpg"] * 2 + ["b.1.jpg"] * 2
    assert [row.lesion_area for row in rows] == pytest.approx([0.25] * 4)
    assert rows[0].random_deletion == rows[1].random_deletion and "c.jpg" in skipped[-1]
    assert summarise_rows(rows)[0]["Photos"] == "2" and len(compare_methods(rows)) == 1
    explained, explain = [], faithfulness.explain_subject
    monkeypatch.setattr(
        faithfulness,
        "explain_subject",
        lambda x, method: explained.append(method) or explain(x, method),
    )
    out.write_bytes(complete[:-30])
    run()
    assert explained == ["occlusion"] and out.read_bytes() == complete
    merged = evaluate_faithfulness(images, out, [tiny], ["layercam"], limit=1, randomise=True)[0]
    assert merged.lesion_area == 0.25 and merged.randomised_correlation is not None
    shutil.copy(images / "b.1.jpg", images / "=a.jpg")
    with pytest.raises(LeafLensError, match="another photo named =a.jpg"):
        run()


def test_another_file_is_never_overwritten(traced_set, tiny, tmp_path):
    (out := tmp_path / "notes.csv").write_text("my,notes")
    with pytest.raises(LeafLensError, match="Name a new file"):
        evaluate_faithfulness(traced_set, out, [tiny])
    assert out.read_text() == "my,notes"


def test_lesion_scores_ignore_negative_values():
    lesions = np.array([[True, False], [False, False]])
    scores = score_lesions(np.array([[3, 1], [-9, 0]], np.float32), lesions)
    assert (scores.heat, scores.area, scores.pointing) == (0.75, 0.25, 1)


def test_only_confident_contradictions_are_label_errors():
    photos = [
        EvaluatedPhoto("right", "rust", "bean", "rust", 0.9, 0.9, "diagnosed"),
        EvaluatedPhoto("swapped", "spot", "bean", "rust", 0.98, 0.01, "diagnosed"),
        EvaluatedPhoto("weak", "spot", "bean", "rust", 0.8, 0.01, "diagnosed"),
        EvaluatedPhoto("refused", "spot", "bean", "rust", 0.98, 0.01, "unsupported"),
    ]
    assert [photo.file for photo in list_label_errors(photos)] == ["swapped"]


def test_masks_are_no_photos_and_go_to_their_own_photo(tmp_path):
    names = ("train/images/rust/1.jpg", "test/images/rust/1.jpg", "test/images/healthy/1.jpg")
    for name in (*names, "train/Masks/rust/1.png", "test/Masks/rust/1.png"):
        (path := tmp_path / "set" / name).parent.mkdir(parents=True)
        Image.new("RGB", (8, 8)).save(path)
    photos, directory = list_evaluation_photos(tmp_path), find_mask_directory(tmp_path)
    assert set(photos) == {f"set/{name}" for name in names[1:]}
    assert match_masks(photos, directory) == {
        f"set/{names[1]}": tmp_path / "set/test/Masks/rust/1.png"
    }
