"""English sentences with their translations into a made-up language, for the demo.

The toy language starts with the place and ends on the verb. Adjectives follow their noun and agree with it,
while an owner or a relative clause comes before it. Tense, number and "not" are endings.
"""

import random
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import NamedTuple

from engine.corpora.spec import CorpusSpec, Pair
from engine.files.writing import write_file


class _Phrase(NamedTuple):
    english: str
    toy: str


def _listed(text: str) -> list[_Phrase]:
    return [_Phrase(*entry.split(":")) for entry in text.split()]


_ARTICLES = _listed("the:la a:un")
_NOUNS = _listed("cat:miru dog:bako bird:tsipi fox:renu horse:galo child:nino king:raja cook:supa fish:pesu mouse:kiko")
_ADJECTIVES = _listed("red:roso small:piki old:velo happy:lumi quiet:shano green:verdi tall:alto clever:zafi")
_VERBS = _listed("see:vidak follow:sekak like:amak hear:audak find:trovak feed:nutak call:vokak paint:pintak")
_PLACES = _listed("garden:horto house:domo forest:silva city:urbo")
_RARE_NOUNS = (
    "queen farmer baker sailor doctor teacher pilot painter singer dancer hunter tailor judge poet nurse miner "
    "soldier driver writer student banker barber captain clown giant ghost wizard knight monk pirate robot uncle "
    "aunt cousin friend guest lion tiger bear rabbit goat cow pig duck owl frog snake whale shark spider bee ant "
    "camel zebra monkey donkey eagle parrot turtle otter badger beaver lizard squirrel crow swan seal rat bat hen"
)
_RARE_ADJECTIVES = (
    "blue black white yellow brown grey big young sad loud short slow quick brave shy proud rich poor tired hungry "
    "angry calm kind rude strong weak clean dirty wet thin heavy lazy busy lucky wild gentle polite famous sleepy pale"
)
_RARE_VERBS = (
    "help visit greet thank ask answer warn trust need want love hate fear chase pull lift kick meet know forget "
    "remember admire blame cheer guard heal hide invite join lead obey praise protect rescue scare serve tease wake"
)
_RARE_PLACES = "school castle kitchen market valley desert cave tower harbour meadow village library barn temple"
_IRREGULAR_PLURALS = {"fox": "foxes", "child": "children", "fish": "fish", "mouse": "mice"}


def _with_rare_words(common: list[_Phrase], rare: str, endings: list[str]) -> list[_Phrase]:
    """Each word as many times as it is frequent: as in real text, the n-th is about n times rarer than the first."""
    english = rare.split()
    stems = map("".join, product("bdfgklmnprstvz", "aeiou", "bdgklmnrstvz", endings))
    words = [*common, *map(_Phrase, english, random.Random(rare).sample(list(stems), len(english)))]
    return [word for rank, word in enumerate(words, 1) for _ in range(round(len(words) / rank))]


@dataclass(frozen=True)
class Grammar:
    """The words to draw from, and the chance of each construction."""

    nouns: list[_Phrase]
    adjectives: list[_Phrase]
    verbs: list[_Phrase]
    places: list[_Phrase]
    plural: float = 0
    second_adjective: float = 0
    owner: float = 0
    relative_clause: float = 0
    future: float = 0
    negation: float = 0
    has_an: bool = False  # English then has "an owl", not "a owl"


# A small model masters the first in a hundred steps. It is still learning the second when the demo ends.
PLAIN = Grammar(_NOUNS, _ADJECTIVES, _VERBS, _PLACES)
RICH = Grammar(
    _with_rare_words(_NOUNS, _RARE_NOUNS, ["o", "u", "e"]),
    _with_rare_words(_ADJECTIVES, _RARE_ADJECTIVES, ["o", "i"]),
    _with_rare_words(_VERBS, _RARE_VERBS, ["ak"]),
    _with_rare_words(_PLACES, _RARE_PLACES, ["o", "e"]),
    plural=0.3,
    second_adjective=0.25,
    owner=0.2,
    relative_clause=0.2,
    future=0.25,
    negation=0.2,
    has_an=True,
)


# Its few words are soon learned, so what is left to fail at is a long sentence.
FEW_WORDS = replace(RICH, nouns=_NOUNS, adjectives=_ADJECTIVES, verbs=_VERBS, places=_PLACES)
TOY_PRESETS = {"demo": RICH, "attention": FEW_WORDS}


def write_toy_corpus(folder: Path, preset: str = "demo") -> CorpusSpec:
    """Always the same pairs for a preset, whatever a run's seeds."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{preset}.tsv"
    pairs = toy_pairs(6000, grammar=TOY_PRESETS[preset])
    write_file(path, "".join(f"{source}\t{target}\n" for source, target in pairs).encode())
    return CorpusSpec(files=(path,), languages=("en", "toy"))


def toy_pairs(count: int, seed: int = 0, grammar: Grammar = PLAIN) -> list[Pair]:
    writer = _Writer(random.Random(seed), grammar)
    return [writer.sentence() for _ in range(count)]


@dataclass
class _Writer:
    chance: random.Random
    grammar: Grammar

    def sentence(self) -> Pair:
        is_plural = self._happens(self.grammar.plural)
        subject = self._participant(is_plural)
        predicate = self._predicate(is_plural, nests=True)
        english = f"{subject.english} {predicate.english}"
        toy = f"{subject.toy} {predicate.toy}"
        if self._happens(0.5):
            return english, toy
        place = self._noun_phrase(self.grammar.places, is_plural=False)
        return f"{english} in {place.english}", f"{place.toy} ni {toy}"

    def _happens(self, chance: float) -> bool:
        return chance > 0 and self.chance.random() < chance

    def _predicate(self, is_plural: bool, nests: bool) -> _Phrase:
        verb = self._verb(is_plural)
        are_several = self._happens(self.grammar.plural)
        thing = self._participant(are_several) if nests else self._noun_phrase(self.grammar.nouns, are_several)
        return _Phrase(f"{verb.english} {thing.english}", f"{thing.toy} {verb.toy}")

    def _verb(self, is_plural: bool) -> _Phrase:
        verb = self.chance.choice(self.grammar.verbs)
        is_future = self._happens(self.grammar.future)
        is_negated = self._happens(self.grammar.negation)
        toy = verb.toy + "os" * is_future + "en" * is_plural + "ma" * is_negated
        if is_future:
            return _Phrase(f"will {'not ' * is_negated}{verb.english}", toy)
        if is_negated:
            return _Phrase(f"{'do' if is_plural else 'does'} not {verb.english}", toy)
        return _Phrase(verb.english if is_plural else f"{verb.english}s", toy)

    def _participant(self, is_plural: bool) -> _Phrase:
        head = self._noun_phrase(self.grammar.nouns, is_plural)
        if self._happens(self.grammar.owner):
            owner = self._noun_phrase(self.grammar.nouns, self._happens(self.grammar.plural))
            return _Phrase(f"{head.english} of {owner.english}", f"{owner.toy} no {head.toy}")
        if self._happens(self.grammar.relative_clause):
            clause = self._predicate(is_plural, nests=False)
            return _Phrase(f"{head.english} that {clause.english}", f"{clause.toy} de {head.toy}")
        return head

    def _noun_phrase(self, nouns: list[_Phrase], is_plural: bool) -> _Phrase:
        article = self.chance.choice(_ARTICLES)
        noun = self.chance.choice(nouns)
        adjectives = self._adjectives()
        number = "s" * is_plural
        gender = "ne" * noun.toy.endswith("e")
        name = _IRREGULAR_PLURALS.get(noun.english, f"{noun.english}s") if is_plural else noun.english
        words = [*(each.english for each in adjectives), name]
        english = [self._determiner(article.english, words[0], is_plural), *words]
        toy = [article.toy, noun.toy + number, *(each.toy + gender + number for each in reversed(adjectives))]
        return _Phrase(" ".join(english), " ".join(toy))

    def _determiner(self, article: str, next_word: str, is_plural: bool) -> str:
        if article == "the":
            return article
        if is_plural:
            return "some"
        return "an" if self.grammar.has_an and next_word[0] in "aeiou" else "a"

    def _adjectives(self) -> list[_Phrase]:
        if self._happens(0.4):
            return []
        count = 2 if self._happens(self.grammar.second_adjective) else 1
        return list(dict.fromkeys(self.chance.choice(self.grammar.adjectives) for _ in range(count)))
