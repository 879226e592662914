import json
import math

import pytest
import sacrebleu
from PySide6.QtCore import Qt

import engine
from tests.app.driving import click, enter, keys, rewrite, shown, translations, type_in
from tests.app.shell.test_access import tab_to
from tests.engine.evaluation.texts import ENGLISH, FRENCH, GERMAN, garbled
from tests.engine.training.small_runs import small_run, write_corpus

PAIRS = [
    ("I like dogs.", "Ich mag Hunde."),
    ("We are going home now.", "Wir gehen jetzt nach Hause."),
    ("She has never been to Berlin.", "Sie war noch nie in Berlin."),
    ("=1+1 is two.", "=1+1 ist zwei."),
]


@pytest.fixture
def page(window, tmp_path):
    window.show_page("evaluate")
    (tmp_path / "test.tsv").write_text("".join(f"{a}\t{b}\n" for a, b in PAIRS), encoding="utf-8")
    window.evaluate.test_set.set_files(tmp_path / "test.tsv")
    return window.evaluate


def test_two_models_side_by_side(window, page, tiny_model, tmp_path, saving_to):
    window.library.add(str(tiny_model))
    window.settle()
    table = page.systems.table.model()
    table.setData(table.index(1, 0), Qt.CheckState.Checked, Qt.ItemDataRole.CheckStateRole)
    click(page.evaluate_button)
    window.settle()
    sources, references = zip(*PAIRS, strict=True)
    texts = [each.text for each in engine.Translator(device="cpu").translate_lines(sources, split=False)]
    first, _ = shown(page.results.scores)
    assert first[2] == f"{sacrebleu.corpus_bleu(texts, [references]).score:.2f}"
    assert first[4] == f"{sacrebleu.corpus_chrf(texts, [references]).score:.2f}"
    assert "starter" in page.results.verdict.text
    assert len(page.results.by_length.series) == 2

    sentences = page.results.sentences.table
    sentences.sortByColumn(7, Qt.SortOrder.DescendingOrder)
    gaps = [float(row[7]) for row in shown(sentences)]
    assert gaps == sorted(gaps, reverse=True)
    saved = saving_to(tmp_path / "all.json")
    click(page.export_button)
    window.settle()
    assert [each["text"] for each in json.loads(saved.read_text("utf-8"))[0]["sentences"]] == texts

    sentences.doubleClicked.emit(sentences.model().index(0, 1))
    window.settle()
    assert window.translate.isVisible()
    assert window.document.sentence.source.text == shown(sentences)[0][1]


def test_the_tick_follows_the_model_in_use_until_the_user_makes_another(window, page, tiny_model):
    window.model.open(str(tiny_model))
    window.settle()
    assert [each.models for each in page.systems.ticked_models] == [(str(tiny_model),)]
    table = page.systems.table.model()
    table.setData(table.index(1, 0), Qt.CheckState.Checked, Qt.ItemDataRole.CheckStateRole)
    window.library.add(str(tiny_model))
    window.model.open("starter")
    window.settle()
    assert len(page.systems.ticked_models) == 2


def test_a_sweep_plots_and_exports_each_beam_and_alpha(window, page, saving_to, tmp_path):
    page.most.setValue(2)
    click(page.sweep_button)
    window.settle()
    assert [list(series.x) for series in page.results.sweep.plot.series] == [[1, 2, 4, 8, 16]] * 3
    saved = saving_to(tmp_path / "sweep.csv")
    click(page.results.sweep.export_button)
    window.settle()
    rows = saved.read_text("utf-8").splitlines()[1:]
    assert len(rows) == 15 and all("English to German" in row and "test.tsv" in row for row in rows)


def test_unequal_files_are_refused_with_both_counts(window, page, tmp_path):
    (tmp_path / "a").write_text("x\n" * 1000)
    (tmp_path / "b").write_text("y\n" * 999)
    page.test_set.set_files(tmp_path / "a", tmp_path / "b")
    click(page.evaluate_button)
    window.settle()
    assert "1,000" in page.test_set.notice.text and "999" in page.test_set.notice.text
    assert not page.activity.notice.text


def lines_in(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path


def tick_only(page, *names):
    table = page.systems.table
    for row, (name, _) in enumerate(table.rows):
        if (name in names) != (row in table.ticked):
            table.model().setData(table.model().index(row, 0), Qt.CheckState.Checked, Qt.ItemDataRole.CheckStateRole)


def evaluate(window):
    click(window.evaluate.evaluate_button)
    window.settle()


def open_sentence(window, row, column):
    window.show_page("evaluate")
    table = window.evaluate.results.sentences.table
    table.setFocus()
    table.setCurrentIndex(table.model().index(row, column))
    keys("Return")
    window.settle()


def test_the_whole_job_on_outputs_and_two_references_needs_no_mouse(window, tmp_path, monkeypatch, saving_to):
    references = GERMAN, garbled(GERMAN, 0.2, 3)
    outputs = garbled(GERMAN, 0.5), garbled(GERMAN, 0.1, 1)
    files = [str(lines_in(tmp_path / name, lines)) for name, lines in zip(("old", "new"), outputs, strict=True)]
    monkeypatch.setattr("PySide6.QtWidgets.QFileDialog.getOpenFileNames", lambda *_: (files, ""))
    keys("Ctrl+4")
    page = window.evaluate
    results = page.results
    tab_to(page.systems.add_button)
    keys("Space")
    for field, name, lines in zip((page.test_set.second, page.test_set.more), "ab", references, strict=True):
        tab_to(field)
        type_in(str(lines_in(tmp_path / f"{name}.de", lines)))
    tab_to(page.evaluate_button)
    keys("Space")
    assert "A model needs sources" in page.activity.notice.text
    tab_to(page.systems.table)
    keys("Ctrl+Home", "Space")
    tab_to(page.evaluate_button)
    keys("Space")
    window.settle()
    expected = [f"{sacrebleu.corpus_bleu(lines, references).score:.2f}" for lines in outputs]
    assert [row[2] for row in shown(results.scores)] == expected
    assert "to German: new is better than old" in results.verdict.text

    tab_to(results.sentences.order)
    keys("End")
    assert int(shown(results.sentences.table)[0][0]) - 1 == page.evaluation.differences().second_sentences[0]
    tab_to(results.tabs.tabBar())
    keys("Right")
    window.settle()
    assert shown(results.differences.figures)[1][1:3] == expected
    assert results.differences.second_ngrams.rows
    saved = saving_to(tmp_path / "report.html")
    tab_to(page.export_button)
    keys("Space")
    window.settle()
    assert results.verdict.text in saved.read_text("utf-8")


def test_the_language_follows_the_test_set_or_is_refused(window, page, tmp_path, t5_small):
    window.model.set_options(beam=1)
    page.test_set.set_files(lines_in(tmp_path / "a.en", ENGLISH), lines_in(tmp_path / "a.fr", FRENCH))
    evaluate(window)
    assert "references are in French" in page.activity.notice.text and "--" not in page.activity.notice.text
    window.library.refresh()
    window.settle()
    tick_only(page, t5_small)
    evaluate(window)
    ((_, direction, bleu, *_),) = shown(page.results.scores)
    assert direction == "English to French" and float(bleu) > 30


@pytest.mark.parametrize("source", ["I like dogs. We are going home now.", "1. Tom has a dog. It is old.\tWe eat."])
def test_an_opened_sentence_is_what_was_scored_and_the_own_work_and_model_come_back(
    window, page, tiny_model, tmp_path, source
):
    enter(window, "Tom has a cat. It is young.")
    rewrite(window, "Meine Worte.")
    window.settle()
    own = translations(window)
    window.library.add(str(tiny_model))
    window.settle()
    page.test_set.set_files(lines_in(tmp_path / "a.en", [source]), lines_in(tmp_path / "a.de", ["<b>Ja</b>, so."]))
    page.systems.add_outputs(lines_in(tmp_path / "theirs", ["Nein. Anders."]))
    tick_only(page, "tiny", "theirs")
    window.model.set_options(beam=1)
    evaluate(window)
    window.model.set_options(beam=3)

    for system, column, model in ((0, 3, "tiny"), (1, 5, "starter"), (0, 1, "tiny")):
        open_sentence(window, 0, column)
        window.document.autosave.save()
        assert window.translate.editors.output.text == page.evaluation.systems[system].translations[0]
        assert [segment.source for segment in window.document.work.segments] == [source]
        assert window.translate.scored.text.endswith("Reference: <b>Ja</b>, so.")
        assert (window.model.current.name, window.preferences.models) == (model, ("starter",))
    assert len(list(window.document.autosave.store.folder.glob("*.beamscope"))) == 1

    rewrite(window, "Etwas anderes.")
    assert f"What was scored: {page.evaluation.systems[0].translations[0][:100]}" in window.translate.scored.text
    window.document.autosave.swap()
    window.settle()
    assert (translations(window), window.model.current.name) == (own, "starter")
    assert window.translate.scored.isHidden()


def test_a_fine_tuned_run_is_shown_with_its_base_and_its_warnings(window, page, tmp_path):
    corpus = write_corpus(tmp_path / "corpus.tsv", zip(ENGLISH, GERMAN, strict=True))
    run = small_run(tmp_path / "tuned", corpus, base_model="starter", steps=1, rate=0.1)
    engine.train(run.folder)
    window.model.set_options(beam=1)
    page.test_set.set_files(corpus)
    page.compare_run(run.folder, on_test_set=True)
    window.settle()
    assert shown(page.results.scores)[-1][0] == "B: starter"  # one checkpoint has no average or ensemble
    warnings = page.results.warnings.text
    assert "last checkpoint is worse than the model that it started from, starter," in warnings
    assert "7 of the 8 test sentences are in the training data of the run tuned" in warnings
    assert [row[-1] for row in shown(page.results.sentences.table)].count("yes") == 7


def test_gaps_to_a_base_have_the_sign_of_the_verdict(window, page, tmp_path):
    corpus = write_corpus(tmp_path / "corpus.tsv", zip(ENGLISH, GERMAN, strict=True))
    run = small_run(tmp_path / "tuned", corpus, base_model="starter", steps=1, rate=0.1)
    engine.train(run.folder)
    window.train.open_run(run.folder)
    window.model.set_options(beam=1)
    page.test_set.set_files(corpus)
    tick_only(page, "tuned, best")
    evaluate(window)
    page.results.tabs.setCurrentIndex(1)
    window.settle()
    assert "is worse than the model that it started from" in page.results.warnings.text
    assert float(shown(page.results.differences.figures)[1][3]) < 0
    assert "* marks" in page.results.differences.key.text()


def test_a_run_is_offered_once_it_has_a_checkpoint_and_follows_a_comparison(window, page, tmp_path, qtbot):
    corpus = write_corpus(tmp_path / "corpus.en-de.tsv", zip(ENGLISH, GERMAN, strict=True))
    runs = [small_run(tmp_path / name, corpus, base_model="starter", steps=1) for name in ("one", "two")]
    for run in runs:
        window.train.open_run(run.folder)
    assert not page.compare_button.isEnabled()
    for count, run in enumerate(runs, 1):
        engine.train(run.folder)
        qtbot.waitUntil(lambda count=count: page.run.count() == count, timeout=30_000)
    assert page.compare_button.isEnabled()
    assert ("one, best", "German") in page.systems.table.rows
    page.compare_run(runs[1].folder)
    assert page.run.currentText() == "two"
    window.settle()
    assert [row[0] for row in shown(page.results.scores)] == ["A: last checkpoint", "B: starter"]
    assert "no average or ensemble" in page.results.warnings.text
    assert not runs[1].averages()


def test_outputs_of_one_name_are_listed_with_their_folders(page, tmp_path):
    page.systems.add_outputs(tmp_path / "old" / "out.de", tmp_path / "new" / "out.de", tmp_path / "mine.de")
    names = [name for name, _ in page.systems.table.rows[-3:]]
    assert names == ["out.de, in old", "out.de, in new", "mine.de"]


def test_a_sweep_of_equal_scores_has_a_readable_axis(window, page, tmp_path):
    page.test_set.set_files(write_corpus(tmp_path / "one.tsv", PAIRS[:1]))
    click(page.sweep_button)
    window.settle()
    plot = page.results.sweep.plot
    plot.grab()  # sets its range
    assert len({bleu for series in plot.series for bleu in series.y}) == 1
    low, high = plot.view.viewRange()[1]
    assert high - low > 0.99 and low >= 0


def test_a_sentences_bleu_is_worked_out(window, page, tmp_path):
    written = ["Ich mag Hunde.", "Wir gehen gehen nach Hause", "", "x"]
    (tmp_path / "old.de").write_text("\n".join(written) + "\n", encoding="utf-8")
    page.systems.add_outputs(tmp_path / "old.de")
    page.systems.table.model().setData(page.systems.table.model().index(0, 0), None, Qt.ItemDataRole.CheckStateRole)
    click(page.evaluate_button)
    window.settle()
    view = page.results.sentence_bleu
    page.results.sentences.table.selectRow(1)
    assert [row[2:] for row in shown(view.table)[:2]] == [
        ["4/5", "Wir | gehen | nach | Hause", "gehen"],
        ["2/4", "Wir gehen | nach Hause", "gehen gehen | gehen nach"],
    ]
    expected = sacrebleu.sentence_bleu(written[1], [PAIRS[1][1]])
    assert f"BLEU {expected.score:.1f} = 100 × brevity penalty {math.exp(1 - 6 / 5):.3f}" in view.working.text()
    view.line.setValue(3)
    assert not view.table.rows and "BLEU 0.0" in view.working.text()
