"""Languages, however people spell them: de, de-DE, de_DE, deu, German, Deutsch."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import TYPE_CHECKING

from engine.system.errors import SettingError

if TYPE_CHECKING:
    from langcodes import Language

# Languages of the catalogue's models that Unicode's locale data has no name for.
_NOT_IN_CLDR = {
    "acm": "Mesopotamian Arabic",
    "acq": "Southern Yemeni Arabic",
    "ajp": "South Levantine Arabic",
    "apc": "North Levantine Arabic",
    "azb": "South Azerbaijani",
    "cjk": "Chokwe",
    "guw": "Gun",
    "hne": "Chhattisgarhi",
    "iso": "Isoko",
    "kbp": "Kabiye",
    "kqn": "Kaonde",
    "kwn": "Kwangali",
    "kwy": "San Salvador Kongo",
    "lue": "Luvale",
    "nyk": "Nyaneka",
    "rnd": "Ruund",
    "taq": "Tamasheq",
    "tdt": "Tetun Dili",
    "tll": "Tetela",
    "toi": "Tonga of Zambia",
    "tzo": "Tzotzil",
    "wls": "Wallisian",
    "yua": "Yucatec Maya",
    "zne": "Zande",
}

# Models' own codes. OPUS-MT made one up, and NLLB names the largest language of three groups in the group's place.
_OWN_CODES = {"pob": "pt-BR", "pbt": "ps", "quy": "qu", "fuv": "ff"}
_NORWEGIAN = {"no", "nb"}  # models name it either way, and mean Bokmål
_IN_TWO_SCRIPTS = {"zh", "sr"}  # so commonly that a tag should say which


@cache
def language_code(name: str) -> str:
    """The shortest code of the language that a tag or an English name stands for. Empty if there is none."""
    import langcodes  # it and babel's tables are slow to load, and most commands never ask

    name = _standard(name)
    try:
        tagged = langcodes.Language.get(name).prefer_macrolanguage().language or ""
    except langcodes.LanguageTagError:
        tagged = ""
    if tagged in _english_names():
        return tagged
    named = (code for code, english in _english_names().items() if english.casefold() == name.casefold())
    return next(named, tagged if len(tagged) <= 3 else "").partition("_")[0]


@cache
def language_tag(language: str) -> str:
    """A model's name for a language (deu_Latn, pob, German) as a document spells it: de, pt-BR."""
    code = language_code(language)
    _, *variety = _standard(language).split("-")
    if code not in _IN_TWO_SCRIPTS and [each.title() for each in variety] == [_script(code)]:
        return code
    return code and "-".join(
        [code, *(each.upper() if len(each) == 2 else each.title() if len(each) == 4 else each for each in variety)]
    )


def _standard(name: str) -> str:
    first, *rest = name.strip().replace("_", "-").split("-")
    return "-".join([_OWN_CODES.get(first.lower(), first), *rest]).replace("-Hang", "-Kore")  # Hangul is Korean's


def known_tag(language: str) -> str:
    """Like `language_tag`, but refuses what is no language."""
    if not language_code(language):
        raise SettingError(f"{language!r} is no language that Beamscope knows. Give a code, such as fr or pt-BR.")
    return language_tag(language)


def english_name(language: str) -> str:
    """`language` itself, if it is unknown."""
    return _english_names().get(language_code(language), language)


def variety_name(language: str) -> str:
    """With its script and region, if it has them: Portuguese (Brazil), Chinese (Traditional, Taiwan)."""
    from babel import Locale

    parts, script = parts_of(language), _script(language)
    is_told = parts.script or script != _script(language_code(language))
    english = Locale("en")
    details = [english.scripts.get(script) if is_told else None, english.territories.get(parts.territory)]
    said = ", ".join(filter(None, details))
    return english_name(language) + (f" ({said})" if said else "")


def is_one_language(name: str) -> bool:
    """Not so OPUS-MT's groups: mul, roa, ROMANCE, fr+es."""
    return language_code(name) in _english_names().keys() - {"mul", "und"}


def same_language(one: str, other: str) -> bool:
    """Whatever their varieties."""
    codes = {language_code(one), language_code(other)}
    return codes == _NORWEGIAN or (len(codes) == 1 and "" not in codes)


def label_fits(label: str, language: str) -> bool:
    """Whether a file's label may stay. pt-PT fits pt, which says less, but not pt-BR. Any label fits no language."""
    if not language:
        return True
    if not same_language(label, language):
        return False
    own, wanted = (parts_of(each) for each in (label, language))
    if wanted.maximize().script != own.maximize().script:
        return False
    return not (own.territory and wanted.territory) or own.territory == wanted.territory


def parts_of(language: str) -> "Language":
    """A variety that only one model knows, as in pt-formal, is left out."""
    return _parts(language_tag(language))


def is_written_by(wanted: str, offered: Iterable[str]) -> bool:
    """Whether one of `offered` is that language, and in the script that `wanted` asks for, if it asks for one."""
    alike = (each for each in offered if same_language(wanted, each))
    is_particular = "-" in _standard(wanted)
    return any(not is_particular or _script(each) == _script(wanted) for each in alike)


def pick_language(wanted: str, offered: Iterable[str]) -> str | None:
    """The one of `offered` that `wanted` means: as it is spelled, else the closest kind of the same language."""
    offered = list(offered)
    for language in offered:
        if language.casefold() == wanted.casefold():
            return language
    if alike := [language for language in offered if same_language(wanted, language)]:
        return min(alike, key=lambda language: _distance(wanted, language))
    return next((language for language in offered if _own_name(language) == wanted.strip().casefold()), None)


def matching_languages(typed: str, names: Mapping[str, str]) -> list[str]:
    """The codes in `names` that a search finds: what it names exactly, then names that start with it, then the rest."""
    wanted = typed.strip().casefold()
    found = [code for code, name in names.items() if wanted in name.casefold() or wanted == code.casefold()]
    if not found and (own := pick_language(wanted, names)):
        return [own]

    def rank(code: str) -> tuple[bool, bool]:
        name = names[code].casefold()
        return wanted not in (name, code.casefold()), not name.startswith(wanted)

    return sorted(found, key=rank)


def _distance(wanted: str, offered: str) -> tuple[bool | int, ...]:
    """The script counts most. Then comes the same region, or none, before another.

    Of OPUS-MT's cmn and cmn_Hans, the one with its script had nearly all the training.
    """
    import langcodes

    asked, own = _parts(wanted), _parts(offered)
    other_region = own.territory != asked.territory
    return (
        _script(wanted) != _script(offered),
        other_region and bool(own.territory),
        other_region,
        language_code(wanted) != language_code(offered),
        langcodes.tag_distance(asked, own),
        "-" not in _standard(offered),
    )


@cache
def _parts(language: str) -> "Language":
    """Unlike `parts_of`, it keeps a script that is named though it is the usual one."""
    import langcodes

    code = language_code(language)
    tag = "-".join([code, *_standard(language).split("-")[1:]])
    return langcodes.Language.get(tag if langcodes.tag_is_valid(tag) else code or "und")


def _script(language: str) -> str:
    """The one that it names, or else the usual one: Hant for zh-TW."""
    return _parts(language).maximize().script or ""


@cache
def _english_names() -> dict[str, str]:
    from babel import Locale

    return _NOT_IN_CLDR | dict(Locale("en").languages)


def _own_name(language: str) -> str | None:
    from babel import Locale, localedata

    code = language_code(language)
    return (Locale(code).language_name or "").casefold() if code and localedata.exists(code) else None
