"""The data of `learning.py`, and which parts of it are for tuning."""

import random
import re
from collections import Counter, defaultdict
from functools import cache
from itertools import combinations
from typing import NamedTuple

import engine

T5 = "google-t5/t5-small"
TICO_TUNED_ON = 461  # its first three documents
NEWS_TUNED_ON = 150
NEGATION = re.compile(r"nicht|kein(e[mnrs]?)?")
# A word, its usual translation, and another of the same gender. Model-labelled.
TUNING_CORRECTIONS = """car Auto Fahrzeug, dog Hund Köter, house Haus Gebäude, money Geld Kapital, door Tür Pforte,
    restaurant Restaurant Lokal, friend Freund Kumpel, problem Problem Hindernis, hotel Hotel Gasthaus,
    quickly schnell rasch"""
CORRECTIONS = """chair Stuhl Sessel, boy Junge Knabe, girl Mädchen Mädel, room Zimmer Gemach, movie Film Streifen,
    ship Schiff Boot, key Schlüssel Dietrich, bag Tasche Tüte, police Polizei Gendarmerie, story Geschichte Erzählung,
    hospital Krankenhaus Spital, party Party Fete, song Lied Chanson, phone Telefon Handy, water Wasser Nass,
    bed Bett Lager, always immer stets, perhaps vielleicht womöglich"""
# Dice's coefficient, over Tatoeba's pairs, of two words that translate each other, and of two that don't.
TRANSLATES = 0.15
UNRELATED = 0.03


def read(*files):
    return list(engine.read_pairs(engine.CorpusSpec(files=files)))


def tico(data):
    return read(data / "tmx" / "tico19.en-fr.tmx.gz")


def news(data):
    return read(data / "wmt14" / "en-fr.en", data / "wmt14" / "en-fr.fr")


def tatoeba(data):
    return data / "tatoeba" / "en-de.tsv.gz"


def memory_of(pairs, languages):
    memory = engine.Memory()
    for pair in pairs:
        memory.add(*pair, languages)
    return memory


def translated(translator, lines):
    return list(translator.translate_lines(lines, split=False, check=False))


def correction_cases(translator, pairs, rows):
    """For each word three times: a corrected translation, up to five other sentences corrected alike, the new word."""
    chance = random.Random(0)
    for word, usual, wanted in map(str.split, rows.split(",")):
        sources = sorted({source for source, _ in pairs if word in source and re.search(rf"\b{word}\b", source)})
        lines = translated(translator, chance.sample(sources, min(24, len(sources))))
        fixed = [(line.source, re.sub(rf"\b{usual}\b", wanted, line.text)) for line in lines if wanted not in line.text]
        fixed = [pair for pair in fixed if wanted in pair[1]]
        for start in range(min(3, len(fixed) // 2)):
            confirmed, *others = fixed[start::3][:6]
            yield confirmed, others, wanted


def words(text):
    return tuple(re.findall(r"[\w']+", text.lower()))


class MinimalPair(NamedTuple):
    """Two of Tatoeba's sentences that differ in one word or by a negation, and whose translations do too."""

    stored: tuple[str, str]
    source: str
    stored_word: str  # of the stored translation, which none of the other's has. Empty for a negation
    own_word: str

    def has_stored_meaning(self, translation):
        if self.stored_word:
            return self.stored_word in words(translation) and self.own_word not in words(translation)
        return is_negated(translation) == is_negated(self.stored[1])


def is_negated(german):
    return any(map(NEGATION.fullmatch, words(german)))


def minimal_pairs(pairs, count, part):
    """A quarter are negations. No sentence comes twice, and no word five times. The two parts share no sentence."""
    translations = defaultdict(list)
    holders = defaultdict(set), defaultdict(set)
    for row, (source, target) in enumerate(pairs):
        for side, text in zip(holders, (source, target), strict=True):
            for word in words(text):
                side[word].add(row)
        if len(words(source)) >= 5:
            translations[source].append(target)

    @cache
    def dice(english, german):
        ours, theirs = holders[0][english], holders[1][german]
        return 2 * len(ours & theirs) / (len(ours) + len(theirs))

    frames = defaultdict(list)
    for source in translations:
        own = words(source)
        for at in range(len(own)):
            frames[*own[:at], "…", *own[at + 1 :]].append(source)
        affirmed = re.sub(r" (?:do|did)n't| not|(?<!ca)n't|(?<=can)'t", "", source)
        frames[words(affirmed)].append(source)
    chance = random.Random(0)
    candidates = [chance.sample(two, 2) for alike in frames.values() for two in combinations(alike[:8], 2)]
    chance.shuffle(candidates)
    found = {True: [], False: []}
    used = Counter()
    for first, second in candidates:
        if not (used[first] or used[second]) and (pair := _minimal_pair(first, second, translations, dice)):
            telling = list(filter(None, pair[2:]))
            if all(used[word] < 4 for word in telling):
                used.update([first, second, *telling])
                found[not telling].append(pair)
    return found[True][part::2][: count // 4] + found[False][part::2][: count - count // 4]


def _minimal_pair(first, second, translations, dice):
    stored = translations[first][0]
    if len({bool(re.search(r"not\b|n't", each)) for each in (first, second)}) == 2:
        differs = all(is_negated(each) != is_negated(stored) for each in translations[second])
        return MinimalPair((first, stored), second, "", "") if differs else None
    theirs, ours = words(stored), words(translations[second][0])
    changes = [two for two in zip(theirs, ours, strict=False) if two[0] != two[1]]
    if len(theirs) != len(ours) or len(changes) != 1 or len({*words(first)} ^ {*words(second)}) != 2:
        return None
    ((stored_word, own_word),) = changes
    old, new = next(two for two in zip(words(first), words(second), strict=False) if two[0] != two[1])
    are_translations = min(dice(old, stored_word), dice(new, own_word)) >= TRANSLATES
    if not are_translations or max(dice(new, stored_word), dice(old, own_word)) > UNRELATED:  # or they mean the same
        return None
    return MinimalPair((first, stored), second, stored_word, own_word)
