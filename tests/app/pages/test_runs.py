"""Comparing, copying, extending, queueing and freeing runs on the Train page."""

import math

import pytest
from PySide6.QtCore import Qt

from app import places
from app.pages.train import new_run
from engine import Translator, inspect, make_settings
from engine.corpora.toy_language import toy_pairs
from engine.runs.disk import free
from engine.runs.events import Launched, append_event
from engine.runs.monitor import polled
from engine.runs.run import Run
from engine.training.process import train
from tests.app.driving import click, click_row, keys, shown, trigger, type_in
from tests.app.pages.test_train import LONG
from tests.app.shell.test_access import tab_to
from tests.engine.training.small_runs import curve, events, small_run, write_corpus
from tests.opus_mock import PAIRS as OPUS_PAIRS
from tests.opus_mock import opus_mock


@pytest.fixture
def page(window, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    window.show_page("train")
    yield window.train
    for run in map(Run, places.known_runs()):
        if polled(run).is_pending:
            run.request_stop()


@pytest.fixture
def listed(window, page, tmp_path):
    """Trains a small run, and opens it."""
    corpus = write_corpus(tmp_path / "toy.tsv", toy_pairs(120))

    def make(name, **settings):
        run = small_run(tmp_path / name, corpus, **settings)
        train(run.folder)
        page.open_run(run.folder)
        window.settle()
        return run

    return make


def tick(page, name):
    click_row(page.table, [row[0] for row in page.table.rows].index(name))
    keys("Space")


def test_overlaid_runs_show_their_differences_and_warn_of_other_validation_pairs(window, page, listed):
    listed("other", split_seed=2)
    listed("wide", d_model=32, seed=2)
    listed("usual")
    view = page.view
    assert ["d_model", "16"] in [row[:2] for row in shown(view.settings.table)]
    assert "cell" not in [row[0] for row in view.settings.table.rows]
    assert "on disk" in view.status.text()
    tick(page, "wide")
    click_row(page.table, 0)
    assert [row[:3] for row in shown(view.settings.table)] == [["d_model", "16", "32"], ["seed", "1", "2"]]
    assert view.summary.text() == "These runs differ in d_model (16, 32); seed (1, 2)."
    assert "compare" not in view.warning.text
    tick(page, "other")
    assert view.warning.isVisible() and "validated on different pairs" in view.warning.text


def test_the_table_of_runs_sorts_by_result_and_by_setting(window, page, listed):
    runs = [
        listed(name, d_ff=width, rate=rate) for name, width, rate in (("a", 8, 1e-6), ("b", 128, 0.01), ("c", 64, 1e-3))
    ]
    click(page.all_runs)
    results = page.results
    bleu = [float(row[2]) for row in shown(results.table)]
    assert len(bleu) == 3 and bleu == sorted(bleu, reverse=True)
    results.order.setCurrentText("Loss")
    by_loss = sorted(runs, key=lambda run: run.best_checkpoint().validation.loss)
    assert [row[0] for row in shown(results.table)] == [run.name for run in by_loss]
    results.order.setCurrentText("d_ff")
    assert [(row[0], row[-2]) for row in shown(results.table)] == [("a", "8"), ("c", "64"), ("b", "128")]
    click_row(results.table, 1)
    keys("Return")
    assert page.view.isVisible() and page.view.monitor.run.name == "c"


def test_a_copy_is_queued_with_several_values_and_cancelled_by_keyboard(window, page, listed, tiny_model):
    old = listed("tuned-3", base_model=tiny_model, split_seed=5)
    append_event(old.events_file, Launched())
    with old.locked():  # as a trainer would
        page.open_run(old.folder)
        trigger(page.view.buttons.more, "New run like this")
        form = page.form
        assert form.form.settings() == old.read_config().settings
        tab_to(form.varied)
        type_in("dropout")
        keys("Tab", "End")
        type_in("0.3")
        tab_to(form.queue_button)
        keys("Space")
        window.settle()
        assert shown(page.table)[:2] == [["tuned-1-dropout-0.1", "queued"], ["tuned-1-dropout-0.3", "queued"]]
        assert page.table.ticked == [0, 1] and page.table.hasFocus()
        assert page.view.summary.text() == "These runs differ in dropout (0.1, 0.3)."
        copy = page.view.monitor.run.read_config()
        assert copy.model_dump(exclude={"threads"}) == old.read_config().model_dump(exclude={"threads"})
        tab_to(page.cancel_queue)
        keys("Space")
        assert [row[1] for row in shown(page.table)] == ["stopped", "stopped", "starting"]
        click_row(page.table, 2)
        click(page.view.buttons.stop)
        assert page.view.waiting.text == "Stopping: waiting for the trainer to finish starting."


def test_a_finished_run_is_extended_at_the_rates_that_were_shown(window, page, listed, qtbot):
    run = listed("run", schedule="linear")
    click(page.view.buttons.extend)
    dialog = page.view.buttons.dialog
    for wrong, cause in (("4", "already trained"), ("", "needs a limit"), ("many", "steps")):
        dialog.amount.setText(wrong)
        assert cause in dialog.effect.text() and not dialog.extend.isEnabled()
    dialog.amount.setText("10")
    assert "jumps" in dialog.effect.text()
    to_come = dialog.plot.series[1].y
    qtbot.keyClick(dialog.amount, Qt.Key.Key_Return)
    monitor = page.view.monitor
    qtbot.waitUntil(lambda: (monitor.state, monitor.step) == ("finished", 10), timeout=LONG)
    assert [rate for _, _, rate, _ in curve(run)[6:]] == pytest.approx(to_come)


def test_space_is_freed_only_once_it_is_ticked(window, page, listed):
    run = listed("run", checkpoint_steps=2, snapshot_megabytes=5)
    before = page.view.status.text()
    trigger(page.view.buttons.more, "Free disk space")
    window.settle()
    dialog = page.view.buttons.dialog
    assert not dialog.delete.isEnabled()
    for part, box in dialog.boxes.items():
        box.setChecked(part.name != "checkpoints")
    click(dialog.delete)
    window.settle()
    assert list(run.history()) == [2, 4, 6]
    assert page.view.status.text() != before and not page.view.buttons.extend.isVisible()


def test_a_run_that_is_worse_than_its_start_says_so(page, listed):
    base = listed("base", steps=30)
    listed("tuned", base_model=base.folder, rate=0.05, steps=6)
    assert "worse than the model that it started from" in page.view.warning.text
    assert page.view.curves.bleu.series[0].x.tolist() == [0, 6]


def test_an_average_and_a_run_become_two_of_the_models(window, page, listed):
    best = listed("run", checkpoint_steps=2).best_checkpoint().folder
    click(page.view.checkpoints.average)
    window.settle()
    assert "run, average of 3, steps 2-6" in [info.card.name for info in window.library.models]
    trigger(page.view.buttons.more, "Add to the models")
    window.settle()
    assert best in [info.folder for info in window.library.models]


def test_a_diverged_run_shows_no_made_up_perplexity(page, listed):
    listed("wild", optimiser="sgd", rate=100, steps=1, warmup=1)
    assert shown(page.view.checkpoints.table)[0][2] == "over 1e6"


def test_a_freed_run_says_why_it_has_no_way_to_go_on(page, listed):
    run = listed("freed")
    assert "can't resume" not in page.view.status.text()
    free(run, ["resume"])
    page.open_run(run.folder)
    assert "can't resume since its space was freed" in page.view.status.text()


def test_a_run_shows_its_curves_over_epochs_a_batch_and_the_users_own_samples(window, page, listed):
    run = listed("run", label_smoothing=0.2)
    view = page.view
    curves, points = view.curves, events(run, "train")
    assert "greedy, on 2 pairs, tokenizer 13a" in view.checkpoints.method.text()
    curves.axis.setCurrentText("By epoch")
    (series,) = curves.gradient_norm.series
    assert list(series.x) == [each["epoch"] for each in points]
    assert list(series.y) == pytest.approx([each["gradient_norm"] for each in points])
    curves.loss.grab()
    assert curves.loss.view.viewRange()[0][0] >= 0

    view.new_sample.setText("a red cat")
    view.new_sample.returnPressed.emit()
    window.settle()
    assert run.own_samples() == ["a red cat"] and view.samples.rows[0][::2] == ("a red cat", "")
    assert view.samples.rows[0][1] != "…"

    click(view.sides.buttons["batch"])
    window.settle()
    source, fed, target = (
        [piece for piece in row[2:] if piece not in ("", "<pad>")] for row in view.batch.tokens.rows[:3]
    )
    assert fed == ["<start>", *target[:-1]] and source[-1] == target[-1] == "</s>"
    pair = ["".join(side[:-1]).replace("▁", " ").strip() for side in (source, target)]
    assert tuple(pair) in toy_pairs(120)
    pieces, wanted, predicted = zip(*view.batch.prediction.rows, strict=True)
    vocabulary = events(run, "corpus")[0]["vocabulary"]
    assert (pieces[0], wanted[0], sum(wanted)) == (target[0], pytest.approx(0.8 + 0.2 / vocabulary), pytest.approx(1))
    expected = inspect(
        Translator(run.folder, device="cpu", precision="float32", raw=True), *pair
    ).target.token_log_probs
    assert math.log(predicted[0]) == pytest.approx(expected[0], abs=1e-4)


def test_a_corpus_comes_from_opus_and_one_tick_cleans_it(window, page, monkeypatch, tmp_path):
    form = page.form
    with opus_mock(monkeypatch):
        form.opus.open()
        form.opus.languages.setText("en,de")
        click(form.opus.search)
        window.settle()
        click_row(form.opus.table, 1)
        window.settle()
        assert form.opus.licence.text() == "Licence: CC BY 2.0 FR"
        click(form.opus.download)
        window.settle()
    assert form.corpus.preview.rows[0] == OPUS_PAIRS[0] and not form.doubts.isVisible()

    form.corpus.set_files(write_corpus(tmp_path / "twice.tsv", OPUS_PAIRS[:30] * 2))
    window.settle()
    assert form.doubts.clean.text() == "Drop 30 doubtful pairs"
    click(form.doubts.clean)
    monkeypatch.setattr(new_run, "launch", lambda run: None)
    form.start()
    window.settle()
    assert page.view.monitor.run.read_config().clean


def test_the_preset_suits_the_device_until_the_user_has_chosen(window, page):
    window.settle()
    form = page.form
    form.propose_for("cuda")
    assert form.preset.currentText() == "gpu"
    form.form.controls["dropout"].setText("0.2")
    form.propose_for("cpu")
    assert form.preset.currentText() == "gpu"


def test_one_click_sets_a_model_with_attention_beside_one_without(window, page, monkeypatch):
    monkeypatch.setattr(new_run, "make_settings", lambda name: make_settings(name, {"steps": 2, "bleu_pairs": 20}))
    monkeypatch.setattr(new_run, "enqueue", lambda runs, after: [train(run.folder) for run in runs])
    click(page.attention_demo)
    window.settle()
    assert page.view.summary.text() == "These runs differ in attention (luong, none)."
    assert page.view.by_length.isVisible() and [len(each.x) > 2 for each in page.view.by_length.series] == [True] * 2

    page.show_form()
    window.tour.go_to(next(place for place, stop in enumerate(window.tour.topics) if "batch" in stop.title))
    window.settle()
    window.settle()
    assert len(window.runs.monitors) == 2, "the tour trains nothing twice"
    assert page.view.batch.isVisible() and page.view.batch.prediction.rows
