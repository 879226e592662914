"""The test sentences that a model was trained on."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from engine.corpora.reading import read_pairs
from engine.runs.integrity import read_encoded
from engine.runs.run import VALID_TEXT_FILE, Run
from engine.store.card import read_card
from engine.store.folder import read_tokenizer
from engine.system.errors import BeamscopeError
from engine.system.progress import Progress
from engine.text.scripts import squeeze
from engine.translation.tasks import as_trained

_PAIRS_AT_ONCE = 100_000
_LINES_NAMED = 5
_ACTIVITY = "Looking for test sentences in the training data"


class Overlap(NamedTuple):
    lines: frozenset[int]  # from 0
    warning: str  # empty if there is nothing to say


def training_overlap(run: Run, sources: Sequence[str], progress: Progress) -> Overlap:
    """The sources that `run` trained on word for word, whatever their translation there."""
    if run.has_training_pairs():
        place = "training data"
        lines = frozenset(_among_encoded(run, sources, progress))
    else:
        place = "corpus"
        try:
            lines = frozenset(_in_corpus(run, sources, progress))
        except BeamscopeError:
            gone = f"The run {run.name} no longer has its training data"
            return Overlap(frozenset(), f"{gone}, so it isn't known whether test sentences were among it.")
    if not lines:
        return Overlap(lines, "")
    is_one = len(lines) == 1
    named = ", ".join(str(line + 1) for line in sorted(lines)[:_LINES_NAMED]) + ", …" * (len(lines) > _LINES_NAMED)
    return Overlap(
        lines,
        f"{len(lines):,} of the {len(sources):,} test sentences {'is' if is_one else 'are'} in the {place} of the run "
        f"{run.name} (line{'' if is_one else 's'} {named}), so its models may score higher than on new text.",
    )


def _among_encoded(run: Run, sources: Sequence[str], progress: Progress) -> Iterator[int]:
    """These are just the pairs that it saw: none that was held out or too long, and none added to the corpus since."""
    card = read_card(run.data_folder)
    tokenizer = as_trained(card, read_tokenizer(run.data_folder))
    prompt = next(iter(card.prompts.values()))
    wanted = defaultdict(list)
    for line, source in enumerate(sources):
        if source:
            wanted[tokenizer.encode_source(source, prompt).ids].append(line)
    marks = [_mark(len(ids), sum(ids)) for ids in wanted]
    ids, by_pair = read_encoded(run.data_folder / "train")
    lengths = by_pair.ravel().astype(np.int64)  # of each source, then its target
    edges = np.concatenate([[0], lengths.cumsum()])
    for start in range(0, len(lengths), 2 * _PAIRS_AT_ONCE):
        progress(_ACTIVITY, start, len(lengths))
        own = edges[start : start + 2 * _PAIRS_AT_ONCE + 1]
        sums = np.add.reduceat(ids[own[0] : own[-1]], own[:-1] - own[0], dtype=np.int64)
        for pair in np.flatnonzero(np.isin(_mark(np.diff(own), sums)[::2], marks)):
            yield from wanted.pop(tuple(ids[own[2 * pair] : own[2 * pair + 1]].tolist()), ())


def _mark(length: int | np.ndarray, total: int | np.ndarray) -> np.ndarray:
    """Equal for equal sentences and for few others, so that only those few need comparing."""
    return np.asarray(total, np.int64) * 1024 + length


def _in_corpus(run: Run, sources: Sequence[str], progress: Progress) -> Iterator[int]:
    config = run.read_config()
    has_split = config.valid is None and (run.data_folder / VALID_TEXT_FILE).is_file()
    held_out = {source for source, _ in run.validation_pairs()} if has_split else set()
    wanted = defaultdict(list)
    for line, source in enumerate(map(squeeze, sources)):
        if source not in held_out:
            wanted[source].append(line)
    for count, (source, _) in enumerate(read_pairs(config.corpus)):
        if count % 10_000 == 0:
            progress(_ACTIVITY, count, 0)
        yield from wanted.pop(source, ())
