"""The Train, Evaluate and Models pages on a small laptop's screen: empty, busy, and with every banner showing."""

import shutil
import threading

import pytest
from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QAbstractButton, QApplication, QDialog, QLabel, QPlainTextEdit

from app.widgets.notices import Activity, Notice
from engine import RunConfig, create_run
from engine.corpora.toy_language import write_toy_corpus
from engine.runs.events import Checkpointed, Ended, Sample, Trained, append_event
from engine.service.worker import IOJob
from engine.system.errors import Failure
from engine.training.presets import make_settings
from tests.app.driving import click

SCREEN = QSize(1366, 690)
LONG_NAME = "a-name-that-somebody-made-very-long-to-tell-it-from-the-others-2"
FAILURE = Failure(
    message=f"Can't read /home/somebody/Documents/corpora/{LONG_NAME}/newstest.en-de.tsv: line 12,345 has one column, "
    "and the lines before it have two. Choose the columns in the Columns field, or save the file again.",
    details="Traceback (most recent call last):\n" + "  a line of it\n" * 30,
)


def show_new_run(window, folder, models):
    window.show_page("train")
    form = window.train.form
    corpus = write_toy_corpus(folder).files
    form.has_valid.setChecked(True)
    form.form.show_all.setChecked(True)
    form.varied.setCurrentText("optimiser")
    for picker in (form.corpus, form.valid):
        picker.set_files(*corpus)
    return form.starting


def show_run(window, folder, models):
    run = create_run(folder / LONG_NAME, RunConfig(corpus=write_toy_corpus(folder), settings=make_settings("demo")))
    samples = [Sample(source="The dog sleeps.", reference="Der Hund schläft.", translation="Der Hund isst.")] * 4
    for step in range(1, 61):
        loss = 1 + 9 / (step + 1)
        point = Trained(step=step, loss=loss, rate=1e-3, tokens_per_second=900, epoch=1, seconds=step, progress=0.6)
        append_event(run.events_file, point)
        if step % 20 == 0:
            append_event(
                run.events_file, Checkpointed(step=step, loss=loss, perplexity=3, bleu=step / 3, samples=samples)
            )
    append_event(run.events_file, Ended(state="failed", message=FAILURE.message))
    run.log_file.write_text(FAILURE.details)
    window.show_page("train")
    window.train.open_run(run.folder)
    window.runs.stop()
    return window.train.view.checkpoints.averaging


def show_run_settings(window, folder, models):
    task = show_run(window, folder, models)
    click(window.train.view.sides.buttons["settings"])
    return task


def show_all_runs(window, folder, models):
    task = show_run(window, folder, models)
    window.train.show_results()
    return task


def show_evaluation(window, folder, models):
    window.show_page("evaluate")
    page = window.evaluate
    test_set = folder / f"{LONG_NAME}.tsv"
    test_set.write_text("I like dogs.\tIch mag Hunde.\nWe eat.\tWir essen.\n", encoding="utf-8")
    page.test_set.set_files(test_set)
    for model in models:
        window.library.add(str(model))
    window.settle()
    table = page.systems.table.model()
    for row in range(1, 1 + len(models)):
        table.setData(table.index(row, 0), Qt.CheckState.Checked, Qt.ItemDataRole.CheckStateRole)
    page.evaluate()
    window.settle()
    assert len(page.results.scores.rows) == 1 + len(models)
    return page.sweeping


def show_models(window, folder, models):
    window.show_page("models")
    for model in models:
        window.library.add(str(model))
    return window.models.downloading


PAGES = {
    "new run": show_new_run,
    "run": show_run,
    "run settings": show_run_settings,
    "all runs": show_all_runs,
    "evaluation": show_evaluation,
    "models": show_models,
}


def keep_busy(window, task, until):
    for each in (task, window.model.fetching):
        each.start(IOJob(lambda progress: until.wait(60)))
    for activity in window.findChildren(Activity):
        if any(each.busy for each in activity._tasks):
            activity._reveal()


def show_every_banner(window):
    for notice in window.findChildren(Notice):
        if notice.property("role") == "error" and not window.translate.isAncestorOf(notice):
            notice.fail(FAILURE)


def faults(window):
    """What makes the window too large, or has less room than its text needs."""
    window.resize(SCREEN)
    for _ in range(5):  # each layout asks the one around it
        QApplication.processEvents()
    found = [] if window.size() == SCREEN else [f"the window needs {window.minimumSizeHint().toTuple()}"]
    for widget in (*window.findChildren(QLabel), *window.findChildren(QAbstractButton)):
        needed = widget.heightForWidth(widget.width()) if widget.hasHeightForWidth() else widget.sizeHint().height()
        is_narrow = isinstance(widget, QAbstractButton) and widget.width() < widget.sizeHint().width()
        if widget.isVisible() and widget.text() and (widget.height() < needed or is_narrow):
            found.append(f"{widget.text()[:40]!r} is cut off")
    return found


@pytest.fixture(scope="module")
def models(tmp_path_factory, tiny_model):
    folder = tmp_path_factory.mktemp("copies")
    copies = [folder / f"{LONG_NAME}{number}" for number in range(6)]
    for copy in copies:
        shutil.copytree(tiny_model, copy)
    return copies


def test_empty_pages_fit(new_window):
    window = new_window()
    for name in ("train", "evaluate", "models"):
        window.show_page(name)
        assert not faults(window)


@pytest.mark.parametrize("name", PAGES)
def test_a_page_fits_when_full_busy_and_failed(window, tmp_path, models, name):
    task = PAGES[name](window, tmp_path, models)
    window.settle()
    assert not faults(window)
    done = threading.Event()
    try:
        keep_busy(window, task, done)
        assert not faults(window)
        show_every_banner(window)
        assert not faults(window)
    finally:
        for each in (task, window.model.fetching):
            each.cancel()
        done.set()


def test_details_open_apart_and_take_no_room(qtbot):
    notice = Notice()
    qtbot.addWidget(notice)
    notice.fail(FAILURE)
    needed = notice.sizeHint()
    click(notice._details_button)
    dialog = notice.findChild(QDialog)
    assert dialog.isVisible()
    assert dialog.findChild(QPlainTextEdit).toPlainText().endswith(FAILURE.details)
    assert notice.sizeHint() == needed


def test_the_discriminators_curve_fits_and_says_how_to_read_it(new_window, tmp_path, qtbot):
    window = new_window()
    run = create_run(tmp_path / "run", RunConfig(corpus=write_toy_corpus(tmp_path), settings=make_settings("demo")))
    point = Trained(step=1, loss=2, rate=1e-3, tokens_per_second=900, epoch=1, seconds=1, progress=1, discriminator=0.6)
    append_event(run.events_file, point)
    window.show_page("train")
    window.train.open_run(run.folder)
    plot = window.train.view.curves.discriminator
    qtbot.waitUntil(plot.isVisible)
    assert "At 0.5" in plot.toolTip() and not faults(window)
