"""Interactive translation prediction (Knowles and Koehn 2016): the next word, its alternatives, and the rest."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import torch
from torch import Tensor

from engine.glossary.constraints import TermConstraints, is_forbidden, next_word_under
from engine.search.decoder import search
from engine.search.inputs import Input
from engine.search.options import SearchOptions
from engine.search.results import Hypothesis
from engine.system.progress import Progress, quietly
from engine.text.tokens import Tokens
from engine.tokenizers.base import WORD_START, Vocabulary
from engine.translation.nbest import request_for
from engine.translation.preprocess.prepare import Prepared
from engine.translation.results import WordChoice
from engine.translation.translator import Translator

_TOKENS_A_WORD = 5  # at most; it also ends a "word" of a script without spaces
_PIECES_TAKEN_BACK = 3
_ALTERNATIVES = 8


def next_word(
    translator: Translator, sentence: str, typed: str, options: SearchOptions, progress: Progress = quietly
) -> str:
    """What should follow `typed`, to the end of a word. It may end inside one, and is empty if a term may be due."""
    source = translator.prepare(sentence)
    word = _next_word(translator, source, typed, options, progress) if _fits(translator, source) else ""
    term_constraints = _constraints(translator, source)
    return next_word_under(term_constraints, sentence, typed, word) if term_constraints else word


def rest_of_sentence(
    translator: Translator,
    sentence: str,
    typed: str,
    options: SearchOptions,
    progress: Progress = quietly,
    *,
    first_word: str,
) -> str:
    """All that should follow `typed`. It starts with `first_word`, which `next_word` gave."""
    best = replace(options, n_best=1, sample=False)
    whole = translator.translate(sentence, best, split=False, prefix=typed + first_word, check=False, progress=progress)
    return _after(whole.text, typed) or first_word


def alternative_words(
    translator: Translator, sentence: str, before: str, options: SearchOptions, progress: Progress = quietly
) -> list[WordChoice]:
    """The likeliest whole words after `before`, the likeliest first."""
    source = translator.prepare(sentence)
    if not _fits(translator, source):
        return []
    prefix = translator.direction.encode_prefix(before, source)
    pieces = _pieces(translator.decoding.tokenizer.target)
    first = pieces.after_a_space if _is_after_a_space(translator, before) else None
    wide = replace(options, beam=_ALTERNATIVES, n_best=_ALTERNATIVES, alpha=0, sample=False)
    start = Input(source.tokens.ids, prefix.ids, (_OneWord(pieces, len(prefix) + 1, first),))
    model = translator.model_for(source.tokens, progress)
    (result,) = search(model, [start], wide, on_step=partial(progress, "Weighing", 0, 0))
    found: dict[str, float] = {}
    term_constraints = _constraints(translator, source)
    for hypothesis in result.hypotheses:
        word = _written(translator, source, hypothesis, prefix, before).strip()
        if word and not is_forbidden(term_constraints, sentence, before, word):
            found[word] = found.get(word, 0) + math.exp(sum(hypothesis.token_log_probs[len(prefix) :]))
    return sorted(map(WordChoice._make, found.items()), key=lambda choice: -choice.probability)


def _is_after_a_space(translator: Translator, typed: str) -> bool:
    return typed[-1].isspace() if typed else translator.direction.tokenizer.spaces_first_word


def _constraints(translator: Translator, source: Prepared) -> TermConstraints:
    return request_for(source, "", translator.direction, translator.glossary).term_constraints


def _fits(translator: Translator, source: Prepared) -> bool:
    return len(source.tokens) <= translator.decoding.fast.config.max_tokens // 2


def _next_word(translator: Translator, source: Prepared, typed: str, options: SearchOptions, progress: Progress) -> str:
    """Half a word has other pieces than the whole, so its last ones are also tried as the starts of longer ones."""
    whole = translator.direction.encode_prefix(typed, source)
    pieces = _pieces(translator.decoding.tokenizer.target)
    is_between_words = typed[-1:].isspace() or not typed
    starts = [(whole, pieces.after_a_space if _is_after_a_space(translator, typed) else None)]
    if not is_between_words:
        starts += ((kept, longer) for kept, rest in _taken_back(whole) if len(longer := pieces.longer_than(rest)))
    inputs = [Input(source.tokens.ids, kept.ids, (_OneWord(pieces, len(kept) + 1, first),)) for kept, first in starts]
    greedy = replace(options, beam=1, n_best=1, sample=False)
    model = translator.model_for(source.tokens, progress)
    results = search(model, inputs, greedy, on_step=partial(progress, "Completing", 0, 0))

    def likelihood(place: int) -> float:
        """log P of the tokens that spell what was typed."""
        spelling = len(starts[place][0]) + (place > 0)
        return sum(results[place].hypotheses[0].token_log_probs[:spelling])

    best = max(range(len(starts)), key=likelihood)
    return _written(translator, source, results[best].hypotheses[0], starts[best][0], typed)


def _taken_back(typed: Tokens) -> Iterator[tuple[Tokens, str]]:
    """The tokens up to each of the last word's pieces, with how the rest of them is spelled."""
    for count in range(len(typed) - 1, max(-1, len(typed) - 1 - _PIECES_TAKEN_BACK), -1):
        rest = "".join(typed.pieces[count:])
        letters = rest.removeprefix(WORD_START)
        if not typed.text.endswith(letters):  # the model reads something else there, such as a placeholder
            return
        text = typed.text.removesuffix(letters).rstrip()
        yield Tokens(text, typed.ids[:count], typed.pieces[:count], typed.spans[:count]), rest
        if rest.startswith(WORD_START):
            return


def _written(translator: Translator, source: Prepared, found: Hypothesis, prefix: Tokens, typed: str) -> str:
    """What the reader gets of the hypothesis, beyond what was typed."""
    draft, _ = translator.direction.restore(found.ids, source, prefix if prefix.text else None)
    return _after(draft.text, typed)


def _after(text: str, typed: str) -> str:
    """Empty if `text` doesn't go on from `typed`."""
    words = typed.strip()
    if not text.startswith(words):
        return ""
    rest = text[len(words) :]
    return rest.lstrip() if typed[-1:].isspace() else rest


class _Pieces:
    """A vocabulary's pieces by how they start."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        order = sorted(range(len(vocabulary)), key=vocabulary.pieces.__getitem__)
        self._sorted: Sequence[str] = [vocabulary.pieces[i] for i in order]
        self._ids = torch.tensor(order)
        self.end_id = vocabulary.end_id
        self.after_a_space = self._starting_with(vocabulary, WORD_START)
        self.word_ends = self._starting_with(vocabulary, f"{WORD_START}.,;:!?")

    def longer_than(self, start: str) -> Tensor:
        return self._ids[bisect_left(self._sorted, start + "\0") : bisect_left(self._sorted, start + "\U0010ffff")]

    def _starting_with(self, vocabulary: Vocabulary, characters: str) -> Tensor:
        """The ids of the pieces that start with one of `characters`, and the end token's."""
        return torch.tensor([self.end_id, *(i for i, piece in enumerate(vocabulary.pieces) if piece[0] in characters)])


_pieces = lru_cache(2)(_Pieces)


@dataclass(frozen=True)
class _OneWord:
    """Ends a hypothesis with its first word: the end token gets the chance of all that would come after a word."""

    pieces: _Pieces
    start: int  # the word's first token, from 1
    first: Tensor | None  # the ids that this token may have; None for any

    def restrict(self, log_probs: Tensor, length: int) -> None:
        if length == self.start and self.first is not None:
            allowed = self.first.to(log_probs.device)
            kept = log_probs[:, allowed]
            log_probs.fill_(-torch.inf)[:, allowed] = kept
        elif length > self.start:
            word_ends = self.pieces.word_ends.to(log_probs.device)
            ending = log_probs[:, word_ends].logsumexp(1)  # [beam]
            if length < self.start + _TOKENS_A_WORD:
                log_probs[:, word_ends] = -torch.inf
            else:
                log_probs.fill_(-torch.inf)
            log_probs[:, self.pieces.end_id] = ending
