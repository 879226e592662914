"""A sentence's way: from its prepared text through the search to restored candidates."""

from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import islice

from engine.inspection.links import Heads, read_links
from engine.models.protocol import Model
from engine.search.candidate import verbatim
from engine.search.options import SearchOptions
from engine.system.cache import Cache
from engine.system.errors import InputError
from engine.system.progress import OnStep
from engine.text.tokens import Ids, Tokens
from engine.translation.direction import Direction
from engine.translation.knn_mt import Retrieved
from engine.translation.nbest import NBestList, SentenceRequest
from engine.translation.postprocess.draft import Draft
from engine.translation.postprocess.restore import finish, needs_links
from engine.translation.preprocess.prepare import Prepared
from engine.translation.results import Sentence
from engine.translation.searches import SearchCache, query_for
from engine.translation.terms.inserting import insert_terms
from engine.translation.terms.routes import steered

Answers = dict[SentenceRequest, Sentence]


class Pipeline:
    """`heads` are the model's alignment heads, if they are known."""

    def __init__(self, model: Model, heads: Heads) -> None:
        self._model = model
        self._heads = heads
        self.searches = SearchCache(model, heads)
        self._sentences = Cache[tuple[SentenceRequest, Direction, SearchOptions], Sentence]()

    def make_room(self, sentences: int) -> None:
        self.searches.make_room(sentences)
        self._sentences.make_room(sentences)

    def clear(self) -> None:
        self.searches.clear()
        self._sentences.clear()

    def known(self, request: SentenceRequest, direction: Direction, options: SearchOptions) -> Sentence | None:
        if request.source.is_copied:
            return _copy(request.source)
        return self._sentences.entries.get((request, direction, options))

    def answer(
        self, requests: Iterable[SentenceRequest], direction: Direction, options: SearchOptions, on_step: OnStep
    ) -> Generator[Answers, None, None]:
        """A batch at a time. Sentences that lost something or miss a term come last, after their further tries."""
        first: dict[SentenceRequest, NBestList] = {}
        with closing(
            self._attempts({request: request for request in requests}, direction, options, on_step)
        ) as batches:
            for batch in batches:
                first |= {request: nbest for request, nbest in batch.items() if any(nbest.best.cost)}
                whole = {request: nbest for request, nbest in batch.items() if request not in first}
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

    def prefix_ids(self, request: SentenceRequest, direction: Direction) -> Ids:
        """How the translation must start: with its language's token, if the model has one, and then as asked."""
        config = self._model.config
        opening = direction.tokenizer.frame.forced_opening
        if not request.prefix:
            return opening
        ids = (
            direction.encode_prefix(request.prefix, request.source).ids
            if isinstance(request.prefix, str)
            else request.prefix
        )
        if ids[: len(opening)] != opening:
            ids = opening + ids
        longest = config.longest_target(len(request.source.tokens))
        if len(ids) >= longest:
            raise InputError(f"The prefix has {len(ids):,} tokens, and this model writes at most {longest:,}.")
        if any(not 0 <= i < len(direction.tokenizer.target) or i in config.banned_ids for i in ids):
            raise InputError("The prefix has a token that this model can't write.")
        return ids

    def _attempts(
        self,
        variants: Mapping[SentenceRequest, SentenceRequest],
        direction: Direction,
        options: SearchOptions,
        on_step: OnStep,
    ) -> Generator[dict[SentenceRequest, NBestList], None, None]:
        """`variants` gives, for each sentence that was asked for, the way to read it this time."""
        askers = defaultdict(list)
        prefixes = {}
        for request, variant in variants.items():
            prefixes[request] = self.prefix_ids(variant, direction)
            retrieved = Retrieved(direction, variant.source.tokens, variant.neighbours) if variant.neighbours else None
            askers[query_for(variant.source.tokens.ids, prefixes[request], variant.source.detour, retrieved)].append(
                request
            )
        with closing(self.searches.search(askers, options, on_step)) as batches:
            for batch in batches:
                lists = {
                    request: NBestList(variants[request], prefixes[request], result, direction)
                    for query, result in batch.items()
                    for request in askers[query]
                }
                self._review_terms(lists.values(), on_step)
                yield lists

    def _review_terms(self, lists: Iterable[NBestList], on_step: OnStep) -> None:
        """Attention tells whether a term stands in the right place, and where a missing one belongs."""
        reviews = [each.review for nbest in lists for each in nbest.hypotheses if each.review.marks]
        all_links = read_links(self._model, [review.pair for review in reviews], self._heads, on_step)
        for review, links in zip(reviews, all_links, strict=True):
            review.consult(links)

    def _steered(
        self, lists: Mapping[SentenceRequest, NBestList], direction: Direction, options: SearchOptions, on_step: OnStep
    ) -> dict[SentenceRequest, NBestList]:
        def search(requests: list[SentenceRequest]) -> dict[SentenceRequest, NBestList]:
            with closing(
                self._attempts({request: request for request in requests}, direction, options, on_step)
            ) as batches:
                return {request: nbest for batch in batches for request, nbest in batch.items()}

        return steered(lists, search, self._model, direction, on_step)

    def _retried(
        self, first: Mapping[SentenceRequest, NBestList], direction: Direction, options: SearchOptions, on_step: OnStep
    ) -> dict[SentenceRequest, NBestList]:
        best = dict(first)
        untried = {request: self._other_variants(request, nbest, direction) for request, nbest in first.items()}
        while variants := _next_of_each(
            {request: others for request, others in untried.items() if best[request].losses}
        ):
            with closing(self._attempts(variants, direction, options, on_step)) as batches:
                for batch in batches:
                    best |= {
                        request: new for request, new in batch.items() if len(new.losses) < len(best[request].losses)
                    }
        return best

    def _other_variants(
        self, request: SentenceRequest, nbest: NBestList, direction: Direction
    ) -> Iterator[SentenceRequest]:
        if request.prefix and not isinstance(request.prefix, str):  # tokens were chosen for one variant's placeholders
            return
        for variant in nbest.other_variants():
            source = direction.prepare(request.source.text, variant, may_copy=False)
            if source != request.source and len(source.tokens) <= self._model.config.max_tokens:
                yield request._replace(source=source)

    def _finished(
        self,
        lists: Mapping[SentenceRequest, NBestList],
        first: Mapping[SentenceRequest, NBestList],
        direction: Direction,
        options: SearchOptions,
        on_step: OnStep,
    ) -> Answers:
        for nbest in lists.values():
            insert_terms(nbest, direction.languages[1])
        drafts = [(each.draft, nbest.source) for nbest in lists.values() for each in nbest.hypotheses]
        self._finish_drafts(drafts, on_step)
        for request, nbest in lists.items():
            if request.neighbours:
                retrieved = Retrieved(direction, request.source.tokens, request.neighbours)
                self.searches.knn.note_doubts(retrieved, [each.draft for each in nbest.hypotheses], on_step)
        answers = {request: nbest.sentence(first[request]) for request, nbest in lists.items()}
        self._sentences.entries.update(
            {(request, direction, options): sentence for request, sentence in answers.items()}
        )
        return answers

    def _finish_drafts(self, drafts: Sequence[tuple[Draft, Prepared]], on_step: OnStep) -> None:
        unplaced = [(draft, source) for draft, source in drafts if needs_links(draft, source)]
        pairs = [(source.tokens, draft.tokens) for draft, source in unplaced]
        links = dict(zip(unplaced, read_links(self._model, pairs, self._heads, on_step), strict=True))
        for draft, source in drafts:
            finish(draft, source, links.get((draft, source)) if links else None)


def _next_of_each(
    untried: Mapping[SentenceRequest, Iterator[SentenceRequest]],
) -> dict[SentenceRequest, SentenceRequest]:
    return {request: variant for request, others in untried.items() for variant in islice(others, 1)}


def _copy(source: Prepared) -> Sentence:
    return Sentence(source.tokens, 0, (verbatim(source.text),), prepared=source, notes=((),))
