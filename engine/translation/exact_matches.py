"""A plan's sentences, looked up in a memory: each gets its exact match, or the entries to learn from."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import groupby

from engine.memory.entry import Entry, Languages
from engine.memory.store import Memory
from engine.system.cache import Cache
from engine.system.progress import OnStep
from engine.text.scripts import squeeze
from engine.translation.nbest import SentenceRequest
from engine.translation.plan import Plan, Slot
from engine.translation.preprocess.prepare import copied
from engine.translation.results import Translation


class MemoryLookup:
    """What one revision of a memory has for a text."""

    def __init__(self, memory: Memory, languages: Languages, text: str) -> None:
        self._exact = partial(memory.exact, text, languages)
        self._neighbours = partial(memory.neighbours, text, languages)

    @cached_property
    def exact(self) -> Entry | None:
        return self._exact()

    @cached_property
    def neighbours(self) -> tuple[Entry, ...]:
        return self._neighbours()


class LookupCache:
    """Remembers its lookups until the memory changes, so that a keystroke looks up one sentence."""

    def __init__(self) -> None:
        self._lookups = Cache[str, MemoryLookup]()
        self._made_in: tuple[Memory, Languages, int] | None = None

    def clear(self) -> None:
        self._made_in = None

    def of(self, memory: Memory, languages: Languages, sentences: int = 1) -> Callable[[str], MemoryLookup]:
        """The way to look up about that many `sentences` in the memory as it is now."""
        state = memory, languages, memory.revision
        if state != self._made_in:
            self._made_in = state
            self._lookups = Cache()
        self._lookups.make_room(2 * sentences)
        known = self._lookups
        return lambda text: known.get(text) or known.put(text, MemoryLookup(memory, languages, text))


def with_matches(plan: Plan, look_up: Callable[[str], MemoryLookup], learning: bool, on_sentence: OnStep) -> Plan:
    slots = []
    for slot in _joined(plan, look_up):
        on_sentence()
        request = slot.request
        found = look_up(request.source.text)
        if found.exact and not slot.is_code and _starts_as_asked(found.exact, request):
            request = SentenceRequest(copied(request.source.text), "", match=found.exact)
        elif learning and not request.source.is_copied:
            request = request._replace(neighbours=found.neighbours)
        slots.append(slot._replace(request=request, is_chunk=slot.is_chunk and not request.match))
    return replace(plan, slots=tuple(slots))


def _starts_as_asked(entry: Entry, request: SentenceRequest) -> bool:
    return not request.prefix or (
        isinstance(request.prefix, str) and squeeze(entry.target).startswith(squeeze(request.prefix))
    )


def _joined(plan: Plan, look_up: Callable[[str], MemoryLookup]) -> Iterator[Slot]:
    """An entry may hold more than a sentence: a whole line, its prose, or all the chunks of a long sentence."""
    frame = plan.frame or plan.text
    for before, group in groupby(plan.slots, lambda slot: frame.rfind("\n", 0, slot.start)):
        slots = list(group)
        line = frame[before + 1 : _line_end(frame, before + 1)]
        start = before + 1 + len(line) - len(line.lstrip())
        whole = _as_one(slots, start, line.strip(), look_up) or _prose_as_one(slots, frame, look_up)
        if whole:
            yield whole
            continue
        for is_chunk, run in groupby(slots, lambda slot: slot.is_chunk):
            parts = list(run)
            sentence = _prose_as_one(parts, frame, look_up) if is_chunk else None
            yield from [sentence] if sentence else parts


def _line_end(text: str, start: int) -> int:
    end = text.find("\n", start)
    return len(text) if end < 0 else end


def _prose_as_one(slots: list[Slot], frame: str, look_up: Callable[[str], MemoryLookup]) -> Slot | None:
    end = slots[-1].start + len(slots[-1].request.source.text)
    return _as_one(slots, slots[0].start, frame[slots[0].start : end], look_up)


def _as_one(slots: list[Slot], start: int, text: str, look_up: Callable[[str], MemoryLookup]) -> Slot | None:
    """One slot for all of `text`, if the memory has it, and no person has since chosen otherwise for a part."""
    whole = look_up(text).exact
    if whole is None or any(slot.request.prefix or slot.is_code for slot in slots):
        return None
    parts = filter(None, (look_up(slot.request.source.text).exact for slot in slots))
    if any(part.confirmed and (part.id > whole.id or not whole.confirmed) for part in parts):
        return None
    return Slot(start, SentenceRequest(copied(text), ""), False)


def beside_matches(
    translations: Sequence[Translation], translate: Callable[[list[str]], Iterable[Translation]]
) -> list[Translation]:
    """For an editor: the model's own candidates after each exact match, so that they can be picked and inspected.

    `translate` uses no memory. A match has a score of 0, so it stays the first candidate and the chosen one.
    """
    sources = [each.source for each in translations if _is_one_match(each)]
    own = dict(zip(sources, translate(sources), strict=True))
    return [_with_candidates(each, own[each.source]) if each.source in own else each for each in translations]


def _is_one_match(translation: Translation) -> bool:
    return len(translation.sentences) == 1 and translation.sentences[0].exact_match is not None


def _with_candidates(matched: Translation, own: Translation) -> Translation:
    (match,) = matched.sentences
    if [(each.start, each.end) for each in own.sentences] != [(match.start, match.end)]:
        return matched
    (decoded,) = own.sentences
    both = replace(
        decoded,
        candidates=(*match.candidates, *(each for each in decoded.candidates if each.tokens.ids)),
        chosen=0,
        notes=((), *decoded.notes),
        exact_match=match.exact_match,
    )
    return replace(matched, sentences=(both,))
