"""An attribution, and the nearest pairs, as tinted text."""

import numpy as np

from app.drawings.why.flow import Chip, Flow, Paragraph
from engine.inspection.why.answers import Attribution, NearestPairs, groups_of
from engine.inspection.why.methods import METHODS
from engine.text.tokens import Tokens


def tinted_text(attribution: Attribution, by_word: bool) -> Flow:
    """Of one word. The later words are there to be clicked."""
    topic = attribution.topic
    table = attribution.table(by_word)
    is_signed = METHODS[attribution.method].is_signed
    values = (table.values if is_signed else table.shares())[0]
    largest = max(float(np.abs(values).max()), 1e-9)
    chips = [
        Chip(text, value / largest, _number(value, is_signed), tip=f"{text}    {exact:+.4g}")
        for text, value, exact in zip(table.columns, values.tolist(), table.values[0].tolist(), strict=True)
    ]
    earlier = chips[table.source_columns :]
    written = []
    for place, (text, group) in enumerate(groups_of(topic.target, by_word)):
        is_chosen = group[0] in topic.positions
        chip = earlier[place] if place < len(earlier) else Chip(text, is_chosen=is_chosen, is_faint=not is_chosen)
        written.append(chip._replace(position=group[0]))
    paragraphs = Paragraph("Source", chips[: table.source_columns], 8), Paragraph("Translation", written)
    return Flow(attribution.title, attribution.completeness or unit_of(attribution), paragraphs)


def unit_of(attribution: Attribution) -> str:
    if METHODS[attribution.method].is_signed:
        return "In log P. Red speaks for the word, and blue against."
    return "Each token's part of the whole."


def nearest_pairs(found: NearestPairs) -> Flow:
    """Each with its near word marked."""
    paragraphs = []
    for pair in found.pairs:
        paragraphs.append(Paragraph(f"cosine {pair.cosine:.2f}", _words(pair.source), 0))
        paragraphs.append(Paragraph("", _words(pair.target, pair.position), 10))
    searched = f"all {found.total:,} pairs"
    if found.searched < found.total:
        searched = f"the {found.searched:,} of {found.total:,} pairs that share the most rare pieces with this one"
    note = f"Among {searched}. A near state is no proof that the pair taught it."
    flow = Flow(f"Training pairs nearest at “{found.topic.word_text}”", note, paragraphs)
    flow.natural_width = 900
    return flow


def _words(tokens: Tokens, marked: int | None = None) -> list[Chip]:
    return [
        Chip(text, strength=0.6 * (marked in group), is_faint=marked is None)
        for text, group in groups_of(tokens, by_word=True)
        if tokens.spans[group[0]] or marked in group
    ]


def _number(value: float, is_signed: bool) -> str:
    if not is_signed:
        return f"{value:.0%}"
    return "0" if abs(value) < 0.005 else format(value, "+.2f" if abs(value) < 1 else "+.1f").replace("-", "−")
