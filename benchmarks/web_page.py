"""The web page's size, and the time of a click on a head in Chromium: python benchmarks/web_page.py [MODEL]"""

import statistics
import sys

from browser import run_in_browser

import engine

SENTENCE = (
    "The old bridge was closed on Monday because the river had flooded the road, and it is still shut to all cars."
)
FRAME_MS = 1000 / 60
CLICK_EACH_HEAD = """
const spans = [];
for (let kind = 0; kind < $("kinds").children.length; kind++) {
  $("kinds").children[kind].click();
  for (const thumbnail of $("grid").querySelectorAll("canvas")) {
    await new Promise(requestAnimationFrame);
    const began = performance.now();
    thumbnail.click();
    document.body.offsetHeight;  // lays the page out
    $("cells").getContext("2d").getImageData(0, 0, 1, 1);  // and has the canvas drawn
    spans.push(performance.now() - began);
  }
}
return spans;
"""


def main(model: str = "google-t5/t5-small") -> None:
    page = engine.web_page(engine.Translator(model), SENTENCE)
    attention = page.listed[0].attention
    assert attention and attention.target
    html = page.html()
    tokens = f"{len(attention.source)} source and {len(attention.target.tokens)} target tokens"
    print(f"{len(page.listed)} candidates, {tokens}: {len(html.encode()) / 1e6:.2f} MB")
    spans = sorted(run_in_browser(html, CLICK_EACH_HEAD))
    typical, slow = statistics.median(spans) / FRAME_MS, spans[len(spans) * 95 // 100] / FRAME_MS
    print(f"switching heads: {typical:.2f} frames; 95% under {slow:.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
