"""The syntax of templates, components and formulas, which is masked before HTML or Markdown is parsed.

A mask is as long as what it hides, so every position holds in both texts. A parser takes it for a word, wherever it
stands: in prose, in a tag or in a link's address. Its first character says what part it plays in a sentence.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import regex

from engine.formats.base import LeftoverKind
from engine.text.spans import Span

# Unicode sets these characters aside for a program's own use.
WORD = "\ufde0"  # stands for a word: a variable, a formula
STATEMENT = "\ufde1"  # no words may pass it: a condition, a loop
COMMENT = "\ufde2"
OPENING = "\ufde3"  # of a pair around some words
CLOSING = "\ufde4"
CONTAINER = "\ufde5"  # a component's start on a line of its own, whose content may be indented
ATTRIBUTES = "\ufde6"  # of the link or code before it
_FILLER = "\ufde7"
MASK = re.compile(f"[{WORD}-{_FILLER}]{_FILLER}*+")

# Three dashes with prose after them are a rule, so YAML must start with a key.
_FRONT_MATTER = re.compile(
    r"""\s*+---[ \t]*[\r\n]++(?:[ \t]*+(?:\#[^\r\n]*+)?[\r\n]++)*+(?:["']?\w[\w ."'-]*:\s.*?(?<=[\r\n]))?"""
    r"(?:---|\.\.\.)[ \t]*(?![^\r\n])|\s*+\+\+\+[ \t]*[\r\n].*?(?<=[\r\n])\+\+\+"
    r'|\s*+\{[\r\n]\s*+".*?(?<=[\r\n])\}',
    re.DOTALL,
)
_LINE_START = r"(?<![^\r\n])"
_GAP = r"(?:\r\n|\n|\r(?!\n))[ \t]*[\r\n]"
_STRING = r""""[^"\r\n]{0,500}"|`[^`]{0,2000}`"""
_BRACES = r"\{(?:[^{}\r\n]++|\{[^{}\r\n]*+\})*+\}"
# No syntax holds its own opening, which keeps the search linear.
_ANYWHERE = [
    r"(?P<comment>\{#(?![\w:.-]++\})(?:(?!\{#).)*?#\})",
    r"(?P<comment>\{/\*(?:(?!\{/\*).)*?\*/\}|\{\{-? ?/\*(?:(?!\{\{-? ?/\*).)*?\*/ ?-?\}\})",
    rf"(?P<tag>\$?\{{\{{(?:{_STRING}|(?!\{{\{{|\}}\}}|{_GAP}|</script).){{0,5000}}+\}}\}}\}}?)",
    r"(?P<tag>\{%(?:(?!\{%).)*?%\}|<%(?:(?!<%).)*?%>|<\?(?:php\b|=)(?:(?!<\?).)*?(?:\?>|\Z))",
    r"(?P<math>\\\\?\((?:(?!\\\(|\n\n).){1,2000}?\\\\?\)|\\\\?\[(?:(?!\\\[|\n\n).){1,5000}?\\\\?\])",
    r"(?P<word>\\begin\{(?P<environment>[\w*]{1,30})\}.{0,5000}?\\end\{(?P=environment)\})",
    rf"(?P<braces>[$#]?(?!\{{\w+\}}){_BRACES})",  # a plain {name} is safe as text, where it tells what it stands for
]
_IN_HTML = [
    r"(?P<skipped><(?P<raw>(?i:script|style))\b[^<>]*+(?<!/)>.*?(?:</(?i:(?P=raw))|\Z))",
    *_ANYWHERE,
    rf"(?P<statement>{_LINE_START}[ \t]*+(?:@\w[^\r\n<]*\{{|@(?:model|using|inject|page) [^\r\n]*+|[{{}}][ \w{{]*+)"
    r"[ \t]*+(?![^\r\n]))",
]
_COMPONENT = r"(?:[A-Z][A-Za-z\d]*[a-z]|\w+\.[A-Z])[\w.]*+"
_EXPRESSION = r"\{(?:[^{}]++|" * 6 + "(?!)" + r")*+\}" * 6  # braces, six deep at most
_PROPERTIES = rf"""(?:[^<>{{}}"']++|"[^"]{{0,2000}}"|'[^']{{0,2000}}'|{_EXPRESSION}){{0,200}}+"""
_IN_MARKDOWN = [
    rf"(?P<skipped>{_LINE_START}(?:[ \t>]|[-*+] |\d{{1,9}}\. )*+(?P<fence>`{{3,}}+(?![^\r\n]*`)|~{{3,}}+)"
    rf".*?(?:{_LINE_START}[ \t>]*+(?P=fence)[`~]*+|\Z))",
    r"(?P<word>\{[\w:-]{1,40}\}`[^`]{1,500}`)",  # a role of MyST's
    rf"(?P<skipped>(?<!`)(?P<ticks>`++)(?:(?!{_GAP}).){{1,1000}}?(?<!`)(?P=ticks)(?!`))",
    rf"""(?P<statement>{_LINE_START}(?:import (?:[{{*"']|[^\r\n]* from ["'])|export (?:[{{*]|default |"""
    rf"(?:const|let|var|class|function|async) \w+ ?[=({{f]))(?:(?!{_GAP}).|{_GAP}(?=\n?[ \t)}}]))*+)",
    r"(?P<container><[a-z]\w*+(?=[^<>]*\smarkdown\b)[^<>]*+>(?=[ \t]*[\r\n]))",  # an element with Markdown in it
    r"(?P<word>(?<=\])\[\^[^\[\]\s]++\])",  # a footnote, which would be taken for the label of the link before it
    r"(?P<opening>(?<![\]!\\])\[)(?P<wrapped>[^\[\]]{1,500})"
    r"(?P<closing>\]\r?\n[ \t]*\[(?P<label>[^\[\]]{1,200})\](?![(\[:]))",
    rf"(?P<component></?{_COMPONENT}(?=[\s/>]){_PROPERTIES}>)",
    rf"(?P<opening>(?<![\]!\\\w])\[)[^\[\]{{}}\r\n]{{1,500}}(?P<closing>\](?!\{{[{{%]){_BRACES})",  # a span of Pandoc's
    r"(?<![\w=^])(?P<opening>==|\^\^)(?=\w)[^=^{`\r\n]{1,500}(?<=\S)(?P<closing>(?P=opening))",
    r"(?P<word>(?<![\w+])\+\+\w[\w+-]{0,60}\+\+)",  # keys to press
    r"(?P<word>(?=:)(?<![\w:]|(?m:^) *:[^\n]{0,200}\n *):[a-z][\w+-]{0,60}:(?![\w:]))",  # an emoji, but no :option:
    *_ANYWHERE,
    r"(?P<skipped>\\[{`<])",
]
_SYNTAX = {
    is_markdown: regex.compile(rf"(?=[{{<\\$#`\[=^+:]|{_LINE_START})(?:{'|'.join(patterns)})", regex.DOTALL)
    for is_markdown, patterns in ((False, _IN_HTML), (True, _IN_MARKDOWN))
}
_NAME = re.compile(r"(?:[$#]?\{+[%<]?|<%|<\?(?:php)?)[-~+]?\s*+(?P<sign>[#/:^!=}]?)\s*+(?P<name>[\w./-]*)")
_DEFINED_LABEL = re.compile(r"\[([^\[\]]{1,200})\]:")
_CLOSED_NAME = re.compile(r"\{[{%<~-]{0,3}\s*+(?:/\s*+|end)([\w./-]+)")
_CONTROL_WORDS = re.compile("if|else|elif|elsif|elseif|unless|when|case|for|empty|plural|range|with|define|block|end")
_HOLDS_CODE = re.compile("highlight|code|comment|math|tex$|mermaid|script|style|chart|output|console|terminal")
_ATTRIBUTE_LIST = re.compile(r"\{:?\s*(?:[#.:]|[\w-]+=)")
_LINE_REST = re.compile(r"[ \t#]*+(?![^\r\n])")
_MARGIN = regex.compile(rf"(?<={_LINE_START}[ \t>]{{0,80}})")
_IS_MATH = re.compile(r"\\[A-Za-z]|[\^_=+{]|\A(?!.*[^\W\d]{3})", re.DOTALL)
_PLAIN_WORD = regex.compile(r"""[(*_"“\[]*\p{L}[\p{L}\p{M}'’，。、！？-]*[)*_"”\]]*[.,:;!?]?[)*_"”]*""")
_INLINE_SYNTAX = re.compile(r"`[^`]*+`|\]\([^()]*+\)|\{\{[^{}]*+\}\}|</?\w[^<>]*+>|^\s*+(?:[-*>#|]++|\d++\.) ", re.M)
_SENTENCE = regex.compile(r"""\A[\s*_"“\[]*\p{Lu}\p{Ll}*\b|\p{L}[.!?:](?:\s|\Z)|\p{Lo}{4}""")
_QUOTED = re.compile(r"""(class\w*=)?(["'`])((?:\\.|(?!\2)[^\\])*+)\2""", re.DOTALL)
_VALUE = re.compile(r"""(?<![^\r\n])(?:[ \t]*+(?:- )?[\w"'.-]++ ?[:=] |[ \t]++(?:- )?|- )[\["']*+([^\r\n]++)""")
_OUTER_TAGS = re.compile(r"\A\{[{%][^{}]*+\}++|\{[{%][^{}]*+\}++\Z")
_PHRASE = regex.compile(r"(?<![\w/.-])(?:\p{Lu}\p{Ll}+(?![\w/-]|\.\w)|\p{L}+ \p{L}+(?![\w/-]))|\p{Lo}{2}")


class Masked(NamedTuple):
    text: str
    leftovers: list[tuple[int, LeftoverKind, str]]  # the prose under the masks, with its positions


def mask_templates(text: str, is_markdown: bool, judges_bodies: bool = True) -> Masked:
    """If it `judges_bodies`, a pair of tags around what isn't prose is masked with it."""
    pieces = []
    leftovers: list[tuple[int, LeftoverKind, str]] = []
    position = 0
    if front_matter := _FRONT_MATTER.match(text):
        position = front_matter.end()
        pieces.append(_mask(STATEMENT, position))
        values = _VALUE.finditer(text, 0, position)
        leftovers += ((value.start(), "front matter", value[1]) for value in values if has_phrase(value[1]))
    for (start, end), part in _Scanner(text, is_markdown, judges_bodies).spans(position):
        pieces += [text[position:start], _mask(part, end - start)]
        position = end
        if prose := prose_in(text[start:end]):
            leftovers.append((start, "comment" if part == COMMENT else "syntax", prose))
    return Masked("".join([*pieces, text[position:]]) if pieces else text, leftovers)


def masked_syntax(text: str, masked: str) -> list[str]:
    """What a translation must have as often. Single braces may be mere text, and a heading may get an id."""
    found = (text[slice(*each.span())] for each in MASK.finditer(masked))
    return sorted(each for each in found if re.match(r"\$?\{[{%]|\{#(?![\w-]+\})|<|---", each))


def _mask(part: str, length: int) -> str:
    return part + _FILLER * (length - 1)


class _Scanner:
    def __init__(self, text: str, is_markdown: bool, judges_bodies: bool) -> None:
        self._judges_bodies = judges_bodies
        self._labels = {label.lower() for label in _DEFINED_LABEL.findall(text)}
        self._text = text
        self._syntax = _SYNTAX[is_markdown]
        self._closed = set(_CLOSED_NAME.findall(text))

    def spans(self, position: int) -> Iterator[tuple[Span, str]]:
        while found := self._syntax.search(self._text, position):
            start, position = found.span()
            if found["math"] and not _IS_MATH.search(found[0].strip("\\()[]")):  # prose in escaped brackets
                position = start + 2
            elif found.groupdict().get("wrapped") and not self._is_wrapped_link(found["wrapped"], found["label"]):
                position = start + 1
            elif found.groupdict().get("opening"):
                yield from ((found.span("opening"), OPENING), (found.span("closing"), CLOSING))
            elif found["tag"] and self._judges_bodies and (end := self._end_of_code(found)):
                position = end
                yield (start, end), STATEMENT
            elif not found["skipped"]:
                yield found.span(), self._part(found)

    def _is_wrapped_link(self, text: str, label: str) -> bool:
        """Python-Markdown lets a line end between a link's text and its label."""
        return label.lower() in self._labels and text.lower() not in self._labels

    def _part(self, found: regex.Match[str]) -> str:
        """The first character of its mask."""
        source = found[0]
        ends_line = bool(_LINE_REST.match(self._text, found.end()))
        is_alone = ends_line and bool(_MARGIN.match(self._text, found.start()))
        if found["statement"] or found["comment"]:
            return STATEMENT if found["statement"] or is_alone else COMMENT
        if found.groupdict().get("container"):
            return CONTAINER if is_alone else STATEMENT
        if found.groupdict().get("component"):
            part = CLOSING if source.startswith("</") else WORD if source.endswith("/>") else OPENING
            return part if not is_alone else CONTAINER if part == OPENING else STATEMENT
        if found["braces"] and _ATTRIBUTE_LIST.match(source) and self._syntax is _SYNTAX[True]:
            return STATEMENT if ends_line and self._text[found.start() - 1].isspace() else ATTRIBUTES
        name = _NAME.match(source) if found["tag"] or found["braces"] else None
        if name is None:
            return STATEMENT if is_alone and "(" not in source[:3] else WORD
        if source.startswith("<"):  # a script's output is a word, and all else that it does a statement
            is_output = name["sign"] == "=" or name["name"] == "echo" or source.startswith("<%-")
            is_control = not is_output or name["sign"] == "}" or bool(re.search(r"(?:\{|\bdo\b.*)\s*-?%>", source))
        else:
            is_paired = name["name"] in self._closed or name["name"].removeprefix("end") in self._closed
            is_control = bool(name["sign"]) or (is_paired and not re.fullmatch(r"\{\{[\w ]*\}\}", source))
        is_variable = bool(re.match(r"\$?\{\{(?![<%])", source))  # may be a word of a wrapped sentence
        return STATEMENT if is_control or _CONTROL_WORDS.fullmatch(name["name"]) or is_alone > is_variable else WORD

    def _end_of_code(self, opening: regex.Match[str]) -> int | None:
        """Of the tag that closes it, if the two are around code. Only Hugo's {{% promises Markdown."""
        named = _NAME.match(opening[0])
        name = named["name"] if named and not named["sign"] and opening[0].startswith(("{%", "{{<", "{{%")) else ""
        stem = name.partition("-")[0]  # Hugo lets {{< /code >}} close {{< code-toggle >}}
        may_hold_code = opening[0].startswith("{{<") or _HOLDS_CODE.search(name)
        if self._closed.isdisjoint((name, stem)) or not may_hold_code or re.search(r"/ ?[>%]}}$", opening[0]):
            return None
        names = f"{re.escape(name)}|(?(closes){re.escape(stem)}|(?!))"
        same = re.compile(rf"\{{[{{%<-]{{1,3}}\s*+(?P<closes>/\s*+|end)?(?:{names})(?![\w-])[^{{}}]*+\}}+")
        closing = same.search(self._text, opening.end())
        if closing is None or not closing["closes"]:
            return None
        body = self._text[opening.end() : closing.start()]
        is_markup = "```" in body or "{{<" in body or "{{%" in body or reads_as_prose(body)
        return closing.end() if _HOLDS_CODE.search(name) or not is_markup else None


def reads_as_prose(text: str) -> bool:
    """Most of it is plain words, and it starts or ends as a sentence does."""
    bare = _INLINE_SYNTAX.sub(" ", text[:5000])
    words = bare.split()
    plain = sum(bool(_PLAIN_WORD.fullmatch(word)) for word in words)
    return plain >= 0.7 * len(words) and bool(_SENTENCE.search(bare))


def has_phrase(text: str) -> bool:
    """Whether a value may be for people to read: it has a word with a capital, or several in a row."""
    return bool(_PHRASE.search(text))


def prose_in(syntax: str) -> str:
    """The phrases that it quotes, or else the prose between its signs."""
    phrases = [text for is_class, _, text in _QUOTED.findall(syntax) if not is_class and has_phrase(text)]
    inner = "" if syntax.startswith("<") else _OUTER_TAGS.sub("", syntax).strip("{}#/*%<>-\\()[]")
    lines = (line for line in inner.splitlines() if len(line.split()) > 3)
    is_prose = has_phrase(inner) and (reads_as_prose(inner.strip().capitalize()) or any(map(reads_as_prose, lines)))
    return inner if is_prose else " | ".join(phrases)
