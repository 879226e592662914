"""The forms that a word of a target term may take. Words are folded keys, as `units.py` makes them."""

import re
from collections.abc import Iterator
from functools import lru_cache

from engine.glossary.german import german_forms

_SHORTEST_STEM = 2
_SHORTEST_INFLECTED = 3

# A word's end, and what may stand in its place. A dash is nothing.
_ENDINGS = {
    "en": "-:s,es,ed,ing e:ed,ing y:ies,ied f:ves fe:ves man:men is:es child:children foot:feet tooth:teeth",
    "fr": """-:s,e,es u:ux al:aux ail:aux eux:euse,euses eur:euse,euses teur:trice,trices f:ve,ves l:lle,lles
        n:nne,nnes c:que,ques,che,ches er:ère,ères,e,es,ent,ons,ez,é,ée,és,ées,ant,ait,aient,era,eront,erait
        ir:i,ie,is,ies,it,issent,issons,issez,issant,issait,ira,iront re:-,s,ent,ons,ez,u,ue,us,ues,ant,ait,ra,ront""",
    "ro": """-:ul,ului,i,ii,ilor,e,ele,elor,uri,urile,urilor,ă,a,ei,le,lui,lor,l ă:a,e,ei,ele,elor,i,ii,ile,ilor
        e:ea,i,ii,ile,ilor,a u:e,i,ii,ele,elor,ilor t:ți,ții,ților s:și,șii d:zi,zii or:oare,oarele,oarelor
        a:ă,at,ată,ate,ează,ați,ăm i:it,ită,ite,ește,esc,iți""",
    "es": """-:s,es z:ces ón:ones o:a,as or:ora,oras ar:a,an,o,e,en,amos,ado,ada,ados,adas,ando,ó,aron,ará
        er:e,en,o,a,an,emos,ido,ida,idos,idas,iendo,ió,ieron ir:e,en,o,a,an,imos,ido,ida,idos,idas,iendo,ió,ieron""",
    "pt": """-:s,es ão:ões,ães l:is m:ns o:a,as ar:a,am,o,e,em,ado,ada,ados,adas,ando,ou
        er:e,em,a,ido,ida,idos,idas,endo,eu ir:e,em,a,ido,ida,idos,idas,indo,iu""",
    "it": """o:i,a,e,hi,he io:i a:e,he,i e:i are:a,ano,o,i,ate,ato,ata,ati,ando
        ere:e,ono,o,i,ete,uto,uta,endo ire:e,ono,isce,iscono,ite,ito,ita,iti,endo""",
    "nl": "-:s,e,en f:ven s:zen,sen k:kken l:llen m:mmen n:nnen p:ppen t:tten heid:heden en:-,t,te,de,ten,den",
}
# In a language with no table, an ending takes the place of the last vowels and has up to this many letters.
_LAST_VOWELS = re.compile("[aeiouyąęáéíóúýäöåаеиоуыэюяйьіїєαεηιουωάέήίόύώ]{1,2}[sςσ]?$")
_LONGEST_ENDING = 3
_SHORTEST_GUESSED_STEM = 3


@lru_cache(maxsize=8192)
def forms_of(key: str, language: str, is_capitalised: bool) -> frozenset[str]:
    """More than the word really has: only those that a model or a person writes are ever met."""
    if len(key) < _SHORTEST_INFLECTED - is_capitalised or not key[-1].isalpha():
        return frozenset([key])
    others = german_forms(key, is_capitalised) if language == "de" else _by_table(key, language)
    return frozenset([key, *others])


def is_form_of(word: str, key: str, language: str, is_capitalised: bool) -> bool:
    if language == "de" or language in _ENDINGS:
        return word in forms_of(key, language, is_capitalised)
    stem = guessed_stem(key)
    is_inflected = len(stem) >= _SHORTEST_GUESSED_STEM and word.startswith(stem)
    return word == key or (is_inflected and len(word) <= len(stem) + _LONGEST_ENDING)


def guessed_stem(key: str) -> str:
    return _LAST_VOWELS.sub("", key)


def _by_table(key: str, language: str) -> Iterator[str]:
    for rule in _ENDINGS.get(language, "").split():
        end, endings = rule.replace("-", "").split(":")
        if key.endswith(end) and len(key) - len(end) >= _SHORTEST_STEM * (len(end) < 4):
            yield from (key.removesuffix(end) + ending for ending in endings.split(","))
