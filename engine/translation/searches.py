"""Searches, cached by what was asked."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from typing import NamedTuple

from engine.inspection.links import Heads
from engine.models.protocol import Model
from engine.search.batches import search_batches
from engine.search.inputs import Constraint, Input
from engine.search.options import SearchOptions
from engine.search.trace import SearchResult
from engine.system.cache import Cache
from engine.system.progress import OnStep
from engine.text.tokens import Ids
from engine.translation.knn_mt import KnnMT, Retrieved
from engine.translation.terms.detour import Detour

_DATASTORES_AT_ONCE = 128


class Query(NamedTuple):
    source: Ids
    prefix: Ids
    constraints: tuple[Constraint, ...] = ()  # each a value, since this is a key
    retrieved: Retrieved | None = None


def query_for(source: Ids, prefix: Ids, detour: Detour | None, retrieved: Retrieved | None = None) -> Query:
    if detour and detour.asked == prefix:
        return Query(source, detour.start, (detour,), retrieved)
    return Query(source, prefix, (), retrieved)


class SearchCache(Cache[tuple[Query, SearchOptions], SearchResult]):
    def __init__(self, model: Model, heads: Heads) -> None:
        super().__init__()
        self._model = model
        self.knn = KnnMT(model, heads)

    def clear(self) -> None:
        super().clear()
        self.knn.clear()

    def search(
        self, queries: Iterable[Query], options: SearchOptions, on_step: OnStep
    ) -> Generator[dict[Query, SearchResult], None, None]:
        """Those that are known, then a batch at a time. Results are kept even if the rest is abandoned."""
        known = {query: self.entries.get((query, options)) for query in queries}
        if found := {query: result for query, result in known.items() if result}:
            yield found
        for group in _groups([query for query, result in known.items() if result is None]):
            retrieved = [each.retrieved for each in group if each.retrieved]
            datastores = self.knn.datastores(retrieved, on_step) or [None] * len(group)
            inputs = [
                Input(each.source, each.prefix, each.constraints, number, datastores[number])
                for number, each in enumerate(group)
            ]
            with closing(search_batches(self._model, inputs, options, on_step)) as batches:
                for batch in batches:
                    found = {group[number]: result for number, result in batch.items()}
                    self.entries.update({(query, options): result for query, result in found.items()})
                    yield found


def _groups(queries: list[Query]) -> Iterator[list[Query]]:
    """All or none of a group have a datastore, and those take little room."""
    if plain := [query for query in queries if not query.retrieved]:
        yield plain
    rest = sorted((query for query in queries if query.retrieved), key=lambda query: -len(query.source))
    yield from (rest[start : start + _DATASTORES_AT_ONCE] for start in range(0, len(rest), _DATASTORES_AT_ONCE))
