import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from engine import BeamscopeError, Head, SearchOptions, Study, Translator, run_study
from engine.studies.store import keep, kept_in
from engine.studies.study import ACCURACY

ROWS = "source\ttarget\trival\tother\nA dog.\tEin Hund.\tEin Haus.\tA cat.\n\tNo source.\tx y\tz\n"


@pytest.fixture(scope="module")
def tiny(tiny_model):
    return Translator(tiny_model, device="cpu", precision="float32", raw=True)


@pytest.fixture
def pairs(tmp_path):
    (tmp_path / "pairs.tsv").write_text(ROWS)
    return tmp_path / "pairs.tsv"


@pytest.mark.parametrize("kind", ["contrast", "patch", "bleu"])
def test_a_kept_study_gives_the_same_exports(tiny, pairs, tmp_path, kind):
    found = run_study(tiny, Study(kind, pairs), SearchOptions(heads_off=frozenset([Head("cross", 0, 1)])))
    keep(found, tmp_path / "kept #1?")
    (again,), problems = kept_in(tmp_path / "kept #1?")
    assert not problems and again.at().measures == found.at().measures
    assert (again.to_json(), again.summary(), again.warnings()) == (found.to_json(), found.summary(), found.warnings())
    found.save_sentences(tmp_path / "a.csv")
    again.save_sentences(tmp_path / "b.csv")
    assert (tmp_path / "a.csv").read_bytes() == (tmp_path / "b.csv").read_bytes()


def test_a_damaged_newer_or_vanished_file_is_named_and_the_others_open(tiny, pairs, tmp_path):
    damaged, newer, vanishing = (
        keep(run_study(tiny, Study("contrast", pairs)), tmp_path).database.file for _ in range(3)
    )
    damaged.write_bytes(damaged.read_bytes()[:5000])
    with closing(sqlite3.connect(newer)) as database:
        database.execute("PRAGMA user_version = 99")
    (found,), (first, second) = kept_in(tmp_path)
    assert damaged.name in first and "damaged" in first and "Update Beamscope" in second
    vanishing.unlink()
    with pytest.raises(BeamscopeError, match=vanishing.name):
        list(found.behind("margin"))


def test_a_study_of_version_1_opens():
    (found,), problems = kept_in(Path(__file__).parents[2] / "fixtures" / "studies")
    assert not problems and found.title == "Patch by head, starter without cross:0:1, pairs.tsv"
    assert found.at().measure("accuracy").unit == ACCURACY
    assert found.at().measure("cross:2:3").heads == (Head("cross", 2, 3),)
    assert [(each.case.source, round(each.value, 1)) for each in found.behind("margin")] == [
        ("We eat.", 18.9),
        ("He eats.", 10.2),
    ]
    assert found.warnings() == ["Line 4: It has no source."]
