"""Runs that take a fraction of a second."""

import json
import os
from contextlib import contextmanager
from pathlib import Path

import torch

from engine.corpora.reading import CorpusSpec
from engine.runs.run import RunConfig
from engine.store import loading
from engine.store.folder import read_tensors
from engine.training.checkpoints import prune_checkpoints
from engine.training.create import create_run
from engine.training.presets import make_settings
from engine.training.process import train

ROOT = Path(__file__).resolve().parents[3]
SMALL = {
    "d_model": 16,
    "heads": 2,
    "d_ff": 32,
    "encoder_layers": 1,
    "decoder_layers": 1,
    "vocab_size": 400,
    "batch_tokens": 128,
    "rate": 0.01,
    "warmup": 2,
    "precision": "float32",
    "min_checkpoints": 1,
    "snapshot_megabytes": 0,
    "log_steps": 1,
    "bleu_pairs": 2,
    "steps": 6,
}
QUICK = ["--preset=base", *(f"--set={key}={value}" for key, value in SMALL.items())]  # the same, as flags


def write_corpus(path, pairs):
    path.write_text("".join(f"{source}\t{target}\n" for source, target in pairs), encoding="utf-8")
    return path


def small_run(folder, corpus, *, valid=None, base_model=None, **settings):
    config = RunConfig(
        corpus=CorpusSpec(files=(corpus,)),
        valid=valid and CorpusSpec(files=(valid,)),
        base_model=base_model and str(base_model),
        settings=make_settings("base", SMALL, settings),
        device="cpu",
    )
    return create_run(folder, config)


def events(run, kind):
    """As they stand in the file."""
    found = map(json.loads, run.events_file.read_bytes().splitlines())
    return [event for event in found if event["type"] == kind]


def curve(run):
    return [(event["step"], event["loss"], event["rate"], event["epoch"]) for event in events(run, "train")]


def last_weights(run):
    return read_tensors(run.checkpoints()[-1].folder / "model.safetensors")


def assert_same_weights(first, second, tolerance=0):
    torch.testing.assert_close(last_weights(first), last_weights(second), rtol=0, atol=tolerance)


def stop_at(run, step):
    """A listener that has `run` stop after `step`. A request is seen at the end of the next update."""

    def listen(event):
        if event["type"] == "train" and event["step"] == step - 1:
            run.request_stop()

    return listen


@contextmanager
def live_run(run, monkeypatch):
    """Trains it, and then stands in for a trainer that prunes all it can just before any weights are read."""

    def prune_and_read(path):
        prune_checkpoints(run, keep=1)
        return read_tensors(path)

    train(run.folder)
    # Its last checkpoint is made the best, so that every other may go.
    progress = run.checkpoints()[-1].folder / "progress.json"
    stored = json.loads(progress.read_bytes())
    stored["validation"]["bleu"] = 100
    progress.write_text(json.dumps(stored))
    monkeypatch.setattr(loading, "read_tensors", prune_and_read)
    with run.locked():
        yield run


def child_environment():
    return os.environ | {"OMP_NUM_THREADS": "1", "PYTHONPATH": str(ROOT)}
