"""The entries of a gettext catalogue, each with its place in the file.

PO libraries tell no places, and rewrap every line when they save.
"""

import re
import textwrap
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import NamedTuple

from engine.formats.source_text import Encoded
from engine.system.errors import InputError

_STRING = re.compile(r'"(?:[^"\\\r\n]++|\\\r\n|\\[\s\S])*+"')
_TOKEN = re.compile(
    rf"\s*+(?:(?P<comment>#[^\r\n]*+)|(?P<domain>domain[ \t][^\r\n]*+)"
    rf"|(?P<field>(?P<keyword>msgctxt|msgid_plural|msgid|msgstr)(?:\s*+\[\s*+(?P<form>[0-9]{{1,2}})\s*+\])?"
    rf"(?P<strings>(?:\s*+{_STRING.pattern})++))|(?P<other>\S))"
)
_ESCAPE = re.compile(r"(?P<bytes>(?:\\[0-7]{1,3}|\\x[0-9a-fA-F]+)+)|\\(?P<letter>\r\n|[\s\S])")
_FLAG = re.compile(r"(?:range:\s*)?[^\s,]+")  # a space parts two flags as well as a comma does
_ESCAPED = dict(zip('abfnrtv"\\', '\a\b\f\n\r\t\v"\\', strict=True))
_RESERVED = dict.fromkeys("\0\x04", "")  # in a compiled catalogue, they end a form and a context
_ESCAPES = str.maketrans({**_RESERVED, **{character: f"\\{letter}" for letter, character in _ESCAPED.items()}})
_HAS_KIND = re.compile(r"#[,!.:|]")
_OBSOLETE_MARK = re.compile(r"(?<![^\r\n])#~(\|)? ?")
_LINE = re.compile(r".*\n|.+")
_WIDTH = 77  # between the quotes, as gettext wraps
_MAY_FOLLOW = {
    "msgctxt": ("", "msgstr"),
    "msgid": ("", "msgstr", "msgctxt"),
    "msgid_plural": ("msgid",),
    "msgstr": ("msgid", "msgid_plural", "msgstr"),
}


class Field(NamedTuple):
    start: int
    end: int
    text: str


@dataclass
class PoEntry:
    start: int  # of its first keyword
    comments: list[Field]
    sources: list[Field] = field(default_factory=list)  # msgid, and msgid_plural if it has one
    forms: list[Field] = field(default_factory=list)  # each msgstr
    context: str | None = None

    @property
    def key(self) -> tuple[str | None, str]:
        """What a program looks the message up by."""
        return self.context, self.sources[0].text

    @property
    def first(self) -> int:
        """Where it starts, with its comments."""
        return self.comments[0].start if self.comments else self.start

    @property
    def flags_place(self) -> int:
        """Where a line of flags would go."""
        return next((comment.start for comment in self.comments_of("|")), self.start)

    @property
    def flag_lines(self) -> list[Field]:
        return [comment for comment in self.comments if comment.text.startswith(("#,", "#!"))]

    def comments_of(self, kinds: str) -> list[Field]:
        """By the sign after their #. A translator's own have a space."""
        return [each for each in self.comments if (each.text[1] if _HAS_KIND.match(each.text) else " ") in kinds]

    @property
    def is_header(self) -> bool:
        return self.key == (None, "")

    @property
    def is_plural(self) -> bool:
        return len(self.sources) > 1

    @property
    def is_translated(self) -> bool:
        return all(form.text for form in self.forms)

    @property
    def flags(self) -> list[str]:
        return [flag for line in self.flag_lines for flag in flags_of(line)]

    @property
    def is_fuzzy(self) -> bool:
        return "fuzzy" in self.flags


def flags_of(line: Field) -> list[str]:
    return _FLAG.findall(line.text, 2)


def read_entries(file: Encoded) -> list[PoEntry]:
    entries: list[PoEntry] = []
    comments: list[Field] = []
    last_keyword = ""
    for token in _TOKEN.finditer(file.text.rstrip()):
        keyword = token["keyword"]
        if token["comment"]:
            comments.append(Field(*token.span("comment"), token["comment"]))
            if token["comment"].startswith("#~"):  # an obsolete entry, to which the comments so far belong
                comments = []
        elif token["other"] or (keyword and last_keyword not in _MAY_FOLLOW[keyword]):
            raise _damaged(file.text, token.end() - len(token[0].lstrip()))
        elif keyword:
            if keyword != "msgstr" and last_keyword in ("", "msgstr"):
                entries.append(PoEntry(token.start("field"), comments))
            _add_field(entries[-1], token, file)
            comments = []
            last_keyword = keyword
    if last_keyword not in ("", "msgstr"):
        raise _damaged(file.text, len(file.text.rstrip()))
    return entries


def with_obsolete_revived(file: Encoded) -> Encoded:
    return replace(file, text=_OBSOLETE_MARK.sub(lambda mark: "#| " if mark[1] else "", file.text))


def _add_field(entry: PoEntry, token: re.Match[str], file: Encoded) -> None:
    text = "".join([string[1:-1] for string in _STRING.findall(token["strings"])])
    if "\\" in text:
        text = _ESCAPE.sub(lambda escape: _unescaped(escape, file), text)
    found = Field(*token.span("field"), text)
    if token["keyword"] == "msgctxt":
        entry.context = found.text
    elif token["keyword"] != "msgstr":
        entry.sources.append(found)
    elif int(token["form"] or 0) == len(entry.forms):
        entry.forms.append(found)
    else:
        raise _damaged(file.text, found.start)


def _unescaped(escape: re.Match[str], file: Encoded) -> str:
    if escape["letter"]:
        goes_on = escape["letter"][0] in "\r\n"  # in the next line
        return "" if goes_on else _ESCAPED.get(escape["letter"], escape[0])
    numbers = escape["bytes"].split("\\")[1:]
    values = (int(number[1:], 16) if number[0] == "x" else int(number, 8) for number in numbers)
    return file.decode(bytes(value % 256 for value in values))


def _damaged(text: str, position: int) -> InputError:
    line = text.count("\n", 0, position) + 1
    return InputError(f"It is damaged, cut off or not a PO file: line {line:,} isn't what gettext allows there.")


def spelled_field(keyword: str, text: str, line_end: str) -> str:
    lines = _quoted_lines(text)
    if len(lines) != 1 or len(keyword) + len(lines[0]) > _WIDTH + 1:
        lines.insert(0, '""')
    return f"{keyword} {line_end.join(lines)}"


def respelled_header(old: Field, text: str, file_text: str, line_end: str) -> str:
    """The header's msgstr with a new text. A line that is the same stays as it was wrapped."""
    spellings = {}
    strings = []
    for string in _STRING.findall(file_text[old.start : old.end]):
        strings += [string] if string != '""' else []
        if string.endswith('\\n"'):
            spellings["".join(each[1:-1] for each in strings)] = strings
            strings = []
    lines = (spellings.get(line.translate(_ESCAPES)) or _quoted_lines(line) for line in _LINE.findall(text))
    return line_end.join(['msgstr ""', *chain.from_iterable(lines)])


def _quoted_lines(text: str) -> list[str]:
    """Wrapped as gettext would: after each line break, and at spaces."""
    wrapper = textwrap.TextWrapper(_WIDTH, drop_whitespace=False, break_long_words=False, break_on_hyphens=False)
    return [f'"{part}"' for line in _LINE.findall(text) for part in wrapper.wrap(line.translate(_ESCAPES))]
