import json
import shutil

from engine.runs.comparison import read_facts, validation_letters, why_incomparable
from engine.training.create import extend_run
from engine.training.process import train
from tests.engine.training.small_runs import curve, events


def trained(run):
    train(run.folder)
    return run


def test_the_seed_changes_the_weights_and_not_the_validation_pairs(new_run, tmp_path):
    first = trained(new_run(steps=1, seed=1))
    (first.data_folder / "origin.json").unlink()  # or the second would only copy the first's
    second = trained(new_run(steps=1, seed=2))
    assert "copied" not in str(events(second, "corpus"))
    assert first.validation_pairs() == second.validation_pairs()
    assert curve(first) != curve(second)
    assert why_incomparable([read_facts(first), read_facts(second)]) == ""


def test_runs_with_other_validation_pairs_are_told_apart(new_run):
    runs = [trained(new_run(steps=1, **own)) for own in ({}, {"split_seed": 2}, {"seed": 2})]
    facts = [read_facts(run) for run in (*runs, new_run())]
    first, second = ({tuple(pair) for pair in run.validation_pairs()} for run in runs[:2])
    assert f"one has {len(first)}, the other {len(second)}, and they share {len(first & second)}." in why_incomparable(
        facts
    )
    assert validation_letters(facts) == ["A", "B", "A", ""]


def test_other_parts_of_the_pairs_and_other_vocabularies_are_named(new_run):
    usual, fewer, smaller = (
        read_facts(trained(new_run(steps=1, **own))) for own in ({}, {"bleu_pairs": 1}, {"vocab_size": 300})
    )
    assert "bleu_pairs" in why_incomparable([usual, fewer])
    assert "losses don't compare" in why_incomparable([usual, smaller])


def test_a_run_from_before_the_split_had_a_seed_keeps_its_split(new_run):
    expected = trained(new_run(steps=1, seed=7, split_seed=7))
    pairs = expected.validation_pairs()
    shutil.rmtree(expected.folder)
    old = new_run(steps=1, seed=7)
    stored = json.loads(old.config_file.read_bytes())
    del stored["settings"]["split_seed"]
    old.config_file.write_text(json.dumps(stored))
    extend_run(old, {"steps": 2})  # which writes run.json anew
    assert old.read_config().settings.split_seed == 7
    assert trained(old).validation_pairs() == pairs != trained(new_run(steps=1, seed=7)).validation_pairs()
