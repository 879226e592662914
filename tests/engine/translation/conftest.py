import pytest

from engine.translation import pipeline


@pytest.fixture
def decoded(monkeypatch):
    """The source ids of each search from now on."""
    sources = []
    search = pipeline.search_batches

    def watched(model, inputs, *rest):
        sources.extend(each.source for each in inputs)
        return search(model, inputs, *rest)

    monkeypatch.setattr(pipeline, "search_batches", watched)
    return sources
