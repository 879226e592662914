"""How a target term is spelled at one place of one sentence."""

import re
from collections.abc import Iterable

from engine.glossary.constraints import Term
from engine.glossary.entries import GlossaryEntry
from engine.glossary.forms import forms_of
from engine.glossary.german import declensions, is_verb
from engine.text.word_lists import word_list

_MOST_FORMS = 3
_HEAD_COMES_LAST = "de", "en", "nl"
_WITH_FORMS = "de", "en", "es", "fr", "it", "nl", "pt"  # a table of endings, and a word list
_GENITIVES = "s", "es"
_WEAK_CASES = "s", "n", "en"
_WEAK_NOUN = re.compile("(?:e|ant|ent|ist)$")
_RARE_FORM = 0.15  # of the term's own frequency. Such a form is more likely another word
_ELISION = re.compile(r"(?:[cdjlmnst]|qu)['’](?=\w)", re.IGNORECASE)


def is_first_word(text: str, start: int) -> bool:
    return not any(map(str.isalnum, text[:start]))


def wording(term: Term, source: str, opens_sentence: bool) -> str:
    """The preferred target as the glossary has it, with a capital where the sentence needs one."""
    entry = term.entries[0]
    if entry.kind == "keep":
        return source[slice(*term.span)]
    return _capitalised(entry.target) if opens_sentence else entry.target


def spellings(term: Term, source: str, opens_sentence: bool, language: str) -> list[str]:
    """Each target, and the commonest other forms of the first, for the model to choose from."""
    if term.entries[0].kind == "keep":
        return [wording(term, source, opens_sentence)]
    targets = [entry.wording for entry in term.entries[:_MOST_FORMS]]
    words = targets[0].split()
    head = len(words) - 1 if language in _HEAD_COMES_LAST else 0
    is_noun = words[head][0].isupper()
    word = words[head]
    if word[1:].islower():
        forms = forms_of(word.lower(), language, is_noun)
        if is_noun and not term.is_plural:
            forms &= {word.lower() + ending for ending in (_WEAK_CASES if _WEAK_NOUN.search(word) else _GENITIVES)}
        for form in _commonest(forms, word.lower(), language, 0 if is_noun or term.is_plural else _RARE_FORM):
            targets.append(" ".join([*words[:head], _capitalised(form) if is_noun else form, *words[head + 1 :]]))
    elif term.is_plural:  # an abbreviation
        targets.append(" ".join([*words[:head], f"{word}s", *words[head + 1 :]]))
    if language == "de" and is_noun and len(words) == 2:
        targets += _declined(words[0], [target.split()[-1] for target in targets if target.split()[:-1] == words[:1]])
    return list(dict.fromkeys(map(_capitalised, targets) if opens_sentence else targets))


def german_verb(entry: GlossaryEntry, language: str) -> str:
    """The target, if it looks like one."""
    target = entry.target
    return target if language == "de" and target.isalpha() and target.islower() and is_verb(target) else ""


def verb_spellings(verb: str, opens_sentence: bool) -> list[str]:
    forms = [verb, *_commonest(forms_of(verb, "de", False), verb, "de", 0)]
    return [_capitalised(form) if opens_sentence else form for form in forms]


def is_worth_showing(term: Term, opens_sentence: bool, language: str) -> bool:
    """A model copies what it is shown, so a plural would lose its number, and a German imperative its pronoun."""
    return not term.is_plural and not (opens_sentence and language == "de" and term.entries[0].target.islower())


def has_forms(language: str) -> bool:
    """Whether `spellings` can offer the language's inflections."""
    return language in _WITH_FORMS


def with_article(elided: str, word: str) -> list[str]:
    """The word after an article that was elided before another, and may now have to be written in full."""
    if not elided or is_elidable(word):
        return [elided + word]
    return [f"{elided[:-1]}{vowel} {word}" for vowel in ("ea" if elided[0] in "lL" else "e")]


def elision_in(word: str, language: str) -> str:
    """The French article that is written in one with the word, as in "l'eau"."""
    found = _ELISION.match(word) if language == "fr" else None
    return found[0] if found else ""


def is_elidable(word: str) -> bool:
    return word[0].lower() in "aeiouàâéèêîïôœ"


def _declined(adjective: str, nouns: list[str]) -> list[str]:
    """`nouns` are one noun's forms. All but the first go with the ending "en", which `declensions` gives first."""
    forms = declensions(adjective)
    return [f"{form} {nouns[0]}" for form in forms] + [f"{form} {noun}" for form in forms[:1] for noun in nouns[1:]]


def _commonest(forms: Iterable[str], word: str, language: str, least_share: float) -> list[str]:
    frequency = word_list(language).frequency
    listed = [form for form in sorted(forms) if form != word and frequency(form) > least_share * frequency(word)]
    return sorted(listed, key=frequency, reverse=True)[:_MOST_FORMS]


def _capitalised(text: str) -> str:
    """With a capital first, unless its first word has one already, as "iPhone" does."""
    return text[0].upper() + text[1:] if text.split()[0].islower() else text
