"""Pairs from TMX translation memories, with their inline codes as the numbered tags of a document."""

import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice, permutations
from pathlib import Path
from typing import NamedTuple, NoReturn
from xml.parsers import expat

from engine.corpora.labels import in_usual_order
from engine.corpora.spec import DRAFT_STATUS, MOST_CHOICES, CorpusReport, CorpusSpec, Record
from engine.files.text_files import decode, read_chunks
from engine.system.errors import Ambiguous, InputError

MAX_UNIT_CHARS = 4_000_000
# How many units are looked at to learn the languages when none are given.
SAMPLE_UNITS = 1_000

_MACHINE = "MT!"  # as CAT tools name the author of a machine translation
# These hold the original document's markup, not text to translate.
_CODE_ELEMENTS = {"bpt", "ept", "it", "ph", "ut"}
# A declaration that can be read as ASCII isn't UTF-16, whatever it says.
_DECLARED_ENCODING = re.compile(rb"""\s*<\?xml[^>]*encoding\s*=\s*["'](?!utf-?16)([\w.:-]+)""", re.IGNORECASE)


@dataclass(eq=False)
class _Code:
    name: str  # of its element. The end of a `hi` counts as an `ept`
    attributes: dict[str, str]
    native: list[str] = field(default_factory=list)  # the original document's markup


Content = Sequence[str | _Code]


class _TmxUnit(NamedTuple):
    line: int
    segments: dict[str, Content]  # by lower-case language tag
    properties: dict[str, str]  # by type
    author: str


def read_tmx(spec: CorpusSpec, report: CorpusReport, tags: bool = False) -> Iterator[Record]:
    """Stream the text of the two chosen languages. Inline codes are left out, or become numbered `tags`."""
    path = spec.files[0]
    report.format = "TMX"
    parser = _UnitParser(path)
    units = parser.parse(_read_xml(path, spec.encoding))
    sample = list(islice(units, SAMPLE_UNITS))
    report.choices = in_usual_order(unit.segments for unit in sample)
    if not report.choices:
        raise InputError(f"{path} has no translation units with a language and a <seg>.")
    report.languages = spec.languages or _only_two(report.choices, parser.source_language, path)
    source_language, target_language = map(_normal, report.languages)
    if source_language == target_language:
        raise InputError(f"Give `languages=…` two different ones of {', '.join(report.choices)}.")

    used: dict[str, None] = {}  # the tags that were read, as a set that keeps its order
    for line, segments, properties, author in chain(sample, units):
        report.choices += [tag for tag in segments if tag not in report.choices]
        source = _match(segments, source_language, target_language, path)
        target = _match(segments, target_language, source_language, path)
        if source is None or target is None:
            report.drop(f"unit without {report.languages[0 if source is None else 1]}", line)
        else:
            used[source] = None
            used[target] = None
            sides = segments[source], segments[target]
            texts = _tagged(*sides) if tags else (_plain(sides[0]), _plain(sides[1]))
            is_draft = properties.get("x-state") == DRAFT_STATUS or author == _MACHINE
            yield Record(line, *texts, (), properties.get("x-msgctxt", ""), target, is_draft)

    if not used:
        raise InputError(
            f"{path} has no unit with both {' and '.join(report.languages)}. "
            f"Give `languages=…` two of {', '.join(report.choices)}."
        )
    if len(report.choices) > 2:
        report.note(
            "direction", f"Read {', '.join(used)} out of {', '.join(report.choices)}. `languages=A,B` chooses others."
        )
    if spec.columns:
        report.note("unused option", "TMX has no columns, so `columns=…` was not used; `languages=A,B` chooses.")


def _read_xml(path: Path, encoding: str) -> Iterator[str]:
    # Expat can't decode GBK or Shift JIS, so it is handed text, and the declaration is honoured here.
    chunks = read_chunks(path)
    first = next(chunks, b"")
    declared = _DECLARED_ENCODING.match(first)
    if encoding == "utf-8" and declared:
        encoding = declared[1].decode()
    pieces = decode(chain([first], chunks), encoding, str(path))
    return chain([next(pieces, "").lstrip()], pieces)


def _normal(tag: str) -> str:
    return tag.strip().lower().replace("_", "-")


def _primary(tag: str) -> str:
    return tag.partition("-")[0]


def _only_two(tags: list[str], source_language: str, path: Path) -> tuple[str, str]:
    languages = list(dict.fromkeys(map(_primary, tags)))
    if len(languages) == 1:
        languages = tags  # en-US to en-GB
    if len(languages) == 1:
        raise InputError(
            f"{path} starts with one language only ({tags[0]}). If a second comes later, "
            "name both with `languages=A,B`."
        )
    if len(languages) > 2:
        raise Ambiguous(
            f"{path} has the languages {', '.join(tags)}. "
            f"Choose the source and the target, such as with `languages={tags[0]},{tags[1]}`.",
            {" to ".join(pair): {"languages": pair} for pair in islice(permutations(tags, 2), MOST_CHOICES)},
        )
    first, second = languages
    return (second, first) if second in (source_language, _primary(source_language)) else (first, second)


def _match(offered: Collection[str], wanted: str, other: str, path: Path) -> str | None:
    """Find the unit's tag for `wanted`: en stands for en-US and the reverse, but en-GB doesn't."""
    if wanted in offered:
        return wanted
    tags = [tag for tag in offered if tag != other and (tag.startswith(f"{wanted}-") or wanted.startswith(f"{tag}-"))]
    if len(tags) > 1:
        raise InputError(
            f"{path} has several kinds of {wanted} in one unit: {', '.join(tags)}. "
            "Name one in full with `languages=A,B`."
        )
    return tags[0] if tags else None


def _plain(content: Content) -> str:
    return "".join(piece for piece in content if isinstance(piece, str))


def _tagged(source: Content, target: Content) -> tuple[str, str]:
    """A code of the target that the source lacks is left out, and a side with no text stays empty."""
    numbers = defaultdict[Hashable, list[int]](list)
    source_tags: dict[_Code, str] = {}
    for number, (start, end) in enumerate(_ends(source).items(), 1):
        numbers[_identity(start, end)].append(number)
        source_tags |= _tags(start, end, number)
    target_tags: dict[_Code, str] = {}
    for start, end in _ends(target).items():
        if waiting := numbers[_identity(start, end)]:
            target_tags |= _tags(start, end, waiting.pop(0))
    return _spelled(source, source_tags), _spelled(target, target_tags)


def _ends(content: Content) -> dict[_Code, _Code | None]:
    """Each code that isn't the end of a pair, with its own end if it has one."""
    ends: dict[_Code, _Code | None] = {}
    begun: dict[str | None, _Code] = {}  # by `i`
    for code in (piece for piece in content if isinstance(piece, _Code)):
        if code.name == "ept" and code.attributes.get("i") in begun:
            ends[begun.pop(code.attributes.get("i"))] = code
            continue
        ends[code] = None
        if code.name in ("bpt", "hi"):
            begun[code.attributes.get("i")] = code
    return ends


def _identity(start: _Code, end: _Code | None) -> Hashable:
    """`x` ties a code to its counterpart in another language. Without it, equal markup does."""
    return end is None, start.attributes.get("x") or (start.name, "".join(start.native))


def _tags(start: _Code, end: _Code | None, number: int) -> dict[_Code, str]:
    return {start: f"<{number}>", end: f"</{number}>"} if end else {start: f"<{number}/>"}


def _spelled(content: Content, tags: dict[_Code, str]) -> str:
    if not _plain(content).strip():
        return ""
    return "".join(piece if isinstance(piece, str) else tags.get(piece, "") for piece in content)


class _UnitParser:
    """Streams units out of expat, which unlike ElementTree lets entity declarations be refused."""

    def __init__(self, path: Path) -> None:
        self.source_language = ""
        self._path = path
        self._has_root = False
        self._finished: list[_TmxUnit] = []
        self._parser = expat.ParserCreate()
        self._unit = _TmxUnit(0, {}, {}, "")
        self._property: str | None = None  # the type of the `prop` that is open
        self._language = ""
        self._segment: list[str | _Code] | None = None
        self._open_codes: list[_Code] = []
        self._highlights = 0  # those that are open

    def parse(self, pieces: Iterator[str]) -> Iterator[_TmxUnit]:
        parser = self._parser
        parser.buffer_text = True
        parser.StartElementHandler = self._start
        parser.EndElementHandler = self._end
        parser.CharacterDataHandler = self._text
        parser.EntityDeclHandler = self._refuse_entity
        parser.SkippedEntityHandler = self._refuse_entity
        chars_since_unit = 0
        try:
            for text in pieces:
                parser.Parse(text)
                chars_since_unit = 0 if self._finished else chars_since_unit + len(text)
                if chars_since_unit > MAX_UNIT_CHARS:
                    raise InputError(
                        f"{self._path}: the unit near line {parser.CurrentLineNumber:,} is longer than "
                        f"the limit of {MAX_UNIT_CHARS:,} characters."
                    )
                yield from self._finished
                self._finished.clear()
            parser.Parse("", True)
        except expat.ExpatError as error:
            raise InputError(
                f"{self._path} is cut off or isn't well-formed XML: {error}. Repair it or export it again."
            ) from error
        yield from self._finished

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        name = name.rpartition(":")[2]
        if not self._has_root and name != "tmx":
            raise InputError(f"{self._path} isn't TMX: it starts with <{name}>, not <tmx>.")
        self._has_root = True
        if name == "header":
            self.source_language = _normal(attributes.get("srclang", ""))
        elif name == "tu":
            author = attributes.get("changeid") or attributes.get("creationid", "")
            self._unit = _TmxUnit(self._parser.CurrentLineNumber, {}, {}, author)
        elif name == "prop":
            self._property = attributes.get("type", "")
            self._unit.properties[self._property] = ""
        elif name == "tuv":
            # TMX 1.1 and 1.2 spell it `lang`.
            self._language = _normal(attributes.get("xml:lang") or attributes.get("lang", ""))
        elif name == "seg":
            self._segment = []
        elif name in _CODE_ELEMENTS:
            self._open_codes.append(self._add_code(name, attributes))
        elif name == "hi":
            self._highlights += 1
            self._add_code(name, attributes | {"i": f"hi {self._highlights}"})

    def _end(self, name: str) -> None:
        name = name.rpartition(":")[2]
        if name == "tu":
            self._finished.append(self._unit)
        elif name == "prop":
            self._property = None
        elif name == "seg":
            # Of several translations into one language, the first with any text is kept.
            if self._language and not _plain(self._unit.segments.get(self._language, ())).strip():
                self._unit.segments[self._language] = self._segment or ()
            self._segment = None
        elif name in _CODE_ELEMENTS:
            self._open_codes.pop()
        elif name == "hi":
            self._add_code("ept", {"i": f"hi {self._highlights}"})
            self._highlights -= 1

    def _add_code(self, name: str, attributes: dict[str, str]) -> _Code:
        code = _Code(name, attributes)
        if self._segment is not None and not self._open_codes:
            self._segment.append(code)
        return code

    def _text(self, text: str) -> None:
        if self._open_codes:
            self._open_codes[-1].native.append(text)
        elif self._segment is not None:
            self._segment.append(text)
        elif self._property is not None:
            self._unit.properties[self._property] += text

    def _refuse_entity(self, name: str, *_: object) -> NoReturn:
        raise InputError(
            f"{self._path} uses the XML entity &{name};, and entities are never expanded. "
            "Replace it with the text that it stands for, and remove its declaration."
        )
