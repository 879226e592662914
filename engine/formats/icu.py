"""ICU MessageFormat's plural and select. Each branch is a unit: a whole sentence, with the text around the choice."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from babel import Locale, UnknownLocaleError

from engine.formats.base import Fault, Leftover, Target, Unit
from engine.formats.codes import has_words
from engine.text.languages import language_code
from engine.text.tags import TAG, renumbered, tag_numbers

CHOICE = re.compile(
    r"\{\s*(?P<name>[\w.$-]+)\s*,\s*(?P<kind>plural|selectordinal|select)\s*,\s*(?P<offset>offset:\s*\d+)?"
)
_KEY = re.compile(r"\s*(?:([^{}\s][^{}]*?)\s*\{|\})")
_TEXT = re.compile(r"''|'[{}][^']*+'|\{[^{}]*+\}|[^{}'#]++|['#]")  # a piece: plain, quoted, or an argument
_NEEDS_DOUBLING = re.compile(r"'(?=[{}#'<]|\Z)")
_CATEGORIES = "zero", "one", "two", "few", "many", "other"
_MOST_BRANCHES = 48  # sentences from one message
_MOST_CHOICES = 16
_UNBALANCED = "Its braces don't match, which would break the message, so the source was kept."


class ChoiceArgument(NamedTuple):
    name: str
    kind: str
    offset: str
    branches: "dict[str, Message]"

    @property
    def number(self) -> str:
        """What a unit has in the place of #, which means nothing outside its own choice."""
        return "{#}" if self.offset else f"{{{self.name}, number}}"


Message = list[str | ChoiceArgument]
Path = tuple[str, ...]  # the key of each branch on the way to a sentence


class Branches:
    """A file's units with each untranslated message of choices as its branches, and the way back."""

    def __init__(self, units: Iterable[Unit]) -> None:
        self.units: list[Unit] = []
        self.leftovers: list[Leftover] = []
        self._messages: dict[str, tuple[Unit, Message, dict[Path, tuple[str, str]]]] = {}  # a sentence's id and source
        for unit in units:
            if unit.translation is not None or not CHOICE.search(unit.text):
                self.units.append(unit)
            elif not self._add(unit):
                self.leftovers.append(Leftover("syntax", f"Message {unit.id}", unit.text))

    def _add(self, unit: Unit) -> bool:
        try:
            message, end = _parsed(unit.text, 0, None)
        except ValueError:
            return False
        sentences = list(islice(_sentences(message), _MOST_BRANCHES + 1))
        if end < len(unit.text) or len(sentences) > _MOST_BRANCHES:
            return False
        by_path = {}
        first = len(self.units)
        for path, conditions, text in sentences:
            # The first has the message's id, so that what is said of the message has a place.
            unit_id = f"{unit.id}#{len(self.units) - first}".removesuffix("#0") if has_words(text) else ""
            by_path[path] = unit_id, text
            if unit_id:
                numbers = {old: str(new) for new, old in enumerate(tag_numbers(text), 1)}
                tags = {int(new): unit.tags[int(old)] for old, new in numbers.items() if int(old) in unit.tags}
                context = f"{unit.context} [{', '.join(path)}]".lstrip()
                notes = (*unit.notes, f"Case: {', '.join(conditions)}")
                own = renumbered(text, numbers)
                self.units.append(replace(unit, id=unit_id, text=own, context=context, notes=notes, tags=tags))
        self._messages[unit.id] = unit, message, by_path
        return True

    def joined(self, targets: Mapping[str, Target], language: str) -> Mapping[str, Target]:
        """With the translation of each whole message, in the plural categories of `language`."""
        whole = dict(targets)
        for unit, message, by_path in self._messages.values():
            own = {path: whole.pop(unit_id, None) for path, (unit_id, _) in by_path.items() if unit_id}
            if any(own.values()):
                texts = {path: _leaf(source, own.get(path), unit.text) for path, (_, source) in by_path.items()}
                is_confirmed = all(target and target.confirmed for target in own.values())
                whole[unit.id] = Target(_written(message, (), texts, None, language), is_confirmed)
        return whole

    def faults(self, targets: Mapping[str, Target]) -> Iterator[Fault]:
        ids = (unit_id for *_, by_path in self._messages.values() for unit_id, _ in by_path.values())
        return (Fault(each, _UNBALANCED) for each in ids if each in targets and not _is_balanced(targets[each].text))


def _parsed(text: str, position: int, within: ChoiceArgument | None) -> tuple[Message, int]:
    """Up to the brace that closes it, or the end."""
    if position == 0 and len(CHOICE.findall(text)) > _MOST_CHOICES:
        raise ValueError
    message: Message = []
    while True:
        if start := CHOICE.match(text, position):
            choice = ChoiceArgument(start["name"], start["kind"], start["offset"] or "", {})
            position = start.end()
            while (key := _KEY.match(text, position)) and key[1]:
                choice.branches[key[1]], position = _parsed(
                    text, key.end(), within if choice.kind == "select" else choice
                )
                position += 1
            if key is None or not choice.branches:
                raise ValueError
            message.append(choice)
            position = key.end()
        elif piece := _TEXT.match(text, position):
            message.append(within.number if within and piece[0] == "#" else "'" if piece[0] == "''" else piece[0])
            position = piece.end()
        elif text.startswith("{", position):
            raise ValueError
        else:
            return message, position


def _first_choice(message: Message) -> tuple[ChoiceArgument, dict[str, Message]] | None:
    """With the whole message as each of its branches makes it."""
    for index, part in enumerate(message):
        if isinstance(part, ChoiceArgument):
            return part, {key: [*message[:index], *own, *message[index + 1 :]] for key, own in part.branches.items()}
    return None


def _sentences(message: Message) -> Iterator[tuple[Path, tuple[str, ...], str]]:
    found = _first_choice(message)
    if found is None:
        yield (), (), "".join(map(str, message))
        return
    for key, whole in found[1].items():
        for path, conditions, text in _sentences(whole):
            yield (key, *path), (f"{found[0].name} is {key.removeprefix('=')}", *conditions), text


def _is_balanced(text: str) -> bool:
    return not _TEXT.sub("", text)


def _leaf(source: str, target: Target | None, message: str) -> str:
    """With the message's own tag numbers. An apostrophe before syntax would quote it, as in l'{name}."""
    text = source
    if target and target.text and _is_balanced(target.text):
        text = renumbered(target.text, {str(new): old for new, old in enumerate(tag_numbers(source), 1)})
    quoted = re.findall(r"'[{}][^']*+'", message.replace("''", ""))
    parts = re.split(f"({'|'.join(map(re.escape, quoted))})", text) if quoted else [text]
    return "".join(part if index % 2 else _NEEDS_DOUBLING.sub("''", part) for index, part in enumerate(parts))


def _written(
    message: Message, path: Path, texts: Mapping[Path, str], parent: ChoiceArgument | None, language: str
) -> str:
    found = _first_choice(message)
    if found is None:
        text = texts[path].replace("{#}", "#")
        return text.replace(parent.number, "#") if parent and parent.kind != "select" else text
    choice, wholes = found
    branches = {key: _written(whole, (*path, key), texts, choice, language) for key, whole in wholes.items()}
    if choice.kind != "select" and "other" in branches:
        branches = _in_categories(branches, choice, language)
    listed = " ".join([*filter(None, [choice.offset]), *(f"{key} {{{text}}}" for key, text in branches.items())])
    return f"{{{choice.name}, {choice.kind}, {listed}}}"


def _in_categories(branches: dict[str, str], choice: ChoiceArgument, language: str) -> dict[str, str]:
    """A category that the source lacks starts as a copy of "other"."""
    rule = None
    with suppress(UnknownLocaleError, ValueError):
        locale = Locale.parse(language_code(language))
        rule = locale.plural_form if choice.kind == "plural" else locale.ordinal_form
    if rule is None:
        return branches
    exact = {key: text for key, text in branches.items() if key not in _CATEGORIES}
    named = dict(branches)
    # "One file" would be wrong for 21 files, and is still right for 1 in a language with no singular.
    shows_number = "#" in named.get("one", "#") or re.search(rf"\{{\s*{re.escape(choice.name)}\b", named["one"])
    if not (shows_number or TAG.search(named["one"])) and (rule(1) != "one" or rule(21) == "one") and not choice.offset:
        exact.setdefault("=1", named.pop("one"))
    return exact | {key: named.get(key, named["other"]) for key in _CATEGORIES if key in {*rule.tags, "other"}}
