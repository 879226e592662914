"""What is known of each language's spelling: its letters, and how likely a word is."""

from collections.abc import Mapping
from functools import cache, cached_property, lru_cache
from itertools import islice

_LONGEST_WORD = 48
_SAMPLED_WORDS = 100_000  # show which letters a language has
_SHORTEST_LATER_PART = 3
_LONG_PART = 4
_IN_SIMPLEMMA = {"no": "nb", "bs": "hbs", "hr": "hbs", "sr": "hbs", "fil": "tl"}
# A compound ranks below every word that is listed whole.
_COMPOUND_WEIGHT = 1e-9
# How many letters before and after a letter are compared, from the most telling down.
_CONTEXTS = ((4, 4), (3, 3), (1, 3), (2, 2), (1, 2), (2, 1), (1, 1), (0, 1), (1, 0))
# The letters beyond a to z, the commonest first.
LETTERS = {
    "ca": "àéóèíòçïúü",
    "cs": "íáěéřýčžšůúňťďó",
    "da": "åøæé",
    "de": "üäöß",
    "es": "óíáéñúü",
    "et": "äõüöšž",
    "eu": "ñ",
    "fi": "äöåšž",
    "fr": "éàèêçôîùûâœïëüæÿ",
    "hr": "čšžćđ",
    "hu": "éáöőóíüúű",
    "is": "ðáíþóæöúéý",
    "it": "àèùòìéó",
    "lt": "šėųįžąūčę",
    "lv": "āēīšūņļžķčģ",
    "nl": "ëéïèöü",
    "no": "åøæé",
    "pl": "łęążóśćńź",
    "pt": "ãçéáíóêõúàâô",
    "ro": "ășțîâ",
    "ru": "оеаинтсрвлкмдпуяыьгзбчйхжшюцщэфъё",
    "sk": "áíýčéžšúľťôňďóäĺŕ",
    "sl": "čšž",
    "sv": "äåöé",
    "tr": "ıüşçğö",
}
# Those of names from other languages, the commonest first. A rarer one is no safe guess.
FOREIGN_LETTERS = "éíáñóëïãćčšúžöüäçèřğ"
ONE_LETTER_WORDS = {"fr": "à", "it": "è", "pt": "éà", "is": "áí", "ru": "вияксуоа"}
CAPITALISES_NOUNS = ("de",)
WITH_CEDILLA = str.maketrans("șțȘȚ", "şţŞŢ")
# pyspellchecker has no Romanian. These common words show where each of its letters goes.
ROMANIAN_WORDS = """
și știu știi știe știm știți știa ști știut știri știrile știință științe științific științifică școală școala școli
școlile școlar șef șeful șefii șefa șase șapte șaizeci șaptezeci șaisprezece șaptesprezece șansă șansa șanse șansele
șofer șoferul șoferii șoc șocul șomaj șomajul șomeri ședință ședința șterge ștergeți ștergere ștergerea șters șir șirul
șah șarpe șoarece șosea șoseaua șold șurub șuruburi șablon șantier șampanie
șlefuit șlep șliț șnur șmecher șpagă șuviță șină șuncă ștefan ștampilă șerban șeriful
țară țara țării țări țările țărilor țăran țăranii țărm ține țineți țin ținând ținut ținutul ținem țintă ținta ținte
țigară țigări țigările țigani țesut țesutul țesături țel țelul țeavă țevi țipăt țipa țiței țițeiul țuică țânțar țarul
ăsta ăla ăștia ăia ăstora
în între început înainte înapoi împreună își îți îmi încă însă întotdeauna întrebare închide
când cât câteva până român română românia pământ mâine rând cuvânt sunând vânzare mână pâine sfârșit decât atât
că să dacă după fără către există această două nouă bună vă mă lângă astăzi băiat măsură număr pagină față viață
atenție informații condiții instrucțiuni funcție opțiuni secțiune național națiuni situație poliția piață preț mulți
mulțumesc toți puteți aveți sunteți faceți apăsați conținut conține puțin spațiu siguranță licență garanție protecție
acești aceștia același așa deși totuși oraș orașul ieșire ușă ușor mașină președinte creștere greșit bucurești ești
așteptați fișier fișierul cunoștințe urmează următor păstrați rămâne văzut făcut părinți sănătate hotărâre setări
""".split()  # noqa: SIM905


class WordList:
    def __init__(self, counts: Mapping[str, int], language: str) -> None:
        self._language = language
        self._counts = counts
        self._has_compounds = language in ("de", "nl")
        self._words_with: dict[str, str] = {}
        self._occurrences = lru_cache(maxsize=4096)(self._count_occurrences)

    def frequency(self, word: str) -> float:
        """0 for a word that is neither listed nor made of listed ones."""
        word = _as_listed(word)
        if word in self._counts:
            return self._counts[word]
        return _COMPOUND_WEIGHT * self._as_compound(word, 3) if self._has_compounds else 0

    def words(self) -> list[str]:
        """Sorted. Empty where only a few are known."""
        return sorted(self._counts) if len(self._counts) > len(ROMANIAN_WORDS) else []

    def has(self, word: str) -> bool:
        return self.frequency(word) > 0 or word in lemmas(self._language) or word.lower() in lemmas(self._language)

    def is_compound(self, word: str) -> bool:
        """Of two long words, so that a slip seldom makes one."""
        word = _as_listed(word)
        cuts = range(_LONG_PART, min(len(word), _LONGEST_WORD) - _LONG_PART + 1) if self._has_compounds else ()
        return any(self.frequency(word[:cut].removesuffix("s")) >= 1 <= self.frequency(word[cut:]) for cut in cuts)

    def is_near(self, word: str) -> bool:
        """Whether one slip of the hand turns a listed word into this one."""
        word = _as_listed(word)
        cuts = [(word[:at], word[at:]) for at in range(len(word) + 1)] if len(word) <= _LONGEST_WORD else []
        return any(
            head + middle + rest in self._listed
            for head, tail in cuts
            for middle, rest in (
                ("", tail[1:]),
                (tail[1::-1], tail[2:]),
                *((letter, rest) for letter in self._letters for rest in (tail, tail[1:])),
            )
        )

    @cached_property
    def _listed(self) -> Mapping[str, object]:
        return self._counts if len(self._counts) > len(ROMANIAN_WORDS) else lemmas(self._language)

    @cached_property
    def _letters(self) -> set[str]:
        return set("".join(islice(self._listed, 0, _SAMPLED_WORDS, 20)))

    def _as_compound(self, word: str, most_parts: int) -> int:
        """The frequency of the longest first part that leaves listed words."""
        if most_parts == 1 or len(word) > _LONGEST_WORD:
            return 0
        for cut in range(len(word) - _SHORTEST_LATER_PART, 1, -1):
            count = self._counts.get(word[:cut]) or self._counts.get(word[:cut].removesuffix("s"))
            if count and (word[cut:] in self._counts or self._as_compound(word[cut:], most_parts - 1)):
                return count
        return 0

    def likeliest_letter(self, before: str, letters: list[str], after: str) -> str:
        """The one of `letters` that the most words have among the same neighbours. The first, if none has."""
        if len(letters) == 1:
            return letters[0]
        before = " " + before
        after += " "
        contexts = dict.fromkeys((before[max(0, len(before) - left) :], after[:right]) for left, right in _CONTEXTS)
        for left, right in contexts:
            counts = {letter: self._occurrences(left, letter, right) for letter in letters}
            if any(counts.values()):
                return max(counts, key=counts.__getitem__)
        return letters[0]

    def has_seen(self, before: str, letter: str, after: str) -> bool:
        """Whether any word has `letter` between the same two neighbours."""
        return self._occurrences(before[-1:] or " ", letter, after[:1] or " ") > 0

    def _count_occurrences(self, left: str, letter: str, right: str) -> int:
        return self._containing(letter.lower()).count(_as_listed(left + letter + right))

    def _containing(self, letter: str) -> str:
        if letter not in self._words_with:
            listed = _as_listed(letter)
            self._words_with[letter] = f" {' '.join(word for word in self._counts if listed in word)} "
        return self._words_with[letter]


def _as_listed(text: str) -> str:
    # The French list spells cœur as coeur, and the Romanian one has no cedillas.
    return text.lower().replace("œ", "oe").replace("ş", "ș").replace("ţ", "ț")


@cache
def word_list(language: str) -> WordList:
    """Empty for a language that has none. Loading one takes up to a second."""
    from spellchecker import SpellChecker

    if language in SpellChecker.languages():
        return WordList(SpellChecker(language).word_frequency.dictionary, language)
    words = ROMANIAN_WORDS if language == "ro" else []
    return WordList(dict.fromkeys(words, 1), language)


@cache
def lemmas(language: str) -> Mapping[str, str]:
    """Each form's dictionary form, from simplemma. Empty for a language that it lacks."""
    from simplemma.strategies.dictionaries import LOW_MEMORY_DICTIONARY_FACTORY

    try:
        return LOW_MEMORY_DICTIONARY_FACTORY.get_dictionary(_IN_SIMPLEMMA.get(language, language))
    except ValueError:
        return {}


def lemma_of(word: str, language: str) -> str | None:
    """Also of a compound, or of a word that ends as listed ones do."""
    from simplemma.strategies import DefaultStrategy
    from simplemma.strategies.dictionaries import LOW_MEMORY_DICTIONARY_FACTORY

    strategy = DefaultStrategy(dictionary_factory=LOW_MEMORY_DICTIONARY_FACTORY)
    is_readable = len(word) <= _LONGEST_WORD and lemmas(language)
    return strategy.get_lemma(word, _IN_SIMPLEMMA.get(language, language)) if is_readable else None
