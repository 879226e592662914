"""How promptly the editor completes a sentence, and how it bears a document of 10,000 segments.

xvfb-run -a -s "-screen 0 1920x1080x24" python benchmarks/editor.py ../shared/data/wmt14

The document is made of the English news lines.
"""

import argparse
import random
import statistics
import time
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import docx
import psutil
from measuring import newstest
from PySide6.QtWidgets import QApplication
from window import delays, frames, shown_window, temporary_home, wait

from app.shell.main_window import MainWindow

PARAGRAPHS = 3470  # they hold just over 10,000 sentences
SENTENCES_COMPLETED = 20


def seconds_until(act: Callable[[], object], is_done: Callable[[], object]) -> float:
    began = time.perf_counter()
    act()
    while not is_done():
        wait(1)
    QApplication.processEvents()
    return time.perf_counter() - began


def rest(window: MainWindow) -> None:
    parts = window.inspection, window.bridge, window.document.drafts, window.translate.checks
    seconds_until(lambda: wait(1), lambda: not any(part.busy for part in parts))


def completing(window: MainWindow, sources: list[str], references: list[str]) -> None:
    """The start of the reference is typed, up to a random letter, and so is often not what the model would write."""
    editors = window.translate.editors
    document = window.document
    chance = random.Random(0)
    fresh = []
    first = []

    def measure(source: str, typed: str) -> None:
        document.autosave.start_anew()
        fresh.append(seconds_until(lambda: editors.source.replace_text(source), lambda: not document.busy))
        editors.flow.go_to(0)
        editors.output.setFocus()
        rest(window)
        first.append(
            seconds_until(
                lambda: editors.flow.controller.put(typed, len(typed), completes=True),
                lambda: editors.output.completion or not editors.completion.completing.busy,
            )
        )
        rest(window)

    for source, reference in zip(sources, references, strict=True):
        measure(source, reference[: chance.randrange(1, len(reference) - 1)])
    share = statistics.median(word / whole for word, whole in zip(first, fresh, strict=True))
    print(f"a completion's first word: {1000 * statistics.median(first):.0f} ms, {share:.2f} of a fresh translation")


def write_document(lines: list[str], path: Path) -> None:
    """Paragraphs of three lines, each with a bold word. A number makes every line differ from all others."""
    numbered = (f"{line[:-1]} ({turn}){line[-1]}" for turn in range(1, 9) for line in lines)
    paragraphs = [" ".join(islice(numbered, 3)).partition(" ") for _ in range(PARAGRAPHS)]
    word = docx.Document()
    last = word.add_paragraph()
    for first, space, others in paragraphs:
        paragraph = last.insert_paragraph_before()
        paragraph.add_run(first).bold = True
        paragraph.add_run(space + others)
    word.save(str(path))


def long_document(window: MainWindow, path: Path) -> None:
    document = window.document
    rows = window.translate.editors.rows
    bar = rows.verticalScrollBar()
    before = megabytes()

    def is_in_sight_translated() -> bool:
        return all(document.drafts.is_current(document.work.segments[index]) for index, _ in rows.in_sight)

    seconds = seconds_until(lambda: document.autosave.open_file(path), lambda: not document.autosave.opening.busy)
    print(f"opening {len(document.work.segments):,} segments: {seconds:.2f} s, {megabytes() - before:.0f} MB")
    seconds = seconds_until(lambda: bar.setValue(bar.maximum() // 2), is_in_sight_translated)
    print(f"the {len(rows.in_sight)} rows in sight after a jump: {seconds:.2f} s")
    frames("scrolling by three rows", lambda turn: bar.setValue(bar.value() + 3))
    frames("scrolling by a page", lambda turn: bar.setValue(bar.value() + bar.pageStep()))
    frames("going to the next row", lambda turn: rows.step(1))
    frames("a keystroke", lambda turn: rows.boxes.target.insertPlainText("e"))
    delays("while the rest is translated", lambda: wait(60_000))  # long enough to fill the caches
    done = len(document.work.segments) - document.drafts.count_waiting()
    print(f"memory grew by {megabytes() - before:.0f} MB, with {done:,} segments translated")


def megabytes() -> float:
    return float(psutil.Process().memory_info().rss) / 2**20


def main(scratch: Path) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="holds en-de.en and en-de.de")
    parser.add_argument("--model", default="google-t5/t5-small")
    arguments = parser.parse_args()
    sources, references = newstest(arguments.folder)
    write_document(sources, scratch / "long.docx")
    window = shown_window()
    window.model.open(arguments.model)
    window.translate.editors.source.replace_text("Austria exports oil.")
    rest(window)
    every = len(sources) // SENTENCES_COMPLETED
    completing(window, sources[::every], references[::every])
    long_document(window, scratch / "long.docx")
    window.close()


if __name__ == "__main__":
    with temporary_home() as home:
        main(home)
