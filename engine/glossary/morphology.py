"""Morphology: all that terms need to know of a language, behind one interface. Lemmas come from simplemma.

A `key` is a word as `folded` makes it: in lower case, and with "ss" for "ß".
"""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import cache, cached_property, lru_cache
from itertools import takewhile

import regex

from engine.text.word_lists import lemma_of, lemmas, word_list

_PASSED_OVER = regex.compile(r"\p{Cf}|(?<=\w)[\-‐‑]")
_SAME = str.maketrans({"’": "'", "ʼ": "'", "œ": "oe", "ş": "ș", "ţ": "ț", "ё": "е"})
_MOST_FORMS = 3
_SHORTEST_INFLECTED = 3
# A word that no dictionary has is taken to be a stem, without the last vowels, and an ending of up to three letters.
_LAST_VOWELS = re.compile("[aeiouyąęáéíóúýäöåăаеиоуыэюяйьіїєαεηιουωάέήίόύώ]{1,2}[sςσ]?$")
_LONGEST_ENDING = 3
_COMPOUNDING = "de", "nl", "af", "sv", "da", "no", "nb", "nn", "is", "fi", "et", "hu"
_INFINITIVES = {
    "de": "(?<=..)(?:en|eln|ern)",
    "nl": "(?<=..)en",
    "fr": "er|ir|re",
    "es": "[aei]r(?:se)?",
    "pt": "[aeio]r",
    "it": "[aei]re",
    "ru": "ть(?:ся)?|ти|чь",
    "uk": "ти(?:ся)?",
    "pl": "ć",
    "tr": "m[ae]k",
}


def plain(word: str) -> str:
    return unicodedata.normalize("NFKC", _PASSED_OVER.sub("", word))


def folded(word: str) -> str:
    """The same for every case and encoding of a word."""
    if word.isascii() and word.isalnum():
        return word.lower()
    return plain(word).casefold().translate(_SAME).replace("i\u0307", "i")


def guessed_stem(key: str) -> str:
    return _LAST_VOWELS.sub("", key)


def capitalised(text: str) -> str:
    """With a capital first, unless its first word has one already, as "iPhone" does."""
    return text[0].upper() + text[1:] if text.split()[0].islower() else text


class Morphology:
    """What holds for any language. A subclass adds what is particular to one."""

    capitalises_nouns = False
    clause_ends = frozenset(".,;:!?")
    polite_pronoun = ""  # that follows an imperative

    def __init__(self, language: str) -> None:
        self.language = language
        self.compounds = language in _COMPOUNDING
        self.lemmas_of = lru_cache(2**15)(self._lemmas_of)

    # Recognising a term.

    def _lemmas_of(self, word: str) -> frozenset[str]:
        """The keys of what a word, as it is typed, may be an inflected form of."""
        key = folded(word)
        if len(key) < _SHORTEST_INFLECTED or not key.isalpha():
            return frozenset()
        typed = plain(word).translate(_SAME)
        spellings = (typed.title(), typed.lower()) if typed.isupper() else (typed, typed.lower())
        found = {folded(lemma) for each in spellings if (lemma := lemma_of(each, self.language))}
        return frozenset({*found, *self._other_lemmas(key, key in found)} - {key})

    def _other_lemmas(self, key: str, is_a_lemma: bool) -> Iterable[str]:
        """A dictionary gives one lemma for a word, and lacks many terms."""
        return () if is_a_lemma else (key.removesuffix("s"), key.removesuffix("es"))

    def allows(self, key: str, target: str, other: "Morphology") -> bool:
        """Whether this form in a source is the term that is to be `target` in the `other` language."""
        return True

    def is_form(self, word: str, term: str) -> bool:
        """Whether a translation's word is a term's word in any form. Both are as they are typed."""
        key, own = folded(word), folded(term)
        if key == own or not self.lemmas_of(word).isdisjoint((own, *self.lemmas_of(term))):
            return True
        stem = guessed_stem(own)
        may_be = len(stem) >= _SHORTEST_INFLECTED and key.startswith(stem) and len(key) <= len(stem) + _LONGEST_ENDING
        return may_be and (key in (own + "s", own + "e", own + "es") or key not in lemmas(self.language))

    def is_fixed(self, key: str) -> bool:
        """Whether a term's word that isn't its last must keep its form."""
        return False

    def is_verb(self, target: str) -> bool:
        """Whether a term looks like one. Of several words, the first or the last tells."""
        words = target.split()
        word = words[-1 if self.compounds else 0]
        return word.islower() and bool(re.search(f"(?:{_INFINITIVES.get(self.language, '(?!)')})$", word))

    # Writing a term.

    @property
    def has_forms(self) -> bool:
        """Whether `spellings` can offer inflections."""
        return bool(self._listed)

    def spellings(self, target: str, is_inflected: bool) -> list[str]:
        """A target's commonest other forms. `is_inflected` is true of the source's term."""
        words = target.split()
        head = len(words) - 1 if self.compounds or self.language == "en" else 0
        word = words[head]
        is_abbreviation = not word[1:].islower()
        forms = [f"{word}s"] * is_inflected if is_abbreviation else self._inflections(word, is_inflected)
        return [" ".join([*words[:head], form, *words[head + 1 :]]) for form in forms]

    def _inflections(self, word: str, is_inflected: bool) -> list[str]:
        key = word.lower()
        stem = key[: max(len(key) - 2, _SHORTEST_INFLECTED)]
        later = (self._listed[at] for at in range(bisect_left(self._listed, stem), len(self._listed)))
        alike = takewhile(lambda form: form.startswith(stem), later)
        return self._commonest((form for form in alike if folded(key) in self.lemmas_of(form)), word, is_inflected)

    @cached_property
    def _listed(self) -> list[str]:
        return word_list(self.language).words()

    def _commonest(self, forms: Iterable[str], word: str, may_be_rare: bool) -> list[str]:
        """A form that is far rarer than the term itself is more likely another word."""
        frequency = word_list(self.language).frequency
        least = 0 if may_be_rare or word[0].isupper() else 0.15 * frequency(word)
        listed = [form for form in sorted(forms) if form != word.lower() and frequency(form) > least]
        best = sorted(listed, key=frequency, reverse=True)[:_MOST_FORMS]
        return list(map(capitalised, best)) if word[0].isupper() else best

    def elision_in(self, word: str) -> str:
        """The article that is written in one with the word, as in "l'eau"."""
        return ""

    def elided(self, article: str, word: str) -> str:
        """The article as it is written in one with this word. Empty if it isn't."""
        return ""

    def after_elision(self, elision: str, word: str) -> list[str]:
        """The word after an article that was elided before another, and may now have to be written in full."""
        return [elision + word]

    # Verbs with a particle, which may stand apart at the clause's end.

    def separable_verb(self, target: str) -> str:
        """The target, if it is a verb of a language that has such."""
        return ""

    def split_verb(self, verb: str) -> tuple[str, str]:
        """Its particle, and the rest. Most verbs have none."""
        return "", verb

    def is_particle(self, word: str) -> bool:
        return False

    def infinitive_words(self, before: str, word: str) -> int:
        """Of how many of these two words, from the last, an infinitive with its marker consists."""
        return 0

    def marked_infinitive(self, verb: str) -> str:
        return verb


class _English(Morphology):
    _IRREGULAR_PLURAL = re.compile("(?:men|children|oxen|feet|teeth|geese|mice|people|a|i|ae)$")
    # They look like plurals, and mostly are words of their own.
    _OWN_WORDS = frozenset(
        """belongings customs earnings electronics goods graphics headquarters lyrics manners odds premises proceedings
        remains riches savings surroundings thanks valuables""".split()  # noqa: SIM905
    )

    def _other_lemmas(self, key: str, is_a_lemma: bool) -> Iterable[str]:
        if is_a_lemma or key.endswith("ss"):
            return ()
        return key.removesuffix("s"), re.sub("(?<=[sxzoh])es$", "", key), re.sub("ves$", "f", key)

    def allows(self, key: str, target: str, other: Morphology) -> bool:
        """One word is a noun, a verb and an adjective here, so the target tells which the entry means."""
        if other.is_verb(target):
            return True
        is_adjective = other.capitalises_nouns and target.islower()
        is_plural = key.endswith("s") or bool(self._IRREGULAR_PLURAL.search(key))
        return is_plural and not is_adjective and key not in self._OWN_WORDS


class _Arabic(Morphology):
    def _other_lemmas(self, key: str, is_a_lemma: bool) -> Iterable[str]:
        return (re.sub("^[وف]?(?:[بك]?ال|لل)(?=...)", "", key),)  # a conjunction, a preposition and the article


class _French(Morphology):
    _OF = frozenset({"de", "du", "des"})

    def is_form(self, word: str, term: str) -> bool:
        return word.lower() in self._OF if term.lower() in self._OF else super().is_form(word, term)

    def elision_in(self, word: str) -> str:
        found = re.match(r"(?:[cdjlmnst]|qu)['’](?=\w)", word, re.IGNORECASE)
        return found[0] if found else ""

    def elided(self, article: str, word: str) -> str:
        return f"{article[0]}'" if article.lower() in ("le", "la", "de") and self._elides(word) else ""

    def after_elision(self, elision: str, word: str) -> list[str]:
        if not elision or self._elides(word):
            return [elision + word]
        return [f"{elision[:-1]}{vowel} {word}" for vowel in ("ea" if elision[0] in "lL" else "e")]

    def _elides(self, word: str) -> bool:
        return word[0].lower() in "aeiouàâéèêîïôœ"


class _German(Morphology):
    """Its forms are made by rule too, since a forced term needs those that begin otherwise: "Häuser", "geschützt"."""

    capitalises_nouns = True
    clause_ends = Morphology.clause_ends | {"und", "oder"}
    polite_pronoun = "Sie"

    def _other_lemmas(self, key: str, is_a_lemma: bool) -> Iterable[str]:
        return () if is_a_lemma else (key.removesuffix(ending) for ending in ("s", "es", "n", "en", "e"))

    def is_form(self, word: str, term: str) -> bool:
        return folded(word) in _german_forms(folded(term), term[0].isupper()) or folded(term) in self.lemmas_of(word)

    def is_fixed(self, key: str) -> bool:
        return key.endswith("en")  # the term fixes its case: "mittleren Alters"

    def spellings(self, target: str, is_inflected: bool) -> list[str]:
        """An adjective with an ending, as in "rote Karte", is declined. The noun's other forms go with "en"."""
        others = super().spellings(target, is_inflected)
        if not (found := re.fullmatch(r"(\S{3,})e[rs]? ([A-ZÄÖÜ]\S*)", target)):
            return others
        declined = [f"{found[1]}{ending} {found[2]}" for ending in ("en", "e", "er", "es")]
        return [*others, *declined, *(f"{found[1]}en {other.split()[-1]}" for other in others)]

    def _inflections(self, word: str, is_inflected: bool) -> list[str]:
        key = word.lower()
        forms = _german_forms(key, word[0].isupper())
        if word[0].isupper() and not is_inflected:  # the singular's cases
            is_weak = key.endswith(("e", "ant", "ent", "ist"))
            forms &= {key + ending for ending in (("s", "n", "en") if is_weak else ("s", "es"))}
        return self._commonest(forms, word, is_inflected)

    def separable_verb(self, target: str) -> str:
        return target if target.isalpha() and target.islower() and _is_infinitive(target) else ""

    def split_verb(self, verb: str) -> tuple[str, str]:
        return _split_verb(verb)

    def is_particle(self, word: str) -> bool:
        return bool(_PARTICLE.fullmatch(word))

    def infinitive_words(self, before: str, word: str) -> int:
        if not self.separable_verb(word):
            return 0
        particle, rest = _split_verb(word)
        return 2 if before == "zu" else int(bool(particle) and rest.startswith("zu") and _is_infinitive(rest[2:]))

    def marked_infinitive(self, verb: str) -> str:
        particle, rest = _split_verb(verb)
        return f"{particle}zu{rest}" if particle else f"zu {rest}"


@cache
def morphology_of(language: str) -> Morphology:
    """A language that isn't known is taken for English."""
    particular = {"en": _English, "ar": _Arabic, "fr": _French, "de": _German}
    return particular.get(language or "en", Morphology)(language or "en")


# German's forms.

_NOUN_ENDINGS = "e", "en", "n", "s", "es", "er", "ern", "ns"
_ADJECTIVE_ENDINGS = "", "e", "em", "en", "er", "es"
_FOREIGN_PLURALS = {"um": "en a", "us": "en i", "a": "en", "o": "en", "in": "innen", "is": "isse issen isses en"}
_VERB_ENDINGS = "", "e", "st", "est", "t", "et", "te", "ete", "ten", "eten"
_LAST_BACK_VOWEL = re.compile("(au|(?<![aeä])[aou])(?=[^aeiouäöü]+(?:e[lrn])?$|$)")
_UMLAUTS = {"a": "ä", "o": "ö", "u": "ü", "au": "äu"}
_PARTICLE = re.compile(
    "zurück|zusammen|weiter|heraus|herunter|hinzu|statt|teil|fest|fort|frei|hoch|nach|durch|dar|auf|aus|bei|ein|mit|vor"
    "|weg|her|hin|los|ab|an|um|zu"
)
# The infinitive; the changed stems of the present and the past; the participle without "ge".
_STRONG_VERBS = """
    beginnen:begann:begonnen biegen:bog:bogen bieten:bot:boten binden:band:bunden bitten:bat:beten bleiben:blieb:blieben
    blasen:bläs,blies:blasen brechen:brich,brach:brochen brennen:brann:brannt bringen:brach:bracht denken:dach:dacht
    dürfen:darf,durf:durft empfehlen:empfiehl,empfahl:empfohlen essen:iss,ass:gessen fahren:fähr,fuhr:fahren
    fallen:fäll,fiel:fallen fangen:fäng,fing:fangen finden:fand:funden fliegen:flog:flogen fliehen:floh:flohen
    fliessen:floss:flossen geben:gib,gab:geben gehen:ging:gangen gelten:gilt,galt:golten geniessen:genoss:genossen
    gewinnen:gewann:gewonnen giessen:goss:gossen gleichen:glich:glichen greifen:griff:griffen haben:ha,hat:habt
    halten:hält,hielt:halten heben:hob:hoben heissen:hiess:heissen helfen:hilf,half:holfen kennen:kann:kannt
    kommen:kam:kommen können:kann,konn:konnt laden:läd,lud:laden lassen:läss,liess:lassen laufen:läuf,lief:laufen
    leiden:litt:litten lesen:lies,las:lesen liegen:lag:legen meiden:mied:mieden messen:miss,mass:messen
    müssen:muss:musst nehmen:nimm,nahm:nommen nennen:nann:nannt raten:rät,riet:raten reissen:riss:rissen
    rufen:rief:rufen scheiden:schied:schieden scheinen:schien:schienen schieben:schob:schoben schiessen:schoss:schossen
    schlafen:schläf,schlief:schlafen schlagen:schläg,schlug:schlagen schliessen:schloss:schlossen
    schneiden:schnitt:schnitten schreiben:schrieb:schrieben schwimmen:schwamm:schwommen sehen:sieh,sah:sehen
    senden:sand:sandt singen:sang:sungen sinken:sank:sunken sitzen:sass:sessen sprechen:sprich,sprach:sprochen
    springen:sprang:sprungen stehen:stand:standen steigen:stieg:stiegen sterben:stirb,starb:storben
    stossen:stöss,stiess:stossen tragen:träg,trug:tragen treffen:triff,traf:troffen treiben:trieb:trieben
    treten:tritt,trat:treten trinken:trank:trunken vergessen:vergiss,vergass:vergessen verlieren:verlor:verloren
    wachsen:wächs,wuchs:wachsen waschen:wäsch,wusch:waschen weisen:wies:wiesen wenden:wand:wandt
    werden:wird,wir,wurd,würd:worden werfen:wirf,warf:worfen wissen:weiss,wuss:wusst ziehen:zog:zogen
    zwingen:zwang:zwungen
"""
_STRONG = {verb: (stems.split(","), done) for verb, stems, done in (each.split(":") for each in _STRONG_VERBS.split())}


@lru_cache(maxsize=8192)
def _german_forms(key: str, is_noun: bool) -> frozenset[str]:
    """More than the word really has: only those that a model or a person writes are ever met."""
    if len(key) < _SHORTEST_INFLECTED - is_noun or not key[-1].isalpha():
        return frozenset([key])
    forms = {key, *_adjective(key, is_noun), *(_noun(key) if is_noun else ())}
    if not is_noun and _is_infinitive(key):
        particle, verb = _split_verb(key)
        forms |= {particle + form for form in (*_verb(verb), "zu" * bool(particle) + verb)}
    return frozenset(forms)


def _is_infinitive(key: str) -> bool:
    return key.endswith(("en", "eln", "ern")) and len(key) > 4


def _split_verb(key: str) -> tuple[str, str]:
    found = _PARTICLE.match(key)
    return (found[0], key[found.end() :]) if found and _is_infinitive(key[found.end() :]) else ("", key)


def _noun(key: str) -> Iterator[str]:
    yield from (key + ending for ending in _NOUN_ENDINGS if ending[0] != "e" or key[-1] != "e")
    mutated = _with_umlaut(key)
    endings = ("", "n") if key.endswith(("el", "er", "en")) else ("e", "en", "er", "ern")
    yield from (mutated + ending for ending in endings)
    for end, plurals in _FOREIGN_PLURALS.items():
        if key.endswith(end) and len(key) > 4:
            yield from (key.removesuffix(end) + plural for plural in plurals.split())


def _adjective(key: str, is_noun: bool) -> Iterator[str]:
    """A term may have one with an ending already, as "rote Karte" and "Reisender" do."""
    if declined := re.fullmatch("(.{3,}(?:end|t|ig|ch))e[mnrs]?" if is_noun else "(.{3,})e[mrs]?", key):
        yield from (declined[1] + ending for ending in _ADJECTIVE_ENDINGS[1:])
    if not is_noun:
        stems = {key, re.sub("e([lr])$", r"\1", key)}
        if not _is_infinitive(key):
            stems |= {stem + degree for stem in (*stems, _with_umlaut(key)) for degree in ("er", "st", "est")}
        yield from (stem + ending for stem in stems for ending in _ADJECTIVE_ENDINGS)


def _verb(key: str) -> Iterator[str]:
    stem = key[:-2] if key.endswith("en") else key[:-1]
    yield key
    yield from (stem + ending for ending in _VERB_ENDINGS)
    participles = [stem + "t", stem + "et"]
    for base, (stems, done) in _STRONG.items():
        if key.endswith(base):
            front = key.removesuffix(base)
            yield from (front + other + ending for other in stems for ending in (*_VERB_ENDINGS, "en"))
            participles.append(front + done)
    for participle in (key + "d", *participles, *("ge" + each for each in participles)):
        yield from (participle + ending for ending in _ADJECTIVE_ENDINGS)


def _with_umlaut(key: str) -> str:
    return _LAST_BACK_VOWEL.sub(lambda vowel: _UMLAUTS[vowel[0]], key)
