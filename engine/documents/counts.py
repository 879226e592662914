"""The analysis that a job is quoted by: its segments and words, by state and by match with the memory."""

from collections.abc import Iterator
from typing import NamedTuple

from engine.documents.inline_tags import tag_problem
from engine.documents.segments import Segment
from engine.documents.work import SegmentEntry, Work
from engine.memory.entry import Languages
from engine.memory.keys import count_words
from engine.memory.store import Memory
from engine.system.progress import Progress, quietly

STATES = "confirmed", "edited", "machine"
_BANDS = {100: "100%", 95: "95–99%", 85: "85–94%", 75: "75–84%", 60: "60–74%"}  # by their lowest percentage
MATCHES = "100%", "repetition", *list(_BANDS.values())[1:], "no match"


class Count(NamedTuple):
    segments: int = 0
    words: int = 0  # of the source. In a script without spaces, each character is one


def count(work: Work, memory: Memory | None, languages: Languages, progress: Progress = quietly) -> dict[str, Count]:
    """By each of `STATES`, and what isn't confirmed by each of `MATCHES` too. Copied text is left out."""
    counts = dict.fromkeys((*STATES, *MATCHES), Count())
    seen = set()
    for segment in _prose(work, "Counting", progress):
        state = work.state_of(segment)
        context = work.info_of(segment).context
        kinds: list[str] = [state]
        if state != "confirmed":
            found = memory.in_context(context).matches(segment.source, languages, limit=1) if memory else []
            band = next((name for least, name in _BANDS.items() if found and found[0].percent >= least), "no match")
            kinds.append("repetition" if band != "100%" and (segment.source, context) in seen else band)
        seen.add((segment.source, context))
        words = count_words(segment.source)
        counts |= {kind: Count(counts[kind].segments + 1, counts[kind].words + words) for kind in kinds}
    return counts


def exact_matches(
    work: Work, memory: Memory, languages: Languages, progress: Progress = quietly
) -> dict[int, SegmentEntry]:
    """The confirmed entries that untouched segments would get, by id. A match whose tags don't fit is left out."""
    found = {}
    for segment in _prose(work, "Looking up the segments", progress):
        in_context = memory.in_context(work.info_of(segment).context)
        match = None if segment.id in work.entries else in_context.exact(segment.source, languages)
        if match and not (work.is_document and tag_problem(segment.source, match.target)):
            found[segment.id] = SegmentEntry(segment.source, match.target, confirmed=True)
    return found


def _prose(work: Work, activity: str, progress: Progress) -> Iterator[Segment]:
    for done, segment in enumerate(work.segments):
        progress(activity, done, len(work.segments))
        if segment.is_prose:
            yield segment
