"""Kills a trainer at seeded random moments, resumes it, and compares the end with an unbroken run's."""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from engine.corpora.toy_language import write_toy_corpus
from engine.files.writing import PARTIAL
from engine.runs.events import Checkpointed, EventTail, Trained
from engine.runs.monitor import RunMonitor
from engine.runs.run import Run, RunConfig
from engine.training.create import create_run
from engine.training.presets import make_settings

_STEPS_A_KILL = 20
_PATIENCE = 600  # seconds
_SHAPE = {"d_model": 32, "d_ff": 64, "batch_tokens": 256, "device_tokens": 128, "dropout": 0.1, "valid_sources": 10}


def start(run: Run) -> subprocess.Popen[bytes]:
    return subprocess.Popen([sys.executable, "-P", "-m", "engine.training.process", str(run.folder)])


def finish(run: Run) -> None:
    if start(run).wait():
        sys.exit(f"FAILED: the {run.name} run ended with an error.")


def half_written(run: Run) -> set[Path]:
    return set(run.checkpoints_folder.glob(f".*{PARTIAL}"))


def is_writing(run: Run) -> bool:
    # A checkpoint that is being pruned has a temporary name too, but an earlier step's.
    last = max((checkpoint.name for checkpoint in run.checkpoints_folder.glob("step-*")), default="")
    return any(path.name.split(".")[1] > last for path in half_written(run))


def has_reached(monitor: RunMonitor, step: int, since: float) -> bool:
    monitor.poll()
    event = monitor.trained if step else monitor.preparing
    return event is not None and event.time > since and monitor.step >= step


def wait_for(condition: Callable[[], bool], trainer: subprocess.Popen[bytes]) -> None:
    give_up = time.time() + _PATIENCE
    while not condition():
        if trainer.poll() is not None or time.time() > give_up:
            sys.exit("FAILED: the trainer ended or hung before its kill.")
        time.sleep(0.0005)


def kill_once(run: Run, step: int, in_write: bool, delay: float) -> bool:
    """Resumes, and kills just after `step`; at 0, during preparation. Returns whether it cut a checkpoint's write."""
    monitor = RunMonitor(run)
    began = time.time()
    trainer = start(run)
    try:
        wait_for(partial(has_reached, monitor, step, began), trainer)
        if in_write:
            wait_for(partial(is_writing, run), trainer)
        time.sleep(delay / 20 if in_write else delay)
    finally:
        trainer.kill()
        trainer.wait()
    monitor.poll()
    if monitor.state != "crashed":
        sys.exit(f"FAILED: a killed run shows as {monitor.state}.")
    cut_a_write = is_writing(run)
    print(f"Killed at step {monitor.step}{', inside a checkpoint write' if cut_a_write else ''}.", flush=True)
    return cut_a_write


def curves(run: Run) -> list[tuple[str, int, float]]:
    events = EventTail(run.events_file).read()
    return [(each.type, each.step, each.loss) for each in events if isinstance(each, Trained | Checkpointed)]


def main() -> None:
    parser = argparse.ArgumentParser("kill-trainer", description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    chance = random.Random(arguments.seed)
    steps = _STEPS_A_KILL * (arguments.kills + 3)
    settings = make_settings("demo", _SHAPE, {"steps": steps, "checkpoint_steps": 5, "log_steps": 1, "keep": 2})
    with tempfile.TemporaryDirectory() as folder:
        config = RunConfig(corpus=write_toy_corpus(Path(folder)), settings=settings, device="cpu", threads=1)
        whole, broken = (create_run(Path(folder, name), config) for name in ("unbroken", "killed"))
        finish(whole)
        cut_writes = 0
        for kill in range(arguments.kills):
            step = _STEPS_A_KILL * kill - chance.randrange(_STEPS_A_KILL) if kill else 0
            cut_writes += kill_once(broken, step, in_write=kill % 3 == 1, delay=chance.uniform(0, 0.05))
        finish(broken)
        weights = {(run.checkpoints()[-1].folder / "model.safetensors").read_bytes() for run in (whole, broken)}
        trained = [step for kind, step, _ in curves(broken) if kind == "train"]
        checks = {
            "the final weights equal the unbroken run's": len(weights) == 1,
            "every step is in the curve once": trained == list(range(1, steps + 1)),
            "the losses equal the unbroken run's": curves(broken) == curves(whole),
            "nothing half-written is left": not list(broken.folder.rglob("*partial*")),
        }
    print(f"{arguments.kills} kills in {steps} steps, {cut_writes} inside a checkpoint write.")
    for claim, holds in checks.items():
        print(f"{'ok    ' if holds else 'FAILED'} {claim}")
    sys.exit(not all(checks.values()))


if __name__ == "__main__":
    main()
