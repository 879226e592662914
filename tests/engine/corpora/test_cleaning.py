import importlib.util
from pathlib import Path

import pytest

from engine.corpora import cleaning
from engine.corpora.cleaning import screened
from engine.corpora.spec import CorpusReport, CorpusSpec
from engine.corpora.toy_language import RICH, toy_pairs


@pytest.fixture(scope="module")
def benchmark():
    spec = importlib.util.spec_from_file_location("planting", Path(__file__).parents[3] / "benchmarks" / "cleaning.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def doubts(path, pairs, clean=False):
    path.write_text("".join(f"{source}\t{target}\n" for source, target in pairs), encoding="utf-8")
    report = CorpusReport()
    return [doubt for _, doubt in screened(CorpusSpec(files=(path,)), report, clean)], report


@pytest.mark.parametrize("name", ["Multi30k, German", "Tatoeba, Thai", "NTREX, Chinese"])
def test_planted_junk_goes_and_good_pairs_stay(benchmark, shared_data, name):
    found, rows = benchmark.removed(shared_data, name, part=1)
    assert found["good"] <= 0.02 * rows["good"]
    assert all(found[kind] >= 0.9 * rows[kind] for kind in rows if kind != "good")


def test_each_kind_is_named_and_counted(benchmark, shared_data, tmp_path):
    good = benchmark.read(shared_data, ("multi30k/raw/val.en.gz", "multi30k/raw/val.de.gz"))[:100]
    source, target = "Two girls are walking across the street.", "Zwei Mädchen gehen über die Straße."
    junk = {
        "duplicate": (good[3][0].upper(), good[3][1]),
        "copy of the source": (source, source.lower().rstrip(".")),
        "swapped languages": (target, source),
        "wrong language": (source, "Deux filles traversent la rue à pied."),
        "garbled text": (source, target.encode().decode("cp1252")),
        "odd length ratio": (source, "Zwei."),
    }
    found, report = doubts(tmp_path / "pictures.en-de.tsv", [*good, (source, target), *junk.values()], clean=True)
    assert found == [None] * 101 + list(junk)
    assert (report.read, report.kept, report.dropped) == (107, 101, dict.fromkeys(junk, 1))
    assert report.examples == {doubt: [pair] for doubt, pair in junk.items()}
    assert report.languages == ("en", "de")


@pytest.mark.parametrize(
    "text",
    [
        "Il a dit «\xa0assez parlé\xa0» à\xa0«\xa0Paris\xa0».",
        "NÃO É ASSIM, CÂMARA!",
        "Was??? See a.org/x?id=1.",
        "C++ > C#",
    ],
)
def test_real_spelling_is_not_garbled(tmp_path, text):
    assert doubts(tmp_path / "a.tsv", [("Some words stand here + there.", text)])[0] == [None]


def test_a_language_that_no_identifier_knows_stays_and_duplicates_are_found_across_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(cleaning, "_BLOCK", 70)
    pairs = list(dict.fromkeys(toy_pairs(500, grammar=RICH)))
    found, _ = doubts(tmp_path / "a.tsv", pairs + pairs)
    assert found[len(pairs) :] == ["duplicate"] * len(pairs)
    assert sum(map(bool, found[: len(pairs)])) <= 0.02 * len(pairs)
