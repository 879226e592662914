"""The trace of one search, with the story it tells."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from pathlib import Path

from engine.files.writing import write_csv
from engine.inspection.origin import Origin, write_beside
from engine.search.options import SearchOptions
from engine.search.results import Hypothesis, Node, SearchResult
from engine.text.html_tables import html_table
from engine.text.tokens import shared_start


@dataclass(frozen=True, eq=False)
class SearchTree:
    nodes: tuple[Node, ...]  # by step, then rank
    pieces: dict[int, str]
    winner: Hypothesis
    greedy: Hypothesis
    options: SearchOptions
    limit: int
    origin: Origin = field(default_factory=dict)

    @property
    def winner_name(self) -> str:
        """Samples don't compete."""
        return "first sample" if self.options.sample else "winner"

    @cached_property
    def overtaken_at(self) -> int | None:
        """The step, from 1, from which the winner stays likelier than greedy search's path."""
        if self.winner.ids == self.greedy.ids or self.options.sample:
            return None
        step = None
        for length in range(len(self.winner.ids), 0, -1):
            is_ahead = sum(self.winner.token_log_probs[:length]) > sum(self.greedy.token_log_probs[:length])
            if not is_ahead or self.winner.ids[:length] == self.greedy.ids[:length]:
                break
            step = length
        return step

    @property
    def comparison(self) -> str:
        winner = self.winner
        greedy = self.greedy
        if winner.ids == greedy.ids:
            return "Greedy search finds the same translation."
        fork = shared_start(winner.ids, greedy.ids) + 1
        parts = f"The {self.winner_name} leaves the greedy path at step {fork}"
        scores = f"The final scores are {winner.score:.3f} and {greedy.score:.3f}."
        step = self.overtaken_at
        if self.options.sample:
            return f"{parts}. Its tokens were drawn by chance, and no path was ranked or pruned. {scores}"
        if winner.score < greedy.score:
            return f"{parts}. The beam pruned that path, which would have won. {scores}"
        if step is None:
            return f"{parts}, and wins only by its length. {scores}"
        own, theirs = (sum(path.token_log_probs[:step]) for path in (winner, greedy))
        return f"{parts} and overtakes it at step {step}, with log P {own:.2f} against {theirs:.2f}. {scores}"

    @property
    def steps(self) -> int:
        return len(self.nodes[-1].ids)

    @cached_property
    def _ranked(self) -> set[tuple[int, ...]]:
        return {node.ids for node in self.nodes}

    def text_of(self, ids: Sequence[int]) -> str:
        return "".join(self.pieces[i] for i in ids).replace("▁", " ").strip()

    def columns(self, with_pruned: bool = True) -> list[list[Node]]:
        """Each step's nodes by parent, so that no branches cross, the winner first. The greedy path is whole."""
        greedy = self.greedy
        beyond = (
            Node(greedy.ids[:length], log_prob, sum(greedy.token_log_probs[:length]), "pruned")
            for length, log_prob in enumerate(greedy.token_log_probs, 1)
            if greedy.ids[:length] not in self._ranked
        )
        nodes = [n for n in (*self.nodes, *beyond) if with_pruned or n.fate != "pruned" or leads_to(n.ids, greedy.ids)]
        rows: dict[tuple[int, ...], int] = {}
        columns = []
        for _, step in groupby(sorted(nodes, key=lambda node: len(node.ids)), lambda node: len(node.ids)):
            columns.append(
                sorted(step, key=lambda n: (rows.get(n.ids[:-1], 0), not leads_to(n.ids, self.winner.ids), -n.log_prob))
            )
            rows = {node.ids: row for row, node in enumerate(columns[-1])}
        return columns

    def describe(self, node: Node) -> str:
        path = f"the path: log P {node.log_prob:.3f}, or {100 * math.exp(node.log_prob):.3g}%"
        fate: str = node.fate if node.ids in self._ranked else "only greedy search came here"
        if node.fate in ("finished", "cut off"):
            fate += f", with the score {self.options.score(node.log_prob, len(node.ids)):.3f}"
        return f"{self.text_of(node.ids)}\n{path} · this token alone: {math.exp(node.token_log_prob):.1%} · {fate}"

    def describe_step(self, step: int) -> str:
        """What the search did there, counting from 1."""
        ranked = [node for node in self.nodes if len(node.ids) == step]
        if not ranked:
            return f"Step {step}: only greedy search came here."
        best = max(ranked, key=lambda node: node.log_prob)
        kept = sum(node.fate == "kept" for node in ranked)
        done = f"the paths are ranked by log P, and the beam keeps {kept} of {len(ranked)}"
        if self.options.sample:
            done = "each path draws its next token"
        said = (
            f"Step {step}: {done}. The likeliest, "
            f"“{self.text_of(best.ids)}”, has {best.log_prob:.2f}: "
            f"a probability of {100 * math.exp(best.log_prob):.3g}%."
        )
        ended = [node.log_prob for node in ranked if node.fate in ("finished", "cut off")]
        penalty = self.options.penalty(step)
        if not ended:
            return f"{said} A path that ended here would be divided by the length penalty {penalty:.2f}."
        score = f"{max(ended):.2f} ÷ {penalty:.2f} = {max(ended) / penalty:.3f}"
        return f"{said} {len(ended)} ended, the best with log P ÷ length penalty = {score}."

    def save_csv(self, path: Path | str) -> None:
        paths = ((node, " ".join(self.pieces[i] for i in node.ids)) for node in self.nodes)
        rows = ((len(node.ids), tokens, node.token_log_prob, node.log_prob, node.fate) for node, tokens in paths)
        write_csv(Path(path), ("step", "tokens", "token_log_prob", "log_prob", "fate"), rows)
        write_beside(Path(path), self.origin)

    def _repr_html_(self) -> str:
        paths = {"first sample" if self.options.sample else "beam search": self.winner, "greedy search": self.greedy}
        rows = [(name, " ".join(self.pieces[i] for i in path.ids), path.score) for name, path in paths.items()]
        return html_table(f"{self.comparison} {self.stop_reason}", ("", "tokens", "score"), rows)

    @property
    def stop_reason(self) -> str:
        steps = self.steps
        last = [node for node in self.nodes if len(node.ids) == steps]
        if any(node.fate == "cut off" for node in last):
            return f"It stopped at step {steps}, the length limit."
        live = [node.log_prob for node in last if node.fate == "kept"]
        if not live:
            return f"It stopped at step {steps}: every branch had ended."
        if self.options.rules.stop != "exact":
            return f"It stopped at step {steps}, early, as the model's own settings ask: enough branches had ended."
        scores = (self.options.score(n.log_prob, len(n.ids)) for n in self.nodes if n.fate == "finished")
        to_beat = sorted(scores, reverse=True)[: self.options.n_best][-1]
        return (
            f"It stopped at step {steps}: no live branch could score above "
            f"{self.options.score(max(live), self.limit):.3f}, and candidate {self.options.n_best} has {to_beat:.3f}."
        )


def search_tree(
    found: SearchResult, greedy: Hypothesis, pieces: Sequence[str], options: SearchOptions, limit: int
) -> SearchTree:
    """The tree of a traced search. It keeps only those of the vocabulary's `pieces` that it shows."""
    shown = (*greedy.ids, *(node.ids[-1] for node in found.nodes))
    return SearchTree(found.nodes, {i: pieces[i] for i in shown}, found.hypotheses[0], greedy, options, limit)


def leads_to(ids: tuple[int, ...], path: tuple[int, ...]) -> bool:
    """Whether the node `ids` lies on the way to `path`."""
    return path[: len(ids)] == ids
