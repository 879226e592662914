"""Filling masks and aligning words: teacher-forced passes over many lines, in batches."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from typing import TypeVar, cast

from engine.backends.choice import InferenceEncoder
from engine.inspection.alignment import Alignment, heads_that_align, link
from engine.inspection.attention import (
    predict_masks,
)
from engine.inspection.links import read_links
from engine.inspection.maps import Mask
from engine.inspection.teacher_forcing import PairPass, TextPass
from engine.models.config import NO_ATTENTION
from engine.search.options import SearchOptions
from engine.system.errors import InputError, ModelError
from engine.text.tokens import spaced_words
from engine.translation.inspection import pass_for, read_pair
from engine.translation.pipeline import Pipeline
from engine.translation.translator import LINES_AT_ONCE

Item = TypeVar("Item")
Answer = TypeVar("Answer")
AtOnce = Callable[[], int]  # how many lines to take next: of a pipe, those that have come


def _many() -> int:
    return LINES_AT_ONCE


def fill_masks(
    translator: Pipeline, text: str, second: str = "", options: SearchOptions | None = None
) -> tuple[Mask, ...]:
    """What an encoder would put in the place of each of its mask tokens in `text` and in the `second` sentence."""
    return next(fill_each(translator, [(text, second)], options))


def fill_each(
    translator: Pipeline,
    texts: Iterable[tuple[str, str]],
    options: SearchOptions | None = None,
    at_once: AtOnce = _many,
) -> Iterator[tuple[Mask, ...]]:
    """`fill_masks` for each text and second sentence, in batches."""
    mask = mask_token(translator)
    settled = translator.settled(options)
    passes = (
        cast(TextPass, pass_for(translator, *each, settled)) if mask in " ".join(each) else None for each in texts
    )
    return _in_batches(passes, partial(predict_masks, options=settled), (), at_once)


def align_pairs(translator: Pipeline, pairs: Iterable[tuple[str, str]], at_once: AtOnce = _many) -> Iterator[Alignment]:
    """What `align` makes of each pair's attention, in batches. A pair with an empty side has no words."""
    translator.card.require_decoder()
    if "cross" not in translator.card.config.attention_grids:
        raise ModelError(NO_ATTENTION)
    options = translator.settled(None)
    heads, threshold = heads_that_align(translator.name)
    nothing = Alignment((), (), ())

    def aligned(batch: list[PairPass]) -> Iterator[Alignment]:
        sides = [(each.source, each.target) for each in batch]
        for each in read_links(translator.decoding.exact, sides, heads, lambda: None, spaced_words):
            yield Alignment.of(each.source_words, each.target_words, link(each.weights, threshold)) if each else nothing

    passes = (read_pair(translator, *each, options)[1] if all(map(str.strip, each)) else None for each in pairs)
    return _in_batches(passes, aligned, nothing, at_once)


def _in_batches(
    items: Iterator[Item | None], answer: Callable[[list[Item]], Iterable[Answer]], blank: Answer, at_once: AtOnce
) -> Iterator[Answer]:
    """An item that can't be read raises in its turn, after the answers to those before it."""
    while True:
        batch: list[Item | None] = []
        fault = None
        try:
            batch.extend(islice(items, at_once()))
        except InputError as error:
            fault = error
        answers = iter(answer([each for each in batch if each is not None]))
        yield from (blank if each is None else next(answers) for each in batch)
        if fault:
            raise fault
        if not batch:
            return


def mask_token(translator: Pipeline) -> str:
    """As it is typed. A model that can't fill a mask is refused."""
    inference = translator.model.inference
    if not isinstance(inference, InferenceEncoder):
        raise ModelError(f"{translator.name} is no encoder, so it fills no mask. Try FacebookAI/roberta-base.")
    if not inference.mask:
        raise ModelError(f"{translator.name} was saved without the layer that predicts words, so it fills no mask.")
    return inference.mask
