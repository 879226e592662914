"""From a row to the question that the Why tab would ask of it."""

from dataclasses import replace

from engine.inspection.why.question import Question
from engine.search.options import SearchOptions
from engine.studies.cases import Case
from engine.system.errors import InputError
from engine.text.tokens import Tokens, shared_start
from engine.tokenizers.tokenizer import UNKNOWN
from engine.translation.explaining import Why
from engine.translation.inspecting import read_pair
from engine.translation.translator import Translator

_WORDS_OF_A_SENTENCE = 4


def question_of(case: Case, translator: Translator, options: SearchOptions) -> Question:
    """A row whose figure would be that of an unknown piece is refused."""
    if case.word or not case.rival:
        why = Why(translator, case.source, case.target or None, case.word or None, case.rival, options)
        if case.word:
            _require_spelling(translator, why.topic.word_text, why.topic.target, why.topic.positions)
        if rival := why.topic.rival:
            _require_spelling(translator, rival.text, rival, range(len(rival)))
            _require_parting(why.topic.target.ids[why.topic.positions.start : why.topic.positions.stop], rival.ids)
        return why.question
    if len(case.rival.split()) == 1 and len(case.target.split()) >= _WORDS_OF_A_SENTENCE:
        raise InputError("The rival is a single word. Give a whole translation, or say which it replaces under “word”.")
    prepared, pair = read_pair(translator, case.source, case.target, options)
    target = pair.target
    rival = read_pair(translator, prepared, case.rival, options)[1].target
    if rival.ids == target.ids:
        raise InputError(f"{translator.name} spells the rival just as it spells the target.")
    start, shared_end = shared_ends(target, rival)
    for tokens in (target, rival):
        _require_spelling(translator, tokens.text, tokens, range(start, len(tokens) - shared_end))
    # What both start with cancels out, so the margin of the rest is that of the whole sentences.
    rest = replace(rival, ids=rival.ids[start:], pieces=rival.pieces[start:], spans=rival.spans[start:])
    return Question.of(pair, translator.direction.tokenizer, range(start, len(target)), rest, options.heads_off)


def shared_ends(first: Tokens, second: Tokens) -> tuple[int, int]:
    """How many tokens both start with, and how many of the others both end with."""
    start = shared_start(first.ids, second.ids)
    return start, shared_start(first.ids[start:][::-1], second.ids[start:][::-1])


def _require_parting(word: tuple[int, ...], rival: tuple[int, ...]) -> None:
    if shared_start(word, rival) == min(len(word), len(rival)):
        raise InputError(
            "One of the word and its rival starts with all the other's pieces, so the shorter would always win. "
            "Add the next word to both."
        )


def _require_spelling(translator: Translator, text: str, tokens: Tokens, positions: range) -> None:
    if any(tokens.pieces[position] == UNKNOWN for position in positions):
        raise InputError(f"{translator.name} can't spell “{text}”: it would be scored with {UNKNOWN}.")
