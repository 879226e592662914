"""What a catalogue's header says, in gettext's own spellings: its encoding, its language and its plural rule."""

import gettext
import re
from dataclasses import dataclass

from babel import UnknownLocaleError
from babel.messages.plurals import PLURALS, get_plural

from engine.files.text_files import find_encoding
from engine.formats.source_text import edited
from engine.system.errors import InputError
from engine.text.languages import parts_of
from engine.text.spans import Edit

_CHARSET = re.compile(rb'^(?:msgstr)?[ \t]*"[^\r\n]{0,2000}?Content-Type:[^\r\n"]{0,80}charset=([\w.:-]+)', re.I | re.M)
_TEMPLATE_CHARSET = b"CHARSET"
_CODE_PAGES = {"CP874": "windows-874", "CP932": "shift_jis", "CP949": "euc-kr", "CP950": "big5"}
_VARIANTS = {"Latn": "latin", "Cyrl": "cyrillic", "Arab": "arabic", "Deva": "devanagari"}  # by script
_CHINESE_COUNTRIES = {"Hans": "CN", "Hant": "TW"}  # gettext tells the scripts apart by these


def declared_encoding(data: bytes) -> str | None:
    found = _CHARSET.search(data)
    if found is None or found[1] == _TEMPLATE_CHARSET:
        return None
    charset = found[1].decode()
    encoding = _CODE_PAGES.get(charset.upper(), charset)
    try:
        find_encoding(encoding)
    except InputError as error:
        raise InputError(f"Its charset {charset} can't be read. Convert it with `msgconv --to-code=UTF-8`.") from error
    return encoding


def header_value(header: str, name: str) -> str:
    found = _line(name).search(header)
    return found["value"].strip() if found else ""


def with_value(header: str, name: str, value: str) -> str:
    if found := _line(name).search(header):
        return edited(header, [Edit(*found.span("value"), f" {value}")])
    return f"{header.rstrip()}\n{name}: {value}\n".lstrip()


def _line(name: str) -> re.Pattern[str]:
    return re.compile(rf"^{name}:(?P<value>.*)", re.IGNORECASE | re.MULTILINE)


def tag_of(locale: str) -> str:
    """sr_RS@latin is sr-Latn-RS."""
    name, _, variant = locale.partition("@")
    language, *rest = name.partition(".")[0].split("_")
    scripts = [script for script, each in _VARIANTS.items() if each == variant]
    return "-".join([language, *scripts, *rest])


def locale_of(tag: str) -> str:
    """gettext knows ll, ll_CC and ll_CC@variant, and names a script only where it isn't the usual one."""
    parts = parts_of(tag)
    script = parts.script or ""
    country = parts.territory or _CHINESE_COUNTRIES.get(script)
    is_unusual = script in _VARIANTS and script != parts_of(parts.language or "").maximize().script
    return "_".join(filter(None, (parts.language, country))) + (f"@{_VARIANTS[script]}" if is_unusual else "")


_COUNT = re.compile(r"nplurals\s*=\s*([1-9])\b")
_FORMULA = re.compile(r"\bplural\s*=([^;]+)")
_NUMBERS_TRIED = 200  # rules look at the last two digits


@dataclass(frozen=True)
class PluralRule:
    text: str  # as the header has it
    count: int
    forms: tuple[int, ...]  # the form of 0, 1, 2…

    @property
    def singular(self) -> int:
        return self.forms[1]

    @property
    def singular_is_for_more(self) -> bool:
        """As in Russian, where 21 takes the form of 1."""
        return self.singular in self.forms[2:]

    def simplest(self) -> "PluralRule":
        """The rule as older catalogues have it, without the forms that CLDR has added for millions and fractions."""
        known = (parse_rule(f"nplurals={count}; plural={formula};") for count, formula in set(PLURALS.values()))
        alike = (rule for rule in known if rule and _grouping(rule.forms) == _grouping(self.forms))
        return min([self, *alike], key=lambda rule: (rule.count, len(rule.text), rule.text))


def _grouping(forms: tuple[int, ...]) -> list[int]:
    return [forms.index(form) for form in forms]


def parse_rule(text: str) -> PluralRule | None:
    """None for a template's blank, or a rule that is broken."""
    count = _COUNT.search(text)
    formula = _FORMULA.search(text)
    if count is None or formula is None:
        return None
    try:
        form_of = gettext.c2py(formula[1].strip())  # it takes arithmetic on n, and nothing else
        return PluralRule(text, int(count[1]), tuple(map(form_of, range(_NUMBERS_TRIED))))
    except (ValueError, ZeroDivisionError):
        return None


def rule_of(language: str) -> PluralRule | None:
    try:
        return parse_rule(get_plural(language.replace("-", "_")).plural_forms) if language else None
    except (UnknownLocaleError, ValueError):
        return rule_of(language.rpartition("-")[0])
