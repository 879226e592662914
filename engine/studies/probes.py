"""What one row gives to a contrastive study (Sennrich, 2017), a head ablation, a pattern or a patching."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from engine.inspection.heads import rank_by_pattern
from engine.inspection.why.ablation import ablate_heads
from engine.inspection.why.answers import Cell
from engine.inspection.why.patching import patch_each, patch_spans
from engine.inspection.why.question import Question, margin
from engine.models.config import NO_ATTENTION, Head, Kind
from engine.search.options import SearchOptions
from engine.studies.cases import Case
from engine.studies.study import (
    ACCURACY,
    BITS,
    DIFFERENCE,
    FALL,
    LOG_P,
    MARGIN,
    SHARE,
    TOKEN_PARTS,
    WEIGHT,
    GridCell,
    Measure,
    Observation,
    Study,
    of_head,
)
from engine.system.errors import InputError, ModelError
from engine.system.progress import Progress
from engine.text.tokens import Tokens, shared_start
from engine.tokenizers.base import UNKNOWN
from engine.translation.inspection import Why, inspect, positions_of, read_pair
from engine.translation.translator import Translator

Observations = dict[Measure, Observation]
_WORDS_OF_A_SENTENCE = 4


@dataclass(frozen=True)
class StudySetup:
    translator: Translator
    study: Study
    options: SearchOptions


class Probed(NamedTuple):
    observations: Observations
    translation: str  # the model's own, for a row with no target


Probe = Callable[[StudySetup, Case, Progress], Probed]


def contrast(setup: StudySetup, case: Case, progress: Progress) -> Probed:
    question = question_of(case, setup.translator, setup.options)
    return Probed(_of_the_whole(case, margin(question)), "")


def heads(setup: StudySetup, case: Case, progress: Progress) -> Probed:
    question = question_of(case, setup.translator, setup.options)
    found = ablate_heads(question, progress)
    falls = {of_head(head, FALL): Observation(fall) for head, fall in found.effects.items()}
    return Probed(_of_the_whole(case, found.margin) | falls, _own(case, question.topic.target))


def pattern(setup: StudySetup, case: Case, progress: Progress) -> Probed:
    translator = setup.translator
    target = case.target if translator.card.translates else ""  # an encoder would take it for a second sentence
    attention = inspect(translator, case.source, target or None, setup.options)
    if not attention.weights:
        raise ModelError(NO_ATTENTION)
    unit = BITS if setup.study.pattern == "entropy" else WEIGHT
    observations = {
        of_head(head, unit): Observation(value)
        for kind in attention.weights
        for head, value in rank_by_pattern(attention, kind, setup.study.pattern).items()
    }
    return Probed(observations, _own(case, attention.target.tokens) if attention.target else "")


def patch(setup: StudySetup, case: Case, progress: Progress) -> Probed:
    """A row weighs as much as its two sources differ: the share of a tiny difference is mostly noise."""
    question = question_of(case, setup.translator, setup.options)
    other = read_pair(setup.translator, case.other, "", setup.options)[0].tokens
    is_by_head = setup.study.by == "head"
    if is_by_head:
        found = patch_each(question, other, "head", progress)
    else:
        found = patch_spans(question, other, _spans(question, other), progress)
    difference = found.margin - found.other_margin
    observations = _of_the_whole(case, found.margin) | {Measure("difference", DIFFERENCE): Observation(difference)}
    for cell in found.changes:
        measure = of_head(Head(*cell[1:]), SHARE) if is_by_head else _of_span(cell)
        observations[measure] = Observation(found.share(cell), abs(difference))
    return Probed(observations, _own(case, question.topic.target))


def _spans(question: Question, other: Tokens) -> dict[Kind, tuple[range, ...]]:
    """`TOKEN_PARTS` on each side. Unlike positions, they mean the same in every sentence."""
    topic = question.topic
    first, shared_end = _shared_ends(topic.source, other)
    last = len(topic.source) - shared_end
    word = topic.positions.start
    end = max(len(branch.target) for branch in question.branches)
    return {
        "encoder": (range(first), range(first, last), range(last, len(topic.source))),
        "decoder": (range(word), range(word, word + 1), range(word + 1, end)),
    }


def _of_span(cell: Cell) -> Measure:
    return Measure(f"{cell.kind}:{cell.layer}:{TOKEN_PARTS[cell.number]}", SHARE, GridCell(*cell[1:]))


def _of_the_whole(case: Case, value: float) -> Observations:
    if not case.rival:
        return {Measure("log P", LOG_P): Observation(value)}
    return {
        Measure(unit.name + group, unit): Observation(value)
        for unit in (ACCURACY, MARGIN)
        for group in ("", *([f": {case.group}"] if case.group else []))
    }


def _own(case: Case, target: Tokens) -> str:
    return "" if case.target else target.text


def question_of(case: Case, translator: Translator, options: SearchOptions) -> Question:
    """A row whose figure would be that of an unknown piece is refused."""
    if case.word or not case.rival:
        why = Why(translator, case.source, case.target or None, case.word or None, case.rival, options)
        if case.word:
            if len(positions_of(why.topic.target, case.word)) > 1:
                raise InputError(f"The target has “{case.word}” more than once. Add a neighbour to it and its rival.")
            _require_spelling(translator, why.topic.word_text, why.topic.target, why.topic.positions)
        if foil := why.topic.foil:
            _require_spelling(translator, foil.text, foil, range(len(foil)))
            _require_parting(why.topic.target.ids[why.topic.positions.start : why.topic.positions.stop], foil.ids)
        return why.question
    if len(case.rival.split()) == 1 and len(case.target.split()) >= _WORDS_OF_A_SENTENCE:
        raise InputError("The rival is a single word. Give a whole translation, or say which it replaces under “word”.")
    prepared, pair = read_pair(translator, case.source, case.target, options)
    target = pair.target
    foil = read_pair(translator, prepared, case.rival, options)[1].target
    if foil.ids == target.ids:
        raise InputError(f"{translator.name} spells the rival just as it spells the target.")
    start, shared_end = _shared_ends(target, foil)
    for tokens in (target, foil):
        _require_spelling(translator, tokens.text, tokens, range(start, len(tokens) - shared_end))
    # What both start with cancels out, so the margin of the rest is that of the whole sentences.
    rest = replace(foil, ids=foil.ids[start:], pieces=foil.pieces[start:], spans=foil.spans[start:])
    return Question.of(pair, translator.direction.tokenizer, range(start, len(target)), rest, options.heads_off)


def _shared_ends(first: Tokens, second: Tokens) -> tuple[int, int]:
    """How many tokens both start with, and how many of the others both end with."""
    start = shared_start(first.ids, second.ids)
    return start, shared_start(first.ids[start:][::-1], second.ids[start:][::-1])


def _require_parting(word: tuple[int, ...], foil: tuple[int, ...]) -> None:
    if shared_start(word, foil) == min(len(word), len(foil)):
        raise InputError(
            "One of the word and its rival starts with all the other's pieces, so the shorter would always win. "
            "Add the next word to both."
        )


def _require_spelling(translator: Translator, text: str, tokens: Tokens, positions: range) -> None:
    if any(tokens.pieces[position] == UNKNOWN for position in positions):
        raise InputError(f"{translator.name} can't spell “{text}”: it would be scored with {UNKNOWN}.")
