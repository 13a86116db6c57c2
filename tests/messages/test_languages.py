from string import Formatter

import pytest

from core.cli.catalogues import list_source_texts
from core.diagnosis.decision import decide
from core.diagnosis.presentation import format_first_action, format_result
from core.messages import list_languages, load_catalogue, match_language, use_language
from tests.support.fixtures import create_prediction


def list_fields(text):
    return sorted(name for _, name, _, _ in Formatter().parse(text) if name)


@pytest.mark.parametrize("language", list_languages()[1:])
def test_a_catalogue_translates_every_text_and_keeps_its_fields(language):
    catalogue, texts = load_catalogue(language), list_source_texts()
    assert {text for text in catalogue if text and catalogue[text]} == set(texts)
    assert [text for text in texts if list_fields(text) != list_fields(catalogue[text])] == []


def test_the_browsers_first_known_language_is_chosen():
    assert match_language(["de-DE", "q=0.9", "FR-ca", "en"]) == "fr"
    assert match_language(["de", "../es"]) is None


def test_a_verdict_is_translated_and_its_record_is_not():
    result = decide(create_prediction({"Tomato___Late_blight": 0.98}))
    record = result.to_dict()
    with use_language("fr"):
        assert format_result(result) == "Tomate : Mildiou. Probabilité : 98%."
        assert format_first_action(result).startswith("Détruisez")
        assert result.to_dict() == record
