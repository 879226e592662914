"""How long work reports on itself."""

from collections.abc import Callable

# What is being done, how much is done, and of how much (0 if unknown). May raise `Cancelled`.
Progress = Callable[[str, float, float], None]
# Called often by work that has nothing to count. May raise `Cancelled` too.
OnStep = Callable[[], None]


def quietly(activity: str, done: float, total: float) -> None:
    """The default: nobody is watching."""


def carry_on() -> None:
    """The default `OnStep`."""


def part_of(progress: Progress, start: float, end: float, activity: str = "") -> Progress:
    """For a part of the work, which takes the whole from the share `start` to `end`. `activity` replaces its own."""

    def report(own: str, done: float, total: float) -> None:
        progress(activity or own, start + (end - start) * (done / total if total else 0), 1)

    return report
