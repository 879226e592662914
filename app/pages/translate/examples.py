"""What the window offers for each task: its words, and sentences to start from."""

from dataclasses import dataclass
from typing import NamedTuple

from engine.store.card import ModelCard
from engine.translation.tasks import TaskName

_CAT = (
    "The cat climbed onto the piano while the guests were eating, and she would not leave the piano until "
    "everyone had gone home."
)


@dataclass(frozen=True)
class Example:
    text: str
    title: str = ""
    link: tuple[int, int] | None = None  # the places of two words to rank the heads by; from 0, punctuation included


ENGLISH = (
    Example("I have never seen such a beautiful garden. Can we come back tomorrow?"),
    Example("She gave the book back because she had already read it."),
    Example("If it rains tomorrow, we will stay at home and watch a film."),
    Example("The dog didn't cross the street because it was too tired."),
)
_PASSAGES = (
    Example(
        "The town council voted on Monday to close the old stone bridge for repairs. Engineers found cracks in two "
        "of its five arches after the floods in January. Work starts in May and will last six months. Until then, "
        "cars may cross in one direction only, and lorries must use the ring road. Shopkeepers on the east bank fear "
        "that they will lose customers, and have asked for a free ferry. The mayor said that the council would "
        "decide on the ferry next week, and that the repairs would cost about two million pounds.",
        "A news item: the old bridge is to close",
    ),
)
_BEGINNINGS = (
    Example("When Mary and John went to the store, John gave a drink to"),
    Example("The keys to the old wooden cabinet"),
    Example("Once upon a time, there was a little dog who"),
)
_QUESTIONS = (
    Example("What is the capital of France?"),
    Example("Anna has a red bicycle and Tom has a blue one. What colour is Tom's bicycle?"),
)
NAP = Example(
    "my cat always takes a nap on the tree in my garden because she loves that tree", "Who loves the tree?", (13, 1)
)
_LINKS = (
    NAP,
    Example(_CAT, "Who is “she”? Link it to “cat”", (13, 1)),
    Example(_CAT, "A noun mentioned twice: link “piano” to “piano”", (18, 5)),
    Example(
        "Buffalo buffalo Buffalo buffalo buffalo buffalo Buffalo buffalo.",
        "Eight buffaloes: syntax, or only the same word? See the control",
        (5, 1),
    ),
)


def for_encoder(mask: str) -> tuple[Example, ...]:
    """`mask` is the model's mask token, if it can fill one."""
    with_a_mask = Example(f"The keys to the cabinet {mask} on the table.", "Fill a mask: singular, or plural?")
    return (*_LINKS, with_a_mask) if mask else _LINKS


def examples_for(task: TaskName, card: ModelCard) -> tuple[Example, ...]:
    if task == "free":
        return _BEGINNINGS if card.config.decoder_only and not card.chats else _QUESTIONS
    return ENGLISH if task == "translate" else _PASSAGES


class TaskWords(NamedTuple):
    choice: str  # in the bar
    source: str  # the two panes' headings
    result: str
    invitation: str  # in the empty source pane


def words_for(task: TaskName, card: ModelCard) -> TaskWords:
    if task == "summarise":
        return TaskWords(
            "Summarise", "Passage", "Summary", "Type or paste a passage. The model reads all of it at once."
        )
    if card.config.decoder_only and not card.chats:
        return TaskWords("Continue", "Text", "Continuation", "Type the start of a text, and the model writes on.")
    return TaskWords("Answer a prompt", "Text", "Answer", "Type a question or a request.")
