import numpy as np
import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtTest import QTest

import engine
from app import figures
from app.drawings.text_flow import Chip, Paragraph, TextFlow
from engine.corpora.toy_language import toy_pairs
from tests.app.driving import click, click_row, enter, keys, point_at, shown, type_in
from tests.builders import recurrent_config, write_random_model
from tests.engine.training.small_runs import small_run, write_corpus

SOURCE = "Tom has a dog."


@pytest.fixture
def tab(window):
    tab = window.translate.inspector.why
    window.translate.open(tab)
    enter(window, SOURCE)
    return tab


@pytest.fixture(scope="module")
def starter():
    return engine.Translator(device="cpu", precision="float32")


def ask(window, word, rival=""):
    tab = window.translate.inspector.why
    tab.words.setCurrentText(word)
    tab.rival.setFocus()
    type_in(rival)
    keys("Return")
    window.settle()


def open_view(window, name):
    click(window.translate.inspector.why.chooser.buttons[name])
    window.settle()


def choose_method(side, method):
    side.methods.setCurrentIndex(side.methods.findData(method))


def click_cell(view, row, column):
    view.grab()  # lays it out
    click(view, QPointF(view.drawing.columns.middle(column), view.drawing.rows.middle(row)))


def test_a_click_on_a_word_asks_why_and_a_rival_makes_it_a_contrast(window, tab, starter):
    output = window.translate.editors.output
    click(output.viewport(), point_at(output, output.text.index("Hund") + 1))
    window.settle()
    assert tab.words.currentText() == "Hund"
    ask(window, "Hund", "Kater")
    why = starter.why(SOURCE, word="Hund", rival="Kater")
    word, rival = why.log_probs()
    assert tab.odds.text().endswith(f"margin {word - rival:+.2f}")
    for side in tab.attribution.sides:
        np.testing.assert_allclose(side.answer.result.of_source, why.attribution(side.method).of_source, atol=1e-3)
        assert side.text.drawing.title.endswith("“Hund” and not “Kater”")
        assert max(side.text.drawing.paragraphs[0].chips, key=lambda chip: chip.strength).text == "dog"

    text = tab.attribution.sides[0].text
    text.grab()
    click(text, next(box for box, chip in text.drawing.placed if chip.text == "einen").center())
    window.settle()
    assert (text.drawing.title, tab.rival.text()) == ("Gradient for “einen”", "")
    QTest.keyClick(text, Qt.Key.Key_Left)
    window.settle()
    assert text.drawing.title == "Gradient for “hat”"


def test_the_matrix_has_every_word_and_its_rows_choose_one(window, tab):
    view = tab.attribution
    side = view.sides[1]
    choose_method(side, "integrated")
    view.steps.setValue(4)
    click(view.forms.buttons["matrix"])
    window.settle()
    assert side.matrix.drawing.shown.rows == ("Tom", "hat", "einen", "Hund", ".", "</s>")
    assert "Completeness error" in side.matrix.drawing.shown.title and "4 steps" in side.matrix.drawing.shown.title
    answered = side.answer.result
    click_cell(side.matrix, 3, 3)
    click(view.whole_words)
    window.settle()
    assert tab.words.currentText() == "Hund"
    assert side.matrix.drawing.shown.rows[0] == "▁Tom"
    assert side.answer.result is answered


def test_typing_goes_on_and_a_cancelled_view_can_be_resumed(window, tab, qtbot):
    view = tab.attribution
    side = view.sides[1]
    view.steps.setValue(1024)
    choose_method(side, "integrated")
    click(view.forms.buttons["matrix"])
    with qtbot.waitSignal(side.answer.task._progressed):
        pass
    window.translate.editors.source.replace_text("We eat.")
    qtbot.waitUntil(lambda: window.translate.editors.output.text.startswith("Wir"), timeout=60_000)
    qtbot.waitUntil(lambda: tab.words.currentText() == "Wir" and side.answer.task.busy, timeout=60_000)
    tab.activity.cancel_button.click()
    window.settle()
    qtbot.waitUntil(lambda: side.matrix.drawing is None)
    assert side.matrix.placeholder == "Cancelled. Press Attribution above to start again."
    click(tab.chooser.buttons["attribution"])
    assert side.answer.task.busy
    window.translate.open(window.translate.inspector.attention)
    assert not side.answer.task.busy


def test_heads_are_ranked_and_one_can_be_looked_at_and_switched_off(window, tab, starter):
    ask(window, "Hund", "Kater")
    open_view(window, "heads")
    head, effect = next(iter(starter.why(SOURCE, word="Hund", rival="Kater").heads().effects.items()))
    assert shown(tab.heads.table)[0] == [f"{head.kind} layer {head.layer}, head {head.head}", f"{effect:+.2f}"]
    click_row(tab.heads.table, 0)
    view = window.inspection.view
    assert (view.kind, view.layer, view.head) == head
    click(tab.heads.switch)
    window.settle()
    assert tab.heads.answer.result.topic.heads_off == {head}
    assert tab.heads.switch.text() == "Switch on"
    assert "Heads off" in figures.why(*tab.heads.found).caption


def test_a_click_on_a_patched_cell_translates_with_it(window, tab):
    ask(window, "einen")
    open_view(window, "patching")
    view = tab.patching
    assert view.other.text() == SOURCE
    click(view.start)
    window.settle()
    assert "reads both sources alike" in view.grids.views[0].placeholder
    view.other.setText("Tom has a car.")
    click(view.ways.buttons["by token"])
    click(view.start)
    window.settle()
    click_cell(view.grids.views[0], 0, 3)
    window.settle()
    assert view.patched.text().endswith("Tom hat ein Auto.")
    assert window.translate.editors.output.text == "Tom hat einen Hund."
    enter(window, "We eat.")
    assert (view.other.text(), view.grids.views[0].drawing, view.patched.text()) == ("We eat.", None, "")


def test_every_view_exports_what_it_shows(window, tab, saving_to, tmp_path):
    ask(window, "Hund", "<b>")
    for name in ("attribution", "lens", "heads", "patching"):
        open_view(window, name)
        if name == "patching":
            assert not tab.export_button.isEnabled()
            tab.patching.other.setText("Tom has a car.")
            click(tab.patching.start)
            window.settle()
        for suffix in ("svg", "npz"):
            saving_to(tmp_path / f"{name}.{suffix}")
            click(tab.export_button)
            window.settle()
        assert "&lt;b&gt;" in (tmp_path / f"{name}.svg").read_text("utf-8")
        with np.load(tmp_path / f"{name}.npz") as saved:
            assert (saved["source"], saved["word"], saved["rival"]) == (SOURCE, "Hund", "<b>")


def test_what_does_not_apply_says_so_in_its_place(window, tab, tmp_path):
    open_view(window, "training pairs")
    assert "Train page" in tab.pairs.view.placeholder
    window.model.open(str(write_random_model(tmp_path / "plain", recurrent_config(attention="none"))))
    open_view(window, "heads")
    assert "no attention" in tab.heads.grids.views[0].placeholder
    first, second = tab.attribution.sides
    choose_method(second, "alti")
    open_view(window, "attribution")
    assert first.text.drawing is not None
    assert (second.text.drawing, "ALTI+ needs" in second.text.placeholder) == (None, True)


def test_a_runs_model_shows_its_nearest_training_pairs(window, tab, tmp_path):
    run = small_run(tmp_path / "run", write_corpus(tmp_path / "toy.tsv", toy_pairs(40)), steps=2)
    engine.train(run.folder)
    window.model.open(str(run.folder))
    enter(window, "a red cat")
    open_view(window, "training pairs")
    drawing = tab.pairs.view.drawing
    assert len(drawing.paragraphs) == 20
    assert " ".join(chip.text for chip in drawing.paragraphs[0].chips) in dict(toy_pairs(40))
    assert sum(chip.strength > 0 for chip in drawing.paragraphs[1].chips) == 1


@pytest.mark.parametrize(("word", "is_mirrored"), [("word", False), ("שלום", True)])
def test_tinted_text_wraps_within_its_width_and_reads_its_own_way(tab, word, is_mirrored):
    view = tab.attribution.sides[0].text
    view.show_drawing(TextFlow("", "", [Paragraph("", [Chip(word, number="1%")] * 300 + [Chip("x" * 500)])]))
    QTest.qWait(20)
    view.grab()
    boxes = [box for box, _ in view.drawing.placed]
    assert all(view.rect().contains(box.toRect()) for box in boxes)
    assert (boxes[0].left() > boxes[1].left()) == is_mirrored
