import csv

import pytest
from PySide6.QtCore import Qt

from app import places
from engine import RunConfig, create_run
from engine.corpora.toy_language import write_toy_corpus
from engine.runs.events import Trained, append_event
from engine.runs.run import Run
from engine.runs.settings import Settings
from engine.training.presets import make_settings, preset_names
from tests.app.driving import click, click_row, shown

LONG = 600_000  # a launched run gives way to every other program, so on a busy machine it is slow to start


@pytest.fixture
def page(window):
    window.show_page("train")
    yield window.train
    for folder in places.known_runs():
        Run(folder).request_stop()


def test_start_watch_stop_average_and_translate(window, page, new_window, qtbot, tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    page.form.corpus.set_files(*write_toy_corpus(tmp_path).files)
    page.form.preset.setCurrentText("demo")
    for key, value in {"steps": "100000", "checkpoint_steps": "20", "keep": "50", "valid_sources": "20"}.items():
        page.form.form.controls[key].setText(value)
    window.settle()
    assert len(page.form.corpus.preview.rows) == 100
    click(page.form.start_button)

    loss = page.view.curves.loss
    qtbot.waitUntil(lambda: bool(loss.series), timeout=LONG)
    early = len(loss.series[0].x)
    qtbot.waitUntil(lambda: len(loss.series[0].x) > early and len(page.view.checkpoints.table.rows) >= 3, timeout=LONG)
    assert loss.series[0].y[-1] < loss.series[0].y[0]
    assert "demo-1" in window.status.training.text()
    assert len(page.view.samples.rows) == 4

    other = new_window()  # finds the run by itself
    qtbot.waitUntil(lambda: any(monitor.state == "training" for monitor in other.runs.monitors.values()))
    other.close()

    click(page.view.buttons.stop)
    qtbot.waitUntil(lambda: page.view.monitor.state == "stopped", timeout=LONG)
    assert page.view.buttons.resume.isVisible()
    checkpoints = page.view.checkpoints
    click(checkpoints.average)
    window.settle()
    name, average_loss, *_ = shown(checkpoints.table)[0]
    assert name.startswith("average of")
    assert 0 < float(average_loss) < loss.series[0].y[0]
    click(checkpoints.translate)
    window.settle()
    assert window.translate.isVisible()
    assert window.model.current.name == f"demo-1, {name}"
    assert window.translate.editors.source.text in window.model.current.examples
    assert window.document.candidate is not None

    window.show_page("train")
    monkeypatch.setattr("PySide6.QtWidgets.QFileDialog.getSaveFileName", lambda *_: (str(tmp_path / "curves.csv"), ""))
    page.view.curves._export_numbers()
    window.settle()
    with (tmp_path / "curves.csv").open(encoding="utf-8-sig") as file:
        saved = [float(row["value"]) for row in csv.DictReader(file) if row["event"] + row["field"] == "trainloss"]
    assert saved == pytest.approx(list(loss.series[0].y))

    loss.clicked.emit(7.4)  # between the snapshots of steps 6 and 8
    window.settle()
    assert window.model.current.name == "demo-1, step 8"
    timeline = window.translate.timeline
    timeline.slider.setValue(timeline.slider.maximum() - 2)
    click(timeline.play)
    qtbot.waitUntil(lambda: timeline.play.text() == "Play", timeout=LONG)
    window.settle()
    assert window.model.current.name == f"demo-1, step {page.view.monitor.step:,}"

    window.show_page("train")
    click(page.view.buttons.compare)
    window.settle()
    systems = [row[0].split()[1] for row in shown(window.evaluate.results.scores)]
    assert systems == ["last", "average", "ensemble"]


def test_the_form_holds_every_preset_whole(page):
    assert page.form.form.controls.keys() == Settings.model_fields.keys()
    for name in preset_names():
        page.form.preset.setCurrentText(name)
        assert page.form.form.settings() == make_settings(name)


def test_the_schedule_follows_the_form(page):
    page.form.preset.setCurrentText("base")
    page.form.schedule.keep()
    page.form.form.controls["d_model"].setText("128")
    narrow, paper = page.form.schedule.plot.series
    assert (paper.x[paper.y.argmax()], paper.y.max()) == (4000, pytest.approx(6.99e-4, abs=1e-6))
    assert narrow.y.max() == pytest.approx(2 * paper.y.max())


def test_a_short_run_has_ticks_only_at_whole_steps(page):
    page.form.form.controls["steps"].setText("3")
    axis = page.form.schedule.plot.view.getAxis("bottom")
    assert sorted(tick for _, ticks in axis.tickValues(0.9, 3.1, 600) for tick in ticks) == [1, 2, 3]


def test_a_bad_setting_or_corpus_is_refused_by_name(window, page, tmp_path):
    (tmp_path / "a.en").write_text("one\ntwo\nthree\n")
    (tmp_path / "a.de").write_text("eins\nzwei\n")
    page.form.corpus.set_files(tmp_path / "a.en", tmp_path / "a.de")
    page.form.form.controls["dropout"].setText("lots")
    click(page.form.start_button)
    assert "dropout" in page.form.activity.notice.text
    page.form.form.controls["dropout"].setText("0.1")
    click(page.form.start_button)
    window.settle()
    assert "3 lines" in page.form.corpus.notice.text and not page.form.activity.notice.text
    assert not places.runs_folder().exists()


def test_a_crashed_run_says_why_and_runs_overlay(page, tmp_path):
    corpus = write_toy_corpus(tmp_path)
    for name in ("first", "second"):
        run = create_run(tmp_path / name, RunConfig(corpus=corpus, settings=make_settings("demo")))
        point = Trained(step=1, loss=5.0, rate=0.1, tokens_per_second=9, epoch=0.1, seconds=1, progress=0.1)
        append_event(run.events_file, point)
        page.open_run(run.folder)
    assert "killed" in page.view.problem.text
    page.table.model().setData(page.table.model().index(1, 0), Qt.CheckState.Checked, Qt.ItemDataRole.CheckStateRole)
    assert [series.name for series in page.view.curves.rate.series] == ["second", "first"]
    click_row(page.table, 1)
    assert page.view.monitor.run.name == "first"
