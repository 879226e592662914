"""One tuned model's stages, each with its cache. A translator shares them with the copies that `into` makes."""

from engine.backends.ready import Decoding
from engine.store.card import ModelCard
from engine.store.catalogue import catalogue
from engine.tokenizers.tokenizer import WORD_START
from engine.translation.checking.checker import Checker
from engine.translation.direction import Direction
from engine.translation.exact_matches import Recall
from engine.translation.pipeline import Pipeline
from engine.translation.plan import Planner
from engine.translation.tasks import TaskChoice

MAX_SENTENCE_TOKENS = 256


class Stages:
    def __init__(self, card: ModelCard, decoding: Decoding) -> None:
        self._card = card
        self._tokenizer = decoding.tokenizer
        self._directions: dict[tuple[tuple[str, str], bool, TaskChoice], Direction] = {}
        listed = catalogue().get(card.name)
        longest = decoding.fast.config.max_tokens
        self.planner = Planner(min(MAX_SENTENCE_TOKENS, longest // 2), longest)
        self.recall = Recall()
        self.pipeline = Pipeline(decoding.fast, listed.alignment_heads if listed else ())
        self.checker = Checker(decoding.fast, listed.omission_limits if listed else {})

    def direction(self, languages: tuple[str, str], raw: bool, task: TaskChoice) -> Direction:
        """Always the same object for the same arguments, since it is a part of the caches' keys."""
        key = languages, raw, task
        if key not in self._directions:
            card = self._card
            target = languages[1]
            card.require_target(target)
            tokenizer = card.framed(self._tokenizer, *languages).prompted(task.template_for(card, *languages))
            reads_whole = task.name_for(card, target) != "translate"
            self._directions[key] = Direction(tokenizer, *languages, self._opening(target, task), raw, reads_whole)
        return self._directions[key]

    def clear(self) -> None:
        self.planner.clear()
        self.recall.clear()
        self.pipeline.clear()
        self.checker.cache.clear()

    def _opening(self, target: str, task: TaskChoice) -> str:
        """What picks the language. A task prefix gives way to another task or prompt, and a token stays."""
        opening = self._card.prompts.get(target, "")
        is_usual = task.name_for(self._card, target) == "translate" and task.prompt is None
        is_token = opening.removeprefix(WORD_START) in self._tokenizer.source.ids
        return opening if is_usual or is_token else ""
