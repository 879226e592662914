"""What a question is about, and the answers to it, as arrays. No torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from engine.inspection.maps import AXES, Matrix, attention_name, membership, on_one_scale, save_arrays, token_groups
from engine.inspection.origin import heads_in_words
from engine.models.config import Head, Kind
from engine.text.html_tables import heat_table, html_table
from engine.text.tokens import Tokens, words_of
from engine.tokenizers.base import UNKNOWN

Method = Literal["gradient", "integrated", "occlusion", "alti"]
TOLERANCE = 0.05  # of integrated gradients' completeness, as their authors advise
MOST_STEPS = 1024
By = Literal["head", "token"]
Group = tuple[str, tuple[int, ...]]  # a label, and the positions of the tokens behind it
_PROMPT = "<prompt>"
SENTENCE_LENS_NOTE = "Each layer's likeliest piece. The tint is the probability of the piece that was written."
_LEAST_DIFFERENCE = 0.1  # in log P


@dataclass(frozen=True)
class Topic:
    model: str
    source: Tokens
    target: Tokens
    word: range | None = None  # positions in the target; None asks about all of it
    foil: Tokens | None = None  # what might have stood in the word's place
    heads_off: frozenset[Head] = frozenset()
    decoder_only: bool = False

    @property
    def positions(self) -> range:
        return range(len(self.target)) if self.word is None else self.word

    @property
    def word_text(self) -> str:
        """As the reader sees it. The end token has only its piece."""
        return _text_of(self.target, self.positions) or "".join(self.target.pieces[i] for i in self.positions)

    @property
    def subject(self) -> str:
        """For a title."""
        asked = "the translation" if self.word is None else f"“{self.word_text}”"
        return (
            asked + (f" and not “{self.foil.text}”" if self.foil else "") + " (with heads off)" * bool(self.heads_off)
        )

    @property
    def measure(self) -> str:
        """The number that the answers explain."""
        own = "log P(translation)" if self.word is None else f"log P({self.word_text})"
        return own + (f" − log P({self.foil.text})" if self.foil else "")

    def warnings(self) -> list[str]:
        """One for each word asked about, or foil, that the model can't spell. And one for an unfair contest."""
        asked = (
            [range(word.tokens[0], word.tokens[-1] + 1) for word in words_of(self.target)]
            if self.word is None
            else [self.word]
        )
        spellings = [(_text_of(self.target, positions), self.target, positions) for positions in asked]
        if self.foil:
            spellings.append((self.foil.text, self.foil, range(len(self.foil))))
        found = []
        for text, tokens, positions in spellings:
            unknown = [i for i in positions if tokens.pieces[i] == UNKNOWN]
            if unknown:
                letters = " ".join(dict.fromkeys(_text_of(tokens, range(i, i + 1)) for i in unknown))
                pieces = " ".join(tokens.pieces[i] for i in positions)
                found.append(
                    f"{self.model} can't spell “{text}”: it has no piece for {letters.strip() or 'a part of it'}. "
                    f"It is scored as {pieces}, where {UNKNOWN} stands for any missing letter."
                )
        return list(dict.fromkeys(found + self._unfairness()))

    def _unfairness(self) -> list[str]:
        if self.foil is None:
            return []
        own = tuple(self.target.ids[i] for i in self.positions)
        (short, start), (long, whole) = sorted([(own, self.word_text), (self.foil.ids, self.foil.text)])
        if short == long or long[: len(short)] != short:
            return []
        return [f"The pieces of “{start}” begin “{whole}”, so it is the likelier whatever the source."]

    def settings(self) -> dict[str, str]:
        """What an export must carry for its numbers to be understood."""
        return {
            "model": self.model,
            "source": self.source.text,
            "target": self.target.text,
            "word": "" if self.word is None else self.word_text,
            "rival": self.foil.text if self.foil else "",
            "heads_off": heads_in_words(self.heads_off),
        }


def _text_of(tokens: Tokens, positions: range) -> str:
    spans = [span for i in positions if (span := tokens.spans[i])]
    return tokens.text[min(start for start, _ in spans) : max(end for _, end in spans)] if spans else ""


class MethodInfo(NamedTuple):
    title: str
    tells: str  # what it can and can't tell, in one line
    is_signed: bool  # whether a token can speak against the word


METHODS: dict[Method, MethodInfo] = {
    "gradient": MethodInfo(
        "Gradient",
        "How sensitive the choice is to a tiny change of each token. It can't tell for from against.",
        is_signed=False,
    ),
    "integrated": MethodInfo(
        "Integrated gradients",
        "Each token's share of the change from blank tokens to these. Blank tokens are a choice of ours.",
        is_signed=True,
    ),
    "occlusion": MethodInfo(
        "Occlusion",
        "What is lost when one token is blanked. It misses tokens that stand in for each other.",
        is_signed=True,
    ),
    "alti": MethodInfo(
        "ALTI+",
        "How much of each token is mixed into the deciding state. It knows neither the word nor the rival.",
        is_signed=False,
    ),
}


class AttributionTable(NamedTuple):
    """An attribution with labelled axes. Its columns are the source's, then the target's."""

    values: np.ndarray  # [row, column]
    rows: tuple[str, ...]
    columns: tuple[str, ...]
    source_columns: int

    def shares(self) -> np.ndarray:
        """Each value as a part of its row's total size."""
        return self.values / np.maximum(np.abs(self.values).sum(1, keepdims=True), 1e-30)


@dataclass(frozen=True, eq=False)
class Attribution:
    """It has one row if its topic has a word, and else one for each target token."""

    topic: Topic
    method: Method
    of_source: np.ndarray  # [row, source token]
    of_target: np.ndarray  # [row, target token]; 0 from the row's own first token on
    # For integrated gradients, each [row]: the change that a row should add up to, and how far it is off.
    change: np.ndarray | None = None
    error: np.ndarray | None = None
    steps: int | None = None

    @property
    def title(self) -> str:
        return f"{METHODS[self.method].title} for {self.topic.subject}"

    @property
    def is_sound(self) -> bool:
        """False for integrated gradients that don't add up."""
        return self.change is None or self.error is None or is_complete(abs(self.error).sum(), abs(self.change).sum())

    @property
    def completeness(self) -> str:
        """In words; empty for the other methods."""
        if self.change is None or self.error is None:
            return ""
        error = np.abs(self.error).sum()
        change = np.abs(self.change).sum()
        said = f"Completeness error: {error:.2f} of {change:.2f} ({error / max(change, 1e-9):.0%}), {self.steps} steps"
        return said if self.is_sound else f"Not converged, so don't rely on it. {said}"

    def table(self, by_word: bool = False) -> AttributionTable:
        """A word's number is the sum of its pieces'."""
        topic = self.topic
        sources = groups_of(topic.source, by_word)
        targets = groups_of(topic.target, by_word)
        rows: list[Group] = targets if topic.word is None else [(topic.word_text, (0,))]
        last_start = targets[-1][1][0] if topic.word is None else topic.word.start
        earlier = [(label, group) for label, group in targets if group[0] < last_start]
        of_source = self.of_source @ _sums(sources, len(topic.source)).T
        of_target = self.of_target @ _sums(earlier, len(topic.target)).T
        values = _sums(rows, len(of_source)) @ np.hstack([of_source, of_target])
        if topic.word is None:  # what a word's pieces do for each other is no part of its context
            values[:, len(sources) :] = np.tril(values[:, len(sources) :], -1)
        labels = tuple(label for label, _ in [*sources, *earlier])
        return AttributionTable(values, tuple(label for label, _ in rows), labels, len(sources))

    def matrix(self, by_word: bool) -> Matrix:
        """In log P if the method is signed, and else as shares."""
        table = self.table(by_word)
        about = METHODS[self.method]
        note = self.completeness or ("In log P" if about.is_signed else "Each row adds up to 1")
        axes = "token being predicted", "source | earlier translation"
        values = table.values if about.is_signed else table.shares()
        title = f"{about.title}. {note}"
        return Matrix(values, table.rows, table.columns, axes, title, about.is_signed, divider=table.source_columns)

    def save(self, path: Path | str) -> None:
        """As `.npz`."""
        arrays = {"method": np.array(self.method), "attribution": self.of_source, "target_attribution": self.of_target}
        if self.change is not None and self.error is not None:
            arrays |= {"change": self.change, "completeness_error": self.error, "steps": np.array(self.steps)}
        _save(path, self.topic, arrays)

    def _repr_html_(self) -> str:
        table = self.table(by_word=True)
        return heat_table(f"{self.title}. {self.completeness}", table.rows, table.columns, table.values.tolist())


@dataclass(frozen=True, eq=False)
class Lens:
    """What the model would predict if its decoder ended after each layer. Its tokens are the topic's positions."""

    topic: Topic
    layers: tuple[int, ...]  # a recurrent model shows its last one only
    log_probs: np.ndarray  # [layer, token]: of the target's own
    foil_log_probs: np.ndarray | None  # [layer, foil's token]
    best_pieces: np.ndarray  # [layer, token, rank], as text
    best_log_probs: np.ndarray  # [layer, token, rank]

    @property
    def leads(self) -> np.ndarray:
        """[layer]: whether the word is likelier than its foil or, with none, whether each of its pieces is first."""
        if self.foil_log_probs is None:
            return np.asarray((self.log_probs >= self.best_log_probs[..., 0]).all(1))
        return self.log_probs.sum(1) > self.foil_log_probs.sum(1)

    @property
    def telling_piece(self) -> int:
        """Of the word: the first in which it differs from its foil."""
        topic = self.topic
        pairs = zip((topic.target.ids[i] for i in topic.positions), topic.foil.ids if topic.foil else (), strict=False)
        return next((place for place, (own, theirs) in enumerate(pairs) if own != theirs), 0)

    @property
    def overtakes_at(self) -> int | None:
        """The layer from which the word leads to the end. None if it doesn't lead there."""
        behind = np.flatnonzero(~self.leads)
        place = behind[-1] + 1 if len(behind) else 0
        return self.layers[place] if place < len(self.layers) else None

    @property
    def summary(self) -> str:
        topic = self.topic
        if topic.word is None:
            return ""
        word = f"“{topic.word_text}”"
        foil = f"“{topic.foil.text}”" if topic.foil else "every other word"
        if self.overtakes_at is None:
            return f"{word} is not ahead of {foil} at the last layer."
        if self.overtakes_at == self.layers[0]:
            return f"{word} is ahead of {foil} at every layer shown."
        return f"{word} overtakes {foil} at layer {self.overtakes_at}."

    def save(self, path: Path | str) -> None:
        """As `.npz`."""
        arrays = {"method": np.array("lens"), "layers": np.array(self.layers), "log_probs": self.log_probs}
        arrays |= {"best_tokens": self.best_pieces, "best_log_probs": self.best_log_probs}
        if self.foil_log_probs is not None:
            arrays["rival_log_probs"] = self.foil_log_probs
        _save(path, self.topic, arrays)

    def _repr_html_(self) -> str:
        pieces = [self.topic.target.pieces[position] for position in self.topic.positions]
        layers = [f"layer {layer}" for layer in self.layers]
        return heat_table(f"Each token's probability. {self.summary}", layers, pieces, np.exp(self.log_probs).tolist())


@dataclass(frozen=True, eq=False)
class HeadEffects:
    topic: Topic
    margin: float  # with every head on, but for the topic's own heads off
    effects: dict[Head, float]  # how far the margin falls without each head, the largest fall first

    @property
    def summary(self) -> str:
        return f"How far {self.topic.measure} falls from {self.margin:.2f} with each head off."

    def matrices(self) -> dict[Kind, Matrix]:
        """All on one scale. A decoder-only model's head is off in all three parts at once."""
        grids = self.grids()
        titles = {kind: "Attention" if self.topic.decoder_only else attention_name(kind, False) for kind in grids}
        return dict(zip(grids, on_one_scale(*(_by_layer(grids[kind], titles[kind]) for kind in grids)), strict=True))

    def grids(self) -> dict[Kind, np.ndarray]:
        """The effects [layer, head] of each kind of attention."""
        kinds = sorted({head.kind for head in self.effects}, key=list(AXES).index)
        return {
            kind: _grid({head[1:]: value for head, value in self.effects.items() if head.kind == kind})
            for kind in kinds
        }

    def save(self, path: Path | str) -> None:
        """As `.npz`."""
        arrays = {"method": np.array("heads"), "margin": np.array(self.margin)}
        _save(path, self.topic, arrays | {str(kind): grid for kind, grid in self.grids().items()})

    def _repr_html_(self) -> str:
        rows = ((*head, effect) for head, effect in self.effects.items())
        return html_table(f"The fall of {self.topic.measure} with a head off", ("kind", "layer", "head", "fall"), rows)


class Cell(NamedTuple):
    """A place to patch: one head at every token, or one token's state after a layer."""

    by: By
    kind: Kind  # a source token's is "encoder", and a target token's "decoder"
    layer: int
    number: int  # the head's; or the position of the source token, or of the target token being predicted

    def __str__(self) -> str:
        if self.by == "head":
            return f"{self.kind} layer {self.layer}, head {self.number}"
        return f"{self.kind} layer {self.layer}, token {self.number}"


@dataclass(frozen=True, eq=False)
class Patching:
    """How far the margin moves when one place gets the values that it has under another source."""

    topic: Topic
    other: Tokens
    by: By
    margin: float
    other_margin: float  # of the same word, after the same words, under the other source
    changes: dict[Cell, float]  # a source token with no counterpart in `other` has no cell

    @property
    def kinds(self) -> tuple[Kind, ...]:
        return tuple(dict.fromkeys(cell.kind for cell in self.changes))

    @property
    def summary(self) -> str:
        measure = "The margin" if self.topic.foil else self.topic.measure
        margins = f"{measure} goes from {self.margin:+.2f} to {self.other_margin:+.2f} with the second source."
        if abs(self.other_margin - self.margin) < _LEAST_DIFFERENCE:
            return f"{margins} That is too little to share out: choose a word that the change bears on."
        return f"{margins} Each cell is the share of that which one place carries."

    def name_of(self, cell: Cell) -> str:
        if cell.by == "head":
            return str(cell)
        tokens = self.topic.source if cell.kind == "encoder" else self.topic.target
        return f"{tokens.labels[cell.number]} after {cell.kind} layer {cell.layer}"

    def share(self, cell: Cell) -> float:
        """Of the difference between the two sources: at 1, this place alone carries all of it."""
        difference = self.other_margin - self.margin
        return self.changes[cell] / difference if difference else 0.0

    def grid(self, kind: Kind) -> np.ndarray:
        """The shares [layer, head or token]. Not a number where there is no cell."""
        return _grid({(cell.layer, cell.number): self.share(cell) for cell in self.changes if cell.kind == kind})

    def matrices(self) -> dict[Kind, Matrix]:
        """All on one scale."""
        return dict(zip(self.kinds, on_one_scale(*map(self._matrix, self.kinds)), strict=True))

    def _matrix(self, kind: Kind) -> Matrix:
        topic = self.topic
        grid = self.grid(kind)
        if self.by == "head":
            return _by_layer(grid, attention_name(kind, topic.decoder_only))
        if kind == "encoder":
            return _by_layer(grid, "States of the source", "source token", topic.source.labels)
        return _by_layer(grid, "States of the translation", "token being predicted", topic.target.labels)

    def save(self, path: Path | str) -> None:
        """As `.npz`."""
        arrays = {"method": np.array(f"patching by {self.by}"), "other_source": np.array(self.other.text)}
        arrays |= {"margin": np.array(self.margin), "other_margin": np.array(self.other_margin)}
        _save(path, self.topic, arrays | {str(kind): self.grid(kind) for kind in self.kinds})

    def _repr_html_(self) -> str:
        rows = ((cell, self.share(cell)) for cell in sorted(self.changes, key=self.share, reverse=True))
        return html_table(self.summary, ("place", "share of the difference"), rows)


class NearPair(NamedTuple):
    row: int  # its place among the pairs that were searched
    source: Tokens
    target: Tokens
    position: int  # of the target token that the near state predicts
    cosine: float


@dataclass(frozen=True, eq=False)
class NearestPairs:
    topic: Topic
    pairs: tuple[NearPair, ...]  # the nearest first
    searched: int
    total: int

    @property
    def title(self) -> str:
        return f"Training pairs nearest at {self.topic.subject}"

    @property
    def summary(self) -> str:
        searched = f"all {self.total:,} pairs"
        if self.searched < self.total:
            searched = f"the {self.searched:,} of {self.total:,} pairs that share the most rare pieces with this one"
        return f"Among {searched}. A near state is no proof that the pair taught it."

    def _repr_html_(self) -> str:
        rows = ((pair.source.text, pair.target.text, pair.cosine) for pair in self.pairs)
        return html_table(self.title, ("source", "target", "cosine"), rows)


Found = Attribution | Lens | HeadEffects | Patching | NearestPairs


def short_number(value: float, is_signed: bool) -> str:
    if not is_signed:
        return f"{value:.0%}"
    return "0" if abs(value) < 0.005 else format(value, "+.2f" if abs(value) < 1 else "+.1f").replace("-", "−")


def is_complete(error: float, change: float) -> bool:
    """Whether shares that miss a change in log P by `error` add up to it."""
    return bool(error <= TOLERANCE * max(change, _LEAST_DIFFERENCE))


def groups_of(tokens: Tokens, by_word: bool) -> list[Group]:
    """Each piece, or each word. Among words, a run of tokens that the user didn't write counts as one."""
    groups = token_groups(tokens, False, by_word)
    merged: list[Group] = []
    for is_frame, run in groupby(groups, lambda group: by_word and tokens.spans[group[1][0]] is None):
        own = list(run)
        merged += [(_PROMPT, tuple(group[0] for _, group in own))] if is_frame and len(own) > 1 else own
    return merged


def _grid(values: dict[tuple[int, int], float]) -> np.ndarray:
    rows, columns = zip(*values, strict=True)
    grid = np.full((max(rows) + 1, max(columns) + 1), np.nan, np.float32)
    grid[rows, columns] = list(values.values())
    return grid


def _by_layer(grid: np.ndarray, title: str, across: str = "head", labels: Sequence[str] = ()) -> Matrix:
    layers, numbers = (tuple(map(str, range(size))) for size in grid.shape)
    return Matrix(grid, layers, tuple(labels[: len(numbers)]) or numbers, ("layer", across), title, is_signed=True)


def _sums(groups: list[Group], size: int) -> np.ndarray:
    return membership(tuple(group for _, group in groups), size)


def _save(path: Path | str, topic: Topic, arrays: dict[str, np.ndarray]) -> None:
    described = {name: np.array(value) for name, value in topic.settings().items()}
    described["source_tokens"] = np.array(topic.source.pieces, str)
    described["target_tokens"] = np.array(topic.target.pieces, str)
    described["positions"] = np.array(topic.positions)
    save_arrays(path, described | arrays, "An explanation", "For a figure, use the command `beamscope explain`.")
