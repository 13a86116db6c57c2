"""One seed of each lesson. `benchmarks.lessons` runs ten."""

from core.lessons.background import list_background_claims, run_background_lesson
from core.lessons.views import list_view_claims, run_view_lesson


def test_alpha_finds_the_trait_from_narrow_views_and_a_wrong_claim_fails():
    first, *_, last = run_view_lesson("outline")
    assert len(first.alpha["edge"]) == 1 and last.progress == 1
    assert all(claim.holds for claim in list_view_claims(last, "outline", True))
    assert not any(claim.holds for claim in list_view_claims(last, "colour", True))


def test_the_background_is_learned_and_then_cured():
    outcomes = run_background_lesson()
    assert [claim.text for claim in list_background_claims(outcomes) if not claim.holds] == []
    assert not all(claim.holds for claim in list_background_claims(outcomes[::-1]))
