"""Text in, scored candidates out."""

import copy
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any, Self

from engine.errors import InputError, ModelError
from engine.hardware import choose_device, reuse_freed_memory, use_threads
from engine.models.ensemble import Ensemble
from engine.models.packed import tuned
from engine.progress import Progress, quietly
from engine.results import Candidate, Sentence, Translation
from engine.runtime import Runtime
from engine.search.batches import search_batches
from engine.search.beam import beam_search
from engine.search.options import SearchOptions
from engine.search.trace import Hypothesis, SearchResult
from engine.store.folder import LoadedModel
from engine.store.loading import load_model
from engine.store.locate import STARTER_NAME, ModelName
from engine.text.sentences import chunk_spans, sentence_spans
from engine.text.tokens import Tokens

Prefix = str | tuple[int, ...]  # how a translation must start: text, or token ids
MAX_SENTENCE_TOKENS = 256
_CACHED_SENTENCES = 6000
_LINES_AT_ONCE = 1024
_DEFAULTS = SearchOptions()


class Translator:
    """One model, or an ensemble of several, ready to decode. Use it from one thread at a time."""

    def __init__(
        self,
        model: ModelName | Sequence[ModelName] = STARTER_NAME,
        to: str | None = None,
        *,
        device: str = "auto",
        threads: int | None = None,
        precision: str = "auto",
        progress: Progress = quietly,
    ) -> None:
        Runtime(device, threads, precision)
        self.device = choose_device(device)
        use_threads(threads)
        reuse_freed_memory()
        members = [load_model(name, progress) for name in ([model] if isinstance(model, str | Path) else model)]
        _require_shared_vocabulary(members)
        self.card, self.tokenizer = members[0].card, members[0].tokenizer
        self.name = " + ".join(member.card.name for member in members)
        self.language = self.card.target_language(to)
        exact = [member.network.to(self.device) for member in members]
        fast = [tuned(network, precision) if self.card.translates else (network, "float32") for network in exact]
        self.precision = fast[0][1]
        # Inspection reads the float32 model; search runs on the tuned one.
        self.exact: Any = Ensemble(exact) if len(exact) > 1 else exact[0]
        self.fast: Any = Ensemble([network for network, _ in fast]) if len(fast) > 1 else fast[0][0]
        self._candidates: OrderedDict[object, tuple[Candidate, ...]] = OrderedDict()
        self._chunks: OrderedDict[object, list[tuple[int, Tokens]]] = OrderedDict()

    def into(self, language: str | None) -> Self:
        """The same weights, translating to another of the model's languages."""
        other = copy.copy(self)
        other.language = self.card.target_language(language)
        return other

    def encode_source(self, text: str) -> Tokens:
        self.card.require_decoder()
        return self.tokenizer.encode_source(text, self.card.prompts[self.language])

    def prefix_ids(self, prefix: Prefix) -> tuple[int, ...]:
        ids = self.tokenizer.encode_target(prefix).ids[:-1] if isinstance(prefix, str) else prefix
        if len(ids) >= (limit := self.fast.config.max_tokens):
            raise InputError(f"The prefix has {len(ids):,} tokens, and this model writes at most {limit:,}.")
        if any(not 0 <= i < len(self.tokenizer.target) or i in self.fast.config.banned_ids for i in ids):
            raise InputError(f"The prefix has a token that {self.name} can't write.")
        return ids

    def translate(
        self,
        text: str,
        options: SearchOptions = _DEFAULTS,
        *,
        split: bool = True,
        prefix: Prefix = "",
        prefixes: Mapping[str, Prefix] | None = None,
        progress: Progress = quietly,
        on_partial: Callable[[Translation], None] | None = None,
    ) -> Translation:
        """`prefix` starts the first sentence's translation, and `prefixes[s]` that of the sentence `s`."""
        on_batch = (lambda translations: on_partial(translations[0])) if on_partial else None
        return self._translate([text], options, split, prefix, prefixes or {}, progress, on_batch)[0]

    def translate_lines(
        self,
        lines: Iterable[str],
        options: SearchOptions = _DEFAULTS,
        *,
        split: bool = True,
        prefix: Prefix = "",
        total: int = 0,
        progress: Progress = quietly,
    ) -> Iterator[Translation]:
        """One translation a line, as a stream. `total`, the number of lines, is for `progress`."""
        remaining, before = iter(lines), 0
        while block := list(islice(remaining, _LINES_AT_ONCE)):

            def within_block(
                activity: str, done: float, of: float, before: int = before, size: int = len(block)
            ) -> None:
                progress(activity, before + size * done / of, total)

            yield from self._translate(block, options, split, prefix, {}, within_block, None)
            before += len(block)

    def search(
        self,
        source: Tokens,
        options: SearchOptions,
        prefix: Prefix = "",
        trace: bool = False,
        progress: Progress = quietly,
    ) -> SearchResult:
        """One sentence as it is: not split, not cached."""
        start = self.prefix_ids(prefix)
        return beam_search(self.fast, [source.ids], options, start, trace, lambda: progress("Searching", 0, 0))[0]

    def forget(self) -> None:
        """Empty the cache of results, as before a timing."""
        self._candidates.clear()
        self._chunks.clear()

    def _translate(
        self,
        texts: list[str],
        options: SearchOptions,
        split: bool,
        prefix: Prefix,
        prefixes: Mapping[str, Prefix],
        progress: Progress,
        on_batch: Callable[[list[Translation]], None] | None,
    ) -> list[Translation]:
        self.card.require_decoder()
        first_ids = self.prefix_ids(prefix)
        plans = [
            [
                (
                    sentence,
                    self.prefix_ids(prefixes[source])
                    if (source := sentence.source.text) in prefixes
                    else ()
                    if i
                    else first_ids,
                )
                for i, sentence in enumerate(self._sentences(text, split))
            ]
            for text in texts
        ]
        wanted = {(sentence.source.ids, start): None for plan in plans for sentence, start in plan}
        found = {key: known for key in wanted if (known := self._candidates.get((*key, options)))}

        def so_far() -> list[Translation]:
            return [
                Translation(
                    text,
                    tuple(
                        Sentence(s.source, s.start, found.get((s.source.ids, start), ()), s.is_chunk)
                        for s, start in plan
                    ),
                )
                for text, plan in zip(texts, plans, strict=True)
            ]

        by_prefix = defaultdict(list)
        for source_ids, start in wanted:
            if (source_ids, start) not in found:
                by_prefix[start].append(source_ids)
        for start, sources in by_prefix.items():
            batches = search_batches(
                self.fast, sources, options, start, lambda: progress("Translating", len(found), len(wanted))
            )
            with closing(batches):
                for batch in batches:
                    for index, result in batch:
                        key = sources[index], start
                        found[key] = tuple(map(self.candidate, result.hypotheses))
                        _remember(self._candidates, (*key, options), found[key])
                    if on_batch and len(found) < len(wanted):
                        on_batch(so_far())
        return so_far()

    def candidate(self, found: Hypothesis) -> Candidate:
        return Candidate(
            self.tokenizer.decode(found.ids),
            found.token_log_probs,
            found.log_prob,
            found.score,
            found.cut_off,
        )

    def _sentences(self, text: str, split: bool) -> Iterator[Sentence]:
        for start, end in sentence_spans(text, self.card.source_language, split):
            key = text[start:end], self.language
            chunks = self._chunks.get(key) or self._cut_to_fit(key[0])
            _remember(self._chunks, key, chunks)
            yield from (Sentence(tokens, start + offset, (), len(chunks) > 1) for offset, tokens in chunks)

    def _cut_to_fit(self, sentence: str) -> list[tuple[int, Tokens]]:
        tokens, limit = (
            self.encode_source(sentence),
            min(MAX_SENTENCE_TOKENS, self.fast.config.max_tokens // 2),
        )
        if len(tokens) <= limit:
            return [(0, tokens)]
        spans = chunk_spans(tokens, max(2, limit - tokens.spans.count(None)))
        return [(start, self.encode_source(sentence[start:end])) for start, end in spans]


def _remember(cache: OrderedDict[object, Any], key: object, value: object) -> None:
    cache[key] = value
    cache.move_to_end(key)
    if len(cache) > _CACHED_SENTENCES:
        cache.popitem(last=False)


def _require_shared_vocabulary(members: list[LoadedModel]) -> None:
    if not members:
        raise ModelError("Name at least one model.")
    for member in members[1:]:
        members[0].card.require_decoder()
        member.card.require_decoder()
        if not members[0].tokenizer.same_vocabulary(member.tokenizer):
            raise ModelError(
                f"{members[0].card.name} and {member.card.name} have different vocabularies, "
                "so they can't form an ensemble."
            )
