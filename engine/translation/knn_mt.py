"""kNN-MT (Khandelwal et al., 2021) with a datastore for each sentence, of a few retrieved examples (Dai et al., 2023).

This is how a model learns from a memory. `search/knn.py` has the step, and `grounding.py` says which words may vote.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import regex
import torch
from cachetools import LRUCache
from torch import Tensor

from engine.glossary.morphology import morphology_of
from engine.inspection.links import Heads, Links, diagonal, links_from
from engine.inspection.maps import pool
from engine.inspection.teacher_forcing import Recorder
from engine.memory.entry import Entry
from engine.models.config import Seq2SeqConfig
from engine.models.protocol import Model
from engine.models.tap import CROSS_WEIGHTS, HeadAblation
from engine.search.decoder import pair_batches
from engine.search.knn import (
    LEAST_LOG_PROB,
    TUNED,
    Coefficients,
    Datastore,
    KnnModel,
    States,
    Whitening,
    interpolate,
    lookup,
    networks_of,
    read_states,
    sample_states,
    votes_of,
)
from engine.search.options import SearchOptions
from engine.system.progress import OnStep
from engine.system.threads import one_thread, run_in_parallel
from engine.text.spans import Edit, Span
from engine.text.tokens import Tokens, words_of
from engine.translation.direction import Direction
from engine.translation.grounding import AlignedEntry, EntryDiff, Wording
from engine.translation.postprocess.draft import HypothesisDraft
from engine.translation.results import Influence, Vote

_CACHED_BYTES = 128 * 2**20
_LONGEST_PAIR = 384  # tokens on a side
_IMPORTED = 0.5  # of the weight of a correction that a person made here
_MOST_CORRECTIONS = 4  # in an entry
_SHORTEST_SHARE = 0.75  # of the words that the entries lead one to expect
_CLEAR_LEAD = 0.5  # in log-probability. A beam's own words are seldom further behind the model's favourite
# How far the greedy token's log-probability may fall before a vote fades: for a close match, and for any other entry.
_SLACKS = 0.5, 2.0
_TYPOGRAPHY = regex.compile(r"\p{Quotation_Mark}")  # which follows the document, and isn't learned
_LEAST_GAIN = 0.05  # in a word's probability, for an influence worth showing; or
_LEAST_FACTOR = 2.0  # times as likely
_LEAST_WEIGHT = 0.05  # of an entry's votes, beside the strongest entry's


class Retrieved(NamedTuple):
    """A sentence and its examples. It is a value, and a part of the key under which a search is cached."""

    direction: Direction
    source: Tokens
    entries: tuple[Entry, ...]


class _Example(NamedTuple):
    """An entry as the model reads it. The arrays are [target token]."""

    aligned: AlignedEntry
    early: dict[int, int]  # the words that overrule the model before their last token, each with the token that does
    keys: Tensor  # [target token, d_model], in float16
    tokens: np.ndarray
    words: np.ndarray  # the number of its word, or -1
    may_vote: np.ndarray
    log_probs: np.ndarray
    corrections: np.ndarray  # [3, target token]: the traits that `Coefficients` calls corrected, replaced and finished
    greedy_tokens: np.ndarray
    greedy_log_probs: np.ndarray


class _AttentionRecorder(Recorder):
    only_watches = True


class KnnMT:
    """What one model derives from a memory's entries. All of it is a cache."""

    def __init__(self, model: Model, heads: Heads) -> None:
        """`heads` are those that align, if they are known."""
        self._heads = heads
        self._model = model
        self._network = networks_of(model)[0]
        self._whitenings: dict[Direction, Whitening] = {}
        self._samplings: dict[Direction, tuple[Iterator[Tensor], list[Tensor]]] = {}  # to come, and so far
        self._examples: LRUCache[tuple[Direction, Entry], _Example | None] = LRUCache(_CACHED_BYTES, _bytes_of)

    def clear(self) -> None:
        """The whitening stays: it belongs to the model, like its packed weights."""
        self._examples.clear()

    def datastores(
        self, sentences: Sequence[Retrieved], on_step: OnStep, by: Coefficients = TUNED
    ) -> list[Datastore | None]:
        """None where nothing has a vote."""
        examples = self._examples_of(sentences, on_step)
        return [self._datastore(each, own, by)[0] for each, own in zip(sentences, examples, strict=True)]

    def model(self, retrieved: Retrieved, on_step: OnStep) -> Model:
        """The model as it translates that one sentence."""
        (datastore,) = self.datastores([retrieved], on_step)
        return self._model if datastore is None else KnnModel(self._model, [datastore])

    def review(self, retrieved: Retrieved, drafts: Iterable[HypothesisDraft], on_step: OnStep) -> None:
        """Finishes the stored words that a draft broke off, and marks it where the memory may have done harm."""
        sentence = Wording.of(retrieved.source)
        (examples,) = self._examples_of([retrieved], on_step)
        entries = [each.aligned for each in examples]
        diffs = [EntryDiff(entry, sentence) for entry in entries]
        close = sorted((each for each in diffs if each.is_close), key=lambda each: -each.overlap)
        begun: dict[int, str] = {}
        shortest = 0.0
        for example, entry, diff in zip(examples, entries, diffs, strict=True):
            votes = ~diff.silenced(entries)
            begun |= {token: entry.target.typed[word] for word, token in example.early.items() if votes[word]}
            if votes[entry.replacements].any():  # after a word that it didn't expect, a model may give up on the rest
                expected = len(sentence.words) * min(1, len(entry.target.words) / len(entry.source.words))
                shortest = max(shortest, min(_SHORTEST_SHARE * expected, expected - 2))
        for draft in drafts:
            if edits := self._completions(retrieved, begun, draft.tokens, on_step):
                draft.edit(edits)
            translation = Wording.of(draft.tokens)
            draft.may_be_cut_short = len(translation.words) < shortest
            draft.notes += islice(filter(None, (each.doubt(translation) for each in close)), 1)

    def _completions(self, retrieved: Retrieved, begun: dict[int, str], target: Tokens, on_step: OnStep) -> list[Edit]:
        """A word's last states already look to the next word. So in another sentence the model may end it its own way.

        That would make "Tresor" of "Tresen". A further pass tells whether it was the memory that began such a word.
        `begun` has the stored words, by the token at which they leave the model.
        """
        language = morphology_of(retrieved.direction.languages[1])
        begun = {token: word for token, word in begun.items() if word not in target.text}
        suspects = {}
        for word in words_of(target) if not begun.keys().isdisjoint(target.ids) else ():
            whole = next((begun[target.ids[at]] for at in word.tokens if target.ids[at] in begun), None)
            if whole and not language.is_form(target.text[slice(*word.span)], whole):
                suspects[word.span] = whole
        if not suspects:
            return []
        with one_thread():  # a file's other batches have the cores, and each product would wait for one
            found = self.influences(retrieved, target, SearchOptions(), on_step)
        return [
            Edit(*each.span, suspects[each.span])
            for each in found
            if each.instead
            and each.votes
            and suspects.get(each.span) == each.votes[0].entry.target[slice(*each.votes[0].span)]
        ]

    @torch.inference_mode()
    def influences(
        self, retrieved: Retrieved, target: Tokens, options: SearchOptions, on_step: OnStep
    ) -> list[Influence]:
        """The words of `target` that the memory made clearly likelier. The pass is the search's own."""
        (examples,) = self._examples_of([retrieved], on_step)
        datastore, masks = self._datastore(retrieved, examples, TUNED)
        if datastore is None:
            return []
        model = KnnModel(self._model, [datastore])
        source, ids = (torch.tensor([side.ids], device=model.device) for side in (retrieved.source, target))
        tap = HeadAblation(model.config, model.device, options.heads_off) if options.heads_off else None
        log_probs, features, batch = model.without_votes(source, ids, tap)
        found = lookup(log_probs, features, batch)
        alone = log_probs[0].gather(1, ids.T).squeeze(1).tolist()
        greedy = log_probs[0].argmax(1).tolist()
        interpolate(log_probs, features, batch)
        helped = log_probs[0].gather(1, ids.T).squeeze(1).tolist()
        weights = (votes_of(found) * (found.tokens == ids.T))[0].tolist()  # [target token, neighbour]
        origins = [  # in the order of the datastore's rows
            (each.aligned.entry, each.aligned.target.spans[word])
            for each, mask in zip(examples, masks, strict=True)
            for word in each.words[mask]
        ]
        influences = []
        for word in words_of(target):
            with_memory, without_memory = (math.exp(sum(each[i] for i in word.tokens)) for each in (helped, alone))
            if with_memory > min(without_memory + _LEAST_GAIN, without_memory * _LEAST_FACTOR):
                most = max(word.tokens, key=lambda i: helped[i] - alone[i])
                cast = zip(found.rows[0, most].tolist(), weights[most], strict=True)
                votes = _summed([(origins[row], weight) for row, weight in cast if weight > 0 and row < len(origins)])
                instead = "" if greedy[most] == target.ids[most] else _piece(retrieved.direction, greedy[most])
                influences.append(Influence(word.span, with_memory, without_memory, instead, votes))
        return influences

    def _datastore(
        self, retrieved: Retrieved, examples: list[_Example], by: Coefficients
    ) -> tuple[Datastore | None, list[np.ndarray]]:
        """Also gives, for each example, which of its tokens are in it."""
        sentence = Wording.of(retrieved.source)
        masks, parts = [], []
        for each in examples:
            diff = EntryDiff(each.aligned, sentence)
            silenced = diff.silenced([other.aligned for other in examples])
            masks.append(mask := each.may_vote & ~silenced[each.words])
            weights = by.likely_then * each.log_probs + by.overlap * diff.overlap
            weights += np.array([by.corrected, by.replaced, by.finished], np.float32) @ each.corrections
            again = np.array([by.corrected_again, by.replaced_again], np.float32) @ each.corrections[:2]
            floors = each.greedy_log_probs - _SLACKS[not diff.is_close]
            parts.append([column[mask] for column in (each.tokens, weights, again, each.greedy_tokens, floors)])
        if not any(mask.any() for mask in masks):
            return None, masks
        device = self._network.device
        keys = torch.cat([each.keys for each in examples])[torch.from_numpy(np.concatenate(masks)).to(device)]
        columns = (torch.from_numpy(np.concatenate(column)).to(device) for column in zip(*parts, strict=True))
        return Datastore(self._whitenings[retrieved.direction], keys, *columns), masks

    def _examples_of(self, sentences: Sequence[Retrieved], on_step: OnStep) -> list[list[_Example]]:
        """Each sentence's, but for those that the model can't read."""
        wanted = dict.fromkeys((each.direction, entry) for each in sentences for entry in each.entries)
        found = {key: self._examples[key] for key in wanted if key in self._examples}
        for direction in dict.fromkeys(direction for direction, _ in wanted.keys() - found.keys()):
            missing = [key[1] for key in wanted if key not in found and key[0] is direction]
            for entry, example in self._read(missing, direction, on_step):
                found[direction, entry] = self._examples[direction, entry] = example
        return [list(filter(None, (found[each.direction, entry] for entry in each.entries))) for each in sentences]

    def _read(
        self, entries: list[Entry], direction: Direction, on_step: OnStep
    ) -> Iterator[tuple[Entry, _Example | None]]:
        """One teacher-forced pass gives both an entry's states and its word alignment."""
        whitening = self._whitening(direction, on_step)
        config = self._model.config
        grid = config.attention_grids.get("cross")
        heads = list(self._heads or (np.ndindex(grid) if grid else ()))
        pairs = [tokens_of(entry, direction) for entry in entries]
        fits = [max(map(len, pair)) <= _LONGEST_PAIR and config.fits(*map(len, pair)) for pair in pairs]
        yield from ((entry, None) for entry, is_fit in zip(entries, fits, strict=True) if not is_fit)

        def read(batch: list[int], on_step: OnStep) -> list[tuple[int, States, np.ndarray | None, np.ndarray | None]]:
            on_step()
            recorder = _AttentionRecorder([CROSS_WEIGHTS])
            states = read_states(self._network, [(pairs[i][0].ids, pairs[i][1].ids) for i in batch], recorder)
            states = [each._replace(features=whitening(each.features).half()) for each in states]
            if not (layers := recorder.recorded(CROSS_WEIGHTS)):  # each [pair, head, target token, source token]
                return [(place, own, None, None) for place, own in zip(batch, states, strict=True)]
            aligning = torch.stack([layers[layer][:, head] for layer, head in heads], 1).float().cpu().numpy()
            upper = torch.cat(layers[len(layers) // 2 :], 1).float().mean(1).cpu().numpy()
            return list(zip(batch, states, aligning, upper, strict=True))

        batches = pair_batches(pairs, np.flatnonzero(fits).tolist())
        threads = len(batches) // 2 if self._network.device.type == "cpu" else 1
        with closing(run_in_parallel(read, batches, threads, on_step)) as results:
            for place, states, aligning, focus in chain.from_iterable(results):
                source, target = pairs[place]
                if aligning is None:
                    links = _in_order(source, target)
                else:
                    links = links_from(aligning, source, target, config, bool(self._heads))
                entry = entries[place]
                yield entry, _example(entry, target, states, links, focus, direction, config) if links else None

    def _whitening(self, direction: Direction, on_step: OnStep) -> Whitening:
        """It takes longer than the pause between two keystrokes, so after a cancel it goes on where it was."""
        while direction not in self._whitenings:
            anew = sample_states(self._network, direction.tokenizer, direction.frame())
            steps, found = self._samplings.pop(direction, (anew, []))  # so that a failure starts it anew
            if (states := next(steps, None)) is None:
                self._whitenings[direction] = Whitening(torch.cat(found))
            else:
                self._samplings[direction] = steps, [*found, states]
            on_step()
        return self._whitenings[direction]


def _in_order(source: Tokens, target: Tokens) -> Links | None:
    sources, targets = words_of(source), words_of(target)
    return Links(sources, targets, diagonal(len(targets), len(sources))) if sources and targets else None


def _example(
    entry: Entry,
    target: Tokens,
    states: States,
    links: Links,
    focus: np.ndarray | None,
    direction: Direction,
    config: Seq2SeqConfig,
) -> _Example:
    """`states` are whitened. `focus` [target token, source token] is the upper layers' attention, if there is any."""
    targets = links.target_words
    log_probs, greedy_tokens, greedy_log_probs = (each.cpu().numpy() for each in states[1:])
    words = np.full(len(target), -1)
    for number, word in enumerate(targets):
        words[list(word.tokens)] = number
    # A model that is made to write `<unk>` tends to go on writing it, and a forced opening was no choice.
    unwanted = {direction.tokenizer.target.unknown_id, *config.banned_ids, *direction.tokenizer.frame.forced_opening}
    may_vote = np.array([token not in unwanted for token in target.ids]) & (words >= 0)
    may_vote &= [not (span and _TYPOGRAPHY.search(target.text, *span)) for span in target.spans]
    # Where a sentence ends is for its own source to say.
    last = max(
        (number for number, word in enumerate(targets) if any(map(str.isalnum, target.text[slice(*word.span)]))),
        default=0,
    )
    may_vote[targets[last].tokens[-1] + 1 :] = False
    overrules = (greedy_log_probs - log_probs > _CLEAR_LEAD) & may_vote
    # Each word's first token that overrules the model. After it, the model is on strange ground.
    first_overruling = {int(words[at]): int(at) for at in np.flatnonzero(overrules)[::-1]}
    rows = tuple(tuple(at for at in word.tokens if at <= first_overruling.get(i, at)) for i, word in enumerate(targets))
    wanted = links.weights if focus is None else pool(focus, rows, tuple(word.tokens for word in links.source_words))
    preferred = {word: _piece(direction, greedy_tokens[at]) for word, at in first_overruling.items()}
    aligned = AlignedEntry(entry, links, wanted, preferred, direction.languages[1])
    corrections = np.zeros((3, len(target)), np.float32)
    corrections[0] = overrules
    for number, at in first_overruling.items():
        rest = slice(at + 1, targets[number].tokens[-1] + 1)
        greedy_log_probs[rest] = LEAST_LOG_PROB  # so that a word which is begun gets finished
        corrections[1, at] = number in aligned.replacements
        corrections[2, rest] = 1
    # One word that overrules the model was put there on purpose. Many are just another way to say it.
    runs = sum(word - 1 not in first_overruling for word in first_overruling)
    corrections[:2] *= (1 if entry.confirmed else _IMPORTED) / max(runs, 1) * (runs <= _MOST_CORRECTIONS)
    columns = np.array(target.ids), words, may_vote, log_probs.clip(min=LEAST_LOG_PROB), corrections
    early = {word: target.ids[at] for word, at in first_overruling.items() if at < targets[word].tokens[-1]}
    return _Example(aligned, early, states.features, *columns, greedy_tokens, greedy_log_probs)


def tokens_of(entry: Entry, direction: Direction) -> tuple[Tokens, Tokens]:
    """Prepared as any sentence is: without its tags, and with placeholders for what is protected."""
    source = direction.prepare(entry.source, may_copy=False)
    return source.tokens, direction.encode_target(entry.target.replace("’", "'"), source)


def _summed(cast: list[tuple[tuple[Entry, Span], float]]) -> tuple[Vote, ...]:
    totals = defaultdict[tuple[Entry, Span], float](float)
    for origin, weight in cast:
        totals[origin] += weight
    least = _LEAST_WEIGHT * max(totals.values(), default=0)
    votes = (Vote(*origin, weight) for origin, weight in totals.items() if weight >= least)
    return tuple(sorted(votes, key=lambda vote: -vote.weight))


def _piece(direction: Direction, token: int) -> str:
    pieces = direction.tokenizer.target.pieces
    return pieces[token] if token < len(pieces) else ""  # T5 has more logits than pieces


def _bytes_of(example: _Example | None) -> int:
    """With about what its words and its arrays take."""
    return 3000 + (example.keys.nbytes + 1500 * len(example.keys) if example else 0)
