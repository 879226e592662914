"""gettext catalogues. Each plural form is a unit, and new translations are flagged fuzzy until confirmed."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from engine.files.text_files import find_encoding
from engine.formats.base import Fault, Format, Leftover, LeftoverKind, Target, Unit
from engine.formats.codes import Codes, has_words
from engine.formats.icu import CHOICE, Branches
from engine.formats.messages import (
    AccessKey,
    Columns,
    directive_fault,
    find_access_key,
    syntax_of,
    with_numbered_directives,
)
from engine.formats.po.entries import PoEntry, flags_of, read_entries, respelled_header, spelled_field
from engine.formats.po.header import (
    PluralRule,
    declared_encoding,
    header_value,
    locale_of,
    parse_rule,
    rule_of,
    tag_of,
    with_value,
)
from engine.formats.po.merge import merge
from engine.formats.source_text import LINE_END, Encoded, by_line, edited, line_end_of
from engine.text.languages import label_fits, language_code
from engine.text.protected import protected_spans
from engine.text.spans import Edit
from engine.text.tags import TAG

_UTF_8 = "text/plain; charset=UTF-8"
_ONE_AND_OTHER = PluralRule("nplurals=2; plural=(n != 1);", 2, (1, 0, 1))  # gettext's default
_COMMENTS = {".": "Comment", " ": "Translator's comment", ":": "Used in"}  # by the sign after their #
_C_FORMATS = {"c-format", "objc-format"}
# GNOME's, KDE's and GTK's messages that ask for something else than a translation.
_REQUESTS = re.compile(r"translator[-_]credits|Your (?:names|emails)|default:\w+")


class FormUnit(NamedTuple):
    unit: Unit
    is_from_plural: bool  # its text is the msgid_plural
    codes: Codes[None]
    access_key: AccessKey | None
    columns: Columns | None
    c_format: str  # the source, if its directives are C's

    def target(self, targets: Mapping[str, Target]) -> Target | None:
        """As plain text: the only codes are parts of the message's own text."""
        target = targets.get(self.unit.id)
        if target is None:
            return None
        text = self.columns.restored(target.text) if self.columns else target.text
        text = "".join(map(str, self.codes.parse(text, freely=bool(CHOICE.search(self.unit.text)))))
        if self.c_format:
            text = with_numbered_directives(self.c_format, text)
        if "'{" not in self.unit.text and not (self.unit.translation or CHOICE.search(text)):
            text = text.replace("'{", "’{")  # in ICU's syntax the plain one would quote the variable
        return Target(self.access_key.marked(text) if self.access_key else text, target.confirmed)


def form_units(entry: PoEntry, number: int, rule: PluralRule | None) -> list[FormUnit]:
    """`rule` is the file's own."""
    units: list[FormUnit] = []
    flags = entry.flags
    for index, form in enumerate(entry.forms):
        if rule and rule.count == len(entry.forms) != 2:
            is_from_plural = _is_from_plural(entry, index, rule)
        else:  # perhaps a template, which may be filled in for any language
            is_from_plural = entry.is_plural and (index > 0 or len(entry.forms) == 1)
        source = entry.sources[is_from_plural].text
        access_key = find_access_key(source)
        # A translation that the file has may spell its syntax and its gaps in its own way.
        codes: Codes[None] = Codes(TAG if form.text else syntax_of(source, flags))
        codes.add_text(access_key.label if access_key else source)
        columns = None if form.text else Columns(codes.text)
        translation = codes.with_tags(form.text) or None
        # Russian's second and third form have one source, and need different words.
        is_repeated = index and any(each.is_from_plural == is_from_plural for each in units)
        context = f"{entry.context or ''} [form {index}]".lstrip() if is_repeated else entry.context or ""
        unit_id = f"{number}/{index}" if index else str(number)
        notes = [*_notes(entry), *[f"Plural form: {index + 1} of {len(entry.forms)}"] * entry.is_plural]
        notes += [f"Access key: {access_key.label[access_key.position]}"] if access_key else []
        unit = Unit(
            unit_id,
            columns.text if columns else codes.text,
            translation,
            confirmed=bool(form.text) and "fuzzy" not in flags,
            context=context,
            key_mark=access_key.mark if access_key else "",
            notes=tuple(notes),
            tags=codes.described(str),
        )
        c_format = "" if _C_FORMATS.isdisjoint(flags) else source
        units.append(FormUnit(unit, is_from_plural, codes, access_key, columns, c_format))
    return units


def _notes(entry: PoEntry) -> list[str]:
    said: dict[str, str] = {}
    for comment in entry.comments:
        if (label := _COMMENTS.get(comment.text[1:2])) and (words := comment.text[2:].strip()):
            said[label] = f"{said.get(label, '')} {words}"
    return [f"{label}:{said[label]}" for label in _COMMENTS.values() if label in said]


def unit_for(entry: PoEntry, units: list[FormUnit], form: int, rule: PluralRule) -> FormUnit:
    """The one that fills an empty form. The target language may have other forms than the file."""
    is_from_plural = _is_from_plural(entry, form, rule)
    choices = (*units[form : form + 1], *reversed(units))
    return next((each for each in choices if each.is_from_plural == is_from_plural), units[-1])


def _is_from_plural(entry: PoEntry, form: int, rule: PluralRule) -> bool:
    if not entry.is_plural:
        return False
    if form != rule.singular or rule.count == 1:
        return True
    # "One file" would be wrong for 21 files.
    in_singular, in_plural = (len(protected_spans(source.text)) for source in entry.sources)
    return rule.singular_is_for_more and in_singular < in_plural


class Po(Format):
    can_merge = True

    def __init__(self, data: bytes, encoding: str = "utf-8") -> None:
        declared = declared_encoding(data)
        self._declares_charset = declared is not None
        self._file = Encoded.read(data, declared or encoding)
        self._line_end = line_end_of(self._file.text)
        entries = read_entries(self._file)
        self._header = next((entry for entry in entries if entry.is_header), None)
        self._own_rule = parse_rule(self._header_value("Plural-Forms"))
        self._messages = [
            (entry, form_units(entry, number, self._own_rule))
            for number, entry in enumerate(entries, 1)
            if not entry.is_header
        ]
        self.language = tag_of(self._header_value("Language"))
        self._requests = {entry.start: entry for entry, _ in self._messages if _is_request(entry)}
        prose = (units for entry, units in self._messages if _are_prose(units) and entry.start not in self._requests)
        self._branches = Branches(each.unit for units in prose for each in units)

    def units(self) -> list[Unit]:
        return list(self._branches.units)

    def leftovers(self) -> list[Leftover]:
        kind: LeftoverKind = "credits"
        requests = ((start, kind, entry.sources[0].text) for start, entry in self._requests.items())
        return [*by_line(self._file.text, requests), *self._branches.leftovers]

    def is_intact(self, written: bytes) -> bool:
        keys = (entry.key for entry in read_entries(replace(self._file, text=self._file.reread(written))))
        return [key for key in keys if key != (None, "")] == [entry.key for entry, _ in self._messages]

    def write(self, targets: Mapping[str, Target], language: str) -> bytes:
        # A draft that asks for other values is left out, since confirming it unread could crash the program.
        unsafe = {fault.unit_id for fault in self._directive_faults(targets) if not targets[fault.unit_id].confirmed}
        targets = self._branches.joined({key: each for key, each in targets.items() if key not in unsafe}, language)
        text = self._file.text
        if not targets:
            return self._file.encode(text)
        rule = self._plural_rule(language)
        edits = [edit for message in self._messages for edit in self._message_edits(*message, targets, rule)]
        values = {} if label_fits(self.language, language) else {"Language": locale_of(language)}
        if self._header_value("Plural-Forms") or any(entry.is_plural for entry, _ in self._messages):
            values["Plural-Forms"] = rule.text
        # gettext reads neither UTF-16 nor a byte order mark.
        is_readable = not (self._file.byte_order_mark or self._file.encoding.lower().startswith("utf-16"))
        keeps_encoding = is_readable and self._file.can_hold("".join(edit.text for edit in edits))
        if not keeps_encoding:
            values["Content-Type"] = _UTF_8
        elif not self._declares_charset:
            values["Content-Type"] = f"text/plain; charset={find_encoding(self._file.encoding).name.upper()}"
        text = edited(text, [*self._header_edits(values), *edits])
        return self._file.encode(text) if keeps_encoding else text.encode()

    def faults(self, targets: Mapping[str, Target]) -> Iterator[Fault]:
        yield from self._branches.faults(targets)
        for unit_id, message in self._directive_faults(targets):
            yield Fault(unit_id, message if targets[unit_id].confirmed else f"{message} The draft was left out.")

    def _directive_faults(self, targets: Mapping[str, Target]) -> Iterator[Fault]:
        for entry, units in self._messages:
            for each in units:
                text = (each.target(targets) or Target("")).text
                if text and (message := directive_fault(entry.sources[-1].text, text, entry.flags, entry.is_plural)):
                    yield Fault(each.unit.id, message)

    def merged(self, earlier: "Po") -> bytes:
        return merge(self._file, earlier._file)

    def _plural_rule(self, language: str) -> PluralRule:
        """The file's own rule stands if it was made for this language, and so does what its finished plurals fit."""
        own = self._own_rule
        usual = rule_of(language)
        is_same_language = language_code(language) == language_code(self.language)
        if own and (usual is None or is_same_language or own.forms == usual.forms):
            return own
        finished = Counter(len(entry.forms) for entry, _ in self._messages if entry.is_plural and entry.is_translated)
        counts = [count for count, _ in finished.most_common(1) if is_same_language or not self.language]
        choices = [rule for rule in (own, usual, usual and usual.simplest(), _ONE_AND_OTHER) if rule]
        return next((rule for rule in choices if rule.count in counts), usual or _ONE_AND_OTHER)

    def _message_edits(
        self, entry: PoEntry, units: list[FormUnit], targets: Mapping[str, Target], rule: PluralRule
    ) -> Iterator[Edit]:
        old = [form.text for form in entry.forms]
        count = rule.count if entry.is_plural else 1
        has_extra_forms = any(old[count:])  # more than the rule has: they are kept, for a person to sort out
        new = []
        is_touched = has_extra_forms
        is_confirmed = not has_extra_forms
        for form in range(len(old) if has_extra_forms else count):
            own = old[form] if form < len(old) else ""
            source = units[form] if own else unit_for(entry, units, form, rule)
            target = source.target(targets)
            if target is None and form >= len(old) and source.unit.translation:
                target = Target(old[units.index(source)])  # a form that the file lacks starts as a copy
            new.append(_with_breaks_of(entry.sources[0].text, target.text) if target else own)
            is_touched |= target is not None
            is_confirmed &= target.confirmed if target else source.unit.confirmed
        if is_touched:
            yield from self._flag_edits(entry, fuzzy=not is_confirmed)
            yield from self._form_edits(entry, new)

    def _form_edits(self, entry: PoEntry, texts: list[str]) -> Iterator[Edit]:
        end = entry.forms[-1].end
        for index, text in enumerate(texts):
            spelled = spelled_field(f"msgstr[{index}]" if entry.is_plural else "msgstr", text, self._line_end)
            if index >= len(entry.forms):
                yield Edit(end, end, self._line_end + spelled)
            elif text != entry.forms[index].text:
                yield Edit(entry.forms[index].start, entry.forms[index].end, spelled)
        if len(texts) < len(entry.forms):
            yield Edit(entry.forms[len(texts) - 1].end, end, "")

    def _flag_edits(self, entry: PoEntry, fuzzy: bool) -> Iterator[Edit]:
        if fuzzy == entry.is_fuzzy:
            return
        if not entry.flag_lines:
            yield Edit(entry.flags_place, entry.flags_place, f"#, fuzzy{self._line_end}")
        elif fuzzy:
            line = entry.flag_lines[-1]  # some versions of gettext read only the last
            yield Edit(line.start, line.end, ", ".join(["#", "fuzzy", *flags_of(line)]))
        else:
            for line in entry.flag_lines:
                others = [flag for flag in flags_of(line) if flag != "fuzzy"]
                line_end = LINE_END.match(self._file.text, line.end)
                if others or line_end is None:
                    yield Edit(line.start, line.end, ", ".join(["#", *others]))
                else:
                    yield Edit(line.start, line_end.end(), "")

    def _header_value(self, name: str) -> str:
        return header_value(self._header.forms[0].text, name) if self._header else ""

    def _header_edits(self, values: Mapping[str, str]) -> Iterator[Edit]:
        changed = {name: value for name, value in values.items() if value != self._header_value(name)}
        if not changed:
            return
        old = self._header.forms[0] if self._header else None
        text = old.text if old else ""
        for name, value in changed.items():
            text = with_value(text, name, value)
        if old:
            yield Edit(old.start, old.end, respelled_header(old, text, self._file.text, self._line_end))
        else:
            yield Edit(0, 0, self._line_end.join(['msgid ""', spelled_field("msgstr", text, self._line_end), "", ""]))


def _with_breaks_of(source: str, translation: str) -> str:
    """msgfmt refuses a whole catalogue if only one of the two starts, or ends, with a line break."""
    words = translation.strip("\n")
    if not words:
        return ""
    lead, _, trail = translation.partition(words)
    return (lead or "\n") * source.startswith("\n") + words + (trail or "\n") * source.endswith("\n")


def _is_request(entry: PoEntry) -> bool:
    return not entry.is_translated and bool(_REQUESTS.fullmatch(entry.sources[0].text))


def _are_prose(units: list[FormUnit]) -> bool:
    return any(has_words(each.unit.text) for each in units)
