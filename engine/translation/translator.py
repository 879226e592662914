"""Text in, scored candidates out."""

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Self, cast

from engine.backends.ready import Decoding, make_ready
from engine.glossary.glossary import NO_GLOSSARY, Glossary, glossary_for
from engine.memory.entry import Entry
from engine.memory.opening import MemorySource, open_memory
from engine.models.protocol import Model, TextEncoder
from engine.search.beam import beam_search
from engine.search.inputs import Input
from engine.search.options import SearchOptions
from engine.search.trace import SearchResult
from engine.store.loading import load_model
from engine.store.locate import STARTER_NAME, ModelName, held, pinned
from engine.system.errors import ModelError
from engine.system.hardware import choose_device, cuda_problem, use_threads
from engine.system.progress import OnStep, Progress, quietly
from engine.system.runtime import Runtime
from engine.text.check import Check
from engine.text.tokens import Prefix, Tokens
from engine.tokenizers.readers import Reader
from engine.tokenizers.tokenizer import Tokenizer
from engine.translation.answering import answered
from engine.translation.checking.checker import Subject
from engine.translation.direction import Direction
from engine.translation.exact_matches import recalled
from engine.translation.knn_mt import KnnMT, Retrieved
from engine.translation.nbest import SentenceRequest, request_for
from engine.translation.plan import Plan, Slot, lines_of
from engine.translation.preprocess.prepare import Prepared, copied
from engine.translation.results import Sentence, Translation
from engine.translation.searches import query_for
from engine.translation.stages import Stages
from engine.translation.tasks import TaskChoice, TaskName, options_for, under_rules
from engine.translation.terms.detour import Detour

if TYPE_CHECKING:
    from engine.translation.inspection import Source, Target, Why, WordName

LINES_AT_ONCE = 1024


class Translator:
    """One model, or an ensemble of several, ready to decode. Use it from one thread at a time.

    A `raw` one is the model alone: nothing is prepared, restored or checked, and no glossary or memory is used.
    `source` is the language to translate from, for a model that reads several.
    Without `learning`, a memory gives only its exact matches.
    `task` is translate, summarise or free, and `prompt` what the model is given, with {text} for the text.
    Any task but translation is raw, and reads each text whole.
    """

    def __init__(
        self,
        model: ModelName | Sequence[ModelName] = STARTER_NAME,
        to: str | None = None,
        *,
        source: str | None = None,
        task: TaskName | None = None,
        prompt: str | None = None,
        device: str = "auto",
        threads: int | None = None,
        precision: str = "auto",
        raw: bool = False,
        glossary: Glossary | Path | str | None = None,
        memory: MemorySource | None = None,
        learning: bool = True,
        progress: Progress = quietly,
    ) -> None:
        Runtime(device, threads, precision)  # refuses a bad setting before anything is loaded
        names = [model] if isinstance(model, str | Path) else list(model)
        if not names:
            raise ModelError("Name at least one model.")
        self._task = TaskChoice(task, prompt)
        self._options: SearchOptions | None = None
        self.device = choose_device(device)
        self._unused_card = cuda_problem() if device == "auto" else None
        use_threads(threads)
        self._load(names, progress)
        self.asked_languages = source, to  # None where it was left to the model
        self.language = self.card.target_language(to)
        self.source_language = self.card.pick_source(source)
        self._make_ready(precision, progress)
        self._raw = raw
        self.glossary = self._opened(glossary)
        self.memory = None if memory is None else open_memory(memory, self.languages, progress=progress)
        self.learning = learning

    def _load(self, models: Sequence[ModelName], progress: Progress) -> None:
        with held(*models):
            self._members = [load_model(name, progress) for name in models]
            self.models = tuple(pinned(str(name)) for name in models)  # names that open the same weights again
        self.card = self._members[0].card
        self.name = " + ".join(member.card.name for member in self._members)

    def _make_ready(self, precision: str, progress: Progress) -> None:
        self.ready = make_ready(self._members, self.device, precision, progress)
        self._asked_precision = precision
        self.precision = self.ready.precision
        self.tokenizer: Tokenizer | Reader = self.ready.tokenizer
        # Inspection reads the float32 model; search runs on the tuned one.
        self.exact: Model | TextEncoder = self.ready.exact
        self.fast: Model | TextEncoder = self.ready.fast
        self._own_stages = Stages(self.card, self.ready) if isinstance(self.ready, Decoding) else None

    @property
    def decoding(self) -> Decoding:
        """`exact`, `fast` and `tokenizer` as a model that translates has them. Any other is refused."""
        self.card.require_decoder()
        return cast(Decoding, self.ready)

    @property
    def _stages(self) -> Stages:
        self.card.require_decoder()
        return cast(Stages, self._own_stages)

    @property
    def slowdown(self) -> str | None:
        """Why decoding is slower than this device allows, if it is."""
        return self.ready.slowdown or self._unused_card

    @property
    def languages(self) -> tuple[str, str]:
        """The source's and the target's, as the model names them."""
        return self.source_language, self.language

    @property
    def task(self) -> TaskName:
        return self._task.name_for(self.card, self.language)

    @property
    def prompt(self) -> str | None:
        """The user's own, if any."""
        return self._task.prompt

    @property
    def raw(self) -> bool:
        return self._raw or self.task != "translate"

    @property
    def options(self) -> SearchOptions:
        """Those that are used where none are given: translation's fixed ones, or the model's own for its task."""
        return self.settled(None)

    def settled(self, options: SearchOptions | None) -> SearchOptions:
        """`options` under the task's rules, such as a summary's length, unless they have rules of their own."""
        if options is None:
            options = self._options or options_for(self.task, self.card)
        if not self.card.translates:
            return options
        return under_rules(options, self.task, self.card, self.direction.tokenizer)

    @property
    def knn(self) -> KnnMT:
        """What this model has derived from memories."""
        return self._stages.pipeline.searches.knn

    @property
    def direction(self) -> Direction:
        """How sentences are prepared and restored for the present languages."""
        return self._stages.direction(self.languages, self.raw, self._task)

    def into(
        self,
        language: str | None,
        *,
        source: str | None = None,
        task: TaskName | None = None,
        prompt: str | None = None,
        options: SearchOptions | None = None,
        raw: bool | None = None,
        glossary: Glossary | Path | str | None = None,
        memory: MemorySource | None = None,
        learning: bool | None = None,
    ) -> Self:
        """The same weights and caches, translating between others of the model's languages, or with other aids.

        What isn't given stays, a glossary only if it is for the new pair. `Glossary()` or `Memory()` takes one away.
        A `task` or a `prompt` replaces both. `options` are then used where a call gives none.
        """
        other = copy.copy(self)
        other.language = self.card.target_language(language)
        other.source_language = self.card.pick_source(source or self.source_language)
        other._task = self._task if task is None and prompt is None else TaskChoice(task, prompt)
        other._options = options or (self._options if other.task == self.task else None)
        other._raw = self._raw if raw is None else raw
        if glossary is not None or not self.glossary.fits(other.languages):
            other.glossary = other._opened(glossary)
        other.memory = self.memory if memory is None else open_memory(memory, other.languages)
        other.learning = self.learning if learning is None else learning
        return other

    def in_precision(self, precision: str, progress: Progress = quietly) -> Self:
        """The same weights, tuned anew, with caches of its own."""
        Runtime(precision=precision)  # refuses an unknown one
        other = copy.copy(self)
        other._make_ready(precision, progress)
        return other

    def with_weights(self, model: ModelName, progress: Progress = quietly) -> Self:
        """Another model, such as an earlier checkpoint, with the same languages and settings."""
        other = copy.copy(self)
        other._load([model], progress)
        other._make_ready(self._asked_precision, progress)
        return other.into(self.language)

    def encode_source(self, text: str) -> Tokens:
        """The text as it is, with nothing prepared."""
        return self.direction.encode_source(text)

    def prefix_ids(self, prefix: Prefix, source: Prepared | None = None) -> tuple[int, ...]:
        """With `source`, its protected spans in the prefix become their placeholders."""
        return self._stages.pipeline.prefix_ids(SentenceRequest(source or copied(""), prefix), self.direction)

    def translate(
        self,
        text: str,
        options: SearchOptions | None = None,
        *,
        split: bool = True,
        prefix: Prefix = "",
        prefixes: Mapping[str | int, Prefix] | None = None,
        unwrap: bool = False,
        check: bool = True,
        progress: Progress = quietly,
        on_partial: Callable[[Translation], None] | None = None,
    ) -> Translation:
        """`prefix` starts the first sentence's translation, and `prefixes` those with that text or `start`.

        `unwrap` joins hard-wrapped lines.
        """
        direction = self.direction
        options = self.settled(options)
        plan = self._stages.planner.plan(
            text, direction, split=split, prefix=prefix, prefixes=prefixes or {}, glossary=self.glossary, unwrap=unwrap
        )
        plan = self._recalled(plan, partial(progress, "Translating", 0, 0))
        translations = answered([plan], self._stages.pipeline, direction, options, progress, on_partial)
        return (self._checked(translations, progress) if check else translations)[0]

    def translate_lines(
        self,
        lines: Iterable[str],
        options: SearchOptions | None = None,
        *,
        split: bool = True,
        prefix: Prefix = "",
        total: int = 0,
        check: bool = True,
        at_once: int | Callable[[], int] = LINES_AT_ONCE,
        progress: Progress = quietly,
    ) -> Iterator[Translation]:
        """One translation a line, as a stream that reads `at_once` lines ahead. `total` is for `progress`.

        A function is asked before each batch. A line meets the memory as it is when the line is read.
        """
        direction = self.direction
        options = self.settled(options)
        planner = self._stages.planner
        plan = partial(
            planner.plan, direction=direction, split=split, prefix=prefix, prefixes={}, glossary=self.glossary
        )
        remaining = lines_of(lines, direction, split)
        before = 0
        while True:
            on_sentence = partial(progress, "Translating", before, total)
            taken = islice(remaining, at_once() if callable(at_once) else at_once)
            plans = (plan(line.text, is_code=line.is_code) for line in taken)
            if not (block := [self._recalled(each, on_sentence) for each in plans]):
                return
            within = _within(progress, before, len(block), total)
            translations = answered(block, self._stages.pipeline, direction, options, within)
            before += len(block)
            yield from self._checked(translations, _within(progress, before, 0, total)) if check else translations

    def translate_prepared(self, source: Prepared, options: SearchOptions, prefix: Prefix = "") -> Sentence:
        """One sentence, by the model: neither cut, nor checked, nor taken from the memory."""
        request = request_for(source, prefix, self.direction, self.glossary)._replace(
            neighbours=self._neighbours(source.text)
        )
        plan = Plan(source.text, None, (Slot(0, request, False),))
        return answered([plan], self._stages.pipeline, self.direction, self.settled(options), quietly)[0].sentences[0]

    def restore(self, ids: tuple[int, ...], source: Prepared) -> Tokens:
        """The text that the reader would get if the model wrote these tokens."""
        return self._stages.pipeline.restore(ids, source, self.direction)

    def check(self, picks: Sequence[tuple[Sentence, int]], progress: Progress = quietly) -> list[tuple[Check, ...]]:
        """The checks of each sentence's candidate of that rank."""
        if self.raw:
            return [()] * len(picks)
        languages = self.direction.languages
        subjects = [Subject.of(sentence, rank, languages).under(self.glossary) for sentence, rank in picks]
        return self._stages.checker.check(subjects, progress)

    def check_pairs(self, pairs: Sequence[tuple[str, str]], progress: Progress = quietly) -> list[tuple[Check, ...]]:
        """The checks of anyone's translations, each given as (source, translation)."""
        direction = self.direction
        subjects = [Subject.of_texts(source, target, direction).under(self.glossary) for source, target in pairs]
        return self._stages.checker.check(subjects, progress)

    def search(
        self,
        source: Tokens,
        options: SearchOptions,
        prefix: Prefix = "",
        trace: bool = False,
        progress: Progress = quietly,
        detour: Detour | None = None,
    ) -> SearchResult:
        """One sentence as it is, decoded anew.

        A translated sentence's `source`, with the `detour` of its `prepared`, gets the same result again.
        """
        query = query_for(source.ids, self.prefix_ids(prefix), detour)
        inputs = [Input(query.source, query.prefix, query.constraints)]
        model = self.model_for(source, progress)
        return beam_search(model, inputs, self.settled(options), trace, partial(progress, "Searching", 0, 0))[0]

    def model_for(self, source: Tokens, progress: Progress = quietly) -> Model:
        """What to search that one source with: `fast`, with whatever it learns for it from the memory."""
        retrieved = Retrieved(self.direction, source, self._neighbours(source.text))
        return self.knn.model(retrieved, partial(progress, "Learning", 0, 0))

    def why(
        self,
        source: "Source",
        target: "Target" = None,
        *,
        word: "WordName | None" = None,
        rival: str = "",
        options: SearchOptions | None = None,
    ) -> "Why":
        """The question why it writes `word`, and not `rival`, in `target` or else in its own translation."""
        from engine.translation.inspection import Why  # which builds on this class

        return Why(self, source, target, word, rival, options)

    def forget(self) -> None:
        """Empty the caches, as before a timing."""
        if self._own_stages:
            self._own_stages.clear()

    def _opened(self, glossary: Glossary | Path | str | None) -> Glossary:
        return NO_GLOSSARY if glossary is None else glossary_for(glossary, self.languages)

    def _recalled(self, plan: Plan, on_sentence: OnStep) -> Plan:
        if self.memory is None or self.raw:
            return plan
        look_up = self._stages.recall.of(self.memory, self.languages, len(plan.slots))
        return recalled(plan, look_up, self.learning, on_sentence)

    def _neighbours(self, sentence: str) -> tuple[Entry, ...]:
        if self.memory is None or self.raw or not self.learning:
            return ()
        return self._stages.recall.of(self.memory, self.languages)(sentence).neighbours

    def _checked(self, translations: list[Translation], progress: Progress) -> list[Translation]:
        picks = [(sentence, sentence.chosen) for translation in translations for sentence in translation.sentences]
        checks = iter(self.check(picks, progress))
        return [each.with_checks(checks) for each in translations]


def _within(progress: Progress, before: int, size: int, total: int) -> Progress:
    """Reports the progress of a block of `size` lines as that of the whole file."""
    return lambda activity, done, of: progress(activity, before + size * done / (of or 1), total)
