"""Inline markup: running text as a tree, its units with numbered tags, and the way back from their translations."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, Literal, TypeVar

from engine.formats.base import MAX_NESTING, MAX_TAGS, NO_TAGS
from engine.system.errors import InputError
from engine.text.tags import TAG

TOO_MANY_TAGS = f"One of its paragraphs has more than the limit of {MAX_TAGS:,} tags."

_LONGEST_DESCRIPTION = 80  # characters
_NOTE_LETTERS = re.compile(r"[a-z](?:, ?[a-z])*")
_ORDINAL_ENDINGS = {"st", "nd", "rd", "th", "e", "er", "re", "ère", "ème", "o", "a", "º", "ª"}

Markup = TypeVar("Markup")  # whatever a format needs to write a code again


@dataclass
class Code(Generic[Markup]):
    """A node of a parsed translation. Only a pair has children."""

    markup: Markup
    children: "list[str | Code[Markup]]" = field(default_factory=list)


class Codes(Generic[Markup]):
    """Builds one unit's text piece by piece, and parses its translations."""

    def __init__(self, hidden: re.Pattern[str] = TAG) -> None:
        """Text that matches `hidden` gets a tag too, and comes back as text. All that looks like a tag must match."""
        self._hidden = hidden
        self._pieces: list[str] = []
        self._typed = ""  # held back, since what looks like a tag may come in several pieces
        self._markup: dict[int, Markup] = {}
        self._look_alikes: dict[int, str] = {}
        self._pairs: set[int] = set()
        self._optional: set[int] = set()
        self._open: list[int] = []

    def add_text(self, text: str) -> None:
        self._typed += text

    def add_code(self, markup: Markup) -> int:
        """Markup that stands alone, such as a picture. Returns its number."""
        number = self._numbered(markup)
        self._pieces.append(f"<{number}/>")
        return number

    def add_mark(self, markup: Markup) -> int:
        """Markup that is no word of the sentence, such as a comment. It is an empty pair, which no model reads."""
        typed = self._typed.rstrip()
        space, self._typed = self._typed[len(typed) :], typed
        number = self._numbered(markup)
        self._pieces.append(f"<{number}></{number}>")
        self._typed = space  # it clings to the word before it
        return number

    def open(self, markup: Markup) -> int:
        """Markup around the text that follows, up to `close`. Returns its number."""
        if len(self._open) == MAX_NESTING:
            raise InputError(f"Its inline markup is nested deeper than the limit of {MAX_NESTING} levels.")
        number = self._numbered(markup)
        self._pairs.add(number)
        self._open.append(number)
        self._pieces.append(f"<{number}>")
        return number

    def close(self) -> None:
        self._flush()
        self._pieces.append(f"</{self._open.pop()}>")

    def add_spare(self, markup: Markup, is_pair: bool) -> int:
        """Markup that a translation may carry, though the unit's text doesn't. Returns its number."""
        number = self._numbered(markup)
        if is_pair:
            self._pairs.add(number)
        self._optional.add(number)
        return number

    def require(self, number: int) -> None:
        """A spare that no translation may lose."""
        self._optional.discard(number)

    @property
    def text(self) -> str:
        self._flush()
        return "".join(self._pieces)

    def described(self, describe: Callable[[Markup], str]) -> Mapping[int, str]:
        """What each tag stands for, in a few words."""
        self._flush()
        if not (self._markup or self._look_alikes):
            return NO_TAGS
        tags = {number: describe(markup) for number, markup in self._markup.items()} | self._look_alikes
        return {number: _shortened(text) for number, text in tags.items()}

    def with_tags(self, typed: str) -> str:
        """Text of a translation that the file has, with what looks like a tag numbered as in the unit's text."""
        self._flush()
        if not self._look_alikes:
            return typed
        unused: dict[str, list[str]] = {}
        for number, text in reversed(self._look_alikes.items()):
            unused.setdefault(text, []).append(f"<{number}/>")
        return self._hidden.sub(lambda tag: unused[tag[0]].pop() if unused.get(tag[0]) else tag[0], typed)

    def parse(self, translation: str, without: Collection[int] = (), freely: bool = False) -> list[str | Code[Markup]]:
        """A well-nested tree that has each code once, except those of `without`, whatever `translation` is.

        A repeated tag is dropped, a pair that crosses another is cut short, and a missing code goes to the end.
        A tag with an unknown number is text. The branches of a message may have a code `freely`: often, or never.
        """
        self._flush()
        tree: _Tree[Markup] = _Tree()
        unplaced = {*self._markup, *self._look_alikes}.difference(without)
        last_closers = {int(tag["number"]): tag.start() for tag in TAG.finditer(translation) if tag["closes"]}
        position = 0
        for tag in TAG.finditer(translation):
            number = int(tag["number"])
            tree.add_text(translation[position : tag.start()])
            position = tag.end()
            if number not in self._markup and number not in self._look_alikes:
                tree.add_text(tag[0])
            elif tag["closes"]:
                tree.close(number)
            elif number in unplaced:
                unplaced.discard(0 if freely else number)
                is_closed_later = not tag["alone"] and last_closers.get(number, 0) > tag.start()
                self._place(number, tree, opens=number in self._pairs and is_closed_later)
        tree.add_text(translation[position:])
        for number in () if freely else sorted(unplaced - self._optional):
            self._place(number, tree, opens=False)
        return tree.root

    def _place(self, number: int, tree: "_Tree[Markup]", opens: bool) -> None:
        if number in self._look_alikes:
            tree.add_text(self._look_alikes[number])
        else:
            tree.add_code(number, Code(self._markup[number]), opens)

    def _numbered(self, markup: Markup) -> int:
        self._flush()
        number = self._next_number()
        self._markup[number] = markup
        return number

    def _next_number(self) -> int:
        number = len(self._markup) + len(self._look_alikes) + 1
        if number > MAX_TAGS:
            raise InputError(TOO_MANY_TAGS)
        return number

    def _flush(self) -> None:
        if self._typed:
            self._pieces.append(self._hidden.sub(self._hide, self._typed))
            self._typed = ""

    def _hide(self, look_alike: re.Match[str]) -> str:
        number = self._next_number()
        self._look_alikes[number] = look_alike[0]
        return f"<{number}/>"


class _Tree(Generic[Markup]):
    def __init__(self) -> None:
        self.root: list[str | Code[Markup]] = []
        self._open_numbers: list[int] = []
        self._levels = [self.root]

    def add_text(self, text: str) -> None:
        nodes = self._levels[-1]
        if nodes and isinstance(nodes[-1], str):
            nodes[-1] += text
        elif text:
            nodes.append(text)

    def add_code(self, number: int, code: Code[Markup], opens: bool) -> None:
        self._levels[-1].append(code)
        if opens and len(self._open_numbers) < MAX_NESTING:
            self._open_numbers.append(number)
            self._levels.append(code.children)

    def close(self, number: int) -> None:
        while number in self._open_numbers:
            self._open_numbers.pop()
            self._levels.pop()


def _shortened(text: str) -> str:
    line = " ".join(text[: 10 * _LONGEST_DESCRIPTION].split())
    return line if len(line) <= _LONGEST_DESCRIPTION else f"{line[:_LONGEST_DESCRIPTION]}…"


def is_ordinal_ending(before: str, raised: str) -> bool:
    """As in 1st. Another language has another ending or none, so it is read as plain text."""
    return before[-1:].isdigit() and raised.strip() in _ORDINAL_ENDINGS


def is_note_letter(before: str, raised: str) -> bool:
    """As a table's footnotes have. It is no ending of its word."""
    return before[-2:].isalpha() and bool(_NOTE_LETTERS.fullmatch(raised))


def has_words(text: str) -> bool:
    """Whether a unit's text holds anything to translate: a letter or a digit outside its tags."""
    return any(map(str.isalnum, TAG.sub("", text)))


Kind = Literal[
    "text",
    "code",  # stands for a word of the sentence: a variable, a field
    "mark",  # is no part of the sentence, so a unit leaves it out at its edges: a comment, hidden text
    "picture",  # is left out at a unit's edges too, but within it stands for a word
    "pair",  # is around some words
    "link",  # a pair that is a text of its own where it stands in a row of links
    "break",  # ends a unit, unless a pair of that unit is around it
    "block",  # always ends a unit
]


class MarkupNode(Generic[Markup]):
    # A large document has a hundred thousand of these, so each must be quick to make.
    __slots__ = ("children", "exclusive", "has_block", "has_words", "kind", "markup", "text")

    def __init__(
        self,
        kind: Kind,
        markup: Markup,
        text: str = "",
        children: "Sequence[MarkupNode[Markup]]" = (),
        exclusive: bool = False,
    ) -> None:
        self.kind = kind
        self.markup = markup
        self.text = text
        self.children = children
        self.exclusive = exclusive  # one such can't go into another, as a link can't go into a link
        self.has_words: bool = any(map(str.isalnum, text)) if text else False
        self.has_block: bool = kind == "block"
        for child in children:
            self.has_words |= child.has_words
            self.has_block |= child.has_block

    @property
    def is_blank(self) -> bool:
        return self.kind in ("mark", "picture") or (self.kind == "text" and not self.text.strip())

    def descendants(self) -> "Iterator[MarkupNode[Markup]]":
        for child in self.children:
            yield child
            yield from child.descendants()


Parsed = list[str | Code[MarkupNode[Markup]]]


def stretches(nodes: Sequence[MarkupNode[Markup]]) -> Iterator[Sequence[MarkupNode[Markup]]]:
    """The rows of siblings that are units. A pair around a whole unit stays outside it, and so needs no tag."""
    row: list[MarkupNode[Markup]] = []
    for node in nodes:
        if node.kind == "break" or node.has_block:
            if row:
                yield from _within(row)
                row = []
            if node.children:
                yield from stretches(node.children)
        else:
            row.append(node)
    yield from _within(row)


def _within(row: list[MarkupNode[Markup]]) -> Iterator[Sequence[MarkupNode[Markup]]]:
    if len(row) == 1 and row[0].has_words and not row[0].children:
        yield row
        return
    worded = [node for node in row if node.has_words]
    if not worded:
        return
    solid = [index for index, node in enumerate(row) if not node.is_blank]
    is_menu = len(worded) > 1 and all(node.kind == "link" for node in worded)
    if is_menu or (len(solid) == 1 and worded[0].children):
        for pair in worded:
            yield from stretches(pair.children)
    else:
        yield row[solid[0] : solid[-1] + 1]


def unnested(parsed: Parsed[Markup]) -> Parsed[Markup]:
    """An exclusive code that a translation has moved into another goes after it instead."""
    result: Parsed[Markup] = []
    for each in parsed:
        result.append(each)
        if isinstance(each, Code):
            strangers = _take_strangers(each, set(each.markup.descendants())) if each.markup.exclusive else []
            each.children = unnested(each.children)
            result += unnested(strangers)
    return result


def _take_strangers(code: Code[MarkupNode[Markup]], own: set[MarkupNode[Markup]]) -> Parsed[Markup]:
    kept: Parsed[Markup] = []
    taken: Parsed[Markup] = []
    for each in code.children:
        if isinstance(each, str):
            kept.append(each)
        elif each.markup.exclusive and each.markup not in own:
            taken.append(each)
        else:
            kept.append(each)
            taken += _take_strangers(each, own)
    code.children = kept
    return taken


def is_change(text: str, translation: str) -> bool:
    """An empty translation is none, and an equal one leaves the original's bytes."""
    return translation.strip() not in ("", text)
