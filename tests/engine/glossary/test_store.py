"""A glossary that is edited, kept in a file, and shared by several windows."""

import shutil
import subprocess
import sys

import pytest

from engine import BeamscopeError, Glossary
from engine import GlossaryEntry as Entry
from engine.glossary import files
from engine.glossary.entries import GlossaryEntry
from engine.glossary.store import Change, KeptGlossary, change_between, merging, unconcerned
from engine.system.progress import quietly
from tests.engine.glossary.test_files import EN_DE, FIXTURE

NUT = Entry("nut", "Mutter")
BOLT = Entry("bolt", "Bolzen")
CAR = Entry(target="Auto", kind="avoid")
ADDING = """
import sys; from pathlib import Path; from engine import GlossaryEntry
from engine.glossary.store import KeptGlossary
kept = KeptGlossary(Path(sys.argv[1]), ("en", "de"))
for number in range(40):
    kept.change(lambda glossary: glossary.added(GlossaryEntry(f"{sys.argv[2]}{number}", "Wort")))
"""


def test_a_changed_entry_keeps_its_place_and_the_inverse_takes_it_back():
    first = Glossary([NUT, BOLT], EN_DE)
    second = Change((NUT,), (Entry("nut", "Nuss"),)).applied_to(first)
    assert [entry.target for entry in second] == ["Nuss", "Bolzen"]
    assert change_between(first, second).inverse.applied_to(second) == first


def test_an_import_names_the_line_of_each_row_that_the_glossary_contradicts(tmp_path):
    (tmp_path / "a.tsv").write_text("nut\tMutter\ncar\tAuto\noil\t\nbolt\tBolzen\n")
    change, problems = merging(Glossary([NUT, CAR]), Glossary.read(tmp_path / "a.tsv"))
    assert change == Change(added=(BOLT,)) and [problem.line for problem in problems] == [2, 3]
    assert "“Auto” is never used" in problems[0].message


@pytest.mark.parametrize(
    ("old", "new", "concerned"),
    [
        ([], [NUT], {"Nuts."}),
        ([NUT, BOLT], [BOLT], {"Nuts."}),
        ([NUT], [NUT, CAR], {"A car."}),
        ([NUT, CAR], [CAR, NUT, BOLT], {"A bolt."}),
        ([CAR], [], {"Nuts.", "A car.", "A bolt."}),
    ],
)
def test_a_change_concerns_only_the_translations_that_it_could_alter(old, new, concerned):
    pairs = {("Nuts.", "Nüsse."), ("A car.", "Ein Auto."), ("A bolt.", "Ein Bolzen.")}
    others = unconcerned(Glossary(old, EN_DE), Glossary(new, EN_DE), pairs, quietly)
    assert {source for source, _ in pairs - others} == concerned


def test_two_processes_lose_none_of_each_others_entries(tmp_path):
    writers = [subprocess.Popen([sys.executable, "-c", ADDING, tmp_path, name]) for name in "ab"]
    assert [writer.wait() for writer in writers] == [0, 0]
    sources = {entry.source for entry in KeptGlossary(tmp_path, ("English", "de-DE")).read()}
    assert sources == {f"{name}{number}" for name in "ab" for number in range(40)}
    assert not KeptGlossary(tmp_path, ("en", "fr")).read()


def test_the_first_version_is_kept_whole_through_an_edit(tmp_path):
    shutil.copy(FIXTURE, tmp_path / "en-de.glossary")
    KeptGlossary(tmp_path, EN_DE).change(Change(added=(BOLT,)).applied_to)
    assert KeptGlossary(tmp_path, EN_DE).read() == Glossary.read(FIXTURE).added(BOLT)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (": 1,", ": 2,", "Update Beamscope"),
        ("]", "", "JSON"),
        ('"Mutter"', '""', "no target"),
        ('"de"', '"fr"', "other"),
    ],
)
def test_a_file_that_cannot_be_read_whole_is_never_overwritten(tmp_path, old, new, message):
    text = FIXTURE.read_text("utf-8").replace(old, new)
    (tmp_path / "en-de.glossary").write_text(text, "utf-8")
    with pytest.raises(BeamscopeError, match=message):
        KeptGlossary(tmp_path, EN_DE).change(Change(added=(BOLT,)).applied_to)
    assert (tmp_path / "en-de.glossary").read_text("utf-8") == text


def test_nothing_is_saved_that_would_be_too_large_to_open(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_ROWS", 1)
    kept = KeptGlossary(tmp_path, EN_DE)
    kept.change(Change(added=(NUT,)).applied_to)
    with pytest.raises(BeamscopeError, match="limit"):
        kept.change(Change(added=(BOLT,)).applied_to)
    assert kept.read().entries == Glossary.read(kept.path).entries == (NUT,)


def test_a_glossary_of_c227303_opens_composed_and_each_variety_goes_on_from_it(tmp_path):
    folder = shutil.copytree(FIXTURE.parents[1] / "c227303" / "glossaries", tmp_path / "glossaries")
    assert KeptGlossary(folder, EN_DE).read().entries == (Entry("door", "Tür"),)
    bus = Entry("bus", "ônibus")
    KeptGlossary(folder, ("en", "pt-PT")).change(Change((bus,), (Entry("bus", "autocarro"),)).applied_to)
    found = [KeptGlossary(folder, ("en", each)).read().entries[0].target for each in ("pt-BR", "pt_PT", "pt")]
    assert found == ["ônibus", "autocarro", "ônibus"]


@pytest.mark.parametrize("text", ["[" * 100_000, '{"a":' * 100_000, "1" * 100_000], ids=["lists", "objects", "digits"])
def test_a_file_that_overwhelms_the_parser_is_refused(tmp_path, text):
    (tmp_path / "a.glossary").write_text(text)
    with pytest.raises(BeamscopeError, match=r"a\.glossary"):
        Glossary.read(tmp_path / "a.glossary")


def test_a_glossary_that_was_kept_under_a_models_own_code_is_found(tmp_path):
    Glossary([GlossaryEntry("nut", "porca")], ("en", "pt")).save(tmp_path / "en-pob.glossary")
    stored = tmp_path / "en-pob.glossary"
    stored.write_text(stored.read_text("utf-8").replace('"pt"', '"pob"'), "utf-8")
    assert [entry.target for entry in KeptGlossary(tmp_path, ("en", "pob")).read().entries] == ["porca"]
