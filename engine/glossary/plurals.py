"""The singulars that a word of a source may be the plural of."""

import re
from functools import cache

_SHORTEST_SINGULAR = 2
_NO_UMLAUTS = str.maketrans("äöü", "aou")

# Each rule is a pattern for the plural's end, and what the singular has in its place.
_RULES = {
    "en": """(?<!s)s> (?<=[sxzo])es> (?<=[cs]h)es> zzes>z ies>y (?<=[lraoe])ves>f (?<=i)ves>fe men>man
        children>child feet>foot teeth>tooth geese>goose mice>mouse ^people>person ^oxen>ox
        (?<=ys|es|os|is)es>is (?<=ind|ert|cod)ices>ex (?<=atr|end|hel)ices>ix
        (?<=omen|teri)a>on (?<=teri|medi|ectr|axim|inim|icul)a>um (?<=ul|eb|nn|rv|br)ae>a
        (?<=radi|ucle|imul|fung|cact|onch|cill)i>us""",
    "de": """(?<=...)e> (?<=...)n> (?<=...)en> (?<=...)ern?> (?<=..)s> (?<=is)sen?> (?<=in)nen>
        (?<=...)en>um (?<=...)en>a (?<=er|el|en)>""",
    "fr": "s> (?<=u)x> aux>al aux>ail",
    "es": "s> es> ces>z ones>ón",
    "pt": "s> es> ões>ão ães>ão is>l ns>m",
    "it": "i>o i>e e>a i>io hi>o he>a",
    "nl": "s> en> ven>f zen>s kken>k llen>l mmen>m nnen>n ppen>p ssen>s tten>t heden>heid",
    "ro": "i> e> uri> e>ă i>ă i>e le> ul> ului> ilor> elor> urile> ile> ele> a>ă",
    "ru": "[ыи]> [ыи]>а и>я и>ь и>й а>о я>е",
}
_ANY_OTHER = "s> es>"
# They end as plurals do, and are none.
_NOT_PLURAL = {"en": frozenset("news its has was his this does as is us yes means thus lens perhaps".split())}  # noqa: SIM905


def singulars(key: str, language: str) -> set[str]:
    if key in _NOT_PLURAL.get(language or "en", ()):
        return set()
    found = {key[: end.start()] + singular for plural, singular in _rules(language) if (end := plural.search(key))}
    if language == "de":
        found |= {word.translate(_NO_UMLAUTS) for word in found}
    return {word for word in found if len(word) >= _SHORTEST_SINGULAR and word != key}


@cache
def _rules(language: str) -> list[tuple[re.Pattern[str], str]]:
    rules = (rule.rpartition(">") for rule in _RULES.get(language or "en", _ANY_OTHER).split())
    return [(re.compile(f"{plural}$"), singular) for plural, _, singular in rules]
