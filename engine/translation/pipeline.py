"""A sentence's way: preprocess, decode, postprocess, check.

text → `Prepared` (what the model reads) → `SentenceRequest` (with its prefix, terms and retrieved examples)
→ `Hypothesis` (what the search found) → `HypothesisDraft` (on its way back) → `Sentence` (candidates and checks)
"""

from collections import defaultdict
from collections.abc import Collection, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import islice
from typing import cast

from engine.backends.choice import InferenceModel, device_for, for_inference
from engine.glossary.glossary import NO_GLOSSARY, Glossary
from engine.inspection.links import read_links
from engine.memory.entry import Entry
from engine.memory.store import Memory
from engine.models.protocol import Model
from engine.search.decoder import search, search_batches
from engine.search.inputs import Input
from engine.search.lexical_constraint import LexicalConstraint
from engine.search.options import SearchOptions
from engine.search.results import SearchResult
from engine.store.catalogue import catalogue
from engine.store.folder import LoadedEncoder, LoadedModel
from engine.system.cache import Cache
from engine.system.errors import InputError, SettingError
from engine.system.progress import OnStep, Progress, quietly
from engine.system.runtime import Runtime
from engine.text.check import Check
from engine.text.tokens import Ids, Prefix, Tokens
from engine.text.typography import STRAIGHT, apostrophe_edits
from engine.translation.checking.checker import Checker, Subject
from engine.translation.constrained_decoding import insert_terms, with_terms_enforced
from engine.translation.direction import Direction
from engine.translation.exact_matches import LookupCache, with_matches
from engine.translation.knn_mt import KnnMT, Retrieved
from engine.translation.nbest import NBestList, SentenceRequest, request_for
from engine.translation.plan import Plan, Planner, Slot, apostrophe_in
from engine.translation.postprocess.chatter import language_checks
from engine.translation.postprocess.draft import HypothesisDraft
from engine.translation.postprocess.restore import finish, needs_links
from engine.translation.preprocess.prepare import Prepared, Variant, copied
from engine.translation.results import Sentence, Translation
from engine.translation.tasks import TaskChoice, TaskName, options_for, under_rules

_DATASTORES_AT_ONCE = 128  # they take room

Lists = dict[SentenceRequest, NBestList]
Query = tuple[Input, Retrieved | None]  # all that a search depends on, beside its options


class ServedModel:
    """One model, or an ensemble, on its back end, with each stage's cache. Many translators may share it.

    The caches are keyed by what was asked, so that an edit to one sentence decodes one sentence.
    """

    def __init__(
        self,
        members: Sequence[LoadedModel | LoadedEncoder],
        names: tuple[str, ...],
        runtime: Runtime,
        progress: Progress,
    ) -> None:
        self.members = members
        self.names = names  # that open the same weights again
        self.card = members[0].card
        self.runtime = runtime  # as it was asked for
        self.device, self._unused_card = device_for(members, runtime)
        self.inference = for_inference(members, self.device, runtime.precision, progress)
        self.precision = self.inference.precision
        listed = catalogue().get(self.card.name)
        self.alignment_heads = listed.alignment_heads if listed else ()
        self.directions: dict[tuple[tuple[str, str], bool, TaskChoice], Direction] = {}
        self.lookups = LookupCache()
        self.searches = Cache[tuple[Query, SearchOptions], SearchResult]()
        self.sentences = Cache[tuple[SentenceRequest, Direction, SearchOptions], Sentence]()
        if isinstance(self.inference, InferenceModel):
            self.planner = Planner(self.inference.fast.config.max_tokens)
            self.knn = KnnMT(self.inference.fast, self.alignment_heads)
            self.checker = Checker(self.inference.fast, listed.omission_limits if listed else {})

    @property
    def slowdown(self) -> str | None:
        """Why decoding is slower than this device allows, if it is."""
        return self.inference.slowdown or self._unused_card

    def clear(self) -> None:
        """Empties the caches, as before a timing."""
        if isinstance(self.inference, InferenceModel):
            for cache in (self.planner, self.lookups, self.knn, self.searches, self.sentences, self.checker.cache):
                cache.clear()


@dataclass(frozen=True)
class PipelineSettings:
    name: str  # the model's, in reports
    languages: tuple[str, str]  # the source's and the target's, as the model names them
    asked_languages: tuple[str | None, str | None] = (None, None)  # None where it was left to the model
    task: TaskChoice = field(default_factory=TaskChoice)
    options: SearchOptions | None = None  # for a call that gives none. Without them, the task's own
    raw: bool = False
    glossary: Glossary = NO_GLOSSARY
    memory: Memory | None = None
    learning: bool = True  # without it, a memory gives only its exact matches
    apostrophe: str | None = None  # that of the document which the texts are parts of. Without it, each text's own


class Pipeline:
    """A model under frozen settings. `Translator` adds the ways to open one, and to give it text."""

    def __init__(self, model: ServedModel, settings: PipelineSettings) -> None:
        self.model = model
        self.settings = settings
        self.card = model.card
        self.name = settings.name
        self.languages = self.source_language, self.language = settings.languages
        self.task: TaskName = settings.task.name_for(self.card, self.language)
        self.raw = settings.raw or self.task != "translate"
        if settings.task.formality and "formality" not in settings.task.takes(self.card, self.language):
            raise SettingError(f"{self.name} can't be told how to address the reader: its prompt has no place for it.")
        self.glossary = settings.glossary
        self.memory = settings.memory

    @property
    def decoding(self) -> InferenceModel:
        """The networks and the tokenizer of a model that translates. Any other is refused."""
        self.card.require_decoder()
        return cast(InferenceModel, self.model.inference)

    @cached_property
    def direction(self) -> Direction:
        """Always the same object for the same settings, since it is a part of the caches' keys."""
        key = self.languages, self.raw, self.settings.task
        if key not in self.model.directions:
            self.model.directions[key] = Direction(self.card, self.decoding.tokenizer, *key)
        return self.model.directions[key]

    @property
    def options(self) -> SearchOptions:
        """Those that are used where none are given: translation's fixed ones, or the model's own for its task."""
        return self.settled(None)

    def settled(self, options: SearchOptions | None) -> SearchOptions:
        """`options` under the task's rules, such as a summary's length, unless they have rules of their own."""
        options = options or self.settings.options or options_for(self.task, self.card)
        if not self.card.translates:
            return options
        return under_rules(options, self.task, self.card, self.direction.tokenizer)

    def run(self, plans: Sequence[Plan], options: SearchOptions, check: bool, progress: Progress) -> list[Translation]:
        """All the stages after `preprocess`."""
        direction = self.direction
        requests = dict.fromkeys(slot.request for plan in plans for slot in plan.slots)
        self.model.searches.make_room(len(requests))
        self.model.sentences.make_room(len(requests))
        cached = self.model.sentences
        answers = {
            request: known
            for request in requests
            if (known := request.copied_sentence() or cached.get((request, direction, options)))
        }
        missing = [request for request in requests if request not in answers]

        def on_step() -> None:
            progress("Translating", len(answers), len(requests))

        with closing(self.decode(missing, options, on_step)) as batches:
            for lists in batches:
                for request, sentence in self.postprocess(lists, on_step).items():
                    answers[request] = cached.put((request, direction, options), sentence)
        return self._filled(plans, answers, check, progress)

    def _filled(
        self, plans: Sequence[Plan], answers: dict[SentenceRequest, Sentence], check: bool, progress: Progress
    ) -> list[Translation]:
        if check and not self.raw:
            found = self.check([(sentence, sentence.chosen) for sentence in answers.values()], progress)
            answers |= {
                request: replace(sentence, checks=checks)
                for (request, sentence), checks in zip(answers.items(), found, strict=True)
                if checks
            }
        return [plan.filled(answers) for plan in plans]

    # Preprocess: what the model should read.

    def preprocess(
        self,
        text: str,
        on_step: OnStep,
        *,
        split: bool = True,
        prefix: Prefix = "",
        prefixes: Mapping[str | int, Prefix] | None = None,
        unwrap: bool = False,
        is_code: bool = False,
        before: str = "",
    ) -> Plan:
        """The text's sentences, each prepared, with its terms and with what the memory has for it.

        `before` is what precedes the text.
        """
        on_step()  # so that a typed sentence doesn't wait for a file's whole block
        planner, direction = self._reader.model.planner, self._reader.direction
        terms = self.glossary if self._reader is self else NO_GLOSSARY
        plan = planner.plan(text, direction, terms, split, prefix, prefixes or {}, unwrap, is_code)
        if self.memory is not None and not self.raw:
            look_up = self.model.lookups.of(self.memory, self.languages, len(plan.slots))
            plan = with_matches(plan, look_up, self.settings.learning, on_step)
        plan = plan.with_apostrophe(self.settings.apostrophe or apostrophe_in([plan]) or STRAIGHT)
        return planner.with_aids(plan, direction, before) if direction.takes else plan

    @property
    def _reader(self) -> "Pipeline":
        """Whose model reads the text as it was typed."""
        return self

    def prepare(self, text: str) -> Prepared:
        """What the model reads of one sentence, even of one that would be copied."""
        return self.direction.prepare(text, may_copy=False)

    def prefix_ids(self, prefix: Prefix, source: Prepared | None = None) -> Ids:
        """How the translation must start: with its language's token, if the model has one, and then as asked.

        With `source`, its protected spans in the prefix become their placeholders.
        """
        direction = self.direction
        opening = direction.tokenizer.frame.forced_opening
        if not prefix:
            return opening
        source = source or copied("")
        ids = direction.encode_prefix(prefix, source).ids if isinstance(prefix, str) else prefix
        if ids[: len(opening)] != opening:
            ids = opening + ids
        config = self.decoding.fast.config
        longest = config.longest_target(len(source.tokens))
        if len(ids) >= longest:
            raise InputError(f"The prefix has {len(ids):,} tokens, and this model writes at most {longest:,}.")
        if any(not 0 <= i < len(direction.tokenizer.target) or i in config.banned_ids for i in ids):
            raise InputError("The prefix has a token that this model can't write.")
        return ids

    # Decode, under constraints.

    def decode(
        self, requests: Collection[SentenceRequest], options: SearchOptions, on_step: OnStep
    ) -> Generator[Lists, None, None]:
        """A batch at a time. Sentences that lost something or miss a term come last, after their further tries."""
        flawed: Lists = {}
        unplaced: Lists = {}  # they wait for each other, so that attention is read in large batches
        with closing(self._nbest_lists(requests, options, on_step)) as batches:
            for lists in batches:
                whole: Lists = {}
                for request, nbest in lists.items():
                    if any(nbest.best.cost) or nbest.is_doubtful:
                        flawed[request] = nbest
                        continue
                    nbest.note_choice(nbest)
                    (unplaced if nbest.source.placements else whole)[request] = nbest
                yield whole
        yield unplaced
        if flawed:
            search = partial(self._all_nbest_lists, options=options, on_step=on_step)
            best = self._with_other_variants(self._without_doubts(flawed, options, on_step), options, on_step)
            best = with_terms_enforced(best, search, self.decoding.fast, self.direction, on_step)
            for request, nbest in best.items():
                nbest.note_choice(flawed[request])
            yield best

    def _without_doubts(self, first: Lists, options: SearchOptions, on_step: OnStep) -> Lists:
        """Where the memory may have changed the meaning, the model's own words win, unless they are as doubtful."""
        tries = {request: request._replace(neighbours=()) for request, nbest in first.items() if nbest.is_doubtful}
        found = self._all_nbest_lists(tries.values(), options, on_step)
        for request, alone in tries.items():
            self._note_doubts(request, found[alone], on_step)
        return first | {request: found[alone] for request, alone in tries.items() if not found[alone].is_doubtful}

    def _note_doubts(self, request: SentenceRequest, nbest: NBestList, on_step: OnStep) -> None:
        if retrieved := self._retrieved(request):
            self.model.knn.review(retrieved, [each.draft for each in nbest.hypotheses], on_step)

    def _with_other_variants(self, first: Lists, options: SearchOptions, on_step: OnStep) -> Lists:
        """Each sentence that lost something is preprocessed in other ways, until one loses nothing."""
        best = dict(first)
        longest = self.decoding.fast.config.max_tokens
        untried = {request: nbest.other_requests(longest) for request, nbest in first.items()}
        while tries := {
            request: other for request, rest in untried.items() if best[request].losses for other in islice(rest, 1)
        }:
            found = self._all_nbest_lists(tries.values(), options, on_step)
            for request, other in tries.items():
                best[request] = min(best[request], found[other], key=lambda nbest: nbest.damage)
        return best

    def _all_nbest_lists(self, requests: Iterable[SentenceRequest], options: SearchOptions, on_step: OnStep) -> Lists:
        with closing(self._nbest_lists(requests, options, on_step)) as batches:
            return {request: nbest for lists in batches for request, nbest in lists.items()}

    def _nbest_lists(
        self, requests: Iterable[SentenceRequest], options: SearchOptions, on_step: OnStep
    ) -> Generator[Lists, None, None]:
        direction = self.direction
        sharing = defaultdict(list)
        for request in requests:
            source = request.source
            prefix = self.prefix_ids(request.prefix, source)
            sharing[_input(source.tokens, prefix, source.constraint), self._retrieved(request)].append(
                (request, prefix)
            )
        with closing(self._search(sharing, options, on_step)) as batches:
            for batch in batches:
                lists = {
                    request: NBestList(request, prefix, result, direction)
                    for query, result in batch
                    for request, prefix in sharing[query]
                }
                self._review_terms(lists.values(), on_step)
                for request, nbest in lists.items():
                    self._note_doubts(request, nbest, on_step)
                yield lists

    def _search(
        self, queries: Iterable[Query], options: SearchOptions, on_step: OnStep
    ) -> Generator[list[tuple[Query, SearchResult]], None, None]:
        """Those that are known, then a batch at a time. Results are kept even if the rest is abandoned."""
        cache = self.model.searches
        known = [(query, cache.get((query, options))) for query in queries]
        if found := [(query, result) for query, result in known if result]:
            yield found
        for group in _groups([query for query, result in known if result is None]):
            datastores = self.model.knn.datastores([each for _, each in group if each], on_step) or [None] * len(group)
            inputs = [
                Input(each.source, each.prefix, each.constraints, at, datastores[at])
                for at, (each, _) in enumerate(group)
            ]
            with closing(search_batches(self.decoding.fast, inputs, options, on_step)) as batches:
                for batch in batches:
                    yield [(group[at], cache.put((group[at], options), result)) for at, result in batch.items()]

    def _retrieved(self, request: SentenceRequest) -> Retrieved | None:
        return Retrieved(self.direction, request.source.tokens, request.neighbours) if request.neighbours else None

    def _review_terms(self, lists: Iterable[NBestList], on_step: OnStep) -> None:
        """Attention tells whether a term stands in the right place, and where a missing one belongs."""
        if reviews := [each.review for nbest in lists for each in nbest.hypotheses if each.review.marks]:
            pairs = [review.pair for review in reviews]
            all_links = read_links(self.decoding.fast, pairs, self.model.alignment_heads, on_step)
            for review, links in zip(reviews, all_links, strict=True):
                review.consult(links)

    # Postprocess: what the reader should get.

    def postprocess(self, lists: Lists, on_step: OnStep) -> dict[SentenceRequest, Sentence]:
        """The words are restored already, since they decide between hypotheses. This adds what attention must place."""
        for nbest in lists.values():
            insert_terms(nbest, self.direction.languages[1])
            for draft in (each.draft for each in nbest.hypotheses if not self.raw):
                if edits := list(apostrophe_edits(draft.text, nbest.source.text, nbest.request.apostrophe)):
                    draft.edit(edits)
                if self.card.chats:
                    draft.notes += language_checks(draft.text, self.direction.languages[1])
        self._finish([(each.draft, nbest.source) for nbest in lists.values() for each in nbest.hypotheses], on_step)
        return {request: nbest.sentence() for request, nbest in lists.items()}

    def restore(self, ids: Ids, source: Prepared) -> Tokens:
        """Any tokens as the reader would get them, such as a branch of the search."""
        draft, _ = self.direction.restore(ids, source)
        # Until the end, nothing is lost.
        if ids[-1] in (*self.decoding.fast.config.end_ids, *self.direction.tokenizer.line_end_ids):
            self._finish([(draft, source)], lambda: None)
        return draft.tokens

    def _finish(self, drafts: Sequence[tuple[HypothesisDraft, Prepared]], on_step: OnStep) -> None:
        unplaced = {draft: (source.tokens, draft.tokens) for draft, source in drafts if needs_links(draft, source)}
        found = read_links(self.decoding.fast, list(unplaced.values()), self.model.alignment_heads, on_step)
        links = dict(zip(unplaced, found, strict=True))
        for draft, source in drafts:
            finish(draft, source, links.get(draft))

    # Check: where a person should look.

    def check(self, picks: Sequence[tuple[Sentence, int]], progress: Progress = quietly) -> list[tuple[Check, ...]]:
        """The checks of each sentence's candidate of that rank."""
        if self.raw:
            return [()] * len(picks)
        languages = self.direction.languages
        subjects = [Subject.of(sentence, rank, languages).under(self.glossary) for sentence, rank in picks]
        return self.model.checker.check(subjects, progress)

    def check_pairs(self, pairs: Sequence[tuple[str, str]], progress: Progress = quietly) -> list[tuple[Check, ...]]:
        """The checks of anyone's translations, each given as (source, translation)."""
        direction = self.direction
        subjects = [Subject.of_texts(source, target, direction).under(self.glossary) for source, target in pairs]
        return self.model.checker.check(subjects, progress)

    # One sentence, for inspection and completion.

    def translate_prepared(self, source: Prepared, options: SearchOptions, prefix: Prefix = "") -> Sentence:
        """By the model: neither cut, nor checked, nor taken from the memory."""
        request = request_for(source, prefix, self.direction, self.glossary)
        plan = Plan(source.text, None, (Slot(0, request._replace(neighbours=self._neighbours(source.text)), False),))
        if self.direction.takes and source.variant == Variant():
            plan = self.model.planner.with_aids(plan, self.direction, "")
        return self.run([plan], self.settled(options), False, quietly)[0].sentences[0]

    def search(
        self,
        source: Tokens,
        options: SearchOptions,
        prefix: Prefix = "",
        trace: bool = False,
        progress: Progress = quietly,
        constraint: LexicalConstraint | None = None,
    ) -> SearchResult:
        """One sentence as it is, decoded anew.

        A translated sentence's `source`, with the `constraint` of its `prepared`, gets the same result again.
        """
        inputs = [_input(source, self.prefix_ids(prefix), constraint)]
        model = self.model_for(source, progress)
        return search(model, inputs, self.settled(options), trace, partial(progress, "Searching", 0, 0))[0]

    def model_for(self, source: Tokens, progress: Progress = quietly) -> Model:
        """What to search that one source with: the back end's model, with whatever it learns for it from the memory."""
        retrieved = Retrieved(self.direction, source, self._neighbours(source.text))
        return self.model.knn.model(retrieved, partial(progress, "Learning", 0, 0))

    def _neighbours(self, sentence: str) -> tuple[Entry, ...]:
        if self.memory is None or self.raw or not self.settings.learning:
            return ()
        return self.model.lookups.of(self.memory, self.languages)(sentence).neighbours


def _input(source: Tokens, prefix: Ids, constraint: LexicalConstraint | None) -> Input:
    if constraint and constraint.asked == prefix:
        return Input(source.ids, constraint.start, (constraint,))
    return Input(source.ids, prefix)


def _groups(queries: list[Query]) -> Iterator[list[Query]]:
    """All or none of a group have a datastore."""
    if plain := [query for query in queries if not query[1]]:
        yield plain
    rest = sorted((query for query in queries if query[1]), key=lambda query: -len(query[0].source))
    yield from (rest[start : start + _DATASTORES_AT_ONCE] for start in range(0, len(rest), _DATASTORES_AT_ONCE))
