"""What a model is asked to do: the prompt that it reads, and how its answer is searched for. No torch."""

from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

from engine.search.options import (
    MAX_ALPHA,
    MAX_BEAM,
    MAX_REPETITION_PENALTY,
    MAX_TEMPERATURE,
    Rules,
    SearchOptions,
    Stop,
)
from engine.store.card import Generation, ModelCard
from engine.store.prompts import NO_AIDS, Formality, PromptAids, PromptFormat, prompt_formats
from engine.system.errors import SettingError
from engine.text.template import TEXT, Template
from engine.tokenizers.base import Tokenizer

TaskName = Literal["translate", "summarise", "free"]
_ANSWER_LENGTH = 200  # tokens more than the source's. An answer needn't be in proportion to its question
_STOPS: dict[object, Stop] = {True: "full beam", False: "no gain", "never": "exact"}


@dataclass(frozen=True)
class TaskChoice:
    """As it was asked for. What is None follows from the model."""

    name: TaskName | None = None
    prompt: str | None = None
    formality: Formality | None = None  # how a translation addresses its reader

    def __post_init__(self) -> None:
        if self.name not in (None, *get_args(TaskName)):
            raise SettingError(f"The task must be translate, summarise or free, not {self.name!r}.")
        if self.formality not in (None, *get_args(Formality)):
            raise SettingError(f"The formality must be formal or informal, not {self.formality!r}.")
        if self.prompt is not None:
            Template(self.prompt)

    def name_for(self, card: ModelCard, language: str) -> TaskName:
        if self.name:
            return self.name
        if self.prompt is not None or (card.config.decoder_only and not language):
            return "free"
        return "summarise" if card.summary and not (language or card.target_languages) else "translate"

    def template_for(self, card: ModelCard, source: str, target: str, aids: PromptAids = NO_AIDS) -> Template:
        name = self.name_for(card, target)
        if name == "translate" and card.config.decoder_only:
            if not target and self.prompt is None:
                raise SettingError(f"{card.name} translates when it is told the language. Name one with `to=…`.")
            own = _prompt_format(card).template(source, target, self.formality, aids)
            return (
                own if self.prompt is None else replace(own, prompt=self.prompt, closing=own.closing if target else "")
            )
        # Without a chat template, nothing tells a model when to stop.
        in_a_line = card.config.decoder_only and not card.chats and name != "free"
        return Template(_own_prompt(name, card) if self.prompt is None else self.prompt, in_a_line)

    def takes(self, card: ModelCard, target: str) -> frozenset[str]:
        """What its prompt has a place for: terms, matches, the sentences before and a formality."""
        is_own = card.config.decoder_only and self.prompt is None and self.name_for(card, target) == "translate"
        return _prompt_format(card).takes if is_own else frozenset()


TRANSLATING = TaskChoice("translate")


def as_trained(card: ModelCard, tokenizer: Tokenizer) -> Tokenizer:
    """`tokenizer` as it reads and writes for the card's default languages: with their tokens, or their prompt."""
    template = TRANSLATING.template_for(card, card.source_language, card.target_language())
    return card.framed(tokenizer).prompted(template)


def usual_task(card: ModelCard) -> TaskName:
    """What the model does when it is told nothing, not even a language."""
    return TaskChoice().name_for(card, language="")


def other_tasks(card: ModelCard) -> tuple[TaskName, ...]:
    """Those worth offering beside translation. None for a model that names its languages and nothing else."""
    only_translates = card.target_languages and not card.summary
    return () if only_translates or not card.translates else ("summarise", "free")


def options_for(name: TaskName, card: ModelCard) -> SearchOptions:
    """Translation has fixed ones. Another task has the model's own, and `transformers`' where it states none."""
    if name == "translate":
        return SearchOptions()
    own = _generation(name, card)
    options = SearchOptions(
        beam=min(own.beam or 1, MAX_BEAM),
        alpha=min(max(own.length_penalty, 0), MAX_ALPHA),
        length_rule="power",
        rules=rules_for(name, card),
        sample=own.sample,
        repetition_penalty=min(max(own.repetition_penalty, 1), MAX_REPETITION_PENALTY),
        **own_sampling(name, card),
    )
    would_fill_any_length = card.config.decoder_only and not card.chats
    return options if would_fill_any_length else replace(options, extra_length=_ANSWER_LENGTH)


def own_sampling(name: TaskName, card: ModelCard) -> dict[str, Any]:
    """The options with which the model's makers sample. A translation takes them once it is asked to sample."""
    own = _generation(name, card)
    return {"temperature": min(own.temperature, MAX_TEMPERATURE), "top_k": own.top_k, "top_p": min(own.top_p, 1)}


def rules_for(name: TaskName, card: ModelCard) -> Rules:
    if name == "translate":
        return Rules()
    own = _generation(name, card)
    return Rules(own.min_length, own.max_length, own.no_repeat, _STOPS[own.early_stopping])


def under_rules(options: SearchOptions, name: TaskName, card: ModelCard, tokenizer: Tokenizer) -> SearchOptions:
    """`options` with the task's rules, unless they have their own, and with those that the prompt implies."""
    rules = rules_for(name, card) if options.rules == Rules() else options.rules
    # `transformers` takes a forced first token as certain, and its length penalty was chosen under that.
    is_theirs = name != "translate" and options.length_rule == "power"
    unscored = len(tokenizer.frame.forced_opening) if is_theirs else 0
    return replace(options, rules=replace(rules, unscored=unscored, end_ids=tokenizer.line_end_ids))


def _generation(name: TaskName, card: ModelCard) -> Generation:
    return card.summary if name == "summarise" and card.summary else card.generation


def source_as_told(card: ModelCard, source: str) -> str:
    """The language that the model takes its text to be in. Empty if it has no notion."""
    return source or ("en" if card.config.decoder_only and _prompt_format(card).needs_source else "")


def _prompt_format(card: ModelCard) -> PromptFormat:
    formats = prompt_formats()
    return formats.get(card.prompt_format) or formats["chat" if card.chats else "base"]


def _own_prompt(name: TaskName, card: ModelCard) -> str:
    if name == "summarise" and name not in other_tasks(card):
        raise SettingError(f"{card.name} was made to translate, and states no way to summarise.")
    if name == "free" or not card.config.decoder_only:
        return card.summary.prefix + TEXT if name == "summarise" and card.summary else TEXT
    return f"Summarize this text in a few sentences.\n\n{TEXT}" if card.chats else f"{TEXT}\nTL;DR:"
