import pytest

from core import LeafLensError, correct_photo, list_visits
from core.surveys.photos import (
    PhotoFilter,
    find_confirmed_photos,
    list_photo_ids,
    remove_photo,
    update_photo,
)
from tests.support.surveys import BLIGHT, EARLY, HEALTHY, fill_visit


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("healthy", HEALTHY),
        (" HEALTHY ", HEALTHY),
        ("saine", HEALTHY),
        ("early  blight", EARLY),
        ("tomato___EARLY_blight", EARLY),
        ("Potato: late blight", "Potato___Late_blight"),
        ("bean rust", "bean_rust"),
        ("Bean: healthy", "healthy"),
        ("Squash: healthy", "Squash___healthy"),
        ("Pepper,_bell___healthy", "Pepper,_bell___healthy"),
        ("Tomato: none of these diseases", HEALTHY),
        ("Papa: tizón tardío", "Potato___Late_blight"),
        ("sun scald", "Tomato___sun scald"),
    ],
)
def test_a_typed_label_keeps_the_photos_crop_unless_it_names_one(survey, text, expected):
    (photo,) = fill_visit(survey, blight=1)
    assert correct_photo(survey, photo.id, text).correction.name == expected


def test_spellings_of_a_new_class_are_one_class_and_a_blank_is_refused(survey):
    first, second = fill_visit(survey, blight=2)
    label = correct_photo(survey, first.id, "Sun scald").correction
    assert correct_photo(survey, second.id, " sun_SCALD").correction == label
    for text in ("", "  ", "__"):
        with pytest.raises(LeafLensError, match="Type a name"):
            correct_photo(survey, first.id, text)
    with pytest.raises(LeafLensError, match="no condition"):
        correct_photo(survey, first.id, "not a leaf")
    assert list_visits(survey)[0].finding_counts == {label: 2}
    assert list_photo_ids(survey, PhotoFilter(findings=(label,))) == [first.id, second.id]


def test_corrections_move_the_counts_and_can_be_undone(survey):
    first, second, cat = fill_visit(survey, severity=12, blight=2, cat=1)
    before = list_visits(survey)
    assert correct_photo(survey, first.id, "healthy").severity == 0
    assert (list_visits(survey)[0].affected_count, list_visits(survey)[0].severity) == (1, 6)
    update_photo(survey, first.id, correction=None)
    assert list_visits(survey) == before
    correct_photo(survey, second.id, severity=40)
    remove_photo(survey, cat.id)
    assert (list_visits(survey)[0].photo_count, list_visits(survey)[0].severity) == (2, 26)
    for changes in ({"severity": 101}, {"severity": float("nan")}):
        with pytest.raises(LeafLensError, match="from 0 to 100"):
            correct_photo(survey, first.id, **changes)
    with pytest.raises(LeafLensError, match="no photo"):
        correct_photo(survey, cat.id, "healthy")


def test_only_confirmed_photos_are_offered_as_similar(survey):
    first, _ = fill_visit(survey, blight=2)
    label = first.labels[0]
    assert find_confirmed_photos(survey, label, None, 3) == []
    correct_photo(survey, first.id, BLIGHT)
    (similar,) = find_confirmed_photos(survey, label, None, 3)
    assert "North field" in similar.credit
