"""An experiment holds as the text, the filters and the checkpoint change, and every export tells of it."""

import json
import threading
from xml.etree import ElementTree

import numpy as np
import pytest
from PySide6.QtGui import QImage

from app.drawings.figure import Figure
from engine import Head, train
from engine.corpora.toy_language import toy_pairs
from tests.app.driving import click, enter, rewrite, trigger
from tests.engine.training.small_runs import small_run, write_corpus

OFF = Head("cross", 0, 1)


def text_of(svg):
    return " ".join("".join(each.itertext()) for each in ElementTree.parse(svg).iterfind(".//{*}text"))


def test_a_link_stays_with_its_words(window):
    enter(window, "Tom has a dog.")
    ranking = window.translate.inspector.attention.ranking
    ranking.choose("link")
    assert ranking.link is None
    shown = window.inspection.shown
    ranking.set_link(shown.rows.index("▁Hund"), shown.columns.index("▁dog"))

    def words():
        shown = window.inspection.shown
        return ranking.link and (shown.rows[ranking.link[0]], shown.columns[ranking.link[1]])

    enter(window, "My old friend has a dog.")
    assert words() == ("▁Hund", "▁dog")
    window.inspection.set_view(hide_special=True, merge_words=True)
    assert words() == ("Hund", "dog")
    assert window.translate.inspector.attention.head.drawing.marked == ranking.link
    enter(window, "My old friend has a cat.")
    assert (words(), ranking.heads) == (None, [])
    enter(window, "Tom has a dog.")
    assert words() == ("Hund", "dog")


def test_the_timeline_keeps_the_experiment(window, tmp_path):
    run = small_run(tmp_path / "run", write_corpus(tmp_path / "toy.tsv", toy_pairs(120)), steps=3, snapshot_megabytes=5)
    train(run.folder)
    source, target = run.validation_pairs()[0]
    slider = window.translate.timeline.slider
    window.model.open(str(run.history()[3]))
    enter(window, source)
    window.model.switch_heads([OFF])
    rewrite(window, target)

    def move_to(step):
        window.settle()
        slider.setValue(step)
        window.settle()
        attention = window.inspection.attention
        assert attention.model.endswith(f"step {step}") and attention.heads_off == {OFF}
        return attention.target

    assert move_to(2).text == target
    prefix = window.inspection.attention.target.tokens.ids[:2]
    window.document.set_prefix(prefix)
    assert move_to(1).tokens.ids[:2] == window.document.sentence.candidates[0].tokens.ids[:2] == prefix
    window.inspection.set_own_target(prefix)
    assert move_to(0).tokens.ids == prefix
    window.model.open("starter")
    window.settle()
    assert not window.model.options.heads_off


@pytest.fixture
def experiment(window):
    enter(window, "Tom has <b>a</b> dog.")
    window.translate.inspector.compare.pin()
    window.model.switch_heads([OFF])
    window.translate.inspector.attention.ranking.choose("diagonal")
    window.settle()
    return window.translate


def test_every_figure_names_its_model_sentence_and_heads_off(window, experiment, tmp_path, saving_to, monkeypatch):
    threads = set()
    save = Figure.save
    monkeypatch.setattr(
        Figure, "save", lambda *given, **size: (threads.add(threading.current_thread()), save(*given, **size))
    )
    tab = experiment.inspector.attention
    exports = [
        *((tab, lambda name=name: trigger(tab._export, name)) for name in ("This view", "The grid", "The ranking")),
        (experiment.inspector.search, lambda: trigger(experiment.inspector.search.export, "The tree")),
        (experiment.inspector.search, lambda: trigger(experiment.inspector.search.export, "The alt")),
        (experiment.inspector.compare, experiment.inspector.compare.export.click),
    ]
    for number, (page, export) in enumerate(exports):
        experiment.open(page)
        window.settle()
        for suffix in ("svg", "png", "pdf"):
            saving_to(tmp_path / f"{number}.{suffix}")
            export()
            window.settle()
        text = text_of(tmp_path / f"{number}.svg")
        assert all(part in text for part in ("starter", "Tom has <b>a</b> dog.", "cross:0:1", "beam 4")), text
        assert not QImage(str(tmp_path / f"{number}.png")).isNull()
        assert (tmp_path / f"{number}.pdf").read_bytes().startswith(b"%PDF")
    assert threads and threading.main_thread() not in threads


def test_numbers_carry_the_same(window, experiment, tmp_path, saving_to):
    for name, action in (("head.csv", "This head"), ("all.npz", "Every head")):
        saving_to(tmp_path / name)
        trigger(experiment.inspector.attention._export, action)
        window.settle()
    expected = {"model": "starter", "source": "Tom has <b>a</b> dog.", "heads_off": "cross:0:1", "beam": "4"}
    assert json.loads((tmp_path / "head.csv.json").read_text("utf-8")).items() >= expected.items()
    assert {name: str(np.load(tmp_path / "all.npz")[name]) for name in expected} == expected


def test_a_failed_export_says_why_in_place(window, experiment, tmp_path, saving_to):
    saving_to(tmp_path / "figure.gif")
    experiment.open(experiment.inspector.compare)
    click(experiment.inspector.compare.export)
    window.settle()
    assert ".png, .svg or .pdf" in experiment.inspector.compare.exporter.notice.text


def test_an_export_has_the_size_that_the_settings_give(window, experiment, tmp_path, saving_to):
    dialog = window.menus.ask_for_figure_settings()
    dialog.millimetres.setValue(80)
    dialog.caption.setChecked(False)
    dialog.accept()
    saving_to(tmp_path / "head.svg")
    trigger(experiment.inspector.attention._export, "This view")
    window.settle()
    svg = (tmp_path / "head.svg").read_text("utf-8")
    assert 'width="80mm"' in svg and "Model: " not in svg and "with heads off" in svg
