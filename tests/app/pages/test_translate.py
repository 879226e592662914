import json
import shutil

import numpy as np
import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtTest import QTest

import engine
from app.drawings.canvas import VIRIDIS
from app.pages.translate.inspector.candidates import differing_words
from engine import Head
from tests.app.driving import click, click_head, click_row, enter, point_at, rewrite, shown
from tests.builders import recurrent_config, write_random_model
from tests.engine.small_peers import write_nllb

SENTENCE = "I have never seen such a beautiful garden."
FOUR_BEST = engine.SearchOptions(n_best=4)


@pytest.fixture(scope="module")
def translator():
    return engine.Translator(device="cpu")


def test_type_pick_a_candidate_click_a_head_and_read_the_numbers(window, translator):
    page = window.translate
    QTest.keyClicks(page.editors.source, SENTENCE)
    window.settle()
    expected = translator.translate(SENTENCE, FOUR_BEST).sentences[0].candidates
    assert page.editors.output.toPlainText() == expected[0].text
    assert shown(page.candidates.table) == [
        [str(rank), each.text, f"{each.score:.3f}", f"{each.log_prob:.3f}", str(len(each.tokens))]
        for rank, each in enumerate(expected, 1)
    ]

    click_row(page.candidates.table, 2)
    window.settle()
    assert page.editors.output.toPlainText() == expected[2].text
    click_head(window, 1, 3)
    weights = engine.inspect(translator, SENTENCE, expected[2].tokens.ids).weights["cross"][1, 3]
    assert weights.shape[0] != weights.shape[1] or not np.allclose(weights, weights.T)
    view = page.inspector.attention.head
    screen = view.grab().toImage()
    heatmap = view.drawing
    assert heatmap.shown.title == "Cross attention, layer 1, head 3"
    for row, column in np.ndindex(weights.shape):
        corner = QPointF(heatmap.columns.start + column * heatmap.columns.cell, heatmap.rows.middle(row))
        colour = screen.pixel((corner + QPointF(2, 0)).toPoint())
        level = np.flatnonzero(colour == VIRIDIS)
        assert abs(level[0] / 255 - weights[row, column] / weights.max()) < 0.02
    QTest.mouseMove(view, QPointF(heatmap.columns.middle(4), heatmap.rows.middle(2)).toPoint())
    source = translator.direction.encode_source(SENTENCE).pieces
    assert page.inspector.attention.readout.text().split() == [
        expected[2].tokens.pieces[2],
        "→",
        source[4],
        f"{weights[2, 4]:.3f}",
    ]


def test_all_144_heads_of_t5_can_be_clicked(window, t5_small):
    window.model.open(t5_small)
    enter(window, "The house is old.")
    assert window.translate.editors.output.text == "Das Haus ist alt."
    tab = window.translate.inspector.attention
    seen = set()
    for kind in ("cross", "encoder", "decoder"):
        click(tab.kinds.buttons[kind])
        for layer, head in np.ndindex(6, 8):
            click_head(window, layer, head)
            assert np.array_equal(tab.head.drawing.values, window.inspection.attention.weights[kind][layer, head])
            seen.add(tab.head.drawing.shown.title)
    assert len(seen) == 144
    window.model_bar.language.activated.emit(window.model_bar.language.setCurrentIndex(1) or 1)
    window.settle()
    assert "maison" in window.translate.editors.output.text


def test_arrow_keys_reach_a_layers_mean(window):
    enter(window, SENTENCE)
    tab = window.translate.inspector.attention
    click_head(window, 0, 0)
    for key in (Qt.Key.Key_Down, *[Qt.Key.Key_Right] * 9):
        QTest.keyClick(tab.grid, key)
    assert np.allclose(tab.head.drawing.values, window.inspection.attention.weights["cross"][1].mean(0))


def test_search_settings_take_effect_at_once(window):
    enter(window, SENTENCE)
    window.model_bar.search.beam.setValue(2)
    window.model_bar.search.alpha.setValue(1.0)
    window.model_bar.search.rule.activated.emit(window.model_bar.search.rule.setCurrentIndex(1) or 1)
    window.settle()
    rows = window.translate.candidates.table.rows
    assert len(rows) == 2
    assert [score for _, _, score, _, _ in rows] == pytest.approx([log_p / length for *_, log_p, length in rows])


def test_only_the_last_request_shows(window, translator, tiny_model):
    source = window.translate.editors.source
    window.model.open(str(tiny_model))
    source.replace_text(" ".join(f"Tom has {count} dogs." for count in range(300)))
    QTest.qWait(30)
    window.model.open("starter")
    QTest.qWait(30)
    source.selectAll()
    QTest.keyClicks(source, "We are tired.", delay=2)
    window.settle()
    assert window.translate.editors.output.text == translator.translate("We are tired.").text
    assert window.inspection.attention.source.text == "We are tired."


def test_the_cursor_picks_the_sentence_after_emoji(window):
    text = "🦊🦊🦊 sleep. We eat.\n\nYou sing."
    enter(window, text)
    source = window.translate.editors.source
    source.move_cursor(text.index("We") - 1)
    assert window.document.sentence.source.text == "🦊🦊🦊 sleep."
    QTest.keyClick(source, Qt.Key.Key_Right)
    assert window.document.sentence.source.text == "We eat."
    assert window.translate.editors.output.text.count("\n") == 2
    window.translate.open(window.translate.side.checks)
    assert "can't read these characters: 🦊" in window.translate.side.checks.unreadable.text()
    assert [each.cursor.selectedText() for each in source.extraSelections()] == ["🦊", "🦊", "🦊", "We eat."]


def test_a_bad_model_is_explained_and_the_text_stays(window, tmp_path):
    enter(window, SENTENCE)
    before = window.translate.editors.output.text
    window.model.open(str(tmp_path))
    window.settle()
    assert "not a model or run folder" in window.loading.notice.text
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "<b>gpt2</b>"}))
    window.model.open(str(tmp_path))
    window.settle()
    assert "unsupported architecture '<b>gpt2</b>'" in window.loading.notice.text
    assert window.loading.notice.isVisible()
    assert (window.translate.editors.source.text, window.translate.editors.output.text) == (SENTENCE, before)


def test_a_typed_translation_is_scored_and_inspected(window, translator):
    enter(window, SENTENCE)
    rewrite(window, "Der Garten ist alt.")
    window.settle()
    expected = engine.inspect(translator, SENTENCE, "Der Garten ist alt.").target
    assert shown(window.translate.candidates.table)[-1][:3] == ["yours", expected.text, f"{expected.score:.3f}"]
    assert window.translate.inspector.attention.head.drawing.shown.rows == expected.tokens.pieces


def test_differences_mark_changed_and_missing_words(translator):
    first, other = map(
        translator.decoding.tokenizer.encode_target, ("Das ist ein sehr altes Haus.", "Dies ist ein altes Haus.")
    )
    assert [other.text[start:end] for start, end in differing_words(first, other)] == ["Dies", " "]


def test_open_copy_save_and_translate_a_file(window, translator, tmp_path, saving_to):
    page = window.translate
    file = tmp_path / "ไทย text.txt"
    file.write_text("We eat.\r\n\r\nYou sing.\r\n", encoding="utf-16", newline="")
    window.document.autosave.open_file(file)
    window.settle()
    expected = translator.translate("We eat.\n\nYou sing.\n").text
    page.files.copy()
    assert QGuiApplication.clipboard().text() == expected
    saved = saving_to(tmp_path / "saved.txt")
    page.files.ask_to_save()
    page.files.translate_file(file, tmp_path / "whole.txt")
    window.settle()
    assert saved.read_text("utf-8") == (tmp_path / "whole.txt").read_text("utf-8") == expected

    file.write_bytes("Straße".encode("cp1252"))
    window.document.autosave.open_file(file)
    window.settle()
    assert "Encoding" in page.files.activity.notice.text
    assert page.editors.source.text.startswith("We eat.")


def test_translate_a_file_takes_a_document_and_suggests_its_format(window, translator, tmp_path, monkeypatch):
    source = tmp_path / "app.po"
    source.write_text('msgid "We eat."\nmsgstr ""\n')
    monkeypatch.setattr("PySide6.QtWidgets.QFileDialog.getOpenFileName", lambda *_: (str(source), ""))
    monkeypatch.setattr("PySide6.QtWidgets.QFileDialog.getSaveFileName", lambda *asked: (asked[2], ""))
    window.translate.files.ask_to_translate_file()
    window.settle()
    expected = f'#, fuzzy\nmsgid "We eat."\nmsgstr "{translator.translate("We eat.").text}"\n'
    assert (tmp_path / "app.translated.po").read_text("utf-8").endswith(expected)


def test_a_cancelled_file_job_leaves_the_earlier_output(window, tmp_path, qtbot):
    source = tmp_path / "in.txt"
    output = tmp_path / "out.txt"
    source.write_text("".join(f"Tom has {count} dogs.\n" for count in range(20_000)))
    output.write_text("earlier")
    with qtbot.waitSignal(window.translate.files.translating._progressed):
        window.translate.files.translate_file(source, output)
    window.translate.editors.source.replace_text("We eat.")
    qtbot.waitUntil(lambda: window.translate.editors.output.text == "Wir essen.", timeout=30_000)
    assert window.translate.files.translating.busy  # typing went first
    window.translate.files.activity.cancel_button.click()
    qtbot.waitUntil(lambda: not list(tmp_path.glob(".partial*")))
    assert output.read_text() == "earlier"


def test_hovering_lights_the_counterpart(window, qtbot):
    enter(window, "Tom has a dog.")
    editors = window.translate.editors
    QTest.mouseMove(editors.source.viewport(), point_at(editors.source, 11))
    window.settle()
    assert [each.cursor.selectedText() for each in editors.output._layers["aligned"]] == ["Hund"]
    QTest.mouseMove(editors.output.viewport(), point_at(editors.output, 1))
    assert [each.cursor.selectedText() for each in editors.source._layers["aligned"]] == ["Tom"]


def test_an_alternative_is_decoded_on_and_undone(window):
    enter(window, SENTENCE)
    page = window.translate
    before = window.translate.editors.output.text
    page.inspect("search")
    click(page.editors.output.viewport(), point_at(page.editors.output, 5))
    assert window.inspection.view.token == 1
    other = next(row for row in range(3) if row != page.inspector.search.alternatives.table.selected)
    piece = page.inspector.search.alternatives.table.rows[other][0]
    click_row(page.inspector.search.alternatives.table, other)
    window.settle()
    assert all(each.tokens.pieces[1] == piece for each in window.document.sentence.candidates)
    assert window.document.work.state_of(window.document.segment) == "edited"
    page.editors.output.setFocus()
    window.menuBar()._edit("undo")
    window.settle()
    assert page.editors.output.text == before
    QTest.keyClicks(page.inspector.search.alternatives.word, "sah\r")
    window.settle()
    assert page.editors.output.text.startswith(before.split()[0] + " sah")


def test_a_pruned_branch_shows_its_attention(window):
    enter(window, SENTENCE)
    tab = window.translate.inspector.search
    window.translate.open(tab)
    window.settle()
    assert tab.tree.winner.ids == window.document.candidate.tokens.ids
    node = next(node for node in tab.tree.nodes if node.fate == "pruned" and len(node.ids) == 3)
    click(tab.view, tab.view.drawing.boxes[node.ids].center())
    window.settle()
    assert tab.alternatives.position == 2
    assert tab.head.drawing.shown.rows == tuple(tab.tree.pieces[i] for i in node.ids)
    assert window.inspection.attention.target.log_prob == pytest.approx(node.log_prob, abs=1e-3)


def test_heads_off_is_plain_and_one_click_restores_them(window):
    enter(window, SENTENCE)
    page = window.translate
    before = window.document.candidate
    click_head(window, 2, 1, Qt.MouseButton.RightButton)
    window.settle()
    assert page.heads_off.isVisible()
    assert page.heads_off.text.startswith("1 head is switched off")
    assert page.heads_off.text.endswith(f"{before.score:.3f}: {before.text}")
    assert window.document.candidate.score != before.score
    page.heads_off.restore()
    window.settle()
    assert window.document.candidate == before
    assert not page.heads_off.isVisible()


def test_heads_off_gives_the_models_scores_beside_a_memorys_match(window):
    enter(window, SENTENCE)
    before = window.document.candidate
    window.translate.segment.confirm()
    window.settle()
    window.document.autosave.start_anew()
    enter(window, SENTENCE)
    assert window.document.sentence.exact_match
    window.model.switch_heads([Head("cross", 2, 1)])
    window.settle()
    assert window.translate.heads_off.text.endswith(f"{before.score:.3f}: {before.text}")
    assert "0.000" not in window.translate.heads_off.text


def test_a_ranking_opens_its_heads_and_a_link_has_a_control(window, translator):
    enter(window, SENTENCE)
    ranking = window.translate.inspector.attention.ranking
    ranking.choose("link")
    ranking.set_link(1, 2)
    window.settle()
    ids = window.document.candidate.tokens.ids
    real, control = (
        each(translator, SENTENCE, ids).weights["cross"] for each in (engine.inspect, engine.inspect_control)
    )
    best = np.unravel_index(real[:, :, 1, 2].argmax(), real.shape[:2])
    assert ranking.table.rows[0][1:] == pytest.approx((real[*best, 1, 2], control[*best, 1, 2]), abs=1e-4)
    assert not np.allclose(real, control, atol=0.1) and "nonsense" in ranking.verdict.text()
    click_row(ranking.table, 0)
    assert (window.inspection.view.layer, window.inspection.view.head) == best


def test_no_head_link_or_kind_carries_over_to_another_model(window, tiny_model):
    enter(window, SENTENCE)
    tab = window.translate.inspector.attention
    window.inspection.set_view(kind="decoder", layer=1, head=3, token=2)
    tab.ranking.choose("link")
    tab.ranking.set_link(1, 0)
    window.model.open(str(tiny_model))
    window.settle()
    view = window.inspection.view
    assert (view.kind, view.token, tab.ranking.isVisible()) == ("cross", 0, False)
    tab.ranking.choose("link")
    assert tab.ranking.link is None


def test_the_tree_plays_step_by_step_with_the_numbers_that_it_prunes_by(window):
    enter(window, SENTENCE)
    window.translate.inspect("search")
    window.settle()
    tab = window.translate.inspector.search
    tree = tab.tree
    click(tab.play)
    assert len(tab.view.drawing.shown) == 1 and tab.play.text() == "Pause"
    tab._clock.timeout.emit()
    best = max(node.log_prob for node in tree.nodes if len(node.ids) == 2)
    assert len(tab.view.drawing.shown) == 2 and f"has {best:.2f}" in tab.story.text()
    assert f"{(7 / 6) ** 0.6:.2f}" in tab.story.text()
    tab.step.setValue(len(tree.winner.ids))
    assert f"= {tree.winner.score:.3f}" in tab.story.text()
    tab.step.setValue(tree.steps)
    tab._clock.timeout.emit()
    assert tab.story.text().startswith(tree.comparison) and tab.play.text() == "Play"


def test_the_inside_view_reproduces_the_row(window):
    enter(window, SENTENCE)
    tab = window.translate.inspector.attention
    window.inspection.set_view(layer=1, head=2, token=3)
    click(tab.pictures.buttons["inside"])
    window.settle()
    products, weights = tab.inside.drawing.columns.values()
    assert np.allclose(np.exp(products) / np.exp(products).sum(), tab.head.drawing.values[3], atol=1e-5)
    assert np.allclose(weights, tab.head.drawing.values[3], atol=1e-6)


def test_four_candidates_and_a_late_difference_are_in_sight_on_a_small_screen(window):
    window.resize(1280, 720)
    page = window.translate
    text = "The old man and his dog walk through the park, and two girls play with a red ball near the big "
    enter(window, text + "house.")
    table = page.candidates.table
    assert table.viewport().rect().contains(table.visualRect(table.model().index(3, 0)))
    page.inspect("compare")
    page.inspector.compare.pin()
    enter(window, text + "lake.")
    page.inspector.grab()
    change = page.inspector.compare.views[2].drawing
    row, column = np.unravel_index(np.abs(change.values).argmax(), change.values.shape)
    assert change.columns.overflows and row in change.rows.visible() and column in change.columns.visible()


def test_two_candidates_compare_where_their_tokens_match(window):
    enter(window, SENTENCE)
    tab = window.translate.inspector.compare
    window.translate.open(tab)
    click(tab.pin_button)
    click_row(window.translate.candidates.table, 1)
    window.settle()
    pinned, present, change = (view.drawing for view in tab.views)
    assert pinned.shown.rows != present.shown.rows
    assert change.shown.rows[-1] == "</s>"
    assert np.allclose(change.values[-1], present.values[-1] - pinned.values[-1])


def test_bert_drops_what_does_not_apply_and_finds_the_cat(window, from_hub):
    window.model.open(from_hub("google-bert/bert-base-uncased"))
    window.settle()
    assert not window.model.translates, window.loading.notice.text
    page = window.translate
    assert not page.candidates.isVisible()
    assert not page.editors.output.isVisible()
    links = []
    *with_links, with_a_mask = page.editors.headings.examples.menu().actions()
    for action in with_links:
        action.trigger()
        window.settle()
        ranking = page.inspector.attention.ranking
        shown_map = window.inspection.shown
        row = ranking.link_from.currentIndex()
        column = ranking.link_to.currentIndex()
        links.append((shown_map.rows[row], shown_map.columns[column]))
        assert len(ranking.heads) == 144
        assert page.inspector.attention.head.drawing.values[row, column] == shown_map.weights[:, :, row, column].max()
    assert links == [("she", "cat"), ("she", "cat"), ("piano", "piano"), ("buffalo", "buffalo")]
    assert "in nonsense too" in ranking.verdict.text()  # the buffaloes' head only finds the same word
    page.editors.second.replace_text("They do.")
    window.settle()
    assert window.inspection.attention.source.pieces.count("[SEP]") == 2
    assert page.masks.isVisible()
    assert not page.masks.rows
    assert "[MASK]" in page.masks.placeholder
    page.editors.second.replace_text("")
    with_a_mask.trigger()
    window.settle()
    ((place, likeliest, *_),) = page.masks.rows
    assert (place, likeliest.split()[0]) == ("… the cabinet [MASK]", "were")
    page.masks.selectRow(0)
    assert window.inspection.attention.source.pieces[window.inspection.view.token] == "[MASK]"
    window.model.open("starter")
    window.settle()
    bar = page.inspector.bar
    assert bar.tabRect(bar.count() - 1).right() < bar.width() == bar.sizeHint().width()  # the tabs that came back


def test_the_token_that_names_the_language_is_no_place_to_choose(window, tmp_path):
    window.model.open(str(write_nllb(tmp_path)), language="deu_Latn")
    window.translate.editors.source.replace_text("A dog runs.")
    window.translate.inspect("search")
    window.settle()
    assert window.translate.inspector.search.alternatives.position == 1


def test_a_model_that_was_rewritten_is_traced_anew(window, tmp_path):
    trees = []
    window.translate.open(window.translate.inspector.search)
    for seed in (0, 1):
        shutil.rmtree(tmp_path / "model", ignore_errors=True)
        window.model.open(str(write_random_model(tmp_path / "model", seed=seed)))
        enter(window, "A cat.")
        trees.append(window.translate.inspector.search.tree.winner)
    assert trees[0] != trees[1] and trees[1].ids == window.document.candidate.tokens.ids


def test_a_click_on_a_block_of_the_model_shows_this_sentences_tensor(window, translator, tmp_path):
    enter(window, SENTENCE)
    window.translate.inspect("model")
    tab = window.translate.inspector.model
    tab.diagram.grab()  # lays it out
    block, box = next(each for each in tab.diagram.drawing.boxes.items() if each[0][:2] == ("Weights", "cross"))
    click(tab.diagram, box.center())
    tab.layer.setValue(2)
    window.settle()
    tab.head.setValue(3)
    weights = window.inspection.attention.weights["cross"][2]
    assert np.allclose(tab.tensor.drawing.values, weights[3], atol=1e-5)
    assert tab.shape.text() == "[{} heads × {} queries × {} keys]".format(*weights.shape)
    assert tab.explanation.text() == block.explanation

    window.model.open(str(write_random_model(tmp_path / "plain", recurrent_config(attention="none"))))
    window.settle()
    seen = set()
    for _ in range(6):
        QTest.keyClick(tab.diagram, Qt.Key.Key_Up)
        window.settle()
        seen.add(tab.tensor.drawing.shown.title.partition(",")[0])
    assert seen == {"Embeddings", "States", "Context vector", "Softmax"}
