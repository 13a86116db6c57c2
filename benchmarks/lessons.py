"""Every claim of the lessons over ten seeds, and each lesson's time.

`python -m benchmarks.lessons [seed count]`
"""

import sys
from collections.abc import Callable
from functools import partial
from statistics import mean
from time import perf_counter

from core.data.synthetic_leaves import TRAITS
from core.lessons.background import list_background_claims, run_background_lesson
from core.lessons.field import list_field_claims, run_field_lesson
from core.lessons.probes import Claim, get_branch
from core.lessons.views import BRANCH_TRAITS, list_view_claims, run_view_lesson

from .measuring import format_duration, print_heading, print_row


def check_views(trait: str, is_narrowed: bool, seed: int) -> list[Claim]:
    *_, result = run_view_lesson(trait, is_narrowed, seed)
    claims = list_view_claims(result, trait, is_narrowed)
    if is_narrowed:
        return claims
    leader = max(result.alpha, key=lambda name: result.alpha[name][-1])
    return [*claims, Claim("(Not claimed) α points at the trait.", BRANCH_TRAITS[leader] == trait)]


LESSONS: dict[str, Callable[[int], list[Claim]]] = {
    **{f"{trait}, narrow views": partial(check_views, trait, True) for trait in TRAITS},
    **{f"{trait}, whole photo": partial(check_views, trait, False) for trait in TRAITS},
    "background": lambda seed: list_background_claims(run_background_lesson(seed)),
    "lab and field": lambda seed: list_field_claims(run_field_lesson(seed)),
}


def main(seed_count: int = 10) -> None:
    get_branch("colour")
    print_heading("Lesson", "Claim", f"Seeds of {seed_count}", "Time")
    for title, check in LESSONS.items():
        runs, seconds = [], []
        for seed in range(seed_count):
            start = perf_counter()
            runs.append(check(seed))
            seconds.append(perf_counter() - start)
        for claims in zip(*runs, strict=True):
            count = sum(claim.holds for claim in claims)
            print_row(title, claims[0].text, count, format_duration(mean(seconds)))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
