from core.messages import use_language
from core.taxonomy.search import list_guide_labels, list_look_alikes, search_guide


def list_names(labels):
    return [label.name for label in labels]


def test_search_spans_crops_symptoms_and_languages():
    assert list_names(search_guide("LATE blight"))[:2] == [
        "Potato___Late_blight",
        "Tomato___Late_blight",
    ]
    pustules = search_guide("pustules")
    assert {"bean", "corn"} <= {label.crop for label in pustules}
    assert not any(label.is_healthy for label in pustules)
    assert {label.crop for label in search_guide("rust", "coffee")} == {"coffee"}
    with use_language("es"):
        assert list_names(search_guide("tizon tardio papa")) == ["Potato___Late_blight"]


def test_look_alikes_start_with_the_crops_own():
    rust = next(label for label in list_guide_labels() if label.name == "bean_rust")
    names = list_names(list_look_alikes(rust))
    assert names[0] == "angular_leaf_spot" and "Corn_(maize)___Common_rust_" in names
