import math

import pytest

from engine.corpora.toy_language import RICH, toy_pairs
from engine.runs.events import Checkpointed, CorpusPrepared, Sample, Trained, append_event
from engine.runs.health import symptoms
from engine.runs.monitor import polled
from engine.system.errors import RunError
from engine.training.process import train
from tests.engine.training.small_runs import events, write_corpus


def found(run, points, samples=("a", "b", "c", "d"), bleu=20.0, **fields):
    """The symptoms of a live run with these training losses, a second apart."""
    append_event(run.events_file, CorpusPrepared(read=9, train=8, valid=1, dropped={}, vocabulary=400, notes=[]))
    shown = [Sample(source="s", reference=str(place), translation=each) for place, each in enumerate(samples)]
    for second, loss in enumerate(points, 1):
        if second == len(points):
            append_event(run.events_file, Checkpointed(step=290, loss=loss, perplexity=1.0, bleu=bleu, samples=shown))
        point = {"rate": 0.1, "tokens_per_second": 1, "epoch": 1.0, "progress": 0.5} | fields
        append_event(run.events_file, Trained(step=10 * second, loss=loss, seconds=float(second), **point))
    with run.locked():
        return symptoms(polled(run))


FALLING = [6 * math.exp(-point / 20) + 0.3 * (point % 2) for point in range(30)]


@pytest.mark.parametrize(
    ("points", "changes", "kinds"),
    [
        (FALLING, {"processor": 0.95}, []),
        ([*FALLING[:10], 9.0, *FALLING[11:]], {}, []),
        ([*FALLING[:20], *[40.0] * 10], {}, ["diverged"]),
        ([1.0, 2.4], {"bleu": 0.0}, []),
        (FALLING, {"processor": 0.3}, ["starved"]),
        (FALLING, {"samples": [""] * 4}, ["mute"]),
        (FALLING, {"samples": ["the the"] * 4}, ["mute"]),
        (FALLING, {"time": 1e9}, ["silent"]),
    ],
    ids=["healthy", "a spike", "diverged", "a hard batch", "starved", "empty", "constant", "hung"],
)
def test_each_trouble_has_its_own_warning(new_run, points, changes, kinds):
    assert list(found(new_run(), points, **changes)) == kinds


@pytest.mark.parametrize("settings", [{}, {"optimiser": "muon", "schedule": "linear"}])
def test_a_rate_of_two_ends_as_diverged(new_run, settings):
    run = new_run(rate=2, steps=40, warmup=10, **settings)
    with pytest.raises(RunError, match=r"diverged.*lower rate"):
        train(run.folder)
    assert polled(run).state == "failed"


def test_a_run_that_learns_its_few_pairs_by_heart_is_overfitting(new_run, tmp_path):
    corpus = write_corpus(tmp_path / "few.tsv", toy_pairs(20, grammar=RICH))
    run = new_run(corpus, d_model=32, dropout=0, label_smoothing=0, batch_tokens=512, steps=80, checkpoint_steps=10)
    train(run.folder)
    assert list(symptoms(polled(run))) == ["overfitting"]


def test_a_checkpoint_says_how_its_bleu_was_taken_and_translates_the_users_sentences(new_run):
    run = new_run(checkpoint_steps=3)
    train(run.folder, lambda event: event["type"] == "checkpoint" and run.add_samples([" a  red cat", "x " * 9000]))
    first, second = events(run, "checkpoint")
    assert first["bleu_method"] == "greedy, on 2 pairs, tokenizer 13a"
    assert [(each["source"], each["reference"]) for each in second["samples"][:-2]] == [("a red cat", "")]
    assert len(first["samples"]) == 2


def test_a_samples_file_loses_no_line_and_one_that_cannot_be_read_is_named(new_run):
    run = new_run()
    run.add_samples(map(str, range(30)))
    run.add_samples(["30"])
    assert run.samples_file.read_text().split() == list(map(str, range(31)))
    run.add_samples(["0"])
    assert run.own_samples() == [*map(str, range(12, 31)), "0"]
    run.samples_file.write_bytes(saved := "Grüße\n".encode("cp1252"))
    with pytest.raises(RunError, match="UTF-8"):
        run.add_samples(["more"])
    assert train(run.folder) and run.samples_file.read_bytes() == saved
    assert "samples.txt can't be read" in symptoms(polled(run))["samples"]


def test_curves_lie_on_steps_epochs_or_time(new_run):
    run = new_run(checkpoint_steps=3)
    train(run.folder)
    monitor, points = polled(run), events(run, "train")
    for axis in ("step", "epoch", "seconds"):
        assert monitor.curve("checkpoint", "bleu", axis)[0].tolist() == [points[2][axis], points[5][axis]]
    assert monitor.curve("train", "gradient_norm", "epoch")[1].tolist() == [each["gradient_norm"] for each in points]
