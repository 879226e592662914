import threading

import pytest

from engine.files.streams import Arrivals
from engine.system.errors import InputError


def test_all_the_lines_that_have_come_are_ready_and_no_more():
    have_come = threading.Event()
    may_go_on = threading.Event()

    def lines():
        yield from "abc"
        have_come.set()
        may_go_on.wait()
        yield "d"

    arrivals = Arrivals(lines(), 10)
    have_come.wait()
    assert arrivals.ready() == 3
    read = iter(arrivals)
    assert [next(read) for _ in "abc"] == ["a", "b", "c"]
    assert arrivals.ready() == 1
    may_go_on.set()
    assert list(read) == ["d"]


def test_a_big_pipe_gives_whole_batches_and_is_not_read_further_ahead():
    is_full = threading.Event()
    numbers = iter(range(1000))

    def lines():
        for number in numbers:
            if number == 10:
                is_full.set()
            yield str(number)

    arrivals = Arrivals(lines(), 10)
    is_full.wait()
    assert (arrivals.ready(), next(numbers)) == (10, 11)
    assert len(list(arrivals)) == 999


def test_a_failure_comes_in_its_turn():
    def lines():
        yield "a"
        raise InputError("line 2")

    read = iter(Arrivals(lines(), 10))
    assert next(read) == "a"
    with pytest.raises(InputError, match="line 2"):
        next(read)
