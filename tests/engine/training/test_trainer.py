import math
import random
from itertools import pairwise
from types import SimpleNamespace

import pytest
import torch

from engine.runs.run import Validation, step_folders
from engine.store.loading import load_model
from engine.training import loss, process, trainer
from engine.training.create import create_runs, extend_run
from engine.training.process import train
from engine.training.run_queue import variations
from engine.training.update import Updater
from engine.training.validation import average_in_run
from engine.translation.inspection import inspect
from engine.translation.translator import Translator
from tests.engine.training.small_runs import assert_same_weights, curve, events, last_weights, stop_at, write_corpus


@pytest.fixture
def updates(monkeypatch):
    """The rows, step, rate and progress of every update."""
    seen = []
    update = Updater.update

    def spy(self, batches, *rest):
        seen.append(([rows.tolist() for rows in batches], *rest))
        return update(self, batches, *rest)

    monkeypatch.setattr(Updater, "update", spy)
    return seen


@pytest.fixture
def second_a_step(monkeypatch, updates):
    clock = SimpleNamespace(monotonic=lambda: float(len(updates)))
    monkeypatch.setattr(trainer, "time", clock)
    monkeypatch.setattr(process, "time", clock)


def checkpoint_steps(run):
    return [checkpoint.step for checkpoint in run.checkpoints()]


@pytest.mark.parametrize(
    "settings",
    [
        {"device_tokens": 64},
        {"packing": "on", "both_directions": 0.6, "consistency": 1},
        {"family": "recurrent", "teacher_forcing_end": 0.5, "optimiser": "muon"},
        {"family": "recurrent", "professor_forcing": 1},
    ],
)
def test_forty_steps_equal_seventeen_and_twenty_three(new_run, updates, settings):
    whole, broken = (new_run(steps=40, **settings) for _ in range(2))
    assert train(whole.folder)
    assert not train(broken.folder, stop_at(broken, 17))
    assert checkpoint_steps(broken) == [17]
    torch.manual_seed(123)
    assert train(broken.folder)
    assert updates[:40] == updates[40:]
    assert curve(broken) == curve(whole)
    assert [point[0] for point in curve(broken)] == list(range(1, 41))
    assert curve(whole)[-1][3] > 2, "the run should cross epochs"
    assert_same_weights(whole, broken)


def test_a_model_that_reverses_attends_to_the_word_it_predicts(new_run, tmp_path):
    chance = random.Random(0)
    rows = [chance.sample("mnopqrst", chance.randint(2, 5)) for _ in range(1500)]
    pairs = [(" ".join(row), " ".join(reversed(row))) for row in rows if row != list("pqr")]
    run = new_run(
        write_corpus(tmp_path / "reverse.tsv", pairs),
        d_model=32,
        heads=1,
        batch_tokens=256,
        optimiser="muon",
        schedule="linear",
        dropout=0,
        warmup=20,
        steps=250,
        log_steps=50,
    )
    train(run.folder)
    found = inspect(Translator(run.folder), "p q r")
    assert found.target.tokens.pieces == ("▁r", "▁q", "▁p", "</s>")
    assert [found.source.pieces[i] for i in found.weights["cross"][0, 0, :3].argmax(1)] == ["▁r", "▁q", "▁p"]


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize(
    ("cell", "attention", "bridge"),
    [("rnn", "luong", "all"), ("lstm", "bahdanau", "transform"), ("gru", "none", "last")],
)
def test_each_recurrent_cell_learns(new_run, cell, attention, bridge, precision):
    shape = {"cell": cell, "attention": attention, "bridge": bridge, "decoder_layers": 2}
    run = new_run(family="recurrent", **shape, precision=precision, teacher_forcing=0.9, rate=0.03, steps=12)
    train(run.folder)
    assert curve(run)[-1][1] < curve(run)[0][1] - 0.5


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_mixed_precision_follows_float32_and_resumes_exactly(new_run, precision):
    exact, whole, broken = (new_run(precision=each, teacher_forcing=0.99) for each in ("float32", precision, precision))
    train(exact.folder)
    train(whole.folder)
    train(broken.folder, stop_at(broken, 3))
    train(broken.folder)
    losses = [[point[1] for point in curve(run)] for run in (exact, whole)]
    assert losses[0] != losses[1] == pytest.approx(losses[0], abs=0.05)
    assert {weight.dtype for weight in last_weights(whole).values()} == {torch.float32}
    assert_same_weights(whole, broken)


def test_the_teacher_forcing_ratio_decays_over_the_run(new_run, monkeypatch):
    ratios = []
    monkeypatch.setattr(loss, "scheduled_sampling", lambda model, source, inputs, ratio: ratios.append(ratio) or inputs)
    train(new_run(teacher_forcing_end=0.2, steps=4).folder)
    assert ratios == pytest.approx([0.8, 0.6, 0.4])  # after a first step with no guesses


def test_a_limit_of_two_epochs_shows_each_pair_twice(new_run, updates):
    run = new_run(steps=None, epochs=2)
    train(run.folder)
    rows = sorted(row for batches, *_ in updates for batch in batches for row in batch)
    assert rows == sorted(2 * list(range(events(run, "corpus")[0]["train"])))


def test_a_limit_in_minutes_counts_across_a_resume_and_the_schedule_fits_it(new_run, second_a_step):
    run = new_run(steps=None, minutes=0.5, schedule="linear")
    train(run.folder, stop_at(run, 10))
    assert train(run.folder)
    assert checkpoint_steps(run) == [10, 30]
    assert curve(run)[-1][2] < 0.01 / 20


@pytest.fixture
def timed(monkeypatch, updates):
    """Sets the clock: the seconds that have passed before some steps, and those of each update and validation."""
    validations = []
    validate = trainer.validate
    monkeypatch.setattr(trainer, "validate", lambda *given: validations.append(1) or validate(*given))

    def set_clock(pauses, an_update=1.0, a_validation=0.0):
        def now():
            paused = sum(seconds for step, seconds in pauses.items() if len(updates) >= step)
            return paused + an_update * len(updates) + a_validation * len(validations)

        for module in (trainer, process):
            monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=now))

    return set_clock


def test_under_a_time_limit_the_rate_is_that_of_as_many_steps(new_run, timed):
    by_steps = new_run(steps=60, schedule="linear", warmup=10)
    timed({1: 60})  # preparing takes half of the time
    by_time = new_run(steps=None, minutes=2, schedule="linear", warmup=10)
    train(by_time.folder)
    train(by_steps.folder)
    assert [point[2] for point in curve(by_time)] == pytest.approx([point[2] for point in curve(by_steps)], abs=4e-4)


def test_a_pause_makes_no_cliff_in_the_rate(new_run, timed):
    timed({25: 60})
    run = new_run(steps=None, minutes=100 / 60, schedule="linear", warmup=10)
    train(run.folder)
    rates = [point[2] for point in curve(run)]
    assert len(rates) == 40 and max(a - b for a, b in pairwise(rates)) < 0.06 * max(rates)


def test_compared_runs_get_equal_steps_under_a_time_limit(new_run, timed, tmp_path):
    config = new_run(steps=None, minutes=0.1).read_config()
    first, second = create_runs(variations(tmp_path / "runs" / "a", config, "dropout", "0, 0.1"))
    timed({8: 60})  # the second is held up
    train(first.folder)
    train(second.folder)
    assert checkpoint_steps(first) == checkpoint_steps(second) == [6]


def test_validation_and_saving_take_at_most_a_fifth_of_a_fast_run(new_run, timed):
    timed({}, a_validation=3.5)
    run = new_run(packing="on", steps=60, min_checkpoints=20, keep=20)
    train(run.folder)
    upkeep = 3.5 * len(checkpoint_steps(run))
    assert 0.1 < upkeep / (60 + upkeep) <= 0.2 and checkpoint_steps(run)[-1] == 60
    assert len(curve(run)) == 60


def test_checkpoints_come_by_time(new_run, second_a_step):
    run = new_run(steps=14, checkpoint_minutes=0.1)
    train(run.folder)
    assert checkpoint_steps(run) == [6, 12, 14]


def test_a_short_run_gets_evenly_spread_checkpoints(new_run):
    run = new_run(steps=12, min_checkpoints=4)
    train(run.folder)
    assert checkpoint_steps(run) == [3, 6, 9, 12]


def test_the_last_checkpoints_and_the_best_are_kept(new_run, monkeypatch):
    scores = iter([1, 9, 2, 3, 4, 5])
    monkeypatch.setattr(trainer, "validate", lambda *_: (Validation(loss=1, perplexity=1, bleu=next(scores)), []))
    run = new_run(checkpoint_steps=1, keep=2)
    train(run.folder)
    assert (checkpoint_steps(run), run.best_checkpoint().step) == ([2, 5, 6], 2)
    assert [folder.name for folder in run.last_checkpoints(5)] == ["step-0000005", "step-0000006"]


def test_snapshots_stay_within_their_budget_and_span_the_run(new_run):
    run = new_run(steps=30, snapshot_megabytes=0.5)
    train(run.folder)
    steps = list(step_folders(run.snapshots_folder))
    assert (steps[0], steps[-1]) == (0, 30)
    assert 3 < len(steps) < 11
    assert sum(file.stat().st_size for file in run.snapshots_folder.glob("*/*")) < 500_000
    assert Translator(run.history()[0]).translate("a cat").sentences


def test_validation_loss_is_the_mean_log_probability_of_the_references(new_run):
    run = new_run()
    train(run.folder)
    translator = Translator(run.folder)
    log_probs = [p for pair in run.validation_pairs() for p in inspect(translator, *pair).target.token_log_probs]
    validation = run.best_checkpoint().validation
    assert validation.loss == pytest.approx(-sum(log_probs) / len(log_probs), abs=1e-4)
    assert validation.perplexity == pytest.approx(math.exp(validation.loss))


def test_a_finished_run_trains_on_only_with_a_new_limit(new_run):
    run = new_run()
    assert train(run.folder) and train(run.folder)
    extend_run(run, {"steps": 9})
    assert train(run.folder)
    assert [point[0] for point in curve(run)] == list(range(1, 10))


def test_a_runs_averages_are_validated_and_told_apart(new_run):
    run = new_run(checkpoint_steps=2)
    train(run.folder)
    folders = run.last_checkpoints(3)
    made = [average_in_run(run, chosen, "cpu") for chosen in (folders, folders[::2], folders[-1:])]
    scores = {average.folder: average.validation for average in run.averages()}
    assert len(scores) == 3
    assert scores[made[2]] == run.checkpoints()[-1].validation
    first, last, mean = (load_model(each).network.embedding.weight for each in (*folders[::2], made[1]))
    torch.testing.assert_close(mean, (first + last) / 2)
