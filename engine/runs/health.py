"""Whether a run is going wrong, by its events alone, and the likely remedy."""

import math
import time

import numpy as np

from engine.runs.events import Trained
from engine.runs.monitor import RunMonitor

_WORSE_THAN_CHANCE = 1.1  # times the loss of guessing evenly
_POINTS_A_MEDIAN = 5
_NO_BLEU = 2
_OVERFITTING = 1.03  # times the lowest validation loss
_STARVED = 0.6  # of the cores that it wants
_STARVED_SECONDS = 15
_SILENT_SECONDS = 120
_STEPS_TO_SPEAK = 200  # before which any model may write the same for every source


def symptoms(monitor: RunMonitor) -> dict[str, str]:
    """What there is to warn of now, by its kind."""
    diverged = divergence(monitor)
    found = {
        "diverged": diverged if monitor.state != "failed" else "",  # which says so itself
        "overfitting": "" if diverged else _overfitting(monitor),
        "mute": "" if diverged else _muteness(monitor),
        "starved": _starvation(monitor),
        "silent": _silence(monitor),
        "setback": _setback(monitor),
    }
    return monitor.warned | {kind: text for kind, text in found.items() if text}


def is_worse_than_chance(loss: float, vocabulary: int) -> bool:
    return loss > _WORSE_THAN_CHANCE * math.log(vocabulary)


def divergence(monitor: RunMonitor) -> str:
    """Its loss has risen far above what it was, and stays there, or has come back with nothing learned."""
    steps, losses = monitor.curve("train", "loss")
    if len(losses) < 2 or monitor.corpus is None:
        return ""
    ceiling = _WORSE_THAN_CHANCE * max(losses[0], math.log(monitor.corpus.vocabulary))
    size = min(_POINTS_A_MEDIAN, len(losses) // 2)
    medians = np.median(losses[len(losses) % size :].reshape(-1, size), 1)
    scored = [each for each in (monitor.base, *monitor.checkpoints) if each]
    has_no_skill = bool(scored) and scored[-1].bleu < max(_NO_BLEU, max(each.bleu for each in scored) / 2)
    # Hard batches and scheduled sampling raise the training loss too, but not the validation loss.
    has_climbed = _has_climbed(medians.tolist()) and _has_climbed([each.loss for each in scored])
    if not (medians[-1] > ceiling or (has_no_skill and (has_climbed or medians.max() > ceiling))):
        return ""
    peak = int(losses.argmax() if losses.max() > ceiling else len(losses) - 1)
    return (
        f"This run has diverged: its loss rose from {losses[: peak + 1].min():.3g} to {losses[peak]:,.3g} "
        f"by step {steps[peak]:,.0f}. Try a lower rate or a longer warm-up."
    )


def _has_climbed(losses: list[float]) -> bool:
    return bool(losses) and losses[-1] > min(losses) + max(1, min(losses) / 2)


def _overfitting(monitor: RunMonitor) -> str:
    checkpoints = monitor.checkpoints
    if len(checkpoints) < 3 or monitor.best is checkpoints[-1]:
        return ""
    lowest = min(checkpoints, key=lambda each: each.loss)
    steps, losses = monitor.curve("train", "loss")
    still_learns = losses[-_POINTS_A_MEDIAN:].mean() < losses[steps <= lowest.step][-_POINTS_A_MEDIAN:].mean()
    if not (still_learns and all(each.loss > _OVERFITTING * lowest.loss + 0.02 for each in checkpoints[-2:])):
        return ""
    return (
        f"This run is overfitting: since step {lowest.step:,}, its validation loss has risen from {lowest.loss:.3f} to "
        f"{checkpoints[-1].loss:.3f}, while its training loss fell. Its best checkpoint is kept. "
        "Try more dropout, consistency, more pairs or a shorter run."
    )


def _muteness(monitor: RunMonitor) -> str:
    if not monitor.checkpoints or (monitor.step < _STEPS_TO_SPEAK and monitor.state != "finished"):
        return ""
    last = monitor.checkpoints[-1]
    written = {sample.translation for sample in last.samples}
    is_constant = len(written) == 1 and len({sample.reference for sample in last.samples}) > 2
    if not (written == {""} or (is_constant and last.step >= _STEPS_TO_SPEAK)):
        return ""
    return (
        f"At step {last.step:,}, the model writes {'nothing' if written == {''} else 'the same'} for every sample. "
        "Train for longer, try another rate, and check that the corpus's sides belong together."
    )


def _starvation(monitor: RunMonitor) -> str:
    seconds, shares = monitor.curve("train", "processor", "seconds")
    if monitor.state != "training" or len(seconds) < 2 or seconds[-1] - seconds[0] < _STARVED_SECONDS:
        return ""
    recent = seconds[1:] > seconds[-1] - _STARVED_SECONDS
    share = np.average(shares[1:][recent], weights=np.diff(seconds)[recent] + 1e-3)
    if share >= _STARVED:
        return ""
    return (
        f"This run is starved of the processor: it gets about {10 * round(10 * share) or 5}% of the cores that it "
        "wants. Close other busy programs, or queue runs so that they train one at a time."
    )


def _silence(monitor: RunMonitor) -> str:
    last = monitor.last_event
    if monitor.state not in ("training", "stopping") or not isinstance(last, Trained):
        return ""
    waited = time.time() - last.time
    if waited < max(_SILENT_SECONDS, 10 * last.seconds / last.step):
        return ""
    return (
        f"This run has written nothing for {waited / 60:,.0f} minutes. Its process may be suspended or swapping, "
        "or another of its processes has died. End it, and resume from the last checkpoint."
    )


def _setback(monitor: RunMonitor) -> str:
    base, best = monitor.base, monitor.best
    if base is None or best is None or round(best.bleu, 1) > round(base.bleu, 1):
        return ""
    if round(best.bleu, 1) < round(base.bleu, 1):
        scores = f"its best validation BLEU is {best.bleu:.1f}, against {base.bleu:.1f} at step 0"
    elif best.loss > base.loss:
        scores = f"at the same BLEU, its validation loss is {best.loss:.3f}, against {base.loss:.3f} at step 0"
    else:
        return ""
    finding = f"is worse than the model that it started from: {scores}."
    if monitor.is_pending:
        return f"So far, this run {finding}"
    return f"This run {finding} Keep that model, or try a lower rate or more pairs."
