import json
import shutil

import pytest

from app.places import studies_folder
from engine import Head, Run
from tests.app.driving import click, click_row, enter, shown, trigger
from tests.builders import write_random_model
from tests.engine.training.small_runs import ROOT


@pytest.fixture
def tab(window):
    window.show_page("study")
    window.study.form.most_rows.setValue(2)
    return window.study


def click_part(picture, name):
    picture.grab()  # lays it out
    click(picture, picture.drawing.boxes[name].center())


def test_from_a_cell_to_its_sentences_its_head_and_bleu_without_it(window, tab, saving_to, tmp_path):
    enter(window, "My own text.")
    results = tab.results
    tab.form.choose("heads")
    click(tab.form.example)
    window.settle()
    click_part(results.picture, "cross:2:1")
    assert results.figures.rows[results.figures.selected][0] == "cross:2:1"
    values = [row[1] for row in results.sentences.rows]
    assert values == sorted(values, reverse=True)
    assert sum(values) / 2 == pytest.approx(results.findings.estimates["cross:2:1"].mean)

    for action, name in (("The figures", "a.csv"), ("Every sentence", "b.csv"), ("The picture", "c.svg")):
        saving_to(tmp_path / name)
        trigger(results.export, action)
        window.settle()
    assert json.loads((tmp_path / "b.csv.json").read_text("utf-8"))["study"] == "heads"
    assert "cross:2:1" in (tmp_path / "a.csv").read_text("utf-8")
    assert "occupations.tsv" in (tmp_path / "c.svg").read_text("utf-8")

    click(results.switch)
    assert window.model.options.heads_off == {Head("cross", 2, 1)} and results.switch.text() == "Switch on"
    results.sentences.opened.emit(0)
    window.settle()
    assert window.translate.inspector.attention.isVisible()
    view = window.inspection.view
    assert window.document.text == results.sentences.rows[0][2] and (view.layer, view.head) == (2, 1)
    window.document.autosave.swap()
    assert window.document.text == "My own text."

    window.show_page("study")
    tab.form.choose("bleu")
    click(tab.form.run)
    window.settle()
    assert [row[0] for row in shown(results.figures)] == ["BLEU", "BLEU, heads off", "change"]
    click_row(results.figures, 2)
    assert results.picture.drawing.selected == "change"


def test_results_are_kept_and_two_stand_side_by_side_on_one_scale(window, tab):
    tab.form.choose("pattern")
    for off in (frozenset(), frozenset({Head("encoder", 0, 1)})):
        window.model.set_options(heads_off=off)
        click(tab.form.example)
        window.settle()
    tab.side_by_side.click()
    latest, earlier = (each.picture.drawing for each in (tab.results, tab.second))
    assert "without encoder:0:1" in latest.title and "without" not in earlier.title
    assert "encoder:0:1" in tab.results.made_with.text() and "beam 4" in tab.second.made_with.text()
    assert tab.second.isVisible() and latest._high == earlier._high
    tab.results.studies.setCurrentIndex(0)
    assert tab.results.findings is tab.second.findings


def test_a_study_outlasts_the_window_until_it_is_deleted(window, tab, new_window):
    for kind in ("contrast", "heads"):
        tab.form.choose(kind)
        click(tab.form.example)
        window.settle()
    tables = shown(tab.results.figures), shown(tab.results.sentences)
    window.close()
    window = new_window()
    again = window.study
    assert (shown(again.results.figures), shown(again.results.sentences)) == tables
    assert again.results.switch.isHidden()  # until the study's own model is open
    window.model.open("starter")
    window.settle()
    assert not again.results.switch.isHidden()
    again.side_by_side.click()
    trigger(again.results.delete, "This study")
    assert again.results.findings.title.startswith("Contrast") and again.second.isHidden()
    trigger(again.results.delete, "This study")
    assert not again.results.figures.rows and not list(studies_folder().iterdir())


def test_a_study_that_cannot_be_kept_is_shown_and_says_so(window, tab):
    studies_folder().write_text("in the folder's way")
    click(tab.form.example)
    window.settle()
    assert tab.results.sentences.rows and "export it before you close" in tab.activity.notice.text


def test_typing_goes_on_and_a_study_can_be_cancelled(window, tab, qtbot):
    tab.form.most_rows.setValue(0)
    tab.form.choose("pruning")
    click(tab.form.example)
    window.translate.editors.source.replace_text("Tom has a dog.")
    qtbot.waitUntil(lambda: "Hund" in window.translate.editors.output.text, timeout=60_000)
    assert tab.studying.busy and not tab.form.run.isEnabled()
    tab.activity.cancel_button.click()
    window.settle()
    assert tab.results.findings is None and not tab.activity.notice.text


def test_faults_appear_in_place(window, tab, tmp_path):
    click(tab.form.run)
    assert "Choose a file" in tab.activity.notice.text
    file = tmp_path / "a.csv"
    file.write_bytes("source,target,rival\nNo.,Nein.,\nNice.,Schön.,Nein.\n".encode("windows-1252"))
    tab.form.set_files(file)
    click(tab.form.run)
    window.settle()
    assert "line 3" in tab.activity.notice.text and "the Encoding setting" in tab.activity.notice.text
    file.write_text(file.read_text("windows-1252"), "utf-8")
    click(tab.form.run)
    window.settle()
    assert tab.results.warnings.text == "1 row was left out. Line 2: It has no rival."


def test_a_point_of_the_curve_leads_to_its_checkpoint(window, tab, tmp_path):
    run = Run(tmp_path / "run")
    for step in (0, 10, 20):
        write_random_model(run.snapshots_folder / f"step-{step:07d}", seed=step)
    shutil.copy(ROOT / "tests/fixtures/format-1/run/run.json", run.config_file)
    assert not tab.form.over_run.isVisible()
    window.model.open(str(run.history()[20]))
    window.settle()
    tab.form.over_run.setChecked(True)
    click(tab.form.example)
    window.settle()
    results = tab.results
    results.choose("margin")
    click_part(results.picture, "10")
    assert results.steps.currentText() == "step 10"
    mean = results.findings.over_steps("margin")[10].mean
    assert sum(row[1] for row in results.sentences.rows) / 2 == pytest.approx(mean)
