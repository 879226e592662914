"""From a file to a work, and back."""

from contextlib import closing
from pathlib import Path

import pytest

from engine.documents.finishing import write_translation
from engine.documents.new_work import OpeningOptions, carry_over, new_work
from engine.documents.work import Draft, SegmentEntry
from engine.documents.work_store import WorkStore, read_work
from engine.formats import format_name
from engine.formats.base import Target
from engine.formats.opening import open_document

INTO_GERMAN = OpeningOptions(target_language="de")


@pytest.fixture
def store(tmp_path):
    return WorkStore(tmp_path / "work")


def start_work(store, path, reading):
    return store.open(path, reading).work


def worked_on(store, path, *translations, language="de"):
    work, file = start_work(store, path, INTO_GERMAN)
    work.put(
        {each.id: SegmentEntry(each.source, text, True) for each, text in zip(work.segments, translations, strict=True)}
    )
    work.language, work.is_begun = language, True
    with closing(file):
        file.save(work)
    return file.path


def test_the_same_file_resumes_its_work_but_not_in_another_language(store, tmp_path):
    path = tmp_path / "a.md"
    path.write_text("We eat.")
    saved = worked_on(store, path, "Wir speisen.")
    assert store.open(path, INTO_GERMAN, held={saved}).work == saved
    assert not start_work(store, path, OpeningOptions(target_language="fr")).work.entries


def test_a_files_next_version_keeps_what_was_written_for_the_last(store, tmp_path):
    path = tmp_path / "a.md"
    path.write_text("We eat.\n\nTom has a dog.\n\nIt rains.")
    worked_on(store, path, "Wir speisen.", "Tom hat einen Dackel.", "Es schüttet.")
    path.write_text("# Hello\n\nWe eat.\n\nTom has a big dog.")
    work = start_work(store, path, INTO_GERMAN).work
    assert [(work.text_of(each), work.state_of(each), work.has_changed_source(each)) for each in work.segments] == [
        (None, "machine", False),
        ("Wir speisen.", "confirmed", False),
        ("Tom hat einen Dackel.", "edited", True),
    ]
    assert [entry.text for entry in work.set_aside().values()] == ["Es schüttet."]


def test_where_the_next_version_has_its_own_translation_both_are_kept(store, tmp_path):
    path = tmp_path / "a.po"
    path.write_text('msgid "We eat."\nmsgstr ""\n')
    worked_on(store, path, "Wir speisen.")
    path.write_text('msgid "We eat."\nmsgstr "Wir tafeln."\n')
    work = start_work(store, path, INTO_GERMAN).work
    assert work.translation() == "Wir tafeln."
    assert [entry.text for entry in work.set_aside().values()] == ["Wir speisen."]


def test_a_translation_that_the_file_had_all_along_does_not_undo_its_correction(store, tmp_path):
    path = tmp_path / "a.po"
    path.write_text('#, fuzzy\nmsgid "We eat."\nmsgstr "Wir fressen."\n')
    worked_on(store, path, "Wir speisen.")
    path.write_text(path.read_text() + '\nmsgid "No."\nmsgstr "Nein."\n')
    work = start_work(store, path, INTO_GERMAN).work
    assert work.translation() == "Wir speisen.\nNein." and not work.set_aside()


def test_a_work_for_one_variety_is_not_resumed_for_another(store, tmp_path):
    path = tmp_path / "a.md"
    path.write_text("The bus.")
    saved = worked_on(store, path, "O ônibus.", language="pt-BR")
    assert store.open(path, OpeningOptions(target_language="pt_br"), held={saved}).work == saved
    assert not start_work(store, path, OpeningOptions(target_language="pt-PT")).work.entries


def test_in_the_next_version_a_translation_stays_with_its_context(store, tmp_path):
    def write(*contexts):
        path.write_text("".join(f'msgctxt "{each}"\nmsgid "Open"\nmsgstr ""\n\n' for each in contexts))

    path = tmp_path / "a.po"
    write("verb", "state")
    worked_on(store, path, "Öffnen", "Geöffnet")
    write("tennis", "state", "verb")
    work = start_work(store, path, INTO_GERMAN).work
    assert list(map(work.text_of, work.segments)) == [None, "Geöffnet", "Öffnen"]


@pytest.mark.parametrize(
    ("text", "taken"),
    [
        ("We eat.\n\nTom has a dog.", ["Wir speisen.", "Tom hat einen Dackel."]),
        ("Hello.\n\nWe eat.\n\nTom has a dog.", [None, "Wir speisen.", "Tom hat einen Dackel."]),
        ("We eat.\n\nThis is about something else.", None),
    ],
)
def test_a_copy_or_a_version_under_another_name_finds_the_earlier_work(store, tmp_path, text, taken):
    (tmp_path / "a.md").write_text("We eat.\n\nTom has a dog.")
    saved = worked_on(store, tmp_path / "a.md", "Wir speisen.", "Tom hat einen Dackel.")
    (tmp_path / "b.md").write_text(text)
    work = start_work(store, tmp_path / "b.md", INTO_GERMAN).work
    assert not work.entries and store.similar(work, "fr") is None
    found = store.similar(work, "de")
    assert (found and found[0]) == (taken and saved)
    if found:
        carry_over(read_work(saved), work)
        assert list(map(work.text_of, work.segments)) == taken


@pytest.mark.parametrize("kept", [-4096, -100, 0])
def test_a_cut_work_is_named_and_kept(store, tmp_path, kept):
    (tmp_path / "a.md").write_text("We eat.")
    saved = worked_on(store, tmp_path / "a.md", "Wir speisen.")
    cut = saved.read_bytes()[:kept]
    saved.write_bytes(cut)
    opened = store.open(tmp_path / "a.md", INTO_GERMAN)
    assert saved.name in opened.problems[0] and not opened.work.work.entries and saved.read_bytes() == cut
    assert [bool(about.problem) for _, about in store.listed()] == [True]


def test_cutting_real_documents_into_segments_changes_nothing(store, shared_data, tmp_path):
    """Each segment is given its own source, and the file is compared with one written from whole units."""
    paths = sorted(path for path in (shared_data / "documents").glob("*/*") if format_name(path))
    assert len(paths) > 60
    for path in paths:
        work = start_work(store, path, OpeningOptions()).work
        work.drafts = {each.id: Draft(each.source, each.source, "copy") for each in work.segments}
        write_translation(work, tmp_path / path.name, "de")
        content = open_document(path, format_name(path), "utf-8").content
        targets = {unit.id: Target(unit.text, False) for unit in content.units() if unit.translation is None}
        whole = tmp_path / f"whole{path.suffix}"
        whole.write_bytes(content.write(targets, "de"))
        assert units_of(tmp_path / path.name) == units_of(whole), path.name


def units_of(path: Path):
    return list(open_document(path, format_name(path), "utf-8").content.units())


def test_a_work_is_finished_though_its_format_now_finds_other_units(tmp_path):
    (tmp_path / "a.html").write_text("<p>Acme Pumps</p><p>Close the valve.</p>")
    work = new_work(tmp_path / "a.html", OpeningOptions())
    work.put({work.segments[1].id: SegmentEntry("Close the valve.", "Schließ das Ventil.")})
    work.original = b'<p translate="no">Acme Pumps</p><p>Close the valve.</p>'
    write_translation(work, tmp_path / "de.html", "de")
    assert (tmp_path / "de.html").read_text("utf-8") == '<p translate="no">Acme Pumps</p><p>Schließ das Ventil.</p>'
