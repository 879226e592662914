"""Correcting a translation, in the flowing panes and in rows."""

import pytest
from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QGuiApplication, QInputMethodEvent
from PySide6.QtWidgets import QApplication

import engine
from tests.app.driving import click_row, enter, keys, rewrite, shown, states, translations, type_in

TEXT = "Tom has a dog. We eat.\nTom has a dog."


@pytest.fixture(params=["text", "rows"])
def editor(window, request):
    """The window with TEXT in either view, and the cursor at the start of its translation."""
    enter(window, TEXT)
    window.translate.editors.show_as(request.param)
    window.translate.editors.boxes.target.setFocus()
    window.translate.editors.boxes.go_to(0)
    return window


def target(window):
    return window.translate.editors.boxes.target


def start_over_with(window, text):
    rewrite(window, "")
    type_in(text)
    window.settle()


def test_half_a_word_is_completed_in_grey_and_tab_takes_it(editor):
    start_over_with(editor, "Tom hat einen Hu")
    assert target(editor).completion == "nd."
    assert "Tom hat einen Hund." in target(editor).toPlainText()
    assert translations(editor)[0] == "Tom hat einen Hu" and "Hund. Wir" not in target(editor).text
    keys("Tab")
    assert translations(editor)[0] == "Tom hat einen Hund." and target(editor).hasFocus()
    editor.settle()
    keys("Tab")
    assert not target(editor).hasFocus()


def test_a_word_is_taken_typed_along_with_or_dismissed(editor):
    start_over_with(editor, "Tom ")
    keys("Ctrl+Right")
    assert (translations(editor)[0], target(editor).completion) == ("Tom hat", " einen Hund.")
    type_in(" ei")
    assert target(editor).completion == "nen Hund." and not editor.translate.editors.completion.completing.busy
    keys("Esc")
    editor.settle()
    assert target(editor).toPlainText() == target(editor).text and translations(editor)[0] == "Tom hat ei"


def test_a_completion_offers_only_what_differs_from_the_rest(editor):
    rewrite(editor, "Tom h viele Hund.")
    editor.translate.editors.boxes.bitext.put_cursor(5)
    type_in("at e")
    editor.settle()
    assert target(editor).completion == "inen"
    assert [each.cursor.selectedText() for each in target(editor)._layers["completion"]] == [" viele"]
    keys("Tab")
    assert translations(editor)[0] == "Tom hat einen Hund."


def test_confirming_fills_in_equal_segments_that_nobody_touched(window):
    enter(window, "We eat. No. We eat. We eat.")
    boxes = window.translate.editors.boxes
    boxes.go_to(3)
    rewrite(window, "Wir tafeln.")
    boxes.go_to(0)
    rewrite(window, "Wir speisen.")
    keys("Ctrl+Return")
    assert translations(window) == ["Wir speisen.", "Nein.", "Wir speisen.", "Wir tafeln."]
    assert states(window) == ["confirmed", "machine", "confirmed", "edited"]
    keys("Ctrl+Return")
    assert window.document.editing.index == 3
    window.translate.editors.headings.progress.count()
    assert window.translate.editors.headings.progress.text.text() == "3 of 4 confirmed"
    keys("Ctrl+Z", "Ctrl+Z")
    assert states(window) == ["edited", "machine", "machine", "edited"] and translations(window)[2] == "Wir essen."


def test_no_model_setting_or_other_edit_replaces_what_was_written(editor, tiny_model):
    editor.model_bar.search.beam.setValue(2)  # its result comes after the typing
    rewrite(editor, "Mein Satz.")
    editor.settle()
    editor.model.open(str(tiny_model))
    editor.settle()
    editor.model_bar.search.raw.click()
    editor.translate.editors.show_as("text")
    editor.translate.editors.source.move_cursor(len(TEXT))
    type_in(" More.")
    editor.settle()
    assert translations(editor)[0] == "Mein Satz." and states(editor) == ["edited", "machine", "machine", "machine"]
    assert editor.translate.editors.output.text.startswith("Mein Satz.")


def test_a_changed_source_marks_its_translation_and_a_deleted_one_sets_it_aside(window):
    page = window.translate
    work = window.document.work
    enter(window, "Tom has a dog. We eat.")
    rewrite(window, "Tom besitzt einen Hund.")
    keys("Ctrl+Return")
    enter(window, "Tom has a big dog. We eat.")
    assert translations(window)[0] == "Tom besitzt einen Hund." and states(window)[0] == "edited"
    assert work.has_changed_source(work.segments[0])
    QGuiApplication.clipboard().setText("Something else entirely.")
    page.editors.source.setFocus()
    keys("Ctrl+A", "Ctrl+V")
    window.settle()
    assert states(window) == ["machine"] and page.set_aside.isVisible()
    assert "Tom besitzt einen Hund." in page.set_aside.details
    keys("Ctrl+Z", "Ctrl+Z")
    window.settle()
    assert page.editors.source.text == "Tom has a dog. We eat." and states(window)[0] == "confirmed"
    assert not page.set_aside.isVisible()


def test_undo_goes_by_words_and_redo_brings_them_back(editor):
    before = translations(editor)
    start_over_with(editor, "Ein 🦊 Satz")
    seen = []
    for _ in range(4):
        keys("Ctrl+Z")
        seen.append(translations(editor)[0])
    assert seen == ["Ein 🦊 ", "Ein ", "", before[0]] and states(editor)[0] == "machine"
    keys(*["Ctrl+Shift+Z"] * 4)
    type_in("!")
    assert translations(editor) == ["Ein 🦊 Satz!", *before[1:]]


def test_a_deletion_across_segments_keeps_the_layout(window):
    enter(window, TEXT)
    output = window.translate.editors.output
    output.setFocus()
    output.select((output.text.index("einen"), output.text.rindex("einen")))
    type_in("x")
    assert translations(window) == ["Tom hat x", "", "einen Hund."] and output.text == "Tom hat x\neinen Hund."
    output.move_cursor(output.text.index("einen"))
    keys("Backspace")
    assert output.text == "Tom hat x\neinen Hund."
    keys("Ctrl+Z")
    assert states(window) == ["machine"] * 3


def test_segments_are_joined_and_split_with_their_translations(editor):
    rewrite(editor, "Tom besitzt einen Hund.")
    keys("Ctrl+J")
    editor.settle()
    assert translations(editor) == ["Tom besitzt einen Hund. Wir essen.", "Tom hat einen Hund."]
    editor.translate.editors.boxes.go_to(0, (8, 8), (12, 12))
    keys("Ctrl+B")
    editor.settle()
    assert [each.source for each in editor.document.work.segments][:2] == ["Tom has", "a dog. We eat."]
    assert translations(editor)[:2] == ["Tom besitzt", "einen Hund. Wir essen."]
    keys("Ctrl+Z", "Ctrl+Z")
    editor.settle()
    assert translations(editor) == ["Tom besitzt einen Hund.", "Wir essen.", "Tom hat einen Hund."]


def test_segments_joined_over_a_line_break_are_read_as_one_line(window):
    boxes = window.translate.editors.boxes
    seen = []
    for gap in (" ", "\n"):
        window.document.autosave.start_anew()
        enter(window, f"We eat.{gap}Tom has a dog.")
        keys("Ctrl+J")
        window.settle()
        assert window.document.segment.source == f"We eat.{gap}Tom has a dog."
        assert window.document.translation.source == "We eat. Tom has a dog."
        drafts = translations(window)
        rewrite(window, "Wir essen.")
        boxes.words.open()
        window.settle()
        words = [action.text() for action in boxes.words.menu.actions()]
        boxes.words.menu.close()
        seen.append((drafts, words, window.translate.checks.findings))
    assert seen[0] == seen[1]


def test_a_words_alternatives_open_where_it_stands_and_one_is_an_edit(editor, qtbot):
    boxes = editor.translate.editors.boxes
    editor.move(-300, 0)  # or the menu would pass the edge of the test's small screen
    boxes.bitext.put_cursor(5)
    keys("Alt+Down")
    qtbot.waitUntil(lambda: QApplication.activePopupWidget() is not None, timeout=30_000)
    menu = boxes.words.menu
    assert (menu.pos() - boxes.target.point_below(boxes.bitext.selected.start + 4)).manhattanLength() < 10
    assert menu.actions()[0].text().startswith("hat\t")
    word = menu.activeAction().text().partition("\t")[0]
    keys("Return")
    editor.settle()
    assert translations(editor)[0].startswith(f"Tom {word}") and states(editor)[0] == "edited"
    editor.document.undo()
    assert translations(editor)[0] == "Tom hat einen Hund." and states(editor)[0] == "machine"


def test_an_edit_is_checked_scored_and_inspected_and_a_candidate_over_it_is_undone(editor):
    page = editor.translate
    rewrite(editor, "Tom hat 7 Hunde.")
    editor.settle()
    expected = engine.inspect(engine.Translator(device="cpu"), "Tom has a dog.", "Tom hat 7 Hunde.").target
    assert shown(page.candidates.table)[-1][:3] == ["yours", expected.text, f"{expected.score:.3f}"]
    assert [(each.segment, each.check.kind) for each in page.checks.findings] == [(0, "number")]
    click_row(page.candidates.table, 1)
    assert translations(editor)[0] == shown(page.candidates.table)[1][1]
    editor.document.undo()
    assert translations(editor)[0] == "Tom hat 7 Hunde."


@pytest.mark.parametrize(("composing", "committed"), [("gou", "狗"), ("ห", "หมา")])
def test_an_input_method_composes_undisturbed(editor, composing, committed):
    def send(preedit, commit=""):
        event = QInputMethodEvent(preedit, [])
        event.setCommitString(commit)
        QApplication.sendEvent(target(editor), event)

    start_over_with(editor, "Tom ")
    send(composing)
    editor.model_bar.search.beam.setValue(1)  # new translations of the others arrive meanwhile
    editor.settle()
    assert target(editor).is_composing and not target(editor).completion and translations(editor)[0] == "Tom "
    send("", committed)
    type_in("!")
    assert translations(editor)[0] == f"Tom {committed}!"


def test_find_goes_through_both_sides_and_replace_changes_only_the_translation(editor):
    bar = editor.translate.find_bar
    keys("Ctrl+F")
    type_in("tom")
    places = []
    for _ in range(5):
        keys("Return")
        boxes = editor.translate.editors.boxes
        places.append((editor.document.editing.index, boxes.target.textCursor().selectedText()))
    assert places == [(0, ""), (0, "Tom"), (2, ""), (2, "Tom"), (0, "")] and bar.found.text() == "1 of 4"
    bar.new.setText("Tomke \\1")
    bar.replace_all()
    assert translations(editor) == ["Tomke \\1 hat einen Hund.", "Wir essen.", "Tomke \\1 hat einen Hund."]
    assert editor.document.text == TEXT
    keys("Esc", "Ctrl+Z")
    assert states(editor) == ["machine"] * 3 and not bar.isVisible()


def test_the_font_size_changes_both_views_and_is_remembered(editor, new_window):
    usual = target(editor).font().pointSizeF()
    keys("Ctrl+=", "Ctrl+=", "Ctrl+=", "Ctrl+-")
    assert target(editor).font().pointSizeF() == usual + 2
    assert new_window(editor.preferences).translate.editors.source.font().pointSizeF() == usual + 2
    editor.translate.editors.change_font(None)
    assert target(editor).font().pointSizeF() == usual


def test_the_text_has_the_room_for_writing_and_the_view_when_it_is_enlarged(window, qtbot):
    page = window.translate
    enter(window, TEXT)
    keys("F9")
    qtbot.waitUntil(lambda: page.editors.height() > 0.85 * page.height())
    keys("F11")
    window.settle()
    qtbot.waitUntil(lambda: page.inspector.height() > 0.95 * page.height())
    assert window.inspection.attention.source.text == "Tom has a dog."
    page.inspector.enlarge.click()
    assert page.editors.isVisible() and page.candidates.isVisible()


def test_the_page_fits_a_small_screen_with_every_banner(window, qtbot):
    page = window.translate
    window.resize(1366, 690)
    enter(window, TEXT)
    page.find_bar.open()
    for notice in (*page.findChildren(type(page.warnings)), page.heads_off, page.example, window.loading.notice):
        notice.say("A long message. " * 20)
    for banner in (page.timeline, page.better_model, page.set_aside, page.language):
        banner.show()
    QApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)
    qtbot.wait(50)
    assert (window.width(), window.height()) == (1366, 690)
    assert page.editors.source.height() >= 60


def test_copy_and_save_ask_first_while_the_translation_is_unfinished(window, qtbot, tmp_path, saving_to):
    files = window.translate.files
    clipboard = QGuiApplication.clipboard()
    clipboard.setText("before")
    path = saving_to(tmp_path / "out.txt")
    enter(window, "We eat.")
    window.document.drafts.set_paused(True)
    enter(window, TEXT)
    window.translate.editors.source.insertPlainText("No. Yes. ")
    for ask in (files.copy, files.ask_to_save):
        ask()
        assert "has yet to translate" in files.question.text()
        files.question.close()
        window.settle()
    assert clipboard.text() == "before" and not path.exists()
    window.document.drafts.set_paused(False)
    files.copy()
    qtbot.waitUntil(lambda: files.question is None, timeout=30_000)
    assert clipboard.text() == engine.Translator(device="cpu").translate(f"No. Yes. {TEXT}", window.model.options).text


def test_copy_asks_about_a_translation_whose_source_has_changed(window):
    enter(window, "Tom has a dog.")
    rewrite(window, "Tom besitzt einen Hund.")
    enter(window, "Tom has no dog.")
    window.translate.files.copy()
    question = window.translate.files.question
    assert "The source of 1 segment has changed" in question.text() and question.textFormat() == Qt.TextFormat.PlainText
    next(each for each in question.buttons() if each.text() == "Copy as it is").click()
    assert QGuiApplication.clipboard().text() == "Tom besitzt einen Hund."


def test_saving_names_a_translation_that_is_longer_than_its_file_allows(window, tmp_path, saving_to):
    unit = "<trans-unit id='1' maxbytes='3'><source>Tom has a dog.</source></trans-unit>"
    (tmp_path / "a.xlf").write_text(f"<xliff version='1.2'><file><body>{unit}</body></file></xliff>")
    window.document.autosave.open_file(tmp_path / "a.xlf")
    window.settle()
    saving_to(tmp_path / "out.xlf")
    window.translate.files.ask_to_save()
    window.settle()
    assert "1 place to check" in window.translate.files.report.text


def test_closing_waits_for_the_translation_to_be_saved(window, tmp_path, saving_to, qtbot):
    enter(window, "We eat.")
    saved = saving_to(tmp_path / "out.txt")
    window.translate.files.ask_to_save()
    assert not window.close()
    qtbot.waitUntil(window.isHidden)
    assert saved.read_text().strip() == "Wir essen."
