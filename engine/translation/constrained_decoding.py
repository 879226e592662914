"""Lexically constrained decoding (after Hasler et al., 2018, and Dinu et al., 2019), where a term is missing.

Two searches compete. In one, the model first reads the source with the target term put in: it builds the sentence
around the term, but tends to copy it uninflected. The other keeps the source. Both then mend what is still wrong from
left to right: the search is taken up at the wrong word, with the term forced or the word banned.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace

from engine.glossary.constraints import Term
from engine.glossary.morphology import Morphology, capitalised, morphology_of
from engine.inspection.teacher_forcing import score_targets
from engine.models.config import Seq2SeqConfig
from engine.models.protocol import Model
from engine.search.lexical_constraint import Ban, LexicalConstraint
from engine.system.progress import OnStep
from engine.text.check import Check, quoted
from engine.text.function_words import DETERMINERS
from engine.text.spans import Edit, Span
from engine.text.tokens import Ids, Word
from engine.tokenizers.base import WORD_START
from engine.translation.direction import Direction
from engine.translation.nbest import NBestList, RestoredHypothesis, SentenceRequest
from engine.translation.preprocess.parts import Swap
from engine.translation.term_alignment import FAINT, TermFault

_MOST_CONSTRAINED_SEARCHES = 12
_MOST_BANS_AT_A_PLACE = 4
_WHOLE_WORD = 0.65  # of its attention on the term. With less, a word may be a compound that translates more
_MOST_TARGETS = 3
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
        self._language = morphology_of(direction.languages[1])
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
        tried: list[TermFault] = []
        for _ in range(_MOST_CONSTRAINED_SEARCHES):
            faults = (each for each in self._latest.best.review.faults if each.words and _is_open(each, tried))
            # Split verbs come last, since a later constraint would drop their particles.
            fault = min(faults, key=self._may_split, default=None)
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
            if fault.share < _WHOLE_WORD or not self._language.has_forms:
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
            opens_sentence = _is_first_word(text, term.span[0])
            word = _wording(term, text, opens_sentence)
            is_fixed = is_kept or term.entries[0].kind == "exact"  # which the model must not inflect
            is_hidden = is_fixed or not self._direction.can_copy(word)
            # A model copies what it is shown, so a plural would lose its number, and an imperative its pronoun.
            is_imperative = opens_sentence and self._language.polite_pronoun and term.entries[0].target.islower()
            is_wanted = is_fixed or (self._shows_terms and not term.is_inflected and not is_imperative)
            if is_wanted and (allows_placeholders or not is_hidden):
                in_capitals = is_hidden and request.source.in_capitals and not is_kept
                swaps.append(Swap(term.span, word.upper() if in_capitals else word, is_hidden))
        variant = request.source.variant
        swaps = [swap for swap in swaps if all(swap.span != other.span for other in variant.swaps)]
        if swaps:
            source = self._direction.prepare(text, replace(variant, swaps=(*variant.swaps, *swaps)), may_copy=False)
            if len(source.tokens) <= self._config.max_tokens:
                yield request._replace(source=source)

    def _forcing(self, fault: TermFault, term: Term) -> Iterator[LexicalConstraint]:
        draft = self._latest.best.draft
        language = self._language
        word = fault.words[0]
        if (verb := language.separable_verb(term.entries[0].target)) and (first := self._infinitive_at(word)):
            yield self._constraint(first.tokens[0], 0, self._ids(language.marked_infinitive(verb), is_glued=False), ())
            return
        start = self._start_before(word)
        elision = language.elision_in(draft.text[slice(*word.span)])
        opens_sentence = not elision and _is_first_word(draft.text, word.span[0])
        is_glued = not draft.tokens.pieces[word.tokens[0]].startswith(WORD_START)
        for spelling in _spellings(term, self._latest.source.text, opens_sentence, language):
            short = "" if elision else language.elided(self._free_word_before(word), spelling)
            free = word.tokens[0] - start - bool(short)
            for text in language.after_elision(elision or short, spelling):
                forced = self._ids(text, is_glued)
                if forced and not set(forced) & set(self._config.banned_ids):
                    yield self._constraint(start, free, forced, ())

    def _infinitive_at(self, word: Word) -> Word | None:
        """Where an infinitive with its marker starts, as "zu löschen" does, if the word is one."""
        best = self._latest.best
        before = [
            each for each in best.review.words_before(word)[-1:] if each.tokens[0] >= len(self._latest.prefix_ids)
        ]
        marker = best.draft.text[slice(*before[0].span)] if before else ""
        count = self._language.infinitive_words(marker, best.draft.text[slice(*word.span)])
        return [*before, word][-count] if count else None

    def _may_split(self, fault: TermFault) -> bool:
        """Whether a verb has a particle to put at the clause's end, or the wrong verb has left one there."""
        best = self._latest.best
        verb = self._language.separable_verb(fault.term.entries[0].target) if fault.term else ""
        clause = best.review.clause_after(fault.words[0]) if verb and not self._infinitive_at(fault.words[0]) else []
        last = best.draft.text[slice(*clause[-1].span)] if clause else ""
        return bool(last and (self._language.split_verb(verb)[0] or self._language.is_particle(last)))

    def _splitting(self, word: Word, term: Term) -> Iterator[LexicalConstraint]:
        """The sentence as it is, but with the verb in the word's place: whole, or its particle at the clause's end."""
        best = self._latest.best
        language = self._language
        text = best.draft.text
        ids = best.hypothesis.ids
        opens_sentence = _is_first_word(text, word.span[0])
        is_glued = not best.draft.tokens.pieces[word.tokens[0]].startswith(WORD_START)
        clause = best.review.clause_after(word)
        last = clause[-1]
        after = word.tokens[-1] + 1
        end = last.tokens[-1] + 1
        was_split = language.is_particle(text[slice(*last.span)])
        middle = ids[after : last.tokens[0] if was_split else end]
        particle, verb = language.split_verb(term.entries[0].target)
        parted = middle + self._ids(particle, is_glued=False) + ids[end:]
        following = text[slice(*clause[0].span)]
        forms = verb, *language.spellings(verb, is_inflected=True)
        ways = [(capitalised(form) if opens_sentence else form, parted) for form in forms]
        if opens_sentence and following == language.polite_pronoun:  # an imperative has the infinitive's form
            ways = ways[:1]
        elif not was_split or following[0].isupper():  # before a noun, the word may be a participle
            whole = _spellings(term, self._latest.source.text, opens_sentence, language)
            ways += ((each, ids[after:]) for each in whole)
        for spelling, rest in ways:
            forced = self._ids(spelling, is_glued) + rest
            if not set(forced) & set(self._config.banned_ids):
                yield self._constraint(word.tokens[0], 0, forced, ())

    def _banning(self, fault: TermFault) -> LexicalConstraint:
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

    def _free_word_before(self, word: Word) -> str:
        """If it is one token that the search may choose anew."""
        best = self._latest.best
        for other in best.review.words_before(word)[-1:]:
            if len(other.tokens) == 1 and self._start_before(word) <= other.tokens[0]:
                return best.draft.text[slice(*other.span)]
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


def _is_first_word(text: str, start: int) -> bool:
    return not any(map(str.isalnum, text[:start]))


def _wording(term: Term, source: str, opens_sentence: bool) -> str:
    """The preferred target as the glossary has it, with a capital where the sentence needs one."""
    entry = term.entries[0]
    if entry.kind == "keep":
        return source[slice(*term.span)]
    return capitalised(entry.target) if opens_sentence else entry.target


def _spellings(term: Term, source: str, opens_sentence: bool, language: Morphology) -> list[str]:
    """Each target, and the commonest other forms of the first, for the model to choose from."""
    if term.entries[0].kind != "use":
        return [_wording(term, source, opens_sentence)]
    targets = [entry.wording for entry in term.entries[:_MOST_TARGETS]]
    targets += language.spellings(targets[0], term.is_inflected)
    return list(dict.fromkeys(map(capitalised, targets) if opens_sentence else targets))


def merit(log_prob: float, length: int) -> float:
    """What tries are compared by. The score won't do: its reward for length grows with an unlikely term's cost."""
    return log_prob + _TOKEN_REWARD * length


def _rank(nbest: NBestList) -> tuple[tuple[int, int], float]:
    found = nbest.best.hypothesis
    return nbest.best.cost, -merit(found.log_prob, len(found.ids))


def _under(request: SentenceRequest, constraint: LexicalConstraint) -> SentenceRequest:
    return request._replace(source=replace(request.source, constraint=constraint))


def _is_open(fault: TermFault, tried: list[TermFault]) -> bool:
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
    other = forced.best.hypothesis
    own = merit(score_targets(model, [forced.source.tokens.ids], [ids])[0], len(ids))
    return shown if own > merit(other.log_prob, len(other.ids)) else forced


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
            start += len(morphology_of(language).elision_in(draft.text[start:end]))
            term = _wording(fault.term, nbest.source.text, _is_first_word(draft.text, start))
            is_shouted = nbest.source.in_capitals and fault.term.entries[0].kind != "keep"
            edits.append(Edit(start, end, term.upper() if is_shouted else term))
            draft.terms[fault.term.span] = start, end
            message = f"{quoted(term)} was put in the place of {quoted(draft.text[start:end])}. Check the grammar."
            draft.notes.append(Check("term", message, fault.term.span, (start, end)))
    draft.edit(edits)
    draft.edit(_elisions(draft.text, draft.terms.values(), morphology_of(language)))


def _elisions(text: str, terms: Iterable[Span], language: Morphology) -> Iterator[Edit]:
    """The model chose the article before it knew the term."""
    for start, end in terms:
        article = text[: start - 1].rpartition(" ")[2] if start and text[start - 1] == " " else ""
        if short := language.elided(article, text[start:end]):
            yield Edit(start - 1 - len(article), start, short)
