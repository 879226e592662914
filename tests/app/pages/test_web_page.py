"""The one HTML file, in a real browser, against the window that saved it."""

from html import unescape

import numpy as np
import pytest

import engine
from app.drawings.heatmap import Heatmap
from benchmarks.browser import CHROMIUM, run_in_browser
from tests.app.driving import click, enter, shown

needs_chromium = pytest.mark.skipif(CHROMIUM is None, reason="Chromium isn't installed")
HOSTILE = "Tom </script><img src=x onerror=alert(1)> & <!-- DATA Mary."
TEXTS = "const texts = selector => [...document.querySelectorAll(selector)].map(each => each.textContent);"
READ_ALL = """
const read = () => {
  const rows = $("rows").children, columns = $("columns").children;
  return [$("head").textContent, ...[...rows].flatMap(row => [...columns].map(column => {
    const y = row.getBoundingClientRect(), x = column.getBoundingClientRect();
    const middle = {clientX: x.left + x.width / 2, clientY: y.top + y.height / 2};
    $("cells").dispatchEvent(new PointerEvent("pointermove", middle));
    return $("weight").textContent;
  }))];
};
const why = texts(".chip small");
$("tabs").children[0].click();
$("candidates").rows[2].click();
const heads = [];
for (const words of [false, true]) {
  if (words) $("words").click();
  for (let kind = 0; kind < 3; kind++) {
    $("kinds").children[kind].click();
    for (const thumbnail of $("grid").querySelectorAll("canvas")) { thumbnail.click(); heads.push(read()); }
  }
}
const story = $("story").textContent;
$("play").click();
return {why, heads, story, first: $("story").textContent, nodes: texts("#tree button span:last-child"),
  shown: document.querySelectorAll("#tree button:not([hidden])").length,
  candidates: [...$("candidates").rows].slice(1).map(row => [...row.cells].map(cell => cell.textContent))};
"""


@needs_chromium
def test_each_number_equals_the_windows(window, saving_to, tmp_path):
    page = window.translate
    inspector = page.inspector
    enter(window, "Tom sings.")
    for name in ("search", "why"):
        page.inspect(name)
        window.settle()
    saving_to(tmp_path / "page.html")
    click(inspector.share)
    window.settle()
    found = run_in_browser((tmp_path / "page.html").read_text("utf-8"), TEXTS + READ_ALL)

    assert found["candidates"] == shown(page.candidates.table)
    chips = [chip for side in inspector.why.attribution.sides for chip in side.text.drawing.paragraphs[0].chips]
    assert [each for each in found["why"] if each != "the word"] == [chip.number for chip in chips]
    search = inspector.search
    columns = search.view.drawing.columns
    assert found["nodes"] == [f"{node.log_prob:z.2f}" for column in columns for node in column]
    assert (found["story"], found["shown"]) == (search.story.text(), len(columns[0]))
    assert found["first"] == search.tree.describe_step(1)
    window.document.choose_candidate(1)
    window.settle()
    expected = []
    for by_word in (False, True):
        for kind in ("cross", "encoder", "decoder"):
            heads = window.inspection.attention.map(kind, by_word, by_word)
            for layer, head in np.ndindex(len(heads.weights), 5):
                drawing = Heatmap(heads.matrix(layer, head if head < 4 else None))
                expected.append([drawing.shown.title, *map(drawing.describe, np.ndindex(drawing.values.shape))])
    assert found["heads"] == expected


@needs_chromium
def test_text_stays_text_in_every_part_and_nothing_is_fetched():
    translator = engine.Translator(raw=True)
    why = translator.why(HOSTILE, HOSTILE, word=0, rival="<b>")
    answers = why.attribution(), why.lens(), why.heads(), why.patching(HOSTILE.replace("Tom", "<i>"), by="token")
    whole = translator.why(HOSTILE, HOSTILE)
    page = engine.web_page(translator, HOSTILE, HOSTILE, answers=[*answers, whole.lens(), whole.attribution("alti")])
    script = """return [$("source").textContent, texts("#candidates [aria-current=true] td"), texts("#Why h2").length,
        document.querySelectorAll("img, b, i").length, performance.getEntriesByType("resource").length]"""
    source, yours, panels, injected, fetched = run_in_browser(page.html(), TEXTS + script)
    assert (source, yours[:2], panels, injected, fetched) == (HOSTILE, ["yours", HOSTILE], 9, 0, 0)
    framed = page._repr_html_()
    assert unescape(framed.partition('srcdoc="')[2].partition('"')[0]) == page.html()


def test_t5s_144_heads_on_30_tokens_take_under_a_megabyte(t5_small):
    text = (
        "The old bridge was closed on Monday because the river had flooded the road, and it is still shut to all cars."
    )
    page = engine.web_page(engine.Translator(t5_small), text)
    attention = page.listed[0].attention
    assert len(attention.source) >= 30 and len(attention.target.tokens) >= 30 and len(page.listed) == 4
    assert len(page.html().encode()) < 1_000_000
