"""The parts of a text that no translation may change: addresses, paths, code, placeholders and tags.

Every pattern is bounded or can start only once in a run of characters, so the search is linear.
"""

from collections.abc import Iterator
from typing import NamedTuple

import regex

from engine.text.scripts import UNSPACED
from engine.text.spans import Span
from engine.text.tags import pair_tags

_FILE_ENDS = """
bak bat bin cfg conf cpp css csv dat deb dll dmg docx? exe gif gz html? img ini iso jar java jpe?g js jsonl? log
md mp[34] npz pdf php png pptx? py rs rst sh sql svg tar tmx toml tsv txt wav xlsx? xml ya?ml zip
com org net edu gov info biz dev app io eu uk de fr ch ro ca au cn jp ru nl
"""
# Chinese or Thai prose may touch an address's end, so those scripts are a part of it only after a slash or the like.
_ADDRESS_PART = (
    rf"""(?:[^\s<>"`“”«»„{UNSPACED}\u3000-\u303f\uff00-\uffef\p{{Emoji_Presentation}}]|(?<=[/=#_])[{UNSPACED}]++)"""
)
_USUAL_FOLDERS = "app|assets|bin|build|config|data|dist|docs?|etc|lib|node_modules|scripts|src|tests?|usr|var"
_NAME = r"[\p{Latin}\p{Cyrillic}\p{Greek}\p{M}\d_-]"
_FILE_END = rf"(?:{'|'.join(_FILE_ENDS.split())})(?!{_NAME})"
_FOLDER = rf"(?:{_NAME}|[.*])++(?:(?: [A-Z]{_NAME}*+){{1,2}}(?=/))?"
_SPACED_FILE = rf"(?<=[/\\]\p{{L}}{{1,40}}) {_NAME}++\.{_FILE_END}"  # the rest of "old house.txt"
_NUMBERED_TAG = regex.compile(r"</?\d{1,9}/?>")
_ROLE = r"(?<![\w:])(?::[a-z][\w.+-]{0,30}+){1,3}:"  # of reStructuredText, as in :ref:`name`
_PATTERNS = {
    "code": (
        r"(?<![`\w])`[^\s`']{1,200}+'(?![\w`])",  # as GNU's manuals quote
        rf"(?:{_ROLE})?(?<!`)(?P<ticks>`{{1,3}})(?!`)(?: .{{1,400}}?|.{{1,400}}?(?<! ))(?<!`)(?P=ticks)(?!`)(?:__?\b)?",
        r"<(?P<element>code|kbd|samp|var|tt)\b[^<>]{0,200}>.{0,400}?</(?P=element)>",
        r"<!--.{0,400}?-->",
        r"""(?<![^\s(])[“"'‘„][^\w\s“”"'‘’`%{]{1,3}[”"'’“](?!\w)""",  # a file called “.”
        r"<(?:\w{2,9}://|[\w.+-]{1,64}@)[^\s<>]{1,2000}>",
    ),
    "tag": (
        _NUMBERED_TAG.pattern,
        r"</?[A-Za-z][\w:.-]{0,40}+(?: [\w-]{1,40}+)?\s?/?>",
        r"\{\\[a-z\d][^{}]{0,200}\}",  # of subtitles, as in {\an8}
        r"\x1b\[[\d;]{0,20}[A-Za-z]",  # a terminal's colours
        # More words than that are prose in angle brackets, unless one is given a value.
        r"""<[A-Za-z][\w:.-]{0,40}+(?=[^<>=]{0,200}=)"""
        r"""(?:\s{1,9}[\w:.-]{1,40}+(?:\s?=\s?(?:"[^"]{0,2000}"|'[^']{0,2000}'|[^\s<>"']{1,2000}+))?){1,30}\s?/?>""",
    ),
    "address": (
        rf"(?<![A-Za-z\d])(?:[A-Za-z][A-Za-z\d+]{{1,15}}://|www\.|mailto:){_ADDRESS_PART}++",
        rf"(?<!{_NAME}|[.+%])(?:{_NAME}|[.+%])++@{_NAME}++(?:\.{_NAME}++)++",
    ),
    "placeholder": (
        r"<(?:%[\w$()]{1,30}|\{\w{0,30}\})>",
        r"[$#%]?(?P<braces>\{(?:[^{}]{1,200}+|\{(?:[^{}]{1,200}+|\{[^{}]{0,200}\}){0,9}+\}){0,20}+\})",
        r"\$\(\w{1,60}\)|(?<![A-Z])\$[A-Za-z_][A-Za-z\d_]*+(?:\.[a-z_]\w*+)*+",
        r"\[X\d{1,9}X\]",  # what Weblate sends in the place of a string's own
        r"%[A-Za-z_]\w{1,60}%|\[\[[^\[\]]{1,200}\]\]|<%.{1,200}?%>",
        r"%\(\w{1,60}\)[-+#0]?\d{0,3}(?:\.\d{1,2})?[a-z]",
        r"(?<!\d)%(?:\d{1,2}\$)?[-+#0']?(?:\*|\d{0,3})(?:\.(?:\*|\d{1,2}))?(?:ll?|[hjtzL])?"
        r"(?:[sdifouxXeEgGcpr@](?![A-Za-z]{2})|<PRI\w{1,9}>)",
        r"(?<!\d)%\d{1,2}(?!\d)",
        r"&(?:[A-Za-z]{2,10}\d{0,2}|#\d{1,7}|#x[\dA-Fa-f]{1,6});",
        r"(?<![^\s(\"“])(?:[@#:]|--)[A-Za-z_][A-Za-z\d_]*+(?:-[A-Za-z\d_]++)*+(?::(?<=:\w+:)|=[\w/]++(?:\.\w++)*+)?",
    ),
    "path": (
        # A folder's name may hold spaces where a backslash follows it.
        r"(?:(?<![A-Za-z])[A-Za-z]:|(?<![\w\\])\\(?=\\\w)|(?<=%)|(?<!\w)HKEY_\w++)"
        r"(?:\\[\w.$()-]++(?: [A-Z(\d][\w.()-]*+){0,3}(?=\\))*+\\(?:(?:My|Program) [A-Z]\w++|[\w.$*-]++)?"
        rf"(?:{_SPACED_FILE})?",
        rf"(?<![\w/.<~)%\p{{Sc}}-])(?:~|\.\.?)?(?:/(?=[^\d\s]){_FOLDER})(?:/(?:{_FOLDER})?)*+(?:{_SPACED_FILE})?",
        rf"(?<![\w/.-])(?:{_USUAL_FOLDERS})(?:/{_FOLDER}){{2,30}}/?",
        rf"(?<!{_NAME}|[./\\])(?:{_NAME}{{0,200}}+[./\\]){{1,30}}(?<=\.)(?<!\.\.){_FILE_END}"
        rf"(?:[/:?](?=\w){_ADDRESS_PART}++)?",
    ),
    "name": (  # of something in a program: snake_case, call(), an escape
        r"(?<![A-Za-z\d_.])(?:[A-Za-z_][A-Za-z\d_.]*+\(\)|_{0,2}[A-Za-z][A-Za-z\d]*+(?:_++[A-Za-z\d]++)++|__[a-z]++__)",
        r"\\[nrt]",
        # A hash, a key or a UUID. None of its parts is a word, as in CO2-NO2-SO2-emissions.
        r"(?<![A-Za-z\d-])(?=(?>[A-Za-z\d-]{0,40}?[A-Za-z]\d){3})"
        r"(?!(?:[A-Za-z\d]{1,40}+-){0,20}\p{L}\p{Ll}{4,40}+\b)[A-Za-z\d-]{16,}+",
    ),
}
_PROTECTED = regex.compile("|".join(f"(?P<{kind}>{'|'.join(patterns)})" for kind, patterns in _PATTERNS.items()))
# Most sentences have none of these, and are spared the search.
_SIGN = regex.compile(r"[`<@{$%&#_\\/\x1b]|\[[\[X]|\(\)|--|\d[A-Za-z]++\d|[.:][A-Za-z]|[^\w\s][^\w\s][”\"'’“]")
# A link's text may have started in an earlier sentence.
_LINK = regex.compile(
    r"(?:(!?\[)[^\[\]]{1,400}+)?(\]\((?:[^\s()]|\([^\s()]{0,200}\)){1,2000}+(?: \"[^\"]{0,200}\")?\))"
)
_LABELLED = regex.compile(
    rf"({_ROLE}`|(?<![`\w])`(?=[^`<>]{{1,400}}+<[^`<>]*+>`_))[^`<>]{{1,400}}?( ?<[^`<>]{{1,2000}}>`_{{0,2}})"
)
# Weblate hides tags too, so two of its placeholders that enclose words are taken for a pair.
_HIDDEN_PAIR = regex.compile(r"(?<!\w)(\[X\d{1,9}X\])\w[^\[\]]{0,400}+(?<=\S)(\[X\d{1,9}X\])(?!\w)")
_EMPHASIS = regex.compile(
    r"(?<![\w*~\\])(\*{1,3}+|_{1,3}+|~~)(?=\S).{1,400}?(?<=[^\s*_~]|\S(?=\1(?![*_~])))(\1)(?![\w*])"
)
_NESTED_EMPHASIS = 2
_TAG_NAME = regex.compile(r"</?([\w:.-]+)")
_CITED = regex.compile(r"(?<=(?:\p{L}{3}|\p{Han}|[.,;!?)”’。，])(?:</\w+>)*)<")  # a short word is a unit: m², x₁
_CITATION = regex.compile(r"(?! )(?:[\d,;–\-\[\]() *†‡]|</?\d{1,9}>){1,60}")
# As OmegaT sends a footnote: word<x1/>
_ANCHOR = regex.compile(r"(?<=\p{L}(?:</\w{1,9}>){0,4})<(?!br)[a-z]++\d++/>(?![\w<])")
_BLOCKS = frozenset("blockquote br dd div dt h1 h2 h3 h4 h5 h6 hr li ol option p table td th tr ul".split())  # noqa: SIM905
_PROPER_NAME = r"(?:(?!(?:The|For|To|Of|On|In|And) )(?:\p{Lu}[\p{L}.'’&-]*+|\d+(?:st|nd|rd|th)|&),? ){1,4}"
_POSTAL_LINE = regex.compile(
    rf"(?:\d+[A-Za-z]?,? {_PROPER_NAME}(?:Street|St|Road|Rd|Lane|Avenue|Ave|Boulevard|Blvd|Drive|Way|Square|Place)"
    rf"|{_PROPER_NAME}(?:Ltd|Inc|LLC|GmbH|plc"
    rf"|[A-Z]{{2}} \d{{5}}(?:-\d{{4}})?|[A-Z]{{1,2}}\d[A-Z\d]? \d[A-Z]{{2}}))\.?,?"
)
_LONGEST_POSTAL_LINE = 80  # characters
_CLOSERS = {")": "(", "]": "[", "}": "{"}


class Protected(NamedTuple):
    start: int
    end: int
    kind: str  # a key of `_PATTERNS`, or "mark". Markdown's stars are tags
    closed_by: Span | None = None  # for a tag that opens a pair around some words

    @property
    def span(self) -> Span:
        return self.start, self.end


def protected_spans(text: str) -> list[Protected]:
    """In order, with no overlap."""
    links = list(_LINK.finditer(text)) if "](" in text else []
    links += _LABELLED.finditer(text) if ">`" in text and not links else ()
    links += _HIDDEN_PAIR.finditer(text) if "X]" in text and not links else ()
    found = [Protected(*link.span(1), "tag", link.span(2)) for link in links if link[1]]
    found += (Protected(*link.span(2), "tag") for link in links)
    if _SIGN.search(_NUMBERED_TAG.sub(" ", text)):
        found += _paired(text, list(_by_pattern(_blotted(text, found))))
    elif "<" in text:  # only a document's numbered tags, which are far quicker to find
        tags = _NUMBERED_TAG.finditer(_blotted(text, found))
        found += _paired(text, [Protected(*tag.span(), "tag") for tag in tags])
    for _ in range(_NESTED_EMPHASIS if any(mark in text for mark in "*_~") else 0):
        for emphasis in _EMPHASIS.finditer(_blotted(text, found)):
            found.append(Protected(*emphasis.span(1), "tag", emphasis.span(2)))
            found.append(Protected(*emphasis.span(2), "tag"))
    return sorted(found, key=lambda each: each.start)


def is_postal_line(line: str) -> bool:
    """Whether all of it is a firm's name, a street with its number, or a town with its postcode."""
    return len(line) <= _LONGEST_POSTAL_LINE and bool(_POSTAL_LINE.fullmatch(line))


def _blotted(text: str, found: list[Protected]) -> str:
    """With quote marks over what is found already: no pattern that has yet to run reads across a run of them."""
    if not found:
        return text
    characters = list(text)
    for each in found:
        characters[each.start : each.end] = "«" * (each.end - each.start)
    return "".join(characters)


def _by_pattern(text: str) -> Iterator[Protected]:
    for found in _PROTECTED.finditer(text):
        kind = next(kind for kind in _PATTERNS if found[kind] is not None)
        length = _without_punctuation(found[0]) if kind in ("address", "path") else len(found[0])
        if length > 1:
            yield Protected(found.start(), found.start() + length, kind)


def _without_punctuation(address: str) -> int:
    """Its length, less the marks at its end that belong to the sentence."""
    unopened = {closer: address.count(closer) - address.count(opener) for closer, opener in _CLOSERS.items()}
    end = len(address)
    while end and (address[end - 1] in ".,;:!?'’*…" or unopened.get(address[end - 1], 0) > 0):
        end -= 1
        unopened[address[end]] = unopened.get(address[end], 0) - 1
    return end


def _paired(text: str, found: list[Protected]) -> list[Protected]:
    """Tells each inline tag where it is closed. An empty pair, a raised citation or an anchor becomes one mark."""
    named = ((each, _TAG_NAME.match(text, *each.span)) for each in found if each.kind == "tag")
    ends = pair_tags(
        (each, name[1].lower(), text[each.start + 1] == "/")
        for each, name in named
        if name and text[each.end - 2] != "/" and name[1].lower() not in _BLOCKS
    )
    paired: list[Protected] = []
    for each in found:
        end = ends.get(each)
        if paired and each.start < paired[-1].end:
            continue
        if end and (end.start == each.end or _is_citation(text, each, end)):
            paired.append(Protected(each.start, end.end, "mark"))
        elif _ANCHOR.match(text, each.start):
            paired.append(each._replace(kind="mark"))
        else:
            paired.append(each._replace(closed_by=end.span) if end else each)
    return paired


def _is_citation(text: str, start: Protected, end: Protected) -> bool:
    is_cited = _CITED.match(text, start.start) and not text[end.end : end.end + 1].isalnum()
    return bool(is_cited and _CITATION.fullmatch(text, start.end, end.start))
