import json
import tomllib
from pathlib import Path

from app.places import corpora_folder
from engine.corpora.toy_language import toy_pairs
from engine.runs.monitor import polled
from engine.runs.run import Run
from tests.engine.training.small_runs import QUICK, events, live_run, small_run, write_corpus
from tests.opus_mock import opus_mock


def test_runs_are_listed_best_first_with_their_differences(beamscope, train):
    assert "no runs yet" in beamscope("runs").err
    train("fast")
    beamscope("train", "-o", "slow", "--like", "fast", "--set", "rate=1e-6")
    worse, better = sorted(("fast", "slow"), key=lambda name: Run(name).best_checkpoint().merit())
    listed = beamscope("runs", worse, better)
    rows = [line.split() for line in listed.out.splitlines()[1:]]
    assert [row[0] for row in rows] == [better, worse]
    assert {row[0]: row[8:] for row in rows} == {"fast": ["rate=0.01"], "slow": ["rate=1e-06"]}
    assert rows[0][4] == f"{Run(better).best_checkpoint().validation.loss:.3f}"
    assert listed.err == "BLEU of set A: greedy, on 2 pairs, tokenizer 13a.\n"
    assert tomllib.loads(beamscope("settings", "slow").out)["rate"] == 1e-6

    train("other", "--set=split_seed=2")
    listed = beamscope("runs", "--json")
    sets = {Path(row["run"]).name: row["validation_set"] for row in map(json.loads, listed.out.splitlines())}
    assert sets["fast"] == sets["slow"] != sets["other"]
    assert "validated on different pairs" in listed.err


def test_a_difference_with_spaces_stands_apart(beamscope, train, toy_run):
    train("new")
    train("tuned", "--from", toy_run.folder)
    assert " 'starts from=random weights'" in beamscope("runs").out


def test_a_damaged_run_is_named_and_hides_no_other(attempt, beamscope, train):
    train("sound")
    train("damaged")
    Run("damaged").config_file.write_text("{")
    listed = beamscope("runs")
    assert "sound" in listed.out and "run.json is not valid JSON" in listed.err
    assert "nothing to stop" in beamscope("runs", "--stop").err
    (Run("sound").data_folder / "valid.json").write_text("[")
    attempt("runs", "sound").refused("valid.json")


def test_space_is_freed_only_of_runs_that_are_named(attempt, beamscope, train):
    train("run")
    assert "no longer be able to resume or extend" in beamscope("runs", "--disk").out
    attempt("runs", "--free", "resume").refused("name the runs")
    attempt("runs", "missing").refused("not a training run")
    assert "jumps" not in beamscope("train", "--resume", "run", "--steps", 7).err
    assert "freed" in beamscope("runs", "run", "--free", "resume").out
    attempt("train", "--resume", "run", "--steps", 9).refused("free space")


def test_an_extension_says_what_the_rate_does(beamscope, train):
    train("run", "--set=schedule=linear")
    assert "reached its limit" in beamscope("train", "--resume", "run").err
    assert "reached its limit" in beamscope("train", "--resume", "run", "--steps", 2).err
    assert Run("run").read_config().settings.steps == 6
    told = beamscope("train", "--resume", "run", "--steps", 12).err
    before, after = (point["rate"] for point in events(Run("run"), "train")[5:7])
    assert f"jumps from {before:.2g} back up to {after:.2g}" in told


def test_a_run_that_is_worse_than_its_start_says_so(beamscope, train, toy_run):
    told = train("run", "--from", toy_run.folder, "--set=rate=0.05").err
    assert "Step 0: " in told and "worse than the model that it started from" in told


def test_a_run_that_diverges_fails_and_says_what_to_try(attempt, beamscope, corpus):
    outcome = attempt("train", "-o", "wild", "--corpus", corpus, *QUICK, "--set=rate=2")
    assert outcome.code and not outcome.out and "diverged" in outcome.err and "lower rate" in outcome.err
    listed = beamscope("runs")
    assert "failed" in listed.out and "diverged" in listed.err


def test_doubtful_pairs_are_counted_and_cleaned_and_own_samples_are_told(beamscope, tmp_path):
    pairs = list(dict.fromkeys(toy_pairs(80)))
    junk = write_corpus(tmp_path / "junk.tsv", [*pairs, *pairs[:7], ("a red cat", "a red cat")])
    assert (
        "Doubtful pairs: 8 (7 duplicate, 1 copy of the source). They were kept, and --clean"
        in beamscope("corpus", junk).out
    )
    cleaned = beamscope("corpus", junk, "--clean", "--pairs")
    assert cleaned.out.splitlines() == list(map("\t".join, pairs)) and "8 dropped" in cleaned.err
    told = beamscope("train", "-o", "run", "--corpus", junk, *QUICK, "--clean", "--sample", "the old dog").err
    assert "7 (duplicate)" in told and "  the old dog → " in told and "(greedy, on 2 pairs, tokenizer 13a)" in told


def test_a_corpus_is_listed_and_fetched_from_opus(beamscope, monkeypatch):
    with opus_mock(monkeypatch):
        assert "1,961,119 pairs      214.0 MB" in beamscope("corpus", "--opus", "--languages", "en,de").out
        fetched = beamscope("corpus", "--fetch", "books", "--languages", "en,de")
    assert "Licence: CC BY 2.0 FR" in fetched.err
    assert "en to de): 300 kept" in beamscope("corpus", fetched.out.strip(), "--languages", "en,de").out


def test_values_run_in_turn_past_one_that_fails(attempt, corpus):
    outcome = attempt("train", "-o", "try", "--corpus", corpus, *QUICK, "--threads=1", "--vary", "max_tokens=2,250")
    failed, finished = Run("try-max_tokens-2"), Run("try-max_tokens-250")
    assert [line.split()[:2] for line in outcome.out.splitlines()[1:]] == [
        [finished.name, "finished"],
        [failed.name, "failed"],
    ]
    assert events(failed, "end")[0]["time"] <= events(finished, "launch")[0]["time"]
    assert outcome.code == 1 and "1 of 2 runs failed" in outcome.err


def test_a_queue_waits_in_the_background_until_it_is_cancelled(beamscope, train):
    train("ahead")
    ahead = Run("ahead")
    ahead.events_file.unlink()
    with ahead.locked():  # as a trainer would
        folders = train("try", "--vary", "seed=1,2", "--queue").out.splitlines()
        assert [polled(Run(folder)).state for folder in folders] == ["queued", "queued"]
        beamscope("runs", "--cancel")
        assert [polled(Run(folder)).state for folder in folders] == ["stopped", "stopped"]
        assert not ahead.stop_file.exists()
        assert "ahead is stopping: waiting for" in beamscope("runs", "--stop").err


def test_the_demo_needs_no_corpus_and_its_pairs_ignore_the_seeds(beamscope):
    written = []
    for seed in (1, 2):
        quick = "--steps=1", "--set=valid_sources=5", f"--set=split_seed={seed}"
        beamscope("train", "-o", f"demo-{seed}", "--preset=demo", "--seed", seed, *quick)
        written.append((corpora_folder() / "demo.tsv").read_bytes())
    assert written[0] == written[1]


def test_a_run_is_averaged_while_it_prunes(beamscope, corpus, monkeypatch):
    with live_run(small_run("run", corpus, checkpoint_steps=2), monkeypatch):
        beamscope("average", "run", "--last", 3, "-o", "mean")
    description = json.loads(Path("mean/model.json").read_bytes())["description"]
    assert description == "The average of run, step 2; run, step 4; run, step 6."
