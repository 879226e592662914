"""Constrained decoding with terms (after Hasler et al., 2018, and Dinu et al., 2019), where a translation lacks one.

Two searches compete. In one, the model first reads the source with the target term put in: it builds the sentence
around the term, but tends to copy it uninflected. The other keeps the source. Both then mend what is still wrong from
left to right: the search is taken up at the wrong word, with the term forced or the word banned.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from engine.glossary.constraints import Term
from engine.glossary.german import has_zu_inside, is_particle, is_verb, split_verb, with_zu
from engine.glossary.wording import (
    elision_in,
    german_verb,
    has_forms,
    is_elidable,
    is_first_word,
    is_worth_showing,
    spellings,
    verb_spellings,
    with_article,
    wording,
)
from engine.inspection.teacher_forcing import score_targets
from engine.models.config import Seq2SeqConfig
from engine.models.protocol import Model
from engine.search.lexical_constraint import Ban, LexicalConstraint
from engine.system.progress import OnStep
from engine.text.check import Check, quoted
from engine.text.function_words import DETERMINERS
from engine.text.spans import Edit
from engine.text.tokens import Ids, Word
from engine.tokenizers.base import WORD_START
from engine.translation.direction import Direction
from engine.translation.nbest import NBestList, RestoredHypothesis, SentenceRequest
from engine.translation.preprocess.parts import Swap
from engine.translation.term_alignment import FAINT, Fault

_MOST_CONSTRAINED_SEARCHES = 12
_MOST_BANS_AT_A_PLACE = 4
_WHOLE_WORD = 0.65  # of its attention on the term. With less, a word may be a compound that translates more
_TOKEN_REWARD = 0.4
_ARTICLE_REACH = 2  # words before the term
_BAN_REACH = 6  # tokens after the word's place, to which it may move


class ConstrainedSearch:
    """Call `next_requests`, search them, and `take` the results, until there are no more.

    Without `shows_terms`, the source changes only for what is never translated.
    """

    def __init__(self, nbest: NBestList, direction: Direction, config: Seq2SeqConfig, shows_terms: bool) -> None:
        self._shows_terms = shows_terms
        self.nbest = nbest  # the best so far
        self._latest = nbest  # a ban may bring another forbidden form, and still be a step forward
        self._direction = direction
        self._config = config
        self._rounds = self._all_rounds()

    def next_requests(self) -> list[SentenceRequest]:
        return next(filter(None, self._rounds), [])

    def take(self, lists: list[NBestList]) -> None:
        newest = min(lists, key=_rank)
        if newest.best.cost < self.nbest.best.cost:
            self.nbest = newest
        has_bans = newest.source.constraint and not newest.source.constraint.forced
        self._latest = newest if has_bans and newest.best.cost == self.nbest.best.cost else self.nbest

    def _all_rounds(self) -> Iterator[list[SentenceRequest]]:
        yield list(self._with_terms_in_the_source())
        tried: list[Fault] = []
        for _ in range(_MOST_CONSTRAINED_SEARCHES):
            faults = (each for each in self._latest.best.review.faults if each.words and _is_open(each, tried))
            fault = min(
                faults, key=self._may_split, default=None
            )  # a later constraint would drop a split verb's particle
            if fault is None:
                return
            tried.append(fault)
            earlier = self._latest
            if fault.term is None:
                yield [_under(earlier.request, self._banning(fault))]
                continue
            if self._may_split(fault):
                yield [
                    _under(earlier.request, constraint) for constraint in self._splitting(fault.words[0], fault.term)
                ]
                if self._latest is not earlier:
                    continue
            constraints = list(self._forcing(fault, fault.term))
            if fault.share < _WHOLE_WORD or not has_forms(self._direction.languages[1]):
                # The model may add an ending, or a compound's rest.
                yield [_under(earlier.request, constraint) for constraint in constraints]
            if self._latest is earlier:
                # With the next token forced too, the term can't grow into another word, nor swallow its neighbour.
                follower = earlier.best.hypothesis.ids[fault.words[-1].tokens[-1] + 1 :][:1]
                yield [
                    _under(earlier.request, constraint._replace(forced=constraint.forced + follower))
                    for constraint in constraints
                ]

    def _with_terms_in_the_source(self) -> Iterator[SentenceRequest]:
        """The source with the missing terms put in. None gets a placeholder that would clash with a token prefix."""
        request = self.nbest.request
        text = request.source.text
        allows_placeholders = isinstance(request.prefix, str)
        swaps = []
        for term in (fault.term for fault in self.nbest.best.review.faults if fault.term):
            is_kept = term.entries[0].kind == "keep"
            opens_sentence = is_first_word(text, term.span[0])
            word = wording(term, text, opens_sentence)
            is_hidden = is_kept or not self._direction.can_copy(word)
            is_wanted = is_kept or (
                self._shows_terms and is_worth_showing(term, opens_sentence, self._direction.languages[1])
            )
            if is_wanted and (allows_placeholders or not is_hidden):
                in_capitals = is_hidden and request.source.in_capitals and not is_kept
                swaps.append(Swap(term.span, word.upper() if in_capitals else word, is_hidden))
        variant = request.source.variant
        swaps = [swap for swap in swaps if all(swap.span != other.span for other in variant.swaps)]
        if swaps:
            source = self._direction.prepare(text, replace(variant, swaps=(*variant.swaps, *swaps)), may_copy=False)
            if len(source.tokens) <= self._config.max_tokens:
                yield request._replace(source=source)

    def _forcing(self, fault: Fault, term: Term) -> Iterator[LexicalConstraint]:
        draft = self._latest.best.draft
        language = self._direction.languages[1]
        word = fault.words[0]
        if (verb := german_verb(term.entries[0], language)) and (zu := self._zu_of(word)):
            yield self._constraint(zu.tokens[0], 0, self._ids(with_zu(verb), is_glued=False), ())
            return
        start = self._start_before(word)
        elided = elision_in(draft.text[slice(*word.span)], language)
        opens_sentence = not elided and is_first_word(draft.text, word.span[0])
        is_glued = not draft.tokens.pieces[word.tokens[0]].startswith(WORD_START)
        for spelling in spellings(term, self._latest.source.text, opens_sentence, language):
            short = self._elided_before(word) if language == "fr" and is_elidable(spelling) and not elided else ""
            free = word.tokens[0] - start - bool(short)
            for text in with_article(elided or short, spelling):
                forced = self._ids(text, is_glued)
                if forced and not set(forced) & set(self._config.banned_ids):
                    yield self._constraint(start, free, forced, ())

    def _zu_of(self, word: Word) -> Word | None:
        """Where a German infinitive with "zu" starts, if the word is one."""
        best = self._latest.best
        text = best.draft.text
        if not (text[slice(*word.span)].islower() and is_verb(text[slice(*word.span)])):
            return None
        for other in best.review.words_before(word)[-1:]:
            if text[slice(*other.span)] == "zu" and other.tokens[0] >= len(self._latest.prefix_ids):
                return other
        return word if has_zu_inside(text[slice(*word.span)]) else None

    def _may_split(self, fault: Fault) -> bool:
        """Whether a German verb has a particle to put at the clause's end, or the wrong verb has left one there."""
        best = self._latest.best
        verb = german_verb(fault.term.entries[0], self._direction.languages[1]) if fault.term else ""
        clause = best.review.clause_after(fault.words[0]) if verb and not self._zu_of(fault.words[0]) else []
        return bool(clause) and (bool(split_verb(verb)[0]) or is_particle(best.draft.text[slice(*clause[-1].span)]))

    def _splitting(self, word: Word, term: Term) -> Iterator[LexicalConstraint]:
        """The sentence as it is, but with the verb in the word's place: whole, or its particle at the clause's end."""
        best = self._latest.best
        text = best.draft.text
        ids = best.hypothesis.ids
        opens_sentence = is_first_word(text, word.span[0])
        is_glued = not best.draft.tokens.pieces[word.tokens[0]].startswith(WORD_START)
        clause = best.review.clause_after(word)
        last = clause[-1]
        after = word.tokens[-1] + 1
        end = last.tokens[-1] + 1
        was_split = is_particle(text[slice(*last.span)])
        middle = ids[after : last.tokens[0] if was_split else end]
        particle, verb = split_verb(term.entries[0].target)
        parted = middle + self._ids(particle, is_glued=False) + ids[end:]
        following = text[slice(*clause[0].span)]
        ways = [(each, parted) for each in verb_spellings(verb, opens_sentence)]
        if opens_sentence and following == "Sie":  # an imperative has the infinitive's form
            ways = ways[:1]
        elif not was_split or following[0].isupper():  # before a noun, the word may be a participle
            ways += ((each, ids[after:]) for each in spellings(term, self._latest.source.text, opens_sentence, "de"))
        for spelling, rest in ways:
            forced = self._ids(spelling, is_glued) + rest
            if not set(forced) & set(self._config.banned_ids):
                yield self._constraint(word.tokens[0], 0, forced, ())

    def _banning(self, fault: Fault) -> LexicalConstraint:
        """Bans the forbidden word's longest token, since a short one is a part of many other words."""
        tokens = self._latest.best.draft.tokens
        start = self._start_before(fault.words[0])
        places = [at for word in fault.words for at in word.tokens]
        longest = max(places, key=lambda at: len(tokens.pieces[at]))
        return self._constraint(start, 0, (), (Ban(tokens.ids[longest], range(start + 1, longest + 2 + _BAN_REACH)),))

    def _constraint(self, start: int, free: int, forced: Ids, bans: tuple[Ban, ...]) -> LexicalConstraint:
        nbest = self._latest
        earlier = nbest.source.constraint.bans if nbest.source.constraint else ()
        kept = nbest.best.hypothesis.ids[:start]
        return LexicalConstraint(nbest.prefix_ids, kept, self._config.end_id, free, forced, (*earlier, *bans))

    def _start_before(self, word: Word) -> int:
        """The token from which the search is free again: the word's article, if it has one."""
        best = self._latest.best
        for other in reversed(best.review.words_before(word)[-_ARTICLE_REACH:]):
            text = best.draft.text[slice(*other.span)]
            if not text.isalpha() or other.tokens[0] < len(self._latest.prefix_ids) or best.review.is_term(other):
                break
            if text.lower() in DETERMINERS:
                return other.tokens[0]
        return word.tokens[0]

    def _elided_before(self, word: Word) -> str:
        """The French article before the word, as it is written before a vowel."""
        best = self._latest.best
        for other in best.review.words_before(word)[-1:]:
            text = best.draft.text[slice(*other.span)]
            is_free = len(other.tokens) == 1 and self._start_before(word) <= other.tokens[0]
            if is_free and text.lower() in ("le", "la", "de"):
                return f"{text[0]}'"
        return ""

    def _ids(self, text: str, is_glued: bool) -> Ids:
        """A glued word follows a quote mark, or is in a script without spaces, and so has no space before it."""
        vocabulary = self._direction.tokenizer.target
        if is_glued:
            tokens = vocabulary.encode(f"({text}")
            spans = [span or (0, 0) for span in tokens.spans]
            if any(start == 1 for start, _ in spans):
                return tuple(token for token, (start, _) in zip(tokens.ids, spans, strict=True) if start >= 1)
        return vocabulary.encode(text if vocabulary.spaces_first_word else f" {text}").ids


def merit(log_prob: float, length: int) -> float:
    """What tries are compared by. The score won't do: its reward for length grows with an unlikely term's cost."""
    return log_prob + _TOKEN_REWARD * length


def _rank(nbest: NBestList) -> tuple[tuple[int, int], float]:
    found = nbest.best.hypothesis
    return nbest.best.cost, -merit(found.log_prob, len(found.ids))


def _under(request: SentenceRequest, constraint: LexicalConstraint) -> SentenceRequest:
    return request._replace(source=replace(request.source, constraint=constraint))


def _is_open(fault: Fault, tried: list[Fault]) -> bool:
    if fault.term:
        return all(other.term != fault.term for other in tried)
    nearby = [each for each in tried if not each.term and abs(each.position - fault.position) <= _ARTICLE_REACH]
    return len(nearby) < _MOST_BANS_AT_A_PLACE


Search = Callable[[list[SentenceRequest]], Mapping[SentenceRequest, NBestList]]


def with_terms_enforced(
    lists: Mapping[SentenceRequest, NBestList],
    search: Search,
    model: Model,
    direction: Direction,
    on_step: OnStep,
) -> dict[SentenceRequest, NBestList]:
    searches = {
        request: [ConstrainedSearch(nbest, direction, model.config, shows_terms) for shows_terms in (True, False)]
        for request, nbest in lists.items()
    }
    while tries := {
        each: requests for both in searches.values() for each in both if (requests := each.next_requests())
    }:
        found = search([request for requests in tries.values() for request in requests])
        for each, requests in tries.items():
            each.take([found[request] for request in requests])
    best = {}
    for request, (shown, forced) in searches.items():
        on_step()
        best[request] = _better(shown.nbest, forced.nbest, model)
    return best


def _better(shown: NBestList, forced: NBestList, model: Model) -> NBestList:
    """Of two that are equally whole, the likelier translation of the real source."""
    is_tie = shown.best.cost == forced.best.cost and shown.source.placeholders == forced.source.placeholders
    if not is_tie or shown.source.tokens == forced.source.tokens or shown.best.draft.text == forced.best.draft.text:
        return min(shown, forced, key=lambda nbest: nbest.best.cost)
    ids = shown.best.hypothesis.ids
    rival = forced.best.hypothesis
    own = merit(score_targets(model, [forced.source.tokens.ids], [ids])[0], len(ids))
    return shown if own > merit(rival.log_prob, len(rival.ids)) else forced


def insert_terms(nbest: NBestList, language: str) -> None:
    """The last resort, for a candidate that still lacks a term: it takes the place of the words that translate it."""
    for restored in nbest.hypotheses:
        _insert(restored, nbest, language)


def _insert(restored: RestoredHypothesis, nbest: NBestList, language: str) -> None:
    draft = restored.draft
    marks = restored.review.marks
    draft.terms = {mark.source_span: mark.target_span for mark in marks if mark.source_span and mark.target_span}
    edits = []
    for fault in restored.review.faults:
        if fault.term and fault.share >= FAINT:
            start = fault.words[0].span[0]
            end = fault.words[-1].span[1]
            start += len(elision_in(draft.text[start:end], language))
            term = wording(fault.term, nbest.source.text, is_first_word(draft.text, start))
            is_shouted = nbest.source.in_capitals and fault.term.entries[0].kind != "keep"
            edits.append(Edit(start, end, term.upper() if is_shouted else term))
            draft.terms[fault.term.span] = start, end
            message = f"{quoted(term)} was put in the place of {quoted(draft.text[start:end])}. Check the grammar."
            draft.notes.append(Check("term", message, fault.term.span, (start, end)))
    draft.edit(edits)
