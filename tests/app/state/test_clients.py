"""A work owns its memory and glossary: nothing is stored in the wrong place, and nothing is dropped."""

import shutil

import pytest
from PySide6.QtWidgets import QApplication, QMessageBox

import engine
from app import places
from app.pages.translate.editor.marks import Marks
from app.preferences import load_preferences
from engine.documents.work import Work
from engine.documents.work_store import WorkStore, read_work
from engine.glossary.store import Change
from engine.memory.store import Memory
from tests.app.driving import enter, keys, rewrite, shown, states, translations, type_in
from tests.app.pages.test_glossary import DOG, add, select
from tests.app.pages.test_memory import CORRECTED, FIRST, NEXT, correct, memory_file, stored
from tests.builders import write_random_model


def opened(window, path, text=None):
    if text:
        path.write_text(text, encoding="utf-8")
    window.document.autosave.open_file(path)
    window.settle()


def press_button(box, text):
    next(each for each in box.buttons() if each.text().startswith(text)).click()


@pytest.mark.parametrize("chooses_first", [False, True])
def test_a_reopened_document_has_its_own_memory_and_glossary(window, new_window, tmp_path, chooses_first):
    document = window.document
    for client, word in (("A", "Köter"), ("B", "Wauwau")):
        steps = [
            lambda client=client: opened(window, tmp_path / f"{client}.md", f"{client} eats.\n\nThe dog is old."),
            lambda client=client: (document.memory.create(client), document.glossary.create(client)),
        ]
        for step in reversed(steps) if chooses_first else steps:
            step()
        add(window, "dog", word)
        correct(window, f"{client} speist.")
    window.close()
    again = new_window(load_preferences()[0])
    again.model.open("starter")
    again.settle()
    opened(again, tmp_path / "A.md")
    again.translate.segment.confirm()
    again.settle()
    assert stored("A") == [("A eats.", "A speist."), ("The dog is old.", "Der Köter ist alt.")]
    assert stored("B") == [("B eats.", "B speist.")]


def test_undoing_a_confirmation_puts_its_memory_back_and_redoing_stores_it_again(window, tmp_path):
    document = window.document
    document.memory.create("A")
    opened(window, tmp_path / "a.md", "We eat.")
    document.memory.change(lambda memory: memory.add("We eat.", "Wir speisen.", ("en", "de")))
    correct(window, "Wir fasten.")
    for steps, target in (
        ([document.undo], "Wir speisen."),
        ([document.redo], "Wir fasten."),
        ([document.undo, document.redo, document.undo], "Wir speisen."),
        ([document.redo, lambda: document.memory.create("B"), document.undo], "Wir speisen."),
    ):
        for step in steps:
            step()
        window.settle()
        assert stored("A") == [("We eat.", target)]
    assert stored("B") == []


def test_a_memory_or_glossary_that_is_gone_is_named_and_not_replaced(window, tmp_path):
    document = window.document
    document.memory.create("A")
    document.glossary.create("A")
    opened(window, tmp_path / "a.md", "We eat.")
    memory_file("A").rename(tmp_path / "A.db")
    shutil.rmtree(places.glossaries().folder / "A")
    document.glossary.look_at_the_file()
    correct(window, "Wir speisen.")
    assert "“A” is gone" in document.memory.trouble and "“A” is gone" in window.translate.no_glossary.text
    assert not memory_file("A").exists() and stored() == [] and not document.glossary.is_editable
    (tmp_path / "A.db").rename(memory_file("A"))
    document.memory.update()
    window.settle()
    assert stored("A") == [("We eat.", "Wir speisen.")] and not document.memory.trouble


def test_equal_messages_of_two_contexts_are_two_segments_and_two_entries(window, tmp_path):
    def catalogue(*contexts):
        return "".join(f'msgctxt "{each}"\nmsgid "Open"\nmsgstr ""\n\n' for each in contexts)

    opened(window, tmp_path / "a.po", catalogue("verb", "state"))
    correct(window, "Aufmachen")
    assert states(window) == ["confirmed", "machine"]
    assert not window.document.drafts.is_match(window.document.segment)
    correct(window, "Aufgemacht")
    opened(window, tmp_path / "b.po", catalogue("state", "verb"))
    assert translations(window) == ["Aufgemacht", "Aufmachen"]
    translator = engine.Translator(memory=memory_file())
    engine.translate_document(translator, tmp_path / "b.po", tmp_path / "de.po")
    text = (tmp_path / "de.po").read_text()
    assert 0 < text.index("Aufgemacht") < text.index("Aufmachen")


def test_a_twin_follows_a_correction_and_one_that_is_set_apart_gets_a_check(window):
    enter(window, "We eat. It rains. We eat.")
    correct(window, "Wir speisen.")
    window.translate.editors.boxes.go_to(0)
    correct(window, "Wir tafeln.")
    assert translations(window)[::2] == ["Wir tafeln."] * 2
    window.translate.editors.boxes.go_to(2)
    correct(window, "Wir futtern.")
    found = [each for each in window.translate.checks.findings if each.check.kind == "consistency"]
    assert translations(window)[0] == "Wir tafeln." and [each.segment for each in found] == [0, 2]


def test_a_revision_for_another_variety_leaves_the_first_ones_entry(window, monkeypatch):
    enter(window, "The bus came late.")
    for variety, bus in (("pt-BR", "ônibus"), ("pt-PT", "autocarro")):
        monkeypatch.setattr(type(window.document.memory), "languages", ("en", variety))
        correct(window, f"O {bus} chegou atrasado.")

    def found():
        return [(each.variety, each.target.split()[1]) for each in Memory(memory_file()).entries(("en", "pt"))]

    assert found() == [("pt-BR", "ônibus"), ("pt-PT", "autocarro")]
    window.document.undo()
    window.document.undo()
    window.settle()
    assert found() == [("pt-BR", "ônibus")]


@pytest.mark.parametrize("view", ["rows", "text"])
def test_the_row_in_use_holds_still_and_learns_once_it_is_left(window, view):
    enter(window, f"{FIRST} {NEXT} We bought a new car.")
    window.translate.editors.show_as(view)
    before = translations(window)[1]
    rewrite(window, CORRECTED)
    keys("Ctrl+Return", "Ctrl+A" if view == "rows" else "Shift+Right")
    window.settle()
    assert translations(window)[1] == before and "Fahrzeug" in translations(window)[2]
    type_in("X")
    assert translations(window)[1] == ("X" if view == "rows" else "X" + before[1:])
    keys("Ctrl+Z")
    window.translate.editors.boxes.go_to(2)
    window.settle()
    assert "Fahrzeug" in translations(window)[1]


def test_a_word_that_the_memory_changed_is_marked_in_a_row_that_is_not_selected(window):
    enter(window, f"{FIRST} It rains. {NEXT}")
    window.translate.editors.show_as("rows")
    correct(window)
    marks = Marks(window.document, window.translate.checks).of_translation(window.document.work.segments[2])
    assert window.document.editing.index == 1
    assert [translations(window)[2][slice(*mark.span)] for mark in marks if "raised" in mark.tip] == ["Fahrzeug"]


def test_a_renamed_document_is_offered_its_work(window, tmp_path):
    window.document.memory.create("A")
    opened(window, tmp_path / "a.md", "We eat.\n\nIt rains.")
    correct(window, "Wir speisen.")
    window.document.autosave.start_anew()
    window.document.memory.create("B")
    opened(window, (tmp_path / "a.md").rename(tmp_path / "b.md"))
    assert "“a.md” (1 of 2 confirmed" in window.translate.earlier_work.text and states(window) == ["machine"] * 2
    window.document.autosave.accept_offer()
    window.settle()
    assert (translations(window)[0], window.document.memory.name) == ("Wir speisen.", "A")
    assert not window.translate.earlier_work.text


def test_closing_asks_while_saving_fails_and_tries_again(window, monkeypatch, qtbot, tmp_path):
    def fail(*_):
        raise OSError(28, "No space left on device")

    enter(window, "We eat.")
    with monkeypatch.context() as full_disk:
        full_disk.setattr(Memory, "confirm", fail)
        with monkeypatch.context() as home_only:
            home_only.setattr("engine.documents.work_store.WorkFile.flush", fail)
            correct(window, "Wir speisen.")
            assert not window.close()
        box = window.translate.files.closing
        assert "Your work isn't" in box.text() and "isn't in the memory" in box.text()
        monkeypatch.setattr("PySide6.QtWidgets.QFileDialog.getExistingDirectory", lambda *_: str(tmp_path / "stick"))
        press_button(box, "Save a copy")
        assert not window.close()
    press_button(window.translate.files.closing, "Try again")
    qtbot.waitUntil(window.isHidden)
    assert stored() == [("We eat.", "Wir speisen.")]
    for folder in (places.work_folder(), tmp_path / "stick"):
        assert [read_work(path).translation() for path, _ in WorkStore(folder).listed()] == ["Wir speisen."]


def test_every_work_is_listed_and_can_be_deleted(window, qtbot):
    autosave = window.document.autosave
    for number in range(17):
        autosave.start_anew()
        window.document.editing.set_text(f"Text {number}.", 0)
        autosave.save()
    (places.work_folder() / "cut.beamscope").touch()
    window.translate.files.list_works()
    works = QApplication.activeModalWidget()
    qtbot.waitUntil(lambda: not works.listing.busy)
    assert len(shown(works.table)) == 18
    for sought in ("text 0", "cut", "text 16"):  # the oldest, a damaged one, and the open one
        works.search.setText(sought)
        works.delete_button.click()
        press_button(next(filter(QMessageBox.isVisible, works.findChildren(QMessageBox))), "Delete")
        qtbot.waitUntil(lambda: not works.listing.busy)
    works.close()
    window.close()
    assert {about.title for _, about in autosave.store.listed()} == {f"Text {number}." for number in range(1, 16)}


def test_a_work_from_elsewhere_can_name_no_other_folder(window):
    places.glossaries().folder.mkdir(exist_ok=True)
    window.document.autosave.show_apart(Work(glossary="..", memory="../settings"))
    window.settle()
    window.document.glossary.delete()
    assert not window.document.glossary.is_editable and "is gone" in window.document.memory.trouble
    assert memory_file().exists()


@pytest.mark.parametrize(("selected", "typed"), [(None, "X"), ("alt", "Der Köter ist X.")])
def test_a_selection_outlasts_a_draft_that_must_change(window, selected, typed):
    enter(window, "The dog is old.")
    target = window.translate.editors.output
    target.setFocus()
    select(target, selected or target.text)
    window.document.glossary.edit(Change(added=(DOG,)), print, print)
    window.settle()
    assert "Köter" in target.text
    type_in("X")
    assert translations(window) == [typed]


def test_a_work_in_another_language_takes_the_model_along_or_is_asked_about(window, tmp_path):
    catalogue = 'msgid ""\nmsgstr "Language: fr\\n"\n\nmsgid "No 5."\nmsgstr "Non."\n\nmsgid "We eat."\nmsgstr ""\n'
    opened(window, tmp_path / "fr.po", catalogue)
    assert window.translate.editors.headings.target_title.text() == "French"
    assert not window.translate.checks.of(window.document.segment)
    window.translate.files.ask_to_save()
    assert "in French, but the model wrote 1 segment in another" in window.translate.files.question.text()
    window.translate.files.question.close()
    window.document.autosave.start_anew()
    window.model.open(str(write_random_model(tmp_path / "two", prompts={"de": "", "fr": "fr: "})))
    window.settle()
    opened(window, tmp_path / "fr.po")
    assert window.model.current.choice.language == "fr" and window.translate.language.isHidden()
    assert "number" in [check.kind for check in window.translate.checks.of(window.document.segment)]


def test_a_files_own_translations_are_stored_under_its_own_language(window, tmp_path):
    catalogue = 'msgid ""\nmsgstr "Language: fr\\n"\n\n#, fuzzy\nmsgid "We eat."\nmsgstr "Nous mangeons."\n'
    opened(window, tmp_path / "fr.po", catalogue)
    assert "in French" in window.translate.language.text
    keys("Ctrl+Return")
    window.document.autosave.start_anew()
    opened(window, tmp_path / "fr.po")
    assert states(window) == ["confirmed"] and len(list(window.document.autosave.store.listed())) == 1
    assert (stored(), stored(languages=("en", "fr"))) == ([], [("We eat.", "Nous mangeons.")])
