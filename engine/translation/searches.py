"""Searches by what was asked, each on the model as its own lesson from the memory makes it."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from typing import NamedTuple

from engine.models.protocol import Model
from engine.search.batches import search_batches
from engine.search.inputs import Constraint, Input
from engine.search.options import SearchOptions
from engine.search.trace import SearchResult
from engine.system.cache import Cache
from engine.system.progress import OnStep
from engine.text.tokens import Ids
from engine.translation.knn_mt import Example, Learner, Lesson
from engine.translation.terms.detour import Detour

_STORED_TOKENS_AT_ONCE = 40_000


class Query(NamedTuple):
    source: Ids
    prefix: Ids
    constraints: tuple[Constraint, ...] = ()  # each a value, since this is a key
    lesson: Lesson | None = None


def query_for(source: Ids, prefix: Ids, detour: Detour | None, lesson: Lesson | None = None) -> Query:
    if detour and detour.asked == prefix:
        return Query(source, detour.start, (detour,), lesson)
    return Query(source, prefix, (), lesson)


class SearchCache(Cache[tuple[Query, SearchOptions], SearchResult]):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self._model = model
        self.learner = Learner(model)

    def clear(self) -> None:
        super().clear()
        self.learner.clear()

    def search(
        self, queries: Iterable[Query], options: SearchOptions, on_step: OnStep
    ) -> Generator[dict[Query, SearchResult], None, None]:
        """Those that are known, then a batch at a time. Results are kept even if the rest is abandoned."""
        known = {query: self.entries.get((query, options)) for query in queries}
        if found := {query: result for query, result in known.items() if result}:
            yield found
        for group in _groups([query for query, result in known.items() if result is None]):
            inputs = [Input(each.source, each.prefix, each.constraints, id=number) for number, each in enumerate(group)]
            lessons = {query.source: query.lesson for query in group if query.lesson}
            model = self.learner.taught(lessons, on_step) if lessons else self._model
            with closing(search_batches(model, inputs, options, on_step)) as batches:
                for batch in batches:
                    found = {group[number]: result for number, result in batch.items()}
                    self.entries.update({(query, options): result for query, result in found.items()})
                    yield found


def _groups(queries: list[Query]) -> Iterator[list[Query]]:
    """Queries that one model can serve: each source has one lesson, and their stored states take little room."""
    if plain := [query for query in queries if not query.lesson]:
        yield plain
    waiting = sorted((query for query in queries if query.lesson), key=lambda query: -len(query.source))
    while waiting:
        group, waiting = _first_group(waiting)
        yield group


def _first_group(queries: list[Query]) -> tuple[list[Query], list[Query]]:
    """As many of `queries` as one model can serve, and the rest."""
    group = []
    rest = []
    lessons: dict[Ids, Lesson | None] = {}
    examples: set[Example] = set()
    tokens = 0
    for query in queries:
        if tokens > _STORED_TOKENS_AT_ONCE or lessons.setdefault(query.source, query.lesson) != query.lesson:
            rest.append(query)
            continue
        group.append(query)
        new = {teacher.example for teacher in query.lesson.teachers} - examples if query.lesson else set()
        examples |= new
        tokens += sum(len(example.target) for example in new)
    return group, rest
