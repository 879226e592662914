"""From a file to a work, and back."""

from contextlib import closing
from pathlib import Path

import pytest

from engine.documents.finishing import write_translation
from engine.documents.formats import format_name
from engine.documents.formats.base import Target
from engine.documents.new_work import Reading, start_work
from engine.documents.opening import open_document
from engine.documents.work import Draft, Entry
from engine.documents.work_store import WorkStore

INTO_GERMAN = Reading(target_language="de")


@pytest.fixture
def store(tmp_path):
    return WorkStore(tmp_path / "work")


def worked_on(store, path, *translations):
    work, file = start_work(store, path, INTO_GERMAN)
    work.put({each.id: Entry(each.source, text, True) for each, text in zip(work.segments, translations, strict=True)})
    work.language = "de"
    with closing(file):
        file.save(work)
    return file.path


def test_the_same_file_resumes_its_work_but_not_in_another_language(store, tmp_path):
    path = tmp_path / "a.md"
    path.write_text("We eat.")
    saved = worked_on(store, path, "Wir speisen.")
    assert start_work(store, path, INTO_GERMAN) == saved
    assert not start_work(store, path, Reading(target_language="fr")).work.entries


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


def test_cutting_real_documents_into_segments_changes_nothing(store, shared_data, tmp_path):
    """Each segment is given its own source, and the file is compared with one written from whole units."""
    paths = sorted(path for path in (shared_data / "documents").glob("*/*") if format_name(path))
    assert len(paths) > 60
    for path in paths:
        work = start_work(store, path, Reading()).work
        work.drafts = {each.id: Draft(each.source, each.source, "copy") for each in work.segments}
        write_translation(work, tmp_path / path.name, "de")
        content = open_document(path, format_name(path), "utf-8").content
        targets = {unit.id: Target(unit.text, False) for unit in content.units() if unit.translation is None}
        whole = tmp_path / f"whole{path.suffix}"
        whole.write_bytes(content.write(targets, "de"))
        assert units_of(tmp_path / path.name) == units_of(whole), path.name


def units_of(path: Path):
    return list(open_document(path, format_name(path), "utf-8").content.units())
