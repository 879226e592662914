import threading

import pytest
import torch

from engine.search import decoder
from engine.search.beam import beam_search
from engine.search.inputs import Input
from engine.search.options import SearchOptions
from engine.system.errors import Cancelled
from tests.engine.search.scripted import at_random

SOURCES = [[i] * (1 + i % 5) for i in range(1, 25)]
OPTIONS = SearchOptions(2, extra_length=4)


def run(model, on_step=lambda: None):
    inputs = [Input(source, id=number) for number, source in enumerate(SOURCES)]
    found = {}
    for batch in decoder.search_batches(model, inputs, OPTIONS, on_step):
        found |= batch
    return [found[number] for number in range(len(SOURCES))]


def one_by_one():
    return [beam_search(at_random(), [source], OPTIONS)[0] for source in SOURCES]


def watched(before_start):
    model = at_random()
    start = model.start
    model.start = lambda source, *rest: (before_start(source), start(source, *rest))[1]
    return model


@pytest.fixture
def two_threads(monkeypatch):
    monkeypatch.setattr(decoder, "_CPU_LIMITS", decoder._Limits(8, 6144))
    torch.set_num_threads(2)
    yield
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    assert threads == 2
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("pool")]


def test_threads_give_the_same_results_and_report_in_the_calling_thread(two_threads):
    searchers = set()
    reporters = set()
    model = watched(lambda _: searchers.add((threading.current_thread().name[:4], torch.get_num_threads())))
    assert run(model, lambda: reporters.add(threading.current_thread())) == one_by_one()
    assert searchers == {("pool", 1)}
    assert reporters == {threading.current_thread()}


def test_cancelling_ends_the_threads(two_threads):
    def cancel():
        raise Cancelled

    with pytest.raises(Cancelled):
        run(at_random(), cancel)


@pytest.mark.parametrize("error", [MemoryError(), torch.OutOfMemoryError("CUDA out of memory")])
def test_a_batch_that_does_not_fit_is_halved(error):
    def at_most_five(source):
        if len(source) > 5:
            raise error

    assert run(watched(at_most_five)) == one_by_one()


@pytest.mark.parametrize("message", ["out of memory", "another fault"])
def test_what_halving_cannot_cure_is_raised(message, two_threads):
    def fail(_):
        raise RuntimeError(message)

    with pytest.raises(RuntimeError, match=message):
        run(watched(fail))


def test_a_sentence_that_joins_a_running_decoder_ends_first_and_changes_nothing():
    model = at_random()
    model.config.banned_ids = (0,)
    long, short = Input([3] * 9, id=1), Input([4], id=2)
    running = decoder.open_decoder(model, OPTIONS)
    running.admit([long])
    running.run()
    assert running.is_busy and not running.collect() and 0 < model.steps < 13
    running.admit([short])
    ended = {}
    while running.is_busy:
        running.run()
        ended |= running.collect()
    assert list(ended.items()) == [(each.id, beam_search(model, [each], OPTIONS)[0]) for each in (short, long)]
