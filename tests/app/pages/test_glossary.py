"""The glossary in the window."""

import pytest
from PySide6.QtWidgets import QApplication, QMessageBox

from app import places
from engine import Glossary
from engine import GlossaryEntry as Entry
from engine.service.requests import Translate
from tests.app.driving import click_row, enter, keys, rewrite, shown, translations, trigger, type_in

EN_DE = "en", "de"
DOG = Entry("dog", "Köter")
TEXT = "Tom has a dog. The cat sleeps. The dog is old."


def stored():
    return Glossary.read(places.glossaries().folder / "en-de.glossary").entries


def store(*entries):
    places.glossaries().folder.mkdir(parents=True, exist_ok=True)
    Glossary(entries, EN_DE).save(places.glossaries().folder / "en-de.glossary")


def open_tab(window):
    window.translate.open(window.translate.glossary)
    return window.translate.glossary


def add(window, *fields):
    form = open_tab(window).form
    form.fill(*fields)
    form.submit.click()


def select(pane, word):
    start = pane.text.index(word)
    pane.select((start, start + len(word)))


def marked(window, side):
    """The words of the view in use that say they are terms."""
    boxes = window.translate.editors.boxes
    pane = (boxes.source, boxes.target)[side]
    return [pane.text[slice(*mark.span)] for mark in boxes.bitext._shown[pane] if mark.tip.startswith("Glossary")]


@pytest.fixture
def asked(window, monkeypatch):
    """The texts that the model is asked to translate."""
    texts = []
    submit = window.bridge.worker.submit

    def watched(job):
        texts.extend(job.request.texts if isinstance(job.request, Translate) else ())
        submit(job)

    monkeypatch.setattr(window.bridge.worker, "submit", watched)
    return texts


@pytest.mark.parametrize("view", ["text", "rows"])
def test_one_key_adds_the_selected_pair_and_only_untouched_segments_with_it_change(window, asked, view):
    enter(window, TEXT + " We love the dog.")
    editors = window.translate.editors
    editors.show_as(view)
    window.document.editing.select(3)
    rewrite(window, "Wir mögen den Hund.")
    window.document.editing.select(0)
    rewrite(window, "Tom hat einen Köter.")
    window.settle()
    cat = translations(window)[1]
    asked.clear()
    select(editors.boxes.source, "dog.")
    select(editors.boxes.target, " Köter")
    keys("Ctrl+G")
    window.settle()
    assert stored() == (DOG,) and not editors.boxes.target.textCursor().hasSelection()
    assert translations(window) == ["Tom hat einen Köter.", cat, "Der Köter ist alt.", "Wir mögen den Hund."]
    assert "The dog is old." in asked and "The cat sleeps." not in asked
    assert [(each.segment, each.check.kind) for each in window.translate.checks.findings] == [(3, "term")]
    assert set(marked(window, 0)) == {"dog"} and set(marked(window, 1)) == {"Köter"}
    if view == "rows":
        source, target = editors.rows._cells_of(2)
        assert [each.span for cell in (source, target) for each in cell._marks if each.tip] == [(4, 7), (4, 9)]


def test_with_one_side_selected_the_form_asks_for_the_other(window):
    enter(window, "Dogs are loud.")
    window.translate.show_mode("write")
    select(window.translate.editors.source, "Dog")
    keys("Ctrl+G")
    type_in("Köter")
    keys("Return")
    window.settle()
    assert stored() == (DOG,) and "Köter" in translations(window)[0]
    assert shown(window.translate.side.terms.table) == [["Dogs", "Köter", "✓ used"]]


def test_entries_are_changed_deleted_and_brought_back(window):
    enter(window, "The dog is old.")
    add(window, "dog", "Köter")
    add(window, "cat", "Mieze")
    window.settle()
    tab = window.translate.glossary
    click_row(window.translate.side.terms.table, 0)
    window.translate.side.terms.table.setFocus()
    keys("Return")
    tab.form.target.setText("Wauwau")
    tab.form.submit.click()
    window.settle()
    assert stored() == (Entry("dog", "Wauwau"), Entry("cat", "Mieze")) and "Wauwau" in translations(window)[0]
    tab.search.setText("WAU")
    assert shown(tab.table) == [["dog", "translate as", "Wauwau", ""]]
    click_row(tab.table, 0)
    tab.form.delete.click()
    window.settle()
    assert translations(window) == ["Der Hund ist alt."] and not marked(window, 0)
    for _ in range(2):
        tab.undo.click()
    window.settle()
    assert set(stored()) == {DOG, Entry("cat", "Mieze")} and translations(window) == ["Der Köter ist alt."]


def test_the_listed_entries_are_deleted_together(window):
    for fields in (("dog", "Köter"), ("cat", "Mieze"), ("tomcat", "Kater")):
        add(window, *fields)
    tab = window.translate.glossary
    assert not tab.undo.isEnabled()
    window.settle()
    tab.search.setText("cat")
    trigger(tab.manage, "Delete")
    next(each for each in tab.findChild(QMessageBox).buttons() if each.text() == "Delete").click()
    window.settle()
    assert stored() == (DOG,)


def test_an_edit_that_cannot_be_saved_says_so_and_can_be_tried_again(window, monkeypatch):
    def fail(*_):
        raise OSError(28, "No space left on device")

    add(window, "dog", "Köter")
    window.settle()
    tab = window.translate.glossary
    with monkeypatch.context() as full_disk:
        full_disk.setattr("os.fsync", fail)
        tab.undo.click()
        add(window, "cat", "Mieze")
        window.settle()
    assert "No space" in tab.notice.text and tab.form.entry() == Entry("cat", "Mieze") and stored() == (DOG,)
    tab.undo.click()
    window.settle()
    assert stored() == ()


def test_never_translate_and_never_use(window):
    enter(window, "The cat sleeps. The car is red.")
    add(window, "cat", "", "keep")
    add(window, "", "Auto", "avoid")
    window.settle()
    assert "cat" in translations(window)[0] and "Auto" not in translations(window)[1]
    window.document.editing.select(1)
    rewrite(window, "Das Auto ist rot.")
    window.settle()
    assert shown(window.translate.side.terms.table) == [["Auto", "never use", "forbidden"]]
    assert [each.check.target_span for each in window.translate.checks.findings if each.segment] == [(4, 8)]


@pytest.mark.parametrize(
    ("fields", "message"),
    [(("dog", "", "keep"), "conflict"), (("dog", "Köter", "use", "a note"), "already"), (("cat", ""), "no target")],
)
def test_an_entry_that_is_refused_stays_in_the_form(window, fields, message):
    add(window, "dog", "Köter")
    add(window, *fields)
    window.settle()
    tab = window.translate.glossary
    assert message in tab.notice.text and tab.form.source.text() == fields[0] and stored() == (DOG,)


def test_an_import_reports_each_bad_row_by_its_line_and_an_export_reads_back(window, tmp_path, saving_to):
    add(window, "", "Auto", "avoid")
    (tmp_path / "a.csv").write_text("English;German\ndog;Köter\ncat;\ncar;Auto\n", encoding="utf-8")
    files = window.translate.glossary.files
    files.import_file(tmp_path / "a.csv")
    window.settle()
    assert "Line 3" in files.report.text and files.report.details.startswith("Line 4") and stored()[1:] == (DOG,)
    path = saving_to(tmp_path / "out.tbx")
    files.ask_to_export()
    window.settle()
    assert Glossary.read(path).entries == stored()
    window.translate.glossary.undo.click()
    window.settle()
    assert len(stored()) == 1


def test_unclear_quotes_are_settled_from_a_menu(window, tmp_path):
    files = open_tab(window).files
    (path := tmp_path / "terms.txt").write_text('cat\t"Mieze, die"\n')
    files.import_file(path)
    window.settle()
    assert QApplication.focusWidget() is files.readings
    files.readings.choices.actions()[0].trigger()
    window.settle()
    assert stored() == (Entry("cat", "Mieze, die"),) and files.readings.isHidden()


def test_a_table_with_unclear_columns_asks_for_them(window, tmp_path):
    (tmp_path / "a.tsv").write_text("dog\tchien\tKöter\ncat\tchat\tMieze\n", encoding="utf-8")
    files = open_tab(window).files
    files.import_file(tmp_path / "a.tsv")
    window.settle()
    assert "Setting Columns to" in files.activity.notice.text and QApplication.focusWidget() is files.columns
    type_in("1,3")
    keys("Return")
    window.settle()
    assert stored() == (DOG, Entry("cat", "Mieze")) and not files.columns.isVisible()


def test_two_windows_share_their_edits_and_closing_saves_those_that_wait(window, new_window, qtbot):
    other = new_window()
    other.model.open("starter")
    enter(other, "The dog is old.")
    add(other, "cat", "Mieze")
    add(window, "dog", "Köter")
    qtbot.waitUntil(lambda: translations(other) == ["Der Köter ist alt."], timeout=30_000)
    for number in range(5):
        add(other, f"word{number}", "Wort")
    other.close()
    assert len(stored()) == 7


def test_after_a_restart_the_drafts_hold_unless_the_glossary_has_changed(window, new_window):
    add(window, "dog", "Köter")
    enter(window, TEXT)
    before = window.model.fingerprint
    window.close()
    again = new_window(window.preferences)
    again.model.open("starter")
    again.settle()
    assert again.model.fingerprint == before and translations(again)[2] == "Der Köter ist alt."
    again.close()
    store(Entry("dog", "Wauwau"))
    third = new_window(again.preferences)
    third.model.open("starter")
    third.settle()
    assert translations(third)[2] == "Der Wauwau ist alt."


def test_each_pair_of_languages_has_its_own(window, t5_small):
    add(window, "dog", "Köter")
    enter(window, "The dog is old.")
    window.model.open(str(t5_small), language="fr")
    window.settle()
    assert "chien" in translations(window)[0] and not shown(window.translate.glossary.table)
    assert not window.tuning.notice.text
    window.model.open(str(t5_small), language="de")
    window.settle()
    assert "Köter" in translations(window)[0]


def test_a_term_that_is_being_typed_outlasts_a_change_of_language(window, t5_small):
    form = open_tab(window).form
    form.fill("dog", "toutou")
    window.model.open(str(t5_small), language="fr")
    window.settle()
    assert form.entry() == Entry("dog", "toutou")
    form.show_entry(form.entry(), editing=form.entry())
    window.model.open("starter")
    window.settle()
    assert form.is_empty and form.editing is None


def test_a_damaged_glossary_is_named_and_left_alone_until_it_is_mended(window):
    store(DOG)
    path = places.glossaries().folder / "en-de.glossary"
    path.write_bytes(path.read_bytes()[:-9])
    window.document.glossary.look_at_the_file()
    enter(window, "The dog is old.")
    assert path.name in window.translate.no_glossary.text and not open_tab(window).form.isEnabled()
    assert translations(window) == ["Der Hund ist alt."]
    store(DOG)
    window.document.glossary.look_at_the_file()
    window.settle()
    assert not window.translate.no_glossary.text and translations(window) == ["Der Köter ist alt."]


@pytest.mark.parametrize(("typed", "rest"), [("Mein ", "Köter ist alt."), ("Mein Kö", "ter ist alt.")])
def test_a_completion_has_the_term(window, typed, rest):
    add(window, "dog", "Köter")
    enter(window, "My dog is old.")
    rewrite(window, typed[0])
    type_in(typed[1:])
    window.settle()
    assert window.translate.editors.output.completion == rest


def test_raw_and_the_evaluate_page_do_without_it(window):
    add(window, "dog", "Köter")
    enter(window, "The dog is old.")
    assert not any(choice.glossary for choice in window.evaluate.systems.offered)
    window.model.set_raw(True)
    window.settle()
    assert translations(window) == ["Der Hund ist alt."] and not marked(window, 0)
