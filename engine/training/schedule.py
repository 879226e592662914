"""The learning rate schedule (Vaswani et al., 2017, or linear decay), and what else changes over a run."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from engine.runs.events import Trained
from engine.runs.settings import Settings
from engine.system.errors import SettingError
from engine.training.presets import make_settings

_WARMUPS_IN_A_RUN = 4  # at least: the warm-up takes no more than a quarter
_SLOW_STEPS = 2
_UNSETTLED_STEPS = 10
_MOST_HURRY = 2  # times the schedule's usual pace, when time runs short
_SHORTLISTED = 0.95  # of a run
MOST_STEPS_DRAWN = 10**12
_POINTS = 200
_NOTICEABLE = 1.1  # as a ratio of two rates


def progress_of(settings: Settings, step: float, epochs: float, seconds: float) -> float:
    """From 0 to 1, by whichever limit is nearest."""
    used = ((step, settings.steps), (epochs, settings.epochs), (seconds / 60, settings.minutes))
    return min(1.0, max(amount / limit for amount, limit in used if limit))


class Pacer:
    """The schedule's clock under a limit in minutes, which counts in steps and not by the wall.

    What is left of the schedule is shared out evenly over the steps that there is still time for. So the schedule
    starts with the first step, however long preparing took, keeps its shape, and jumps at no pause.
    """

    def __init__(self, settings: Settings) -> None:
        self._limit = settings.minutes and 60 * settings.minutes
        self._first: list[tuple[int, float]] = []  # this process's first steps, which are slow, and their ends

    def after(self, step: int, seconds: float, paced: float) -> float:
        """Its reading once `step` has ended at the run's `seconds`, from that before."""
        if not self._limit:
            return seconds
        usual = paced / max(step - 1, 1)
        if len(self._first) < _SLOW_STEPS:
            self._first.append((step, seconds))
            return paced + usual
        first_step, first_seconds = self._first[-1]
        steps_left = max(0, self._limit - seconds) * (step - first_step) / max(seconds - first_seconds, 1e-9)
        share = (self._limit - paced) / (1 + steps_left)
        return paced + (min(share, _MOST_HURRY * usual) if step > _UNSETTLED_STEPS else share)


def learning_rate(settings: Settings, step: int, progress: float) -> float:
    """The rate of update `step`, counted from 1. `progress` is the run's before that update."""
    peak = settings.rate or (settings.d_model * settings.warmup) ** -0.5
    # In a run too short for its warm-up, the schedule runs faster and keeps its peak.
    warmups = max(step / settings.warmup, progress * _WARMUPS_IN_A_RUN)  # the time so far, in warm-ups
    if warmups <= 1:
        return peak * warmups
    if settings.schedule == "inverse_sqrt":
        return peak * warmups**-0.5
    if settings.schedule == "linear":
        progress_at_peak = progress / warmups
        return peak * (1 - progress) / (1 - progress_at_peak)
    return peak


def teacher_forcing_ratio(settings: Settings, progress: float) -> float:
    start = settings.teacher_forcing
    end = settings.teacher_forcing_end
    return start if end is None else start + (end - start) * progress


def swaps_pairs(settings: Settings, progress: float) -> bool:
    """Bidirectional pretraining (Ding et al., 2021; Gao et al., 2022): at first, half of the pairs are swapped."""
    return progress < settings.both_directions


def is_shortlisted(progress: float) -> bool:
    """A run with a shortlist ends on the whole vocabulary, as the model will be used."""
    return progress < _SHORTLISTED


@dataclass(frozen=True)
class Extension:
    last_rate: float  # of the step that the run has reached
    steps: np.ndarray  # some of those to come, with the first and the last. Under other limits they are estimates
    rates: np.ndarray

    def describe(self) -> str:
        first, last = self.rates[0], self.rates[-1]
        end = f"it is {last:.2g} at step {self.steps[-1]:,}"
        if first > _NOTICEABLE * self.last_rate:
            return (
                f"The rate jumps from {self.last_rate:.2g} back up to {first:.2g}, since its schedule is stretched "
                f"over the longer run, and {end}. Expect the scores to fall before they recover. "
                "The best checkpoint so far stays until a better one comes."
            )
        if first * _NOTICEABLE < self.last_rate:
            return (
                f"The rate drops from {self.last_rate:.2g} to {first:.2g}, since the longer run has room for "
                f"more of its warm-up, and {end}."
            )
        return f"The rate goes on from {self.last_rate:.2g} with no jump, and {end}."


def amounts_reached(point: Trained) -> dict[str, float]:
    """By the name of the limit that counts it."""
    return {"steps": point.step, "epochs": point.epoch, "minutes": point.seconds / 60}


def is_past(settings: Settings, point: Trained, limits: Mapping[str, object]) -> bool:
    return progress_of(make_settings(settings, limits), point.step, point.epoch, point.seconds) >= 1


def plan_extension(settings: Settings, point: Trained, limits: Mapping[str, object]) -> Extension:
    """`point` is the run's last. Its pace so far turns epochs and minutes into steps."""
    if is_past(settings, point, limits):
        raise SettingError(
            f"A limit counts from the run's start, and it has already trained for {point.step:,} steps, "
            f"{point.epoch:,.1f} epochs and {point.seconds / 60:,.1f} minutes."
        )
    longer = make_settings(settings, limits)

    def progress_at(step: int) -> float:
        seconds = min(point.paced_seconds or point.seconds, point.seconds) * step / point.step
        return progress_of(longer, step, point.epoch * step / point.step, seconds)

    so_far = progress_at(point.step)
    last_step = max(point.step + 1, round(point.step / max(so_far, point.step / MOST_STEPS_DRAWN)))
    steps = np.unique(np.linspace(point.step + 1, last_step, _POINTS).round())
    rates = [learning_rate(longer, int(step), progress_at(int(step) - 1)) for step in steps]
    return Extension(point.rate, steps.astype(int), np.array(rates))
