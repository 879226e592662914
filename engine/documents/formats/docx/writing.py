"""A stretch of a Word paragraph as a unit, and its translation as runs."""

import re
from collections.abc import Iterator, Sequence

from lxml import etree

from engine.documents.formats.codes import Codes
from engine.documents.formats.docx.reading import Fate, Piece, WordNode, elements_of
from engine.documents.formats.docx.runs import Element, Look, look_of, new_run, parent_of, standing_alone
from engine.documents.formats.inline import Node, Parsed, unnested

_SEEN_ON_SPACES = {"u", "strike", "dstrike", "highlight", "shd", "bdr", "vanish", "rStyle"}
_WORD_REST = re.compile(r"\w*")


class Stretch:
    """The plainest formatting needs no tag. Each other one is a pair, however many runs Word has cut it into."""

    def __init__(self, nodes: Sequence[WordNode]) -> None:
        self._nodes = nodes
        self._codes: Codes[WordNode] = Codes()
        self._models: dict[WordNode, Element] = {}  # for each pair, the run whose formatting its text gets
        self._model = self._add(nodes)
        self.text = self._codes.text.strip()

    def runs(self) -> list[Element]:
        return [_run_of(node) for node in self._all_nodes() if node.kind == "text"]

    def replace(self, translation: str) -> list[Element]:
        """Changes the tree that the stretch was read from, so it works once. Returns the new runs."""
        lead, _, trail = self._codes.text.partition(self.text)
        parsed = unnested(self._codes.parse(lead + translation.strip() + trail))
        old_texts = [node for node in self._all_nodes() if node.kind == "text"]
        old = [standing_alone(element) for element in elements_of([*old_texts, *self._marks("drop")])]
        cursor = _new_cursor()
        standing_alone(next(elements_of(self._nodes))).addprevious(cursor)
        _move(elements_of(self._marks("front")), cursor)
        runs = self._write(parsed, self._model, cursor)
        _move(elements_of(self._marks("back")), cursor)
        for element in (*old, cursor):
            parent_of(element).remove(element)
        return runs

    def _all_nodes(self) -> Iterator[WordNode]:
        for node in self._nodes:
            yield node
            yield from node.descendants()

    def _marks(self, fate: Fate) -> list[WordNode]:
        return [node for node in self._all_nodes() if node.markup.fate == fate]

    def _add(self, nodes: Sequence[WordNode]) -> Element:
        """Returns the run whose formatting the untagged text among `nodes` has."""
        if len(nodes) == 1 and nodes[0].text:
            self._codes.add_text(nodes[0].text)
            return _run_of(nodes[0])
        nodes = _with_whole_words([node for node in nodes if _shows(node)])
        looks = _looks(nodes)
        plainest = _plainest(looks, nodes)
        plain = looks.get(plainest, frozenset())
        current = plain
        for node in nodes:
            look = looks.get(node, plain)
            if look != current and current != plain:
                self._codes.close()
            if look != current and look != plain:
                formatting = Node("pair", Piece([]))
                self._models[formatting] = _run_of(node)
                self._codes.open(formatting)
            current = look
            self._add_node(node)
        if current != plain:
            self._codes.close()
        return _run_of(plainest)

    def _add_node(self, node: WordNode) -> None:
        if node.kind == "text":
            self._codes.add_text(node.text)
        elif node.children:
            self._codes.open(node)
            self._models[node] = self._add(node.children)
            self._codes.close()
        else:
            self._codes.add_code(node)

    def _write(self, parsed: Parsed[Piece], model: Element, cursor: Element) -> list[Element]:
        """All goes before `cursor`. Returns the new runs."""
        runs = []
        for each in parsed:
            if isinstance(each, str):
                runs.append(new_run(each, model))
                cursor.addprevious(runs[-1])
                continue
            piece = each.markup.markup
            inner_model = self._models.get(each.markup, model)
            _move(iter(piece.elements), cursor)
            if piece.inside is None:
                runs += self._write(each.children, inner_model, cursor)
            else:
                inner_cursor = _new_cursor()
                piece.inside.append(inner_cursor)
                runs += self._write(each.children, inner_model, inner_cursor)
                piece.inside.remove(inner_cursor)
            _move(iter(piece.closing), cursor)
        return runs


def _new_cursor() -> Element:
    return etree.Element("cursor")


def _move(elements: Iterator[Element], cursor: Element) -> None:
    for element in elements:
        cursor.addprevious(standing_alone(element))


def _run_of(text: WordNode) -> Element:
    return parent_of(text.markup.elements[0])


def _shows(node: WordNode) -> bool:
    """In the unit's text."""
    return bool(node.text) if node.kind == "text" else not node.markup.fate


def _with_whole_words(nodes: list[WordNode]) -> list[WordNode]:
    """A mark in the middle of a word, such as a deleted letter, goes after the word."""
    result: list[WordNode] = []
    for node in nodes:
        at = len(result)
        while node.text and at and result[at - 1].kind == "mark":
            at -= 1
        if 0 < at < len(result) and result[at - 1].text[-1:].isalnum() and node.text[0].isalnum():
            rest_of_word = _WORD_REST.findall(node.text)[0]
            result.insert(at, Node("text", node.markup, rest_of_word))
            node = Node("text", node.markup, node.text.removeprefix(rest_of_word))
        if _shows(node):
            result.append(node)
    return result


def _looks(nodes: Sequence[WordNode]) -> dict[WordNode, Look]:
    """Of each text. A space that differs from the text before it in nothing visible looks like that text."""
    looks: dict[WordNode, Look] = {}
    previous = None
    for node in nodes:
        if node.kind == "text":
            look = look_of(_run_of(node))
            if node.is_blank and previous is not None and _SEEN_ON_SPACES.isdisjoint(dict(look ^ previous)):
                look = previous
            looks[node] = look
            previous = look
        else:
            previous = None
    return looks


def _plainest(looks: dict[WordNode, Look], nodes: Sequence[WordNode]) -> WordNode:
    """A text with the fewest properties and, among those, the most text. Hidden text comes last."""
    if not looks:
        return next(each for node in nodes for each in node.descendants() if each.kind == "text")
    lengths: dict[Look, int] = {}
    for node, look in looks.items():
        lengths[look] = lengths.get(look, 0) + len(node.text.strip())
    best = min(lengths, key=lambda look: (not lengths[look], "vanish" in dict(look), len(look), -lengths[look]))
    return next(node for node, look in looks.items() if look == best)
