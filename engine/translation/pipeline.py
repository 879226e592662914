"""A sentence's way: from its prepared text through the search to restored candidates."""

from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import islice

from engine.inspection.links import Heads, read_links
from engine.models.protocol import Model
from engine.search.candidate import verbatim
from engine.search.options import SearchOptions
from engine.system.errors import InputError
from engine.system.progress import OnStep
from engine.text.tokens import Ids, Tokens
from engine.translation.attempt import Ask, Attempt
from engine.translation.cache import Cache
from engine.translation.direction import Direction
from engine.translation.preparing.prepare import Prepared
from engine.translation.restoring.draft import Draft
from engine.translation.restoring.restore import finish, needs_links
from engine.translation.results import Sentence
from engine.translation.searches import SearchCache, query_for
from engine.translation.terms.inserting import insert_terms
from engine.translation.terms.routes import steered

Answers = dict[Ask, Sentence]


class Pipeline:
    """`heads` are the model's alignment heads, if they are known."""

    def __init__(self, model: Model, heads: Heads) -> None:
        self._model = model
        self._heads = heads
        self.searches = SearchCache(model)
        self._sentences = Cache[tuple[Ask, Direction, SearchOptions], Sentence]()

    def make_room(self, sentences: int) -> None:
        self.searches.make_room(sentences)
        self._sentences.make_room(sentences)

    def clear(self) -> None:
        self.searches.clear()
        self._sentences.clear()

    def known(self, ask: Ask, direction: Direction, options: SearchOptions) -> Sentence | None:
        if ask.source.is_copied:
            return _copy(ask.source)
        return self._sentences.entries.get((ask, direction, options))

    def answer(
        self, asks: Iterable[Ask], direction: Direction, options: SearchOptions, on_step: OnStep
    ) -> Generator[Answers, None, None]:
        """A batch at a time. Sentences that lost something or miss a term come last, after their further tries."""
        first: dict[Ask, Attempt] = {}
        with closing(self._attempts({ask: ask for ask in asks}, direction, options, on_step)) as batches:
            for batch in batches:
                first |= {ask: attempt for ask, attempt in batch.items() if any(attempt.best.cost)}
                whole = {ask: attempt for ask, attempt in batch.items() if ask not in first}
                yield self._finished(whole, whole, direction, options, on_step)
        if first:
            best = self._retried(first, direction, options, on_step)
            yield self._finished(self._steered(best, direction, options, on_step), first, direction, options, on_step)

    def restore(self, ids: Ids, source: Prepared, direction: Direction) -> Tokens:
        """Any tokens as the reader would get them, such as a branch of the search."""
        draft, _ = direction.restore(ids, source)
        if ids[-1] in (*self._model.config.end_ids, *direction.tokenizer.line_end_ids):  # until then, nothing is lost
            self._finish_drafts([(draft, source)], lambda: None)
        return draft.tokens

    def prefix_ids(self, ask: Ask, direction: Direction) -> Ids:
        """How the translation must start: with its language's token, if the model has one, and then as asked."""
        config = self._model.config
        opening = direction.tokenizer.frame.forced_opening
        if not ask.prefix:
            return opening
        ids = direction.encode_prefix(ask.prefix, ask.source).ids if isinstance(ask.prefix, str) else ask.prefix
        if ids[: len(opening)] != opening:
            ids = opening + ids
        longest = config.longest_target(len(ask.source.tokens))
        if len(ids) >= longest:
            raise InputError(f"The prefix has {len(ids):,} tokens, and this model writes at most {longest:,}.")
        if any(not 0 <= i < len(direction.tokenizer.target) or i in config.banned_ids for i in ids):
            raise InputError("The prefix has a token that this model can't write.")
        return ids

    def _attempts(
        self, readings: Mapping[Ask, Ask], direction: Direction, options: SearchOptions, on_step: OnStep
    ) -> Generator[dict[Ask, Attempt], None, None]:
        """`readings` gives, for each sentence that was asked for, the way to read it this time."""
        askers = defaultdict(list)
        prefixes = {}
        for ask, reading in readings.items():
            prefixes[ask] = self.prefix_ids(reading, direction)
            lesson = self.searches.learner.lesson(reading.source.text, reading.neighbours, direction)
            askers[query_for(reading.source.tokens.ids, prefixes[ask], reading.source.detour, lesson)].append(ask)
        with closing(self.searches.search(askers, options, on_step)) as batches:
            for batch in batches:
                attempts = {
                    ask: Attempt(readings[ask], prefixes[ask], result, direction)
                    for query, result in batch.items()
                    for ask in askers[query]
                }
                self._review_terms(attempts.values(), on_step)
                yield attempts

    def _review_terms(self, attempts: Iterable[Attempt], on_step: OnStep) -> None:
        """Attention tells whether a term stands in the right place, and where a missing one belongs."""
        reviews = [each.review for attempt in attempts for each in attempt.contenders if each.review.marks]
        all_links = read_links(self._model, [review.pair for review in reviews], self._heads, on_step)
        for review, links in zip(reviews, all_links, strict=True):
            review.consult(links)

    def _steered(
        self, attempts: Mapping[Ask, Attempt], direction: Direction, options: SearchOptions, on_step: OnStep
    ) -> dict[Ask, Attempt]:
        def search(asks: list[Ask]) -> dict[Ask, Attempt]:
            with closing(self._attempts({ask: ask for ask in asks}, direction, options, on_step)) as batches:
                return {ask: attempt for batch in batches for ask, attempt in batch.items()}

        return steered(attempts, search, self._model, direction, on_step)

    def _retried(
        self, first: Mapping[Ask, Attempt], direction: Direction, options: SearchOptions, on_step: OnStep
    ) -> dict[Ask, Attempt]:
        best = dict(first)
        untried = {ask: self._other_readings(ask, attempt, direction) for ask, attempt in first.items()}
        while readings := _next_of_each({ask: others for ask, others in untried.items() if best[ask].losses}):
            with closing(self._attempts(readings, direction, options, on_step)) as batches:
                for batch in batches:
                    best |= {ask: new for ask, new in batch.items() if len(new.losses) < len(best[ask].losses)}
        return best

    def _other_readings(self, ask: Ask, attempt: Attempt, direction: Direction) -> Iterator[Ask]:
        if ask.prefix and not isinstance(ask.prefix, str):  # tokens were chosen for one reading's stand-ins
            return
        for reading in attempt.other_readings():
            source = direction.prepare(ask.source.text, reading, may_copy=False)
            if source != ask.source and len(source.tokens) <= self._model.config.max_tokens:
                yield ask._replace(source=source)

    def _finished(
        self,
        attempts: Mapping[Ask, Attempt],
        first: Mapping[Ask, Attempt],
        direction: Direction,
        options: SearchOptions,
        on_step: OnStep,
    ) -> Answers:
        for attempt in attempts.values():
            insert_terms(attempt, direction.languages[1])
        drafts = [(each.draft, attempt.source) for attempt in attempts.values() for each in attempt.contenders]
        self._finish_drafts(drafts, on_step)
        answers = {ask: attempt.sentence(first[ask]) for ask, attempt in attempts.items()}
        self._sentences.entries.update({(ask, direction, options): sentence for ask, sentence in answers.items()})
        return answers

    def _finish_drafts(self, drafts: Sequence[tuple[Draft, Prepared]], on_step: OnStep) -> None:
        unplaced = [(draft, source) for draft, source in drafts if needs_links(draft, source)]
        pairs = [(source.tokens, draft.tokens) for draft, source in unplaced]
        links = dict(zip(unplaced, read_links(self._model, pairs, self._heads, on_step), strict=True))
        for draft, source in drafts:
            finish(draft, source, links.get((draft, source)) if links else None)


def _next_of_each(untried: Mapping[Ask, Iterator[Ask]]) -> dict[Ask, Ask]:
    return {ask: reading for ask, others in untried.items() for reading in islice(others, 1)}


def _copy(source: Prepared) -> Sentence:
    return Sentence(source.tokens, 0, (verbatim(source.text),), prepared=source, notes=((),))
