"""A test set as a translator would work through it, confirming each reference before the next source."""

from collections.abc import Iterable, Iterator, Sequence

from engine.corpora.spec import Pair
from engine.memory.entry import Languages, is_too_long
from engine.memory.store import Memory
from engine.system.errors import SettingError
from engine.translation.results import Translation
from engine.translation.translator import Translator


def learning_in_order(translator: Translator, pairs: Sequence[Pair]) -> tuple[Translator, Iterator[str]]:
    """A translator with a memory of its own, and the lines for its `translate_lines`, with `split` off.

    What a sentence learns from is settled as it is read. So the lines can still be decoded in batches.
    """
    if translator.raw:
        raise SettingError("Raw is the model alone, which learns nothing. Choose one of the two.")
    memory = translator.memory.copy() if translator.memory else Memory()
    learning = translator.into(translator.language, memory=memory)
    return learning, _confirming(pairs, memory, translator.languages)


def count_exact_matches(translator: Translator, translations: Iterable[Translation]) -> int | None:
    """The lines that were taken whole from the memory. None if there is no memory."""
    if translator.memory is None or translator.raw:
        return None
    return sum(line.is_from_memory for line in translations)


def _confirming(pairs: Sequence[Pair], memory: Memory, languages: Languages) -> Iterator[str]:
    for source, reference in pairs:
        yield source
        if source.strip() and reference.strip() and not is_too_long(source, reference):
            memory.add(source, reference, languages)
