import os
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import engine
from app import figures
from app.drawings.canvas import VIRIDIS
from app.drawings.charts import LineChart, Series
from engine.inspection.maps import AttentionMap

SCRIPT = """
import engine
from app import figures
figures.grid(engine.inspect(engine.Translator(precision="float32"), "We eat.").map("cross")).save("grid.svg")
"""


def a_map(rows, columns, seed):
    weights = np.random.default_rng(seed).random((1, 1, len(rows), len(columns)), np.float32)
    return AttentionMap("cross", weights, rows, columns, tuple(zip(range(len(rows)))))


def test_a_script_needs_no_display(tmp_path):
    environment = {name: value for name, value in os.environ.items() if name not in ("DISPLAY", "QT_QPA_PLATFORM")}
    environment["PYTHONPATH"] = str(Path(engine.__file__).parents[1])
    subprocess.run([sys.executable, "-c", SCRIPT], cwd=tmp_path, env=environment, check=True)
    assert "Source: We eat." in (tmp_path / "grid.svg").read_text("utf-8")


def test_substituted_tokens_are_paired_and_labelled_with_both():
    first = a_map(("der", "Arzt", "kam"), ("he", "came"), 0)
    second = a_map(("der", "Ärzt", "in", "kam"), ("she", "came", "late"), 1)
    change = engine.difference(first, second, 0, 0, substituted=True)
    assert (change.rows, change.columns) == (("der", "Arzt → Ärzt in", "kam"), ("he → she", "came"))
    assert change.head(0, 0)[1, 0] == pytest.approx(second.head(0, 0)[1:3, 0].mean() - first.head(0, 0)[1, 0])
    assert engine.difference(first, second, 0, 0).columns == ("came",)


def test_a_notebook_shows_results_with_their_text_as_text(qapp):
    translator = engine.Translator(raw=True)
    text = "Tom <script> & Mary."
    attention = engine.inspect(translator, text)
    why = translator.why(text, word=0)
    results = [
        translator.translate(text),
        attention.map("cross", merge_words=True),
        attention,
        engine.trace_search(translator, text),
        engine.evaluate([translator], [(text, "Tom und Maria.")]),
        *(why.attribution("gradient"), why.lens(), why.heads(), why.patching("Bob <script> & Mary.")),
    ]
    tables = [ElementTree.fromstring(result._repr_html_()) for result in results]
    assert all(len(table.findall("tr")) > 1 and table.find(".//script") is None for table in tables)
    assert text in tables[0].itertext()
    assert figures.heatmap(results[1], 0)._repr_html_().startswith('<img src="data:image/png;base64,iVBOR')


def test_a_long_curve_keeps_its_spike_in_a_figure(qapp, tmp_path):
    values = np.zeros(100_000)
    values[54_321] = 1
    figures.Figure(LineChart("Loss", "step", [Series("", np.arange(100_000.0), values)])).save(tmp_path / "a.svg")
    lines = [each.get("points").split() for each in ElementTree.parse(tmp_path / "a.svg").iterfind(".//{*}polyline")]
    curve = max(lines, key=len)
    assert len(curve) <= 2000
    assert len({point.split(",")[1] for point in curve}) == 2


@pytest.mark.parametrize("odd", ["\x01", "\x1b", "\x0c", "\x00", "\uffff", "\ud83e"], ids=ascii)
def test_any_character_gives_well_formed_svg(qapp, tmp_path, odd):
    shown = replace(a_map((f"a{odd}b", "c"), ("d", odd), 0), origin={"source": f"We{odd}eat.", "model": odd})
    for draw in (figures.heatmap, figures.lines):
        draw(shown, 0, 0).save(tmp_path / "a.svg")
        assert re.search("a.b", "".join(map(str.strip, ElementTree.parse(tmp_path / "a.svg").getroot().itertext())))


def svg_of(figure, folder, **size):
    figure.save(folder / "a.svg", **size)
    return ElementTree.parse(folder / "a.svg").getroot()


def test_a_figure_is_vectors_of_the_chosen_width_and_font_size(qapp, tmp_path):
    shown = replace(a_map(tuple("abcdefgh"), tuple("ABCDEFGHIJ"), 0), origin={"source": "The source."})
    for figure in (figures.heatmap(shown, 0, 0), figures.grid(shown), figures.comparison(shown, shown, 0, 0)):
        svg = svg_of(figure, tmp_path, width=85, font_size=7, caption=False)
        assert svg.get("width") == "85mm" and svg.find(".//{*}image") is None
        assert "The source." not in "".join(svg.itertext()) and "The source." in "".join(
            svg_of(figure, tmp_path).itertext()
        )
        figure.save(tmp_path / "a.pdf", width=85)
        pdf = (tmp_path / "a.pdf").read_bytes()
        assert b"/Subtype /Image" not in pdf
        assert float(re.search(rb"/MediaBox \[0 0 ([\d.]+)", pdf)[1]) == pytest.approx(85 / 25.4 * 72, abs=1)
    svg = svg_of(figures.heatmap(shown, 0, 0), tmp_path, width=85, font_size=7)
    label = next(each for each in svg.iterfind(".//{*}text") if each.text == "c")
    points = float(label.get("font-size")) * 85 / float(svg.get("viewBox").split()[2]) / 25.4 * 72
    assert points == pytest.approx(7, abs=0.01)
    with pytest.raises(engine.BeamscopeError, match=r"needs \d+ mm"):
        figures.heatmap(shown, 0, 0).save(tmp_path / "b.svg", width=40, font_size=12)


def test_each_vector_cell_has_its_weights_colour(qapp, tmp_path):
    shown = a_map(("a", "b"), ("A", "B", "C"), 0)
    weights = shown.weights[0, 0]
    fills = {group.get("fill") for group in svg_of(figures.heatmap(shown, 0, 0), tmp_path).iterfind(".//{*}g[{*}path]")}
    assert {f"#{VIRIDIS[int(255 * each)] & 0xFFFFFF:06x}" for each in (weights / weights.max()).flat} <= fills


@pytest.mark.parametrize(
    ("text", "language", "font"),
    [
        ("直接", "zh", "CJK SC"),
        ("直接", "jpn_Jpan", "CJK JP"),
        ("直接です", "", "CJK JP"),
        ("直接", "zh-TW", "CJK TC"),
        ("แมว", "th", "Thai"),
    ],
)
def test_a_figure_names_the_font_of_its_script(qapp, tmp_path, text, language, font):
    shown = replace(a_map((text,), ("a",), 0), origin={"target": text, "to": language})
    assert svg_of(figures.heatmap(shown, 0, 0), tmp_path).get("font-family").split(", ")[1] == f"'Noto Sans {font}'"
