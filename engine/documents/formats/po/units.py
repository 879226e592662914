"""A message's units: one for each form that the file has, so that each can have a translation of its own."""

from collections.abc import Mapping
from dataclasses import dataclass

from engine.documents.formats.access_keys import AccessKey, find_access_key
from engine.documents.formats.base import Target, Unit
from engine.documents.formats.codes import Codes
from engine.documents.formats.po.entries import Entry
from engine.documents.formats.po.plurals import PluralRule
from engine.text.protected import protected_spans


@dataclass(frozen=True)
class FormUnit:
    unit: Unit
    is_from_plural: bool  # its text is the msgid_plural
    codes: Codes[None]
    access_key: AccessKey | None

    def target(self, targets: Mapping[str, Target]) -> Target | None:
        """As plain text: the only codes are typed text that looks like a tag."""
        target = targets.get(self.unit.id)
        if target is None:
            return None
        text = "".join(map(str, self.codes.parse(target.text)))
        return Target(self.access_key.marked(text) if self.access_key else text, target.confirmed)


def form_units(entry: Entry, number: int, rule: PluralRule | None) -> list[FormUnit]:
    """`rule` is the file's own."""
    units = []
    is_confirmed = not entry.is_fuzzy
    for index, form in enumerate(entry.forms):
        if rule and rule.count == len(entry.forms) != 2:
            is_from_plural = _is_from_plural(entry, index, rule)
        else:  # perhaps a template, which may be filled in for any language
            is_from_plural = entry.is_plural and (index > 0 or len(entry.forms) == 1)
        source = entry.sources[is_from_plural].text
        access_key = find_access_key(source)
        codes: Codes[None] = Codes()
        codes.add_text(access_key.label if access_key else source)
        translation = codes.with_tags(form.text) or None
        unit = Unit(
            f"{number}/{index}" if index else str(number), codes.text, translation, is_confirmed and bool(form.text)
        )
        units.append(FormUnit(unit, is_from_plural, codes, access_key))
    return units


def unit_for(entry: Entry, units: list[FormUnit], form: int, rule: PluralRule) -> FormUnit:
    """The one that fills an empty form. The target language may have other forms than the file."""
    is_from_plural = _is_from_plural(entry, form, rule)
    choices = (*units[form : form + 1], *reversed(units))
    return next((each for each in choices if each.is_from_plural == is_from_plural), units[-1])


def _is_from_plural(entry: Entry, form: int, rule: PluralRule) -> bool:
    if not entry.is_plural:
        return False
    if form != rule.singular or rule.count == 1:
        return True
    # "One file" would be wrong for 21 files.
    in_singular, in_plural = (len(protected_spans(source.text)) for source in entry.sources)
    return rule.singular_is_for_more and in_singular < in_plural
