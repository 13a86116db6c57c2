import re

import msgspec
import pytest

from core.errors import LeafLensError
from core.experiments.ablation import ablate
from core.experiments.study import SHIPPED_STUDIES, list_setups, parse_study
from core.experiments.tables import build_table, list_conclusions, summarise_setups
from core.networks.registry import ARCHITECTURES
from tests.support.fixtures import SMALL_SETTINGS


def test_ablation_covers_the_papers_tables_and_resumes(synthetic_set, held_out_set, tmp_path):
    assert (
        len(list_setups("adaptive-fusion", ARCHITECTURES["adaptive-fusion"].paper_branches))
        == 3 + 15 + 10
    )
    settings = msgspec.structs.replace(SMALL_SETTINGS, recipe="quick", views=2)
    first = ablate(synthetic_set, tmp_path, settings, seed_count=1)
    second = ablate(synthetic_set, tmp_path, settings, seed_count=2, transfer=[held_out_set])
    run = second.runs[1]
    assert len(run.history) == 6 and run.transfers[held_out_set.name].photo_count == 18
    assert len(run.errors) == run.metrics.photo_count - run.metrics.correct_count
    assert [run.seed for run in second.runs] == [0, 1]
    assert second.runs[0] == first.runs[0]
    assert "| hog |" in (tmp_path / "tables.md").read_text("utf-8")
    with pytest.raises(LeafLensError, match="other photos or settings"):
        ablate(synthetic_set, tmp_path, msgspec.structs.replace(settings, epochs=2))


@pytest.mark.parametrize("path", sorted(SHIPPED_STUDIES.glob("*.json")), ids=lambda path: path.stem)
def test_sentences_quote_the_numbers_of_the_chart_and_the_table(path):
    study = parse_study(path.read_bytes())
    bars = {s.title: f"{s.accuracy:.1f}" for s in summarise_setups(study) if s.has_equal_alpha}
    cells = {row["Branches"]: row["Accuracy"] for row in build_table(study)[::-1]}
    assert bars == cells
    for line in list_conclusions(study):
        fused, own, other, single = re.match(
            r"Fusing (.+?) (?:helps|hurts|shows).*: (\S+) against (\S+) for (\w+)", line
        ).groups()
        assert (own, other) == (bars[fused], bars[single])
