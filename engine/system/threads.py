"""torch's threads, and a thread pool that gives each of a CPU's cores a whole batch.

Small matrix products divide poorly between threads, and what lies between them hardly at all.
A core with a batch of its own never waits for another.
"""

import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import TypeVar

import torch

from engine.system.errors import Cancelled
from engine.system.progress import OnStep
from engine.system.runtime import tune_process

Batch = TypeVar("Batch")
Result = TypeVar("Result")
_MOST_THREADS = 8  # each holds a cache of its own


def run_in_parallel(
    work: Callable[[Batch, OnStep], Result], batches: Sequence[Batch], most_threads: int, on_step: OnStep
) -> Generator[Result, None, None]:
    """Each batch's result as it ends. `work` must call its second argument often. `on_step` runs in this thread."""
    count = min(torch.get_num_threads(), most_threads, _MOST_THREADS)
    if count < 2:
        yield from (work(batch, on_step) for batch in batches)
        return

    abandoned = threading.Event()
    turn = threading.Lock()

    def check() -> None:
        with turn:  # the pool pauses while `on_step` serves other work
            if abandoned.is_set():
                raise Cancelled

    with start_thread_pool(count) as pool:
        waiting = {pool.submit(work, batch, check) for batch in batches}
        try:
            while waiting:
                ended, waiting = wait(waiting, timeout=0.03, return_when=FIRST_COMPLETED)
                with turn:
                    on_step()
                yield from (future.result() for future in ended)
        finally:
            abandoned.set()
            pool.shutdown(cancel_futures=True)


def start_thread_pool(count: int) -> ThreadPoolExecutor:
    """`count` threads that share out the calling thread's cores. Shut it down when done."""
    threads = torch.get_num_threads()
    all_started = threading.Barrier(count)
    pool = ThreadPoolExecutor(count, "pool")
    starts = [pool.submit(_take_share, max(1, threads // count), all_started) for _ in range(count)]
    for start in starts:
        start.result()
    torch.set_num_threads(threads)  # the pool's calls also changed the number that later threads start with
    return pool


def _take_share(threads: int, all_started: threading.Barrier) -> None:
    torch.get_num_threads()  # torch sets a thread's number at its first call, which would undo the next line
    torch.set_num_threads(threads)
    all_started.wait()  # or the pool would give the next start to this same thread


def tune_training_process() -> None:
    """`tune_process` for a trainer, whose threads would queue for one heap's lock, and whose shapes come again."""
    tune_process(one_heap=False, kept_kernels=1024)
    torch.set_flush_denormal(True)  # numbers very near zero slow a CPU many times over. Only later threads inherit it


def use_threads(threads: int | None) -> None:
    if threads is not None:
        torch.set_num_threads(threads)


@contextmanager
def one_thread() -> Iterator[None]:
    """For a busy processor, where each product would wait for whichever thread has lost its core."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
