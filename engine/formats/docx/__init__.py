"""Word documents."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import cast

from lxml import etree

from engine.files.xml import xml_text
from engine.formats.base import Format, Leftover, LeftoverKind, Target, Unit
from engine.formats.codes import Codes, has_words, is_change, stretches
from engine.formats.docx.language import Language
from engine.formats.docx.package import Package
from engine.formats.docx.paragraphs import DELETIONS, Story, Stretch, Styles
from engine.formats.docx.runs import Element, name_of, qualified, renumber_changes, style_of, value_of
from engine.formats.templates import reads_as_prose
from engine.system.errors import InputError

# How the content types end, in reading order. Comments aren't among them: they stay as they are.
_BODIES = ("wordprocessingml.document.main+xml", "wordprocessingml.template.main+xml")
_MACRO_BODIES = ("ms-word.document.macroEnabled.main+xml", "ms-word.template.macroEnabledTemplate.main+xml")
_OTHER_TEXTS = (
    ".header+xml",
    ".footer+xml",
    ".footnotes+xml",
    ".endnotes+xml",
    ".diagramData+xml",
    ".diagramDrawing+xml",
    ".chart+xml",
    ".chartshapes+xml",
    ".document.glossary+xml",
)
_STYLES = ("wordprocessingml.styles+xml", "ms-word.stylesWithEffects+xml")  # Word 2010 keeps two copies
_CORE = "core-properties+xml"
_HOLDERS_OF_RUNS = {"p", "rubyBase", "Choice", "Fallback"}
_REWRITTEN = "t", "rPr", "pPr", "tblPr", "proofErr", "lastRenderedPageBreak", "noBreakHyphen", "softHyphen", "tab", "br"
_STORIES = {"txbxContent", "footnote", "endnote", "docPartBody"}
_PICTURE_TEXTS = dict.fromkeys(("docPr", "cNvPr"), ("title", "descr"))
_SHAPE_TEXTS = dict.fromkeys(("shape", "rect", "roundrect", "oval", "line", "group", "image"), ("alt",))
_PLAIN_ATTRIBUTES = {**_PICTURE_TEXTS, **_SHAPE_TEXTS, "textpath": ("string",), "hlinkClick": ("tooltip",)}
_WORD_ATTRIBUTES = {"hyperlink": "tooltip", "tblCaption": "val", "tblDescription": "val", "listItem": "displayText"}


class _Attribute:
    def __init__(self, element: Element, name: str) -> None:
        self._element = element
        self.name = name
        self._codes = Codes[None]()
        self._codes.add_text(element.get(name, "").strip())
        self.text = self._codes.text

    def runs(self) -> list[Element]:
        return []

    def replace(self, translation: str) -> list[Element]:
        self._element.set(self.name, xml_text("".join(map(str, self._codes.parse(translation.strip())))))
        return []


class Docx(Format):
    def __init__(self, data: bytes, encoding: str = "utf-8") -> None:
        self._package = Package(data)
        self._types = self._package.content_types()
        bodies = self._parts(*_BODIES, *_MACRO_BODIES)
        if not bodies:
            raise InputError("It holds no Word document: it is damaged, or a file of another program.")
        self._texts = [*bodies, *self._parts(*_OTHER_TEXTS)]
        self._styles = Styles([self._package.xml(name) for name in self._parts(*_STYLES)])
        self._units = [
            self._unit(unit_id, place)
            for name in self._texts
            for unit_id, place in self._places(name, self._package.xml(name))
        ]
        for name in self._parts(_CORE):  # writing needs it, and shouldn't be the first to find a fault
            self._package.xml(name)

    def units(self) -> list[Unit]:
        return list(self._units)

    def _unit(self, unit_id: str, place: Stretch | _Attribute) -> Unit:
        part = unit_id.partition(":")[0].rpartition("/")[2].rstrip("0123456789")
        notes = () if part == "document" else (f"Part: {part}",)
        if isinstance(place, _Attribute):
            return Unit(unit_id, place.text, notes=(*notes, f"Attribute: {place.name.rpartition('}')[2]}"))
        style = "" if place.paragraph is None else style_of(place.paragraph, "{*}pPr", "{*}pStyle")
        return Unit(unit_id, place.text, notes=notes, is_heading=style in self._styles.headings, tags=place.tags())

    def is_intact(self, written: bytes) -> bool:
        return self._inventory(Package(written)) == self._inventory(self._package)

    def _inventory(self, package: Package) -> Counter[str]:
        """All elements but those of text, its formatting and its proofing."""
        found = Counter[str]()
        for name in self._texts:
            root = package.xml(name)
            etree.strip_elements(root, *(f"{{*}}{each}" for each in _REWRITTEN))
            found.update(name_of(each) for each in root.iter() if name_of(each) != "r")
        return found

    def leftovers(self) -> list[Leftover]:
        found = []
        for name in self._texts:
            part = "" if name == self._texts[0] else f" of {_short(name)}"
            root = self._package.xml(name)
            translated = {run for _, place in self._places(name, root) for run in place.runs()}
            for number, paragraph in enumerate(root.iter("{*}p"), 1):
                runs = (run for run in paragraph.iter(qualified(paragraph, "r")) if run not in translated)
                own = (run for run in runs if next(run.iterancestors("{*}p")) is paragraph)
                for kind, alike in groupby(own, self._leftover_kind):
                    text = "".join(piece for run in alike for piece in _texts_of(run))
                    if _is_reported(kind, text):
                        found.append(Leftover(kind, f"Paragraph {number:,}{part}", text))
            labels = (each.text or "" for cache in root.iter("{*}strCache") for each in cache.iter("{*}v"))
            found += (Leftover("field", f"The data{part}", text) for text in labels if _is_reported("field", text))
        for name in self._parts(".comments+xml"):
            comments = enumerate(self._package.xml(name).iter("{*}comment"), 1)
            found += (
                Leftover("comment", f"Comment {number:,}", "".join(each.itertext("{*}t"))) for number, each in comments
            )
        return found

    def _leftover_kind(self, run: Element) -> LeftoverKind:
        around = list(run.iterancestors())
        if any(name_of(each) in DELETIONS for each in around):
            return "deletion"
        if self._styles.hide(run):
            return "hidden"
        is_code = any(name_of(each) in ("r", "p") and Story(self._styles).is_kept(each) for each in (run, *around))
        return "code" if is_code else "field"

    def write(self, targets: Mapping[str, Target], language: str) -> bytes:
        label = Language(language) if language else None
        changed: dict[str, Element] = {}
        for name in self._texts:
            root = self._package.xml(name)
            before = etree.tostring(root)
            controls = dict(bound_texts(root))
            self._translate(name, root, targets, label)
            if etree.tostring(root) != before:
                changed[name] = root
                self._update_bound_values(root, controls, changed)
        if label:
            self._label(label, changed)
        return self._package.with_parts(changed)

    def _parts(self, *endings: str) -> list[str]:
        names = sorted(self._types)
        return [name for ending in endings for name in names if self._types[name].endswith(ending.lower())]

    def _places(self, name: str, root: Element) -> Iterator[tuple[str, Stretch | _Attribute]]:
        """Each unit of a part, with its id."""
        places = _within(root, Story(self._styles), _ways_to_text(root))
        for number, place in enumerate(_with_drop_caps(place for place in places if has_words(place.text)), 1):
            yield f"{_short(name)}:{number}", place

    def _translate(self, name: str, root: Element, targets: Mapping[str, Target], language: Language | None) -> None:
        for unit_id, place in list(self._places(name, root)):
            if unit_id not in targets:
                continue
            if language:
                for run in place.runs():
                    language.label_run(run)
            if is_change(place.text, targets[unit_id].text):
                runs = place.replace(targets[unit_id].text)
                if language:
                    language.lay_out(runs)
        if targets:
            renumber_changes(root)

    def _update_bound_values(self, root: Element, before: dict[Element, str], changed: dict[str, Element]) -> None:
        """Or else Word would put the old text back when it opens the file."""
        translated = [(binding, text) for binding, text in bound_texts(root) if text != before[binding]]
        if not translated:
            return
        for name in self._package.names():
            if name.startswith(("docprops/", "customxml/")) and name.endswith(".xml"):
                store = changed[name] if name in changed else self._package.xml(name)
                for binding, text in translated:
                    for value in bound_values(binding, store):
                        if value.text == before[binding]:
                            value.text = text
                            changed[name] = store

    def _label(self, label: Language, changed: dict[str, Element]) -> None:
        for name in self._parts(*_STYLES):
            changed[name] = self._package.xml(name)
            label.label_styles(changed[name])
        for name in self._parts(_CORE):
            core = changed[name] if name in changed else self._package.xml(name)
            for element in core.findall("{*}language"):
                element.text = label.tag
                changed[name] = core


def _short(part: str) -> str:
    return part.removeprefix("word/").removesuffix(".xml")


def _texts_of(run: Element) -> Iterator[str]:
    return (each.text or "" for each in run.iterchildren("{*}t", "{*}delText"))


def _is_reported(kind: LeftoverKind, text: str) -> bool:
    if kind == "code":
        return len(text.split()) > 3 and reads_as_prose(text)
    return sum(map(str.isalpha, text)) > 1 if kind == "field" else any(map(str.isalnum, text))


def _with_drop_caps(places: Iterable[Stretch | _Attribute]) -> Iterator[Stretch | _Attribute]:
    initial = None
    for place in places:
        if isinstance(place, Stretch) and initial:
            place.begin_with(initial)
            initial = None
        elif isinstance(place, Stretch) and place.is_drop_cap and "<" not in place.text:
            initial = place
            continue
        yield place


def _ways_to_text(root: Element) -> set[Element]:
    """The elements that may have a unit, and all around them. Most elements of a part are neither."""
    ways: set[Element] = set()
    for found in root.iter(*(f"{{*}}{name}" for name in (*_HOLDERS_OF_RUNS, *_PLAIN_ATTRIBUTES, *_WORD_ATTRIBUTES))):
        element: Element | None = found
        while element is not None and element not in ways:
            ways.add(element)
            element = element.getparent()
    return ways


def _within(element: Element, story: Story, ways: set[Element]) -> Iterator[Stretch | _Attribute]:
    name = name_of(element)
    if name in ("pPr", "rPr") or (name != "r" and story.is_kept(element)):
        return
    if name in _HOLDERS_OF_RUNS and (name == "p" or element.find("{*}r") is not None):
        yield from map(Stretch, stretches(story.read(element)))
    for attribute in _PLAIN_ATTRIBUTES.get(name, ()):
        yield _Attribute(element, attribute)
    if name in _WORD_ATTRIBUTES:
        yield _Attribute(element, qualified(element, _WORD_ATTRIBUTES[name]))
    for child in element:
        if child in ways:
            yield from _within(child, story.another() if name_of(child) in _STORIES else story, ways)


_PREFIX_MAPPING = re.compile(r"""xmlns:(\w+)=['"]([^'"]+)""")
_PLAIN_PATH = re.compile(r"(?:/(?:[A-Za-z]\w*:)?[A-Za-z_][\w.-]*(?:\[\d+\])?){1,20}", re.ASCII)


def bound_texts(root: Element) -> Iterator[tuple[Element, str]]:
    """The binding and the text of each content control that Word fills from a stored value, such as the title."""
    for control in root.iter("{*}sdt"):
        binding = control.find("{*}sdtPr/{*}dataBinding")
        if binding is not None and control.find(".//{*}listItem") is None:  # a list stores a key, not its text
            yield binding, "".join(each.text or "" for each in control.iter("{*}t"))


def bound_values(binding: Element, store: Element) -> list[Element]:
    """The elements that the binding's path names. Only a plain path is followed: others can take any time."""
    path = value_of(binding, "xpath")
    prefixes = dict(_PREFIX_MAPPING.findall(value_of(binding, "prefixMappings")))
    if not _PLAIN_PATH.fullmatch(path) or set(re.findall(r"(\w+):", path)) - set(prefixes):
        return []
    return cast(list[Element], store.xpath(path, namespaces=prefixes))
