import io
import json
import shutil
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core.errors import LeafLensError
from core.models.card import format_model_card
from core.models.reader import read_model
from core.models.references import MAX_REFERENCES, load_references
from core.models.serialisation import serialise_weights
from core.models.sharing import import_model, pack_model, read_parts
from core.models.store import (
    choose_model_directory,
    delete_model,
    find_model,
    list_models,
    serialise_model,
    write_model,
)
from core.models.weights import get_shared_network, load_network
from tests.support.fixtures import SHIPPED


def edit(directory, **changes):
    path = directory / "model.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | changes))


@pytest.mark.parametrize("name", SHIPPED)
def test_storing_again_changes_no_byte_and_the_card_is_current(name):
    model = find_model(name)
    for part, module in get_shared_network(model).parts.items():
        assert serialise_weights(module) == model.read_part(part.replace("head", "classifier"))
    assert (model.directory / "README.md").read_text("utf-8") == format_model_card(
        name, model.config
    )


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"format": 3}, "format 3"),
        ({"architecture": "vgg"}, "No architecture"),
        ({"input_size": 10**9}, "input size"),
        ({"files": {"../../x": "0"}}, "files"),
        ({"labels": []}, "labels"),
    ],
)
def test_foreign_records_are_refused(tiny_copy, changes, cause):
    edit(tiny_copy, **changes)
    with pytest.raises(LeafLensError, match=cause):
        read_model(tiny_copy)


JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-2, 2000)
    | st.floats(allow_nan=False)
    | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3)
    ),
    max_leaves=5,
)


@settings(max_examples=120)
@given(draws=st.data())
def test_any_change_to_a_config_loads_or_is_refused(tiny, tiny_copy, draws):
    for path, content in serialise_model("copy", tiny.config, read_parts(tiny)).items():
        (tiny_copy / path).parent.mkdir(exist_ok=True)
        (tiny_copy / path).write_bytes(content)
    source = draws.draw(st.sampled_from([tiny.directory, tiny_copy]))
    record = holder = json.loads((source / "model.json").read_bytes())
    key = draws.draw(st.sampled_from(sorted(holder)))
    while isinstance(holder[key], dict) and holder[key] and draws.draw(st.booleans()):
        holder = holder[key]
        key = draws.draw(st.sampled_from(sorted(holder)))
    holder[key] = draws.draw(JSON)
    (tiny_copy / "model.json").write_text(json.dumps(record))
    try:
        model = read_model(tiny_copy)
        assert list(load_network(model).branches) == ["hog"]
        assert format_model_card("copy", model.config).startswith("# copy")
    except LeafLensError as error:
        assert "'copy'" in str(error)


def test_download_import_and_delete(tiny, home):
    first, second = (import_model(io.BytesIO(pack_model(tiny))) for _ in range(2))
    assert (first.name, second.name, second.version) == ("tiny", "tiny-2", tiny.version)
    delete_model(first.directory)
    assert [model.name for model in list_models()[0]] == [*SHIPPED, "tiny-2"]
    with pytest.raises(LeafLensError, match="not one of your own"):
        delete_model(find_model("beans").directory)


def test_a_bad_import_leaves_nothing(tiny_copy, home, tmp_path):
    labels = json.loads((tiny_copy / "model.json").read_bytes())["labels"]
    edit(tiny_copy, labels=labels[:2])
    with pytest.raises(LeafLensError, match="does not hold finite weights of this network"):
        import_model(shutil.make_archive(tmp_path / "wrong", "zip", tiny_copy))
    with zipfile.ZipFile(foreign := io.BytesIO(), "w") as archive:
        archive.writestr("archive/data.pkl", "x")
    with pytest.raises(LeafLensError, match="not a LeafLens model"):
        import_model(foreign)
    assert not list(home.glob("models/*"))


def store_copy(model, name, workspace=None):
    directory = choose_model_directory(name, workspace)
    return write_model(directory, model.config, read_parts(model), share_backbones=True)


def test_stored_models_share_backbones_until_the_last_is_deleted(home):
    visitor = home / "visitors" / "a"
    own, theirs = (store_copy(find_model("beans"), "copy", w) for w in (None, visitor))
    assert sum(path.stat().st_size for path in own.directory.rglob("*")) < 2_000_000
    delete_model(own.directory)
    assert len(list(home.glob("backbones/*"))) == 2
    delete_model(theirs.directory, visitor)
    assert not list(home.glob("backbones/*"))
    assert read_parts(find_model("beans"))


def test_a_model_opens_after_the_shipped_backbones_change(home, tmp_path, monkeypatch):
    beans = find_model("beans")
    stored, expected = store_copy(beans, "copy"), read_parts(beans)
    archive, written = pack_model(stored), write_model(tmp_path / "out", beans.config, expected)
    monkeypatch.setattr("core.models.config.SHIPPED_MODELS_DIRECTORY", tmp_path / "later")
    assert read_parts(stored) == expected
    monkeypatch.setenv("LEAFLENS_HOME", str(tmp_path / "empty"))
    with pytest.raises(LeafLensError, match="missing"):
        read_parts(stored)
    assert read_parts(written) == expected
    assert read_parts(import_model(io.BytesIO(archive))) == expected


def test_the_version_changes_with_the_input_size(tiny, tiny_copy):
    assert read_model(tiny_copy).version == tiny.version
    edit(tiny_copy, input_size=192)
    assert read_model(tiny_copy).version != tiny.version


def test_references_belong_to_a_backbone_and_leave_out_the_named_crops():
    backbone = find_model("crops").config.backbones["context"]
    everything, others = (load_references(backbone, crops) for crops in ((), {"bean"}))
    assert (len(everything) - len(others), others.shape[1]) == (MAX_REFERENCES, 384)
    assert load_references("0" * 64, ()) is None
