"""The marks of list items: at the start of a line, and in a list that is run into one line."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import regex

from engine.text.function_words import LINKING_WORDS, OPENING_WORDS, follows_ordinals
from engine.text.scripts import CHINESE_JAPANESE
from engine.text.spans import Span

# These are never anything but bullets. The second kind also serves as dashes, signs and pictures.
_BULLETS = "•◦▪▫‣⁃●○■□◆◇❖►▸▶➢➤➔✓✔✗✘☐☑☒\uf0a7\uf0b7"
_SIGNS = r"[-*+–—−·∙・→⇒]|(?![©®™°№\ufffc\ufffd])\p{So}[\ufe0f\p{Emoji_Modifier}]?"
_LABEL = r"\d{1,3}|[A-Za-z]|[а-яα-ω]|[ivx]{2,6}|[IVX]{2,6}"
_MARK = regex.compile(
    rf"""
      (?P<bullet>[{_BULLETS}]\ufe0f?|[①-⑳])
    | (?P<box>\[[ xX✓]\])(?=\s|$)
    | (?P<section>\d{{1,2}}(?:\.\d{{1,2}}){{1,5}}\.?)(?=\s|$)
    | (?P<open>[(\[]?)(?P<label>{_LABEL})(?P<close>\.\)|[.)\]])(?=\s|$)
    | (?P<open>[(（]?)(?P<label>\d{{1,3}}|[一二三四五六七八九十]{{1,3}})(?P<close>[.)）、．])
      (?=[{CHINESE_JAPANESE}\s])
    | (?P<sign>{_SIGNS})(?=\s|$)
    | (?P<sign>・)
    """,
    regex.VERBOSE,
)
# A quick search for the places where a mark could start.
_POSSIBLE_MARK = re.compile(r"(?<![^\s：。；])(?:[^\w\s]|[①-⑳]|\w{1,6}+[.)）、．])")
_NEXT_WORDS = regex.compile(r"\s{0,40}[\"“„«*_`]{0,3}(\S{0,40})\s{0,3}(\S{0,40})")
_LAST_WORD = regex.compile(r"(?r)(\S{0,40})\s{0,40}")
_INITIAL = regex.compile(r"\p{L}\.(?:-?\p{L}\.)*,?")
_ROMAN_NUMERALS = [
    "x" * tens + units for tens in range(4) for units in ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")
]
_CHINESE_NUMERALS = "一二三四五六七八九十"

# "A. Lincoln said" and "E. coli is" are prose, while "A. Open the lid" is an item.
_AFTER_NAMES = regex.compile(
    r"(?:\w{2,}ed|is|was|has|had|said|says|wrote|won|met|et|est|a|hat|ist|war|sagte|schrieb)\b"
)
# After one of these, "2." is a number that ends a sentence.
_NUMBERED_THINGS = regex.compile(
    r"(?i)to|step|page|figure|fig\.|table|chapter|section|version|number|no\.|level|line|item|part|option|room"
    r"|schritt|seite|kapitel|abbildung|nr\.|bis|étape|chapitre"
)
# But "the first page" has no number after it.
_HAS_AN_ARTICLE = regex.compile(
    r"(?ri)\b(?:the|an?|this|each|your|d(?:ie|en|as)|eine?n?|la|le|une?)(?: (?!to |on |in )\w{1,20}){1,2} $"
)


def leading_mark(text: str, start: int = 0) -> int | None:
    """The end of the list mark that stands at `start`, if what stands there isn't prose."""
    found = _MARK.match(text, start)
    return found.end() if found and not _is_prose(found) else None


def _is_prose(mark: regex.Match[str]) -> bool:
    word, second = _words_after(mark)
    if sign := mark["sign"]:
        is_picture = sign[0] > "\u2600" and sign != "・"
        return (is_picture and word[:1].islower()) or (sign in "+−" and word[:1].isdigit())
    if section := mark["section"]:
        # "2.5 litres" is an amount, and "3.10. Montag" can't be told from a section.
        is_amount = section.count(".") == 1 and (word.isupper() or not word.isalpha() or len(word) < 3)
        return not word[:1].isupper() or is_amount or word.startswith(("Million", "Milliard", "Prozent", "Euro"))
    label = mark["label"]
    if not label:
        return False
    if mark["open"] == "[" or mark["close"] == "]":
        return mark["open"] + mark["close"] != "[]" or not word[:1].isupper()
    if mark["close"] != "." or mark["open"]:
        return False
    if not word:
        return not label.isdigit()
    if label.isdigit():
        return follows_ordinals(word)
    if len(label) > 1:
        return False
    if _INITIAL.fullmatch(word):
        return True
    if label.islower():
        return word[0].isdigit() or label in "pz"  # "p. 12", "c. 1900"
    if word.lower() in OPENING_WORDS:
        return False
    return label not in "ABCDEFIVX" or word[0].islower() or word.endswith(",") or bool(_AFTER_NAMES.match(second))


def _words_after(mark: regex.Match[str]) -> tuple[str, str]:
    found = _NEXT_WORDS.match(mark.string, mark.end())
    assert found
    return found[1], found[2]


@dataclass
class _List:
    marks: list[regex.Match[str]]

    def goes_on_with(self, mark: regex.Match[str]) -> bool:
        last = self.marks[-1]
        before = _word_before(mark)
        if before == last[0]:
            return False  # no item between the two
        if mark["sign"]:
            return not (before[-1:].isdigit() and _words_after(mark)[0][:1].isdigit())
        is_numbered = _NUMBERED_THINGS.fullmatch(before) and not _HAS_AN_ARTICLE.search(mark.string, 0, mark.start())
        if mark["close"] == "." and (before in LINKING_WORDS or is_numbered):
            return False
        return not _is_date_or_initial(mark, before) and any(place - 1 in _places(last) for place in _places(mark))

    def sure_marks(self) -> list[Span]:
        marks = self.marks
        opens_line = not _word_before(marks[0])
        if opens_line and len(marks) == 2 and marks[1]["sign"] and _words_after(marks[1])[0][:1].islower():
            return []  # "- Buy milk - it is cheap" is one item with a dash in it
        if marks[0]["sign"] and _words_after(marks[0])[0][:1].isupper():
            marks = [mark for mark in marks if not _words_after(mark)[0][:1].islower()]
        return [mark.span() for mark in marks] if len(marks) > 1 else []


def inline_marks(prose: str) -> list[Span]:
    """The marks of the lists that are run into `prose`, in order.

    A list opens at the start, or after a colon or a sentence. So "either (a) pay or (b) leave" is no list.
    """
    spans = []
    lists: dict[str, _List] = {}
    marks = (_MARK.match(prose, place.start()) for place in _POSSIBLE_MARK.finditer(prose))
    for mark in filter(None, marks):
        if mark["bullet"]:
            spans.append(mark.span())
        elif mark["sign"] or (mark["label"] and mark["open"] != "["):
            style = _style(mark)
            if style in lists and lists[style].goes_on_with(mark):
                lists[style].marks.append(mark)
            elif _opens_list(mark):
                if style in lists:
                    spans += lists[style].sure_marks()
                lists[style] = _List([mark])
    for found in lists.values():
        spans += found.sure_marks()
    return sorted(spans)


def _style(mark: regex.Match[str]) -> str:
    if mark["sign"]:
        return mark["sign"]
    label = mark["label"]
    return mark["open"] + ("1" if label.isdigit() else "A" if label.isupper() else "a") + mark["close"]


def _opens_list(mark: regex.Match[str]) -> bool:
    before = _word_before(mark)
    if _is_prose(mark):
        return False
    if not before:
        return True
    if mark["sign"]:
        return before.endswith((":", "："))
    return before.endswith(tuple(":.!?：。")) and 1 in _places(mark)


def _is_date_or_initial(mark: regex.Match[str], before: str) -> bool:
    return mark["close"] == "." and (follows_ordinals(_words_after(mark)[0]) or bool(_INITIAL.fullmatch(before)))


def _word_before(mark: regex.Match[str]) -> str:
    found = _LAST_WORD.match(mark.string, 0, mark.start())
    assert found
    return found[1]


def _places(mark: regex.Match[str]) -> Iterator[int]:
    """The places in a list that a label can stand for: "i" is the first or the ninth."""
    label = mark["label"].lower()
    if label.isdigit():
        yield int(label)
    elif label in _CHINESE_NUMERALS:
        yield _CHINESE_NUMERALS.index(label) + 1
    elif len(label) == 1:
        yield ord(label) - max(ord(first) for first in "aαа" if first <= label) + 1
    if label in _ROMAN_NUMERALS:
        yield _ROMAN_NUMERALS.index(label)
