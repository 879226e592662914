"""Term bases in TBX: the 2008 form (`martif`) is written. The 2019 one (`tbx`) and TBX-Min (`TBX`) are read too."""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from lxml import etree

from engine.files.text_files import read_bytes
from engine.files.writing import write_file
from engine.files.xml import parse_xml
from engine.glossary.entries import Contents, EntryRow, GlossaryEntry, Languages, Problem, codes, collect
from engine.system.errors import InputError, SettingError
from engine.text.check import quoted
from engine.text.languages import language_code, language_tag, pick_language

MAX_BYTES = 100 * 2**20
_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
_STATUS_TYPES = "administrativestatus", "normativeauthorization", "usagestatus", "termstatus", "status"
_UNWANTED = "deprecated", "superseded", "notrecommended", "obsolete", "forbidden"
# Notes, since TBX has no data category for these.
_KIND_NOTES = {"keep": "Never translated (Beamscope)", "exact": "In exactly this form (Beamscope)"}
_MADE_HERE = "A Beamscope glossary: "


class _Term(NamedTuple):
    line: int
    text: str
    tag: str  # of its language, with any region or script
    statuses: list[str]  # each data category may give one
    note: str

    @property
    def is_unwanted(self) -> bool:
        return any(status.startswith(_UNWANTED) for status in self.statuses)

    @property
    def is_preferred(self) -> bool:
        return any(status.startswith("preferred") for status in self.statuses)


def read_tbx(path: Path, languages: Languages) -> Contents:
    """If the target has a region or a script, as pt-BR has, the terms of other varieties are left out."""
    root = _parsed(path)
    concepts = list(root.iter("{*}termEntry", "{*}conceptEntry"))
    terms = [_terms_by_language(concept) for concept in concepts]
    offered = list(dict.fromkeys(language for each in terms for language in each))
    declared = _declared(root)
    source, target = _chosen(
        path, codes(languages), list(dict.fromkeys([*declared, *offered])), language_code(root.get(_LANG, ""))
    )
    rows: list[EntryRow] = []
    varieties = list(dict.fromkeys(term.tag for own in terms for term in own.get(target, []) if "-" in term.tag))
    taken = _varieties_for(languages[1], varieties)
    problems = [Problem(None, f"It has {' and '.join(taken)}. The terms of each were taken.")] if taken[1:] else []
    for concept, own in zip(concepts, terms, strict=True):
        targets = [term for term in own.get(target, []) if term.tag in taken or "-" not in term.tag]
        found = list(_rows(concept, own.get(source, []), targets))
        rows += found
        if not found:
            first = next((f" {quoted(term.text)}" for each in own.values() for term in each), "")
            wanted = taken[0] if len(taken) == 1 and target in own else target
            lacking = wanted if source in own else source
            problems.append(Problem(concept.sourceline, f"The entry{first} has no term in {lacking}. It was left out."))
    return collect(path, rows, (source, target), problems)


def write_tbx(entries: Sequence[GlossaryEntry], languages: Languages, path: Path) -> None:
    """One concept an entry."""
    source, target = languages
    if not source or not target or source == target:
        raise SettingError("TBX names each term's language. Give the glossary two languages, or save it as a table.")
    if not entries:
        raise SettingError("TBX must have at least one entry, and the glossary has none.")
    root = etree.Element("martif", {"type": "TBX", _LANG: source})
    about = etree.SubElement(etree.SubElement(root, "martifHeader"), "fileDesc")
    _child(etree.SubElement(about, "sourceDesc"), "p", f"{_MADE_HERE}{source} {target}")
    body = etree.SubElement(etree.SubElement(root, "text"), "body")
    for number, entry in enumerate(entries, 1):
        concept = etree.SubElement(body, "termEntry", id=f"c{number}")
        if entry.note:
            _child(concept, "note", entry.note)
        if entry.kind in _KIND_NOTES:
            _child(concept, "note", _KIND_NOTES[entry.kind])
        if entry.source:
            _add_term(concept, source, entry.source)
        group = _add_term(concept, target, entry.wording)
        if entry.kind == "avoid":
            _child(group, "termNote", "deprecatedTerm-admn-sts", type="administrativeStatus")
    write_file(path, etree.tostring(root, encoding="UTF-8", xml_declaration=True, pretty_print=True))


def _parsed(path: Path) -> etree._Element:
    data = read_bytes(path, MAX_BYTES)
    try:
        root = parse_xml(data.lstrip())
    except InputError as error:
        raise InputError(f"{path} can't be read. {error}") from error
    if (name := etree.QName(root).localname) not in ("martif", "tbx", "TBX"):
        raise InputError(f"{path} isn't TBX: it starts with <{name}>, not <martif> or <tbx>.")
    return root


def _declared(root: etree._Element) -> list[str]:
    """TBX-Min names its languages. So does Beamscope's export, since its entries may have only one of them."""
    if (named := root.find("header/languages")) is not None:
        return [language_code(named.get(side)) for side in ("source", "target") if named.get(side)]
    about = root.findtext("{*}martifHeader/{*}fileDesc/{*}sourceDesc/{*}p") or ""
    return about.removeprefix(_MADE_HERE).split() if about.startswith(_MADE_HERE) else []


def _chosen(path: Path, wanted: Languages, offered: list[str], first: str) -> Languages:
    """`first` is the file's own language."""
    source, target = wanted
    others = [language for language in offered if language != target]
    source = source or (first if first in others else next(iter(others), ""))
    others = [language for language in offered if language != source]
    target = target or (others[0] if len(others) == 1 else "")
    if source not in offered or target not in offered or source == target:
        has = f"has the languages {', '.join(offered)}" if offered else "has no terms"
        needs = f"{source} and {target} are needed" if all(wanted) else "two must be chosen"
        raise InputError(f"{path} {has}, and {needs}.")
    return source, target


def _varieties_for(wanted: str, varieties: list[str]) -> list[str]:
    closest = pick_language(wanted, varieties) if "-" in language_tag(wanted) else None
    return [closest] if closest else varieties


def _terms_by_language(concept: etree._Element) -> dict[str, list[_Term]]:
    found: dict[str, list[_Term]] = {}
    for section in concept.iter("{*}langSet", "{*}langSec"):
        tag = (section.get(_LANG) or section.get("lang", "")).replace("_", "-").lower()
        if language := language_code(tag):
            found.setdefault(language, []).extend(_term(each, tag) for each in section.iter("{*}term"))
    return found


def _term(term: etree._Element, tag: str) -> _Term:
    group = term.getparent()
    if etree.QName(group).localname == "termGrp":  # the nested form, whose notes stand beside this
        group = group.getparent()
    statuses = (_text(each) for each in group.iter("{*}*") if _category(each) in _STATUS_TYPES)
    notes = chain(group.iter("{*}noteValue"), group.iterfind("{*}note"))  # the first are TBX-Min's
    plain = ["".join(status.casefold().split()) for status in statuses]
    return _Term(term.sourceline, _text(term), tag, plain, next(map(_text, notes), ""))


def _category(element: etree._Element) -> str:
    """TBX has two styles: `<descrip type="definition">` and `<definition>`."""
    return str(element.get("type") or etree.QName(element).localname).casefold()


def _rows(concept: etree._Element, sources: list[_Term], targets: list[_Term]) -> Iterator[EntryRow]:
    """Every source term, even an outdated one, gets the concept's targets, the preferred one first."""
    notes = [_text(each) for each in concept.iterfind("{*}note")]
    noted = next((kind for kind, note in _KIND_NOTES.items() if note in notes[-1:]), "use")
    if noted == "keep" and [term.text for term in sources] != [term.text for term in targets]:
        noted = "use"
    definitions = (_text(each) for each in concept.iter("{*}*") if _category(each) == "definition")
    note = next(chain(notes if noted == "use" else notes[:-1], definitions), "")
    for target in sorted(targets, key=lambda term: not term.is_preferred):
        kind = "avoid" if target.is_unwanted else noted
        for source in sources:
            yield EntryRow(target.line, source.text, target.text, kind, note or target.note or source.note)
        if target.is_unwanted and not sources:
            yield EntryRow(target.line, "", target.text, kind, note or target.note)


def _text(element: etree._Element) -> str:
    return str(element.xpath("string()"))


def _add_term(concept: etree._Element, language: str, text: str) -> etree._Element:
    group = etree.SubElement(etree.SubElement(concept, "langSet", {_LANG: language}), "tig")
    _child(group, "term", text)
    return group


def _child(parent: etree._Element, name: str, text: str, **attributes: str) -> None:
    etree.SubElement(parent, name, attributes).text = text
