"""Plans through the pipeline, with progress and partial results."""

from collections.abc import Callable, Sequence
from contextlib import closing

from engine.search.options import SearchOptions
from engine.system.progress import Progress
from engine.translation.direction import Direction
from engine.translation.pipeline import Pipeline
from engine.translation.plan import Plan
from engine.translation.results import Translation


def answered(
    plans: Sequence[Plan],
    pipeline: Pipeline,
    direction: Direction,
    options: SearchOptions,
    progress: Progress,
    on_partial: Callable[[Translation], None] | None = None,
) -> list[Translation]:
    """`on_partial` gets the first plan as far as it is translated."""
    requests = dict.fromkeys(slot.request for plan in plans for slot in plan.slots)
    pipeline.make_room(len(requests))
    answers = {request: pipeline.known(request, direction, options) for request in requests}
    missing = {request: None for request, answer in answers.items() if answer is None}

    def on_step() -> None:
        progress("Translating", len(answers) - len(missing), len(answers))

    with closing(pipeline.answer(list(missing), direction, options, on_step)) as batches:
        for batch in batches:
            answers.update(batch)
            for request in batch:
                del missing[request]
            if on_partial and batch and missing:
                on_partial(plans[0].filled(answers))
    return [plan.filled(answers) for plan in plans]
