"""The figures of one inspection, for the window and for `app.figures` alike."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from app.drawings.figures import Figure
from app.drawings.head_grid import GridDrawing
from app.drawings.head_lines import Lines
from app.drawings.heatmap import Heatmap
from app.drawings.inside import InsideDrawing
from app.drawings.plain_drawings import Bars, SideBySide
from app.drawings.search_tree import TreeDrawing
from engine.inspection.heads import difference
from engine.inspection.maps import Attention, AttentionMap
from engine.inspection.search_tree import SearchTree
from engine.models.config import Head
from engine.system.errors import SettingError

if TYPE_CHECKING:
    from engine.inspection.attention import InsideHead


def heatmap(shown: AttentionMap, layer: int, head: int | None = None) -> Figure:
    """With no `head`, the layer's mean."""
    return Figure(Heatmap(shown, layer, head), shown.origin)


def lines(shown: AttentionMap, layer: int, head: int | None = None) -> Figure:
    return Figure(Lines(shown, layer, head), shown.origin)


def grid(shown: AttentionMap) -> Figure:
    return Figure(GridDrawing(shown, shown.heads_off), shown.origin)


def inside(attention: Attention, found: "InsideHead", head: Head, row: int) -> Figure:
    """`found` is what `engine.inside_head` gave for that head and row."""
    plain = attention.map(head.kind)
    return Figure(InsideDrawing(found, plain.rows[row], plain.columns, plain.title(*head[1:])), attention.origin)


def comparison(first: AttentionMap, second: AttentionMap, layer: int, head: int | None = None) -> Figure:
    """Both on one scale, and their difference."""
    high = max(float(each.head(layer, head).max()) for each in (first, second))
    title = first.title(layer, head)
    parts = [
        Heatmap(first, layer, head, f"First: {title}", high=high),
        Heatmap(second, layer, head, "Second", high=high),
    ]
    change = difference(first, second, layer, head, substituted=True)
    if change is None:
        raise SettingError("One of the two has no tokens to compare.")
    return Figure(SideBySide(*parts, Heatmap(change, 0, 0, "Second less first", signed=True)), change.origin)


def alternatives(attention: Attention, position: int) -> Figure:
    """The likeliest tokens at one place of the translation."""
    if attention.target is None:
        raise SettingError(f"{attention.model} wrote nothing, so it weighed no alternatives.")
    title = f"What the model weighed at token {position}, {attention.target.tokens.labels[position]}"
    bars = [(each.piece, each.probability) for each in attention.alternatives[position]]
    return Figure(Bars(title, bars, ".1%"), attention.origin)


def ranking(attention: Attention, scores: Mapping[Head, float], title: str = "Ranked heads") -> Figure:
    """`scores` are from `engine.head_importance`, `rank_by_link` or `rank_by_pattern`."""
    bars = [(f"{head.kind} {head.layer}, {head.head}", score) for head, score in scores.items()]
    return Figure(Bars(title, bars), attention.origin)


def tree(search: SearchTree, pruned: bool = True) -> Figure:
    return Figure(TreeDrawing(search, pruned), search.origin)
