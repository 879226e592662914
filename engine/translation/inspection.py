"""Inspection and explanation of text: these turn it into tokens, and `engine.inspection` does the rest."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from engine.backends.choice import InferenceModel
from engine.inspection.activations import Tapped, record_block
from engine.inspection.architecture import Activation, Block, Stack, stacks_of
from engine.inspection.attention import (
    InsideHead,
    record_attention,
    record_head,
    record_reading,
)
from engine.inspection.heads import nonsense
from engine.inspection.maps import Attention
from engine.inspection.origin import Origin, heads_in_words
from engine.inspection.search_tree import SearchTree, search_tree
from engine.inspection.teacher_forcing import PairPass, Pass, TextPass
from engine.inspection.web_page import Listed, WebPage
from engine.inspection.why.ablation import ablate_heads
from engine.inspection.why.answers import Attribution, By, Cell, Found, HeadEffects, Lens, Method, Patching
from engine.inspection.why.attribution import attribute
from engine.inspection.why.lens import lens
from engine.inspection.why.patching import patch_each, search_patched
from engine.inspection.why.question import Question, log_probs
from engine.models.config import Head
from engine.models.protocol import Seq2Seq
from engine.models.tap import Tap
from engine.search.beam import beam_search
from engine.search.inputs import Input
from engine.search.options import SearchOptions
from engine.search.results import Candidate, candidate_of
from engine.system.errors import InputError, ModelError
from engine.system.progress import Progress, quietly
from engine.text.scripts import squeeze
from engine.text.tokens import Prefix, Tokens, words_of
from engine.text.wording import counted
from engine.tokenizers.decoder_only import CausalTokenizer
from engine.translation.knn_mt import Retrieved
from engine.translation.pipeline import Pipeline
from engine.translation.preprocess.prepare import Prepared
from engine.translation.results import Influence, Sentence

Source = str | Prepared  # text, or a translated sentence's `prepared`: what the model read then
Target = str | tuple[int, ...] | Tokens | None  # text, token ids, a candidate's tokens, or the model's own translation
_CANDIDATES_WITH_HEADS = 4  # in a web page
_MOST_WEIGHTS = 2**28  # of one kind of attention: a gigabyte
# Its text, which may be several words; its number among the translation's words, from 0; or its tokens' positions.
WordName = str | int | range


def inspect(
    translator: Pipeline,
    source: Source,
    target: Target = None,
    options: SearchOptions | None = None,
    tap: Tap | None = None,
) -> Attention:
    """Every head's attention on one sentence. For an encoder, `target` is the optional second sentence.

    A `tap` may read or change any activation of this pass.
    """
    options = translator.settled(options)
    found = record_attention(pass_for(translator, source, target, options), options, tap)
    found = _with_origin(found, translator, options)
    return replace(found, origin={**found.origin, "tap": type(tap).__name__}) if tap else found


def translate_with_tap(
    translator: Pipeline, source: Source, tap: Tap, options: SearchOptions | None = None
) -> Candidate:
    """The float32 model's best translation of one sentence, while `tap` reads or changes its activations."""
    translator.card.require_decoder()
    network = translator.decoding.exact
    if not isinstance(network, Seq2Seq):
        raise ModelError(f"{translator.name} is an ensemble, whose members have insides of their own. Choose one.")
    options = translator.settled(options)
    prepared = _prepared(translator, source, options)
    sentence = Input(prepared.tokens.ids, translator.prefix_ids("", prepared))
    best = beam_search(Tapped(network, tap), [sentence], options)[0].hypotheses[0]
    return candidate_of(best, translator.restore(best.ids, prepared))


def architecture(translator: Pipeline) -> tuple[Stack, ...]:
    """The encoder and the decoder, as far as it has them, each with its `blocks`."""
    return stacks_of(translator.card.config)


def activation(
    translator: Pipeline,
    source: Source,
    target: Target,
    block: Block,
    layer: int = 0,
    options: SearchOptions | None = None,
) -> Activation:
    """The tensor of one of the `architecture`'s blocks."""
    options = translator.settled(options)
    subject = pass_for(translator, source, target, options)
    written = subject.target.text if isinstance(subject, PairPass) else ""
    origin = origin_of(translator, options, source=subject.source.text, target=written)
    return replace(record_block(subject, block, layer, options.heads_off), origin=origin)


def inspect_control(
    translator: Pipeline, source: Source, target: Target = None, options: SearchOptions | None = None
) -> Attention:
    """As `inspect`, with every word replaced by an unrelated one. A link that holds here too owes nothing to meaning.

    Places, labels, punctuation and repeated words stay, so its maps lie over the real ones cell by cell.
    """
    options = translator.settled(options)
    real = pass_for(translator, source, target, options)
    if isinstance(real, TextPass):
        control: Pass = replace(real, source=nonsense(real.source, real.pieces))
    else:
        read = nonsense(real.source, translator.direction.tokenizer.source.pieces)
        control = replace(real, source=read, target=nonsense(real.target, real.pieces))
    return _with_origin(record_attention(control, options), translator, options)


def inspect_reading(translator: Pipeline, text: str, options: SearchOptions | None = None) -> Attention:
    """A decoder-only model's `decoder` attention on the text alone, with no prompt and no chat template."""
    tokenizer = translator.model.inference.tokenizer
    if not isinstance(tokenizer, CausalTokenizer):
        raise ModelError(f"{translator.name} is not a decoder-only model. Use `inspect`.")
    _require_text(text)
    options = translator.settled(options)
    tokens = tokenizer.encode_plain(text)
    _require_fit(translator, "text", tokens)
    _require_room(translator, len(tokens))
    return _with_origin(
        record_reading(translator.name, translator.decoding.exact, tokens, options), translator, options
    )


def inside_head(
    translator: Pipeline,
    source: Source,
    target: Target,
    head: Head,
    row: int,
    options: SearchOptions | None = None,
) -> InsideHead:
    """How one row of one head's weights comes about."""
    options = translator.settled(options)
    return record_head(pass_for(translator, source, target, options), head, row, options)


def head_importance(
    translator: Pipeline,
    source: Source,
    target: Target = None,
    options: SearchOptions | None = None,
    progress: Progress = quietly,
) -> dict[Head, float]:
    """Head ablation: how far the target's log-probability drops without each head, the largest drop first."""
    return Why(translator, source, target, options=options).heads(progress).effects


def trace_search(
    translator: Pipeline,
    source: Source,
    options: SearchOptions | None = None,
    prefix: Prefix = "",
    progress: Progress = quietly,
) -> SearchTree:
    """Every step of one sentence's search, beside greedy search's path."""
    options = translator.settled(options)
    prepared = _prepared(translator, source, options, prefix)
    tokens = prepared.tokens
    prefix = translator.prefix_ids(prefix, prepared)
    found = translator.search(tokens, options, prefix, trace=True, progress=progress, constraint=prepared.constraint)
    greedy = translator.search(tokens, replace(options, beam=1, n_best=1, sample=False), prefix, progress=progress)
    limit = options.limit_for(translator.decoding.fast.config, len(tokens), len(prefix))
    tree = search_tree(found, greedy.hypotheses[0], translator.decoding.tokenizer.target.pieces, options, limit)
    start = translator.restore(prefix, prepared).text if prefix else ""
    return replace(tree, origin=origin_of(translator, options, source=tokens.text, prefix=start))


def web_page(
    translator: Pipeline,
    source: Source,
    target: Target = None,
    options: SearchOptions | None = None,
    answers: Sequence[Found] = (),
    prefix: Prefix = "",
    progress: Progress = quietly,
) -> WebPage:
    """The candidates, every head, the search tree and some of `Why`'s `answers`, as one page. It opens on `target`."""
    options = translator.settled(options)
    attention = inspect(translator, source, target, options)
    if attention.target is None:
        return WebPage([Listed("", None, attention)])
    options = replace(options, n_best=options.beam)
    prepared = _prepared(translator, source, options, prefix)
    candidates = [
        each for each in translator.translate_prepared(prepared, options, prefix).candidates if each.tokens.ids
    ]
    ids = [each.tokens.ids for each in candidates]
    chosen = ids.index(attention.target.tokens.ids) if attention.target.tokens.ids in ids else len(ids)
    listed = []
    for rank, each in enumerate(candidates):
        progress("Reading each candidate", rank, len(candidates))
        has_heads = rank != chosen and rank < _CANDIDATES_WITH_HEADS
        own = inspect(translator, prepared, each.tokens, options) if has_heads else None
        listed.append(Listed(str(rank + 1), each, attention if rank == chosen else own))
    listed += [Listed("yours", attention.target, attention)] * (chosen == len(ids))
    return WebPage(listed, chosen, trace_search(translator, prepared, options, prefix, progress), answers)


def memory_sways(
    translator: Pipeline,
    sentence: Sentence,
    rank: int | None = None,
    options: SearchOptions | None = None,
    progress: Progress = quietly,
) -> list[Influence]:
    """The words of a candidate, by default the chosen one, that the memory made likelier, each with its entries."""
    if not (sentence.neighbours and sentence.candidates):
        return []
    target = sentence.candidates[sentence.chosen if rank is None else rank].tokens
    if not target.ids:  # an exact match
        return []
    options = translator.settled(options)
    retrieved = Retrieved(translator.direction, sentence.source, sentence.neighbours)
    return translator.model.knn.influences(retrieved, target, options, partial(progress, "Learning", 0, 0))


def read_pair(
    translator: Pipeline, source: Source, target: Target, options: SearchOptions
) -> tuple[Prepared, PairPass]:
    """What the model reads of `source`, and the pass in which it writes `target`."""
    if isinstance(source, str):
        _require_text(source)
        if isinstance(target, str):
            source = translator.prepare(source)  # no search is needed to score a text
    prepared = _prepared(translator, source, options)
    if target is None:
        target = _own_translation(translator, prepared, options)
    tokens = _target_tokens(translator, prepared, target)
    decoding = translator.decoding
    _require_fit(translator, "target", tokens, decoding.exact.config.longest_target(len(prepared.tokens)))
    _require_room(translator, max(len(prepared.tokens), len(tokens)))
    pair = PairPass(translator.name, decoding.exact, prepared.tokens, tokens, decoding.tokenizer.target.pieces)
    return prepared, pair


def origin_of(translator: Pipeline, options: SearchOptions, **texts: str) -> Origin:
    """For an export: the model, the `texts`, and the settings that bear on them."""
    origin = {"model": translator.name, **texts, "heads_off": heads_in_words(options.heads_off)}
    if not translator.card.translates:
        return origin
    return origin | {
        "task": translator.task,
        "prompt": translator.settings.task.prompt or "",
        "from": translator.source_language,
        "to": translator.language,
        "reading": "raw" if translator.raw else "prepared",
        "beam": str(options.beam),
        "alpha": f"{options.alpha:g}",
        "length_rule": options.length_rule,
        **{name: str(value) for name, value in options.sampling.items()},
        "search_precision": translator.model.precision,
    }


def _with_origin(attention: Attention, translator: Pipeline, options: SearchOptions) -> Attention:
    target = attention.target.text if attention.target else ""
    origin = origin_of(translator, options, source=attention.source.text, target=target)
    off = frozenset(name for head in options.heads_off for name in translator.card.config.names_of(head))
    return replace(attention, origin=origin, heads_off=off)


def pass_for(translator: Pipeline, source: Source, target: Target, options: SearchOptions) -> Pass:
    inference = translator.model.inference
    if isinstance(inference, InferenceModel):
        return read_pair(translator, source, target, options)[1]
    text = source if isinstance(source, str) else source.text
    _require_text(text)
    tokens, segments = inference.tokenizer.encode(text, target if isinstance(target, str) else "")
    _require_fit(translator, "text", tokens)
    return TextPass(
        translator.name, inference.exact, tokens, segments, inference.tokenizer.pieces, inference.tokenizer.mask_id
    )


def _prepared(translator: Pipeline, source: Source, options: SearchOptions, prefix: Prefix = "") -> Prepared:
    """What the model reads when it translates the text, which may be a second try's reading."""
    if isinstance(source, Prepared) and not source.is_copied:
        _require_fit(translator, "source", source.tokens)
        return source
    text = source if isinstance(source, str) else source.text
    prepared = translator.prepare(text)
    _require_fit(translator, "source", prepared.tokens)
    if (prepared.may_lose_something or translator.glossary) and not translator.raw:
        return translator.translate_prepared(prepared, options, prefix).prepared or prepared
    return prepared


def _own_translation(translator: Pipeline, source: Prepared, options: SearchOptions) -> Tokens:
    sentence = translator.translate_prepared(source, options)
    return sentence.candidates[sentence.chosen].tokens


def _target_tokens(translator: Pipeline, source: Prepared, target: str | tuple[int, ...] | Tokens) -> Tokens:
    direction = translator.direction
    if isinstance(target, Tokens):
        return target
    if isinstance(target, str):
        return direction.encode_target(target, source)
    if not target or not all(0 <= i < len(direction.tokenizer.target) for i in target):
        raise InputError(f"The target must be text, or one or more of the token ids of {translator.name}.")
    return translator.restore(target, source)


def _require_text(source: str) -> None:
    if not source.strip():
        raise InputError("The source is empty. Give a sentence to inspect.")


def _require_fit(translator: Pipeline, side: str, tokens: Tokens, limit: int | None = None) -> None:
    limit = limit or translator.card.config.max_tokens
    if len(tokens) > limit:
        raise InputError(f"The {side} has {len(tokens):,} tokens, and {translator.name} takes at most {limit:,}.")


def _require_room(translator: Pipeline, tokens: int) -> None:
    heads = max((grid.layers * grid.heads for grid in translator.card.config.attention_grids.values()), default=1)
    limit = math.isqrt(_MOST_WEIGHTS // heads)
    if tokens > limit:
        raise InputError(f"The attention of {translator.name} can be shown for up to {limit:,} tokens, not {tokens:,}.")


class Why:
    """Why this `word`, and not its `rival`, the foil of a contrastive explanation? With no word, why every token?

    The answers are the float32 model's own: a memory's votes and a glossary's constraints have no part in them.
    """

    def __init__(
        self,
        translator: Pipeline,
        source: Source,
        target: Target = None,
        word: WordName | None = None,
        rival: str = "",
        options: SearchOptions | None = None,
    ) -> None:
        translator.card.require_decoder()
        self.translator = translator
        options = translator.settled(options)
        self.options = options
        self._source, pair = read_pair(translator, source, target, options)
        positions = None if word is None else find_word(pair.target, word)
        tokenizer = translator.direction.tokenizer
        question = Question.of(pair, tokenizer, positions, heads_off=options.heads_off)
        if rival.strip():
            spelled = self._spelled(rival, pair.target, question.topic.positions)
            question = Question.of(pair, tokenizer, positions, spelled, options.heads_off)
        self.question = question
        self.topic = question.topic

    def warnings(self) -> list[str]:
        """Says so if the model can't spell the word or the rival."""
        return self.topic.warnings()

    def log_probs(self) -> tuple[float, float]:
        """Of the word, and of the rival (0 if there is none). The answers explain the first less the second."""
        return log_probs(self.question)

    def attribution(
        self, method: Method = "gradient", steps: int | None = None, progress: Progress = quietly
    ) -> Attribution:
        """To the source's tokens and the earlier target's. Without `steps`, integrated gradients converge."""
        return attribute(self.question, method, steps, progress)

    def lens(self, progress: Progress = quietly) -> Lens:
        """What each decoder layer would predict."""
        return lens(self.question, progress)

    def heads(self, progress: Progress = quietly) -> HeadEffects:
        """Every head, ranked by its effect on the choice."""
        return ablate_heads(self.question, progress)

    def patching(self, other: str, by: By = "head", progress: Progress = quietly) -> Patching:
        """How much of the difference to the `other` source each place carries."""
        return patch_each(self.question, self._read(other), by, progress)

    def translate_patched(self, other: str, cells: Cell | Iterable[Cell], progress: Progress = quietly) -> Candidate:
        """The translation from the word on, while `cells` have their values under the `other` source."""
        chosen = [cells] if isinstance(cells, Cell) else list(cells)
        found = search_patched(self.question, self._read(other), chosen, self.options, progress)
        return candidate_of(found, self.translator.restore(found.ids, self._source))

    def _read(self, text: str) -> Tokens:
        return read_pair(self.translator, text, "", self.options)[0].tokens

    def _spelled(self, foil: str, target: Tokens, word: range) -> Tokens:
        """The pieces that `foil` has after the text before the word, which decides whether it starts with a space."""
        foil = squeeze(foil)
        spans = [span for position in word if (span := target.spans[position])]
        before = target.text[: spans[0][0]] if spans else target.text + " "
        whole = self.translator.direction.encode_target(before + foil, self._source)
        start = len(before)
        own = [(i, span) for i, span in enumerate(whole.spans) if span and (span[0] >= start or span[1] > start)]
        return replace(
            whole,
            text=foil,
            ids=tuple(whole.ids[i] for i, _ in own),
            pieces=tuple(whole.pieces[i] for i, _ in own),
            spans=tuple((max(0, first - start), last - start) for _, (first, last) in own),
            unreadable=(),
            model_text=None,
        )


def find_word(target: Tokens, word: WordName) -> range:
    """Its tokens' positions. Text means its first occurrence as whole words."""
    if isinstance(word, range):
        return word
    if isinstance(word, int):
        words = words_of(target)
        if not 0 <= word < len(words):
            length = counted(len(words), "word")
            raise InputError(f"The translation has {length}, counted from 0, so it has no word {word}.")
        return range(words[word].tokens[0], words[word].tokens[-1] + 1)
    if found := positions_of(target, word):
        return found[0]
    raise InputError(f"“{word}” is not a word of the translation “{target.text}”.")


def positions_of(target: Tokens, text: str) -> list[range]:
    """The tokens' positions, wherever `text` stands as whole words. All kinds of space are alike."""
    words = words_of(target)
    pattern = re.compile(r"\s+".join(map(re.escape, text.split())))
    ends = {each.span[1]: each for each in words}
    matches = ((first, pattern.match(target.text, first.span[0])) for first in words)
    return [
        range(first.tokens[0], ends[match.end()].tokens[-1] + 1)
        for first, match in matches
        if match and match[0] and match.end() in ends
    ]
