"""The processor time and memory that a large document takes to open and give its units, in each format.

Each sentence is a paragraph, item, cell, cue or message of its own, which is the slowest case. Every second one has
bold words, and every tenth a link. Half of a bilingual file is translated.

python benchmarks/opening.py [--segments N] [--keep FOLDER] [FORMAT...]
"""

import argparse
import gc
import io
import random
import statistics
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path

import psutil
from measuring import in_a_process

from engine.formats import format_class, format_name
from engine.formats.opening import open_document

_WORDS = (
    "the one each this old green small heavy pump valve tank filter cover engineer operator manual opens closes "
    "holds checks replaces before after under beside slowly always café water pressure switch cable and or"
)
_WORD_ML = "application/vnd.openxmlformats-officedocument.wordprocessingml"
_OFFICE = "http://schemas.openxmlformats.org"
_SECTION = 20  # sentences: a heading, paragraphs, a list and a row of cells


@dataclass(frozen=True)
class Sentence:
    number: int
    parts: tuple[str, str, str]

    def spelled(self, bold: str = "{}", link: str = "{}", plain: str = "{}") -> str:
        before, middle, after = self.parts
        if self.number % 10 == 5:
            return plain.format(before) + link.format(middle) + plain.format(after)
        if self.number % 2 == 0:
            return plain.format(before) + bold.format(middle) + plain.format(after)
        return plain.format(before + middle + after)


def sentences(count: int) -> list[Sentence]:
    chance = random.Random(0)

    def words(most: int) -> str:
        return " ".join(chance.choices(_WORDS.split(), k=chance.randint(2, most)))

    return [Sentence(number, (f"{words(9).capitalize()} ", words(3), f" {words(9)}.")) for number in range(count)]


def _sections(texts: Sequence[str]) -> Iterator[tuple[str, Sequence[str], Sequence[str], Sequence[str]]]:
    for start in range(0, len(texts), _SECTION):
        own = texts[start : start + _SECTION]
        yield own[0], own[1:12], own[12:16], own[16:]


def _each(template: str, texts: Sequence[str]) -> str:
    return "".join(map(template.format, texts))


def html(content: Sequence[Sentence]) -> bytes:
    texts = [each.spelled("<b>{}</b>", '<a href="https://example.org/">{}</a>') for each in content]
    paragraph = '<p class="text">{}</p>\n'
    item = "  <li>{}</li>\n"
    body = "".join(
        f"<h2>{heading}</h2>\n{_each(paragraph, paragraphs)}<ul>\n{_each(item, items)}</ul>\n"
        f"<table><tr>{_each('<td>{}</td>', cells)}</tr></table>\n"
        for heading, paragraphs, items, cells in _sections(texts)
    )
    return f'<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8"></head><body>\n{body}</body></html>'.encode()


def markdown(content: Sequence[Sentence]) -> bytes:
    texts = [each.spelled("**{}**", "[{}](https://example.org/)") for each in content]
    paragraph = "{}\n\n"
    item = "- {}\n"
    return "".join(
        f"## {heading}\n\n{_each(paragraph, paragraphs)}{_each(item, items)}\n"
        f"|{_each(' {} |', cells[:2])}\n|---|---|\n|{_each(' {} |', cells[2:])}\n\n"
        for heading, paragraphs, items, cells in _sections(texts)
    ).encode()


def docx(content: Sequence[Sentence]) -> bytes:
    run = '<w:r><w:rPr>%s<w:sz w:val="22"/><w:lang w:val="en-GB"/></w:rPr><w:t xml:space="preserve">{}</w:t></w:r>'
    link = f'<w:hyperlink w:anchor="top">{run % ""}</w:hyperlink>'
    texts = [each.spelled(run % "<w:b/>", link, run % "") for each in content]
    paragraph = '<w:p><w:pPr><w:pStyle w:val="BodyText"/></w:pPr>{}</w:p>'
    body = "".join(
        f"{_each(paragraph, [heading, *paragraphs, *items])}"
        f"<w:tbl><w:tr>{_each(f'<w:tc>{paragraph}</w:tc>', cells)}</w:tr></w:tbl>"
        for heading, paragraphs, items, cells in _sections(texts)
    )
    parts = {
        "[Content_Types].xml": f'<Types xmlns="{_OFFICE}/package/2006/content-types">'
        '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
        f'<Override PartName="/word/document.xml" ContentType="{_WORD_ML}.document.main+xml"/></Types>',
        "_rels/.rels": f'<Relationships xmlns="{_OFFICE}/package/2006/relationships"><Relationship Id="main" '
        f'Type="{_OFFICE}/officeDocument/2006/relationships/officeDocument" Target="word/document.xml"/>'
        "</Relationships>",
        "word/document.xml": f'<w:document xmlns:w="{_OFFICE}/wordprocessingml/2006/main"><w:body>{body}</w:body>'
        "</w:document>",
    }
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as package:
        for name, xml in parts.items():
            package.writestr(name, xml)
    return data.getvalue()


def po(content: Sequence[Sentence]) -> bytes:
    header = 'msgid ""\nmsgstr "Content-Type: text/plain; charset=UTF-8\\n"\n\n'
    entries = (
        f'#: main.c:{each.number}\nmsgid "{each.spelled()}"\nmsgstr "{each.spelled() * _is_translated(each)}"\n\n'
        for each in content
    )
    return (header + "".join(entries)).encode()


def _is_translated(sentence: Sentence) -> bool:
    return sentence.number % 4 < 2


def _source_and_target(sentence: Sentence, pair: str) -> str:
    text = sentence.spelled(pair, pair)
    return f"<source>{text}</source>" + f"<target>{text}</target>" * _is_translated(sentence)


def xliff_1(content: Sequence[Sentence]) -> bytes:
    pair = '<g id="1">{}</g>'
    units = "".join(
        f'<trans-unit id="{each.number}">{_source_and_target(each, pair)}</trans-unit>\n' for each in content
    )
    return (
        '<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2">'
        f'<file original="a" source-language="en" datatype="plaintext"><body>\n{units}</body></file></xliff>'
    ).encode()


def xliff_2(content: Sequence[Sentence]) -> bytes:
    pair = '<pc id="1">{}</pc>'
    units = "".join(
        f'<unit id="{each.number}"><segment>{_source_and_target(each, pair)}</segment></unit>\n' for each in content
    )
    return (
        '<xliff version="2.0" xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="en" trgLang="de">'
        f'<file id="a">\n{units}</file></xliff>'
    ).encode()


def _cues(content: Sequence[Sentence], decimal_mark: str) -> str:
    """Every second cue has two lines."""
    cues = []
    for each in content:
        start, end = (time.strftime("%H:%M:%S", time.gmtime(3 * each.number + late)) for late in (0, 2))
        text = each.spelled("<b>{}</b>").replace(" ", "\n", each.number % 2)
        cues.append(f"{each.number + 1}\n{start}{decimal_mark}000 --> {end}{decimal_mark}500\n{text}\n\n")
    return "".join(cues)


def srt(content: Sequence[Sentence]) -> bytes:
    return _cues(content, ",").encode()


def vtt(content: Sequence[Sentence]) -> bytes:
    return f"WEBVTT\n\n{_cues(content, '.')}".encode()


# By extension.
GENERATORS: dict[str, Callable[[Sequence[Sentence]], bytes]] = {
    "docx": docx,
    "html": html,
    "md": markdown,
    "po": po,
    "xlf": xliff_1,
    "xlf2": xliff_2,
    "srt": srt,
    "vtt": vtt,
}


def write_document(folder: Path, extension: str, segments: int) -> Path:
    path = folder / f"large.{extension}"
    path.write_bytes(GENERATORS[extension](sentences(segments)))
    return path


def seconds_to_open(path: Path, segments: int) -> float:
    gc.collect()
    start = time.process_time()
    units = open_document(path).content.units()
    seconds = time.process_time() - start
    assert len(units) == segments, f"{path.name} gave {len(units):,} units"
    return seconds


def memory_to_open(path: Path) -> float:
    """How much a new process grows, as a multiple of the file's size."""
    return in_a_process(_growth, path) / path.stat().st_size


def _growth(path: Path) -> int:
    format_class(format_name(path) or "")
    process = psutil.Process()
    sizes = [process.memory_info().rss]  # the system's own peak may be the parent's
    with ThreadPoolExecutor(1) as pool:
        opening = pool.submit(lambda: open_document(path).content.units())
        while wait([opening], 0.005).not_done:
            sizes.append(process.memory_info().rss)
        opening.result()
    return max(*sizes, process.memory_info().rss) - sizes[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("formats", nargs="*", default=GENERATORS, help=f"of {', '.join(GENERATORS)}")
    parser.add_argument("--segments", type=int, default=10_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--keep", type=Path, help="a folder for the documents")
    arguments = parser.parse_args()
    print("| format | seconds | MiB | memory / size |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as temporary:
        folder = arguments.keep or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        for extension in arguments.formats:
            path = write_document(folder, extension, arguments.segments)
            format_class(format_name(path) or "")  # importing it isn't timed
            seconds = statistics.median(seconds_to_open(path, arguments.segments) for _ in range(arguments.repeats))
            sizes = f"{path.stat().st_size / 2**20:.1f} | {memory_to_open(path):.0f}"
            print(f"| `.{extension}` | {seconds:.2f} | {sizes} |", flush=True)


if __name__ == "__main__":
    main()
