"""A model's vocabulary and one of its language pairs: all that the stages before and after the search need."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from engine.store.card import ModelCard
from engine.text.languages import english_name, language_code
from engine.text.sentences import chunk_spans
from engine.text.spans import Span
from engine.text.tokens import Tokens
from engine.tokenizers.alphabet import Alphabet
from engine.tokenizers.base import WORD_START, Tokenizer
from engine.translation.postprocess.chatter import without_chatter
from engine.translation.postprocess.draft import HypothesisDraft
from engine.translation.postprocess.letters import Speller
from engine.translation.postprocess.restore import restore_words
from engine.translation.preprocess.characters import without_missing_accents
from engine.translation.preprocess.prepare import Prepared, Variant, prepare, prepare_target
from engine.translation.tasks import TaskChoice

FIRST_VARIANT = Variant()


class Direction:
    """A `raw` one only tokenises."""

    def __init__(
        self, card: ModelCard, tokenizer: Tokenizer, languages: tuple[str, str], raw: bool, task: TaskChoice
    ) -> None:
        source, target = languages
        card.require_target(target)
        self.languages = language_code(source), language_code(target)
        self.raw = raw
        self.reads_whole = task.name_for(card, target) != "translate"  # and cuts no text
        self._template = partial(task.template_for, card, source, target)
        self.tokenizer = card.framed(tokenizer, source, target).prompted(self._template())
        self.takes = frozenset() if raw else task.takes(card, target)
        self._may_chat = card.config.decoder_only
        # What picks the language: a task prefix gives way to another task or prompt, and a token stays.
        opening = card.prompts.get(target, "")
        is_usual = not self.reads_whole and task.prompt is None
        self._prompt = opening if is_usual or opening.removeprefix(WORD_START) in tokenizer.source.ids else ""
        self._alphabet = Alphabet(tokenizer.source)
        self._target_alphabet = Alphabet(tokenizer.target)
        self._speller = Speller(self.languages[1], self._target_alphabet.has)

    def prepare(self, text: str, variant: Variant = FIRST_VARIANT, may_copy: bool = True) -> Prepared:
        if self.raw:
            return Prepared(self.encode_source(text))
        tokenizer = self.tokenizer.prompted(self._template(variant.aids)) if any(variant.aids) else self.tokenizer
        return prepare(text, tokenizer, self._alphabet, self.languages[0], self._prompt, variant, may_copy)

    def encode_source(self, text: str) -> Tokens:
        """The text as it is, with nothing prepared."""
        return self.tokenizer.encode_source(text, self._prompt)

    def frame(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The ids that the model reads before and after any text."""
        tokens = self.prepare("a", may_copy=False).tokens
        own = [place for place, span in enumerate(tokens.spans) if span]
        return tokens.ids[: own[0]], tokens.ids[own[-1] + 1 :]

    def can_copy(self, word: str) -> bool:
        """Whether the model can both read and write it, if need be without some accents."""
        plain = without_missing_accents(word, self._alphabet)
        return self._alphabet.has(plain) and self._target_alphabet.has(plain)

    def restore(
        self, ids: Sequence[int], source: Prepared, prefix: Tokens | None = None
    ) -> tuple[HypothesisDraft, list[Span]]:
        """A draft that still lacks what attention must place, and the spans of the source that the model lost."""
        decoded = self.tokenizer.decode(ids)
        if self.raw:
            return HypothesisDraft(decoded), []
        if self._may_chat:
            lines = self.tokenizer.target.decode(ids).text.strip()
            read = source.tokens.model_text or source.text
            decoded = without_chatter(decoded, lines, read, english_name(self.languages[1]), is_begun=bool(prefix))
        return restore_words(decoded, source, prefix, self._speller, self.languages)

    def encode_target(self, text: str, source: Prepared) -> Tokens:
        if self.raw:
            return self.tokenizer.encode_target(text)
        return prepare_target(text, source, self.tokenizer, self._target_alphabet)

    def encode_prefix(self, text: str, source: Prepared) -> Tokens:
        whole = self.encode_target(text.strip(), source)
        return replace(whole, ids=whole.ids[:-1], pieces=whole.pieces[:-1], spans=whole.spans[:-1])

    def cut_to_fit(self, sentence: str, limit: int) -> list[tuple[Span, Prepared]]:
        """The sentence or, if it has more than `limit` tokens, its chunks."""
        whole = self.prepare(sentence)
        if len(whole.tokens) <= limit:
            return [((0, len(sentence)), whole)]
        spans = chunk_spans(whole.tokens, max(2, limit - whole.tokens.spans.count(None)))
        return [(span, self.prepare(sentence[slice(*span)])) for span in spans]
