import json
import shlex
import signal
from pathlib import Path, PurePosixPath, PureWindowsPath

import pytest
import torch
from safetensors.torch import save_file

from app.cli.watching import shell_quoted
from app.places import known_runs
from engine.models.families.t5 import T5Importer
from engine.models.huggingface import their_names
from engine.models.weights import weights_of
from engine.runs.run import Run
from engine.store.loading import load_model
from engine.training.presets import make_settings, preset_names, read_settings_file
from engine.training.update import Updater
from tests.builders import PAIRS, random_network, t5_config, tiny_tokenizer
from tests.engine.training.small_runs import QUICK, assert_same_weights, curve, events, write_corpus


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_a_run_prints_its_best_checkpoint_and_the_window_can_find_it(train):
    outcome = train("my run")
    run = Run("my run")
    assert outcome.out == f"{run.best_checkpoint().folder}\n"
    assert "pairs to train on" in outcome.err and "BLEU" in outcome.err
    assert known_runs() == [run.folder]


def test_flags_go_over_set_over_config_over_preset(beamscope):
    for side, name in enumerate(("a.en", "a.de")):
        Path(name).write_text("".join(f"{pair[side]}\n" for pair in PAIRS), "utf-8")
    Path("mine.toml").write_text("d_model = 8\nd_ff = 8\nseed = 3\nepochs = 9\nbleu_pairs = 1\n")
    files = ["--corpus", "a.en", "--corpus", "a.de", "--valid", "a.en", "--valid", "a.de"]
    layers = [
        "--preset",
        "demo",
        "--config",
        "mine.toml",
        "--set",
        "d_ff=12",
        "--set",
        "seed=4",
        "--set",
        "epochs=none",
    ]
    beamscope("train", "-o", "run", *files, *layers, "--seed", 5, "--steps", 1, "--minutes", 30)
    found = Run("run").read_config().settings
    assert (found.optimiser, found.d_model, found.d_ff, found.seed) == ("muon", 8, 12, 5)
    assert (found.steps, found.epochs, found.minutes) == (1, None, 30)
    assert [events(Run("run"), "corpus")[0][split] for split in ("train", "valid")] == [len(PAIRS)] * 2


def test_the_resume_hint_is_quoted_for_the_systems_shell():
    assert shell_quoted(PureWindowsPath(r"C:\Jo's R&D\run 1"), "win32") == r'''"C:\Jo's R&D\run 1"'''
    assert shlex.split(shell_quoted(PurePosixPath("/Jo's R&D/$run 1"), "linux")) == ["/Jo's R&D/$run 1"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_at_a_checkpoint_and_resume_goes_on(beamscope, train, monkeypatch, number):
    train("whole")
    update = Updater.update
    handler = signal.getsignal(number)

    def interrupt(self, batches, step, *rest):
        if step == 2:
            signal.raise_signal(number)
        return update(self, batches, step, *rest)

    monkeypatch.setattr(Updater, "update", interrupt)
    told = train("broken").err
    assert "waiting for this step to end" in told and "--resume" in told
    assert (Run("broken").best_checkpoint().step, signal.getsignal(number)) == (2, handler)
    Run("broken").request_stop()  # as a second, fatal Ctrl+C leaves it
    beamscope("train", "--resume", "broken")
    assert curve(Run("broken")) == curve(Run("whole"))
    assert_same_weights(Run("broken"), Run("whole"))


def test_resume_takes_a_new_limit_and_nothing_else(attempt, beamscope, train):
    train("run")
    for flag in ("--seed=2", "--set=dropout=0", "--from=starter", "--columns=2,1"):
        attempt("train", "--resume", "run", flag).refused(flag.partition("=")[0])
    beamscope("train", "--resume", "run", "--steps", 8)
    assert [point[0] for point in curve(Run("run"))] == list(range(1, 9))


def test_an_existing_run_or_folder_is_never_overwritten(attempt, train, corpus):
    train("run")
    Path("notes").mkdir()
    Path("notes/mine.txt").write_text("mine")
    before = contents(".")
    for name in ("run", "notes", "notes/mine.txt"):
        attempt("train", "-o", name, "--corpus", corpus, *QUICK).refused("never overwritten")
    attempt("train", "--resume", "notes").refused("not a training run")
    assert contents(".") == before


@pytest.mark.parametrize(
    ("flag", "named"),
    [
        ("--set=dropuot=0.1", "dropuot"),
        ("--set=dropout=lots", "dropout"),
        ("--set=dropout", "KEY=VALUE"),
        ("--set=heads=3", "heads"),
        ("--set=optimiser=lion", "optimiser"),
        ("--set=vocab_size=100", "vocab_size"),
        ("--set=vocab_size=265", "vocab_size"),
        ("--set=max_tokens=2", "max_tokens"),
        ("--steps=0", "steps"),
        ("--minutes=-1", "minutes"),
        ("--seed=-1", "seed"),
        ("--precision=int8", "precision"),
        ("--preset=huge", "huge"),
        ("--device=abacus", "abacus"),
        ("--config=missing.toml", "missing.toml"),
        ("--valid=missing.tsv", "missing.tsv"),
        ("--from=./missing/model/folder", "missing"),
    ],
)
def test_a_bad_setting_is_refused_by_name_and_leaves_no_folder(attempt, corpus, flag, named):
    attempt("train", "-o", "run", "--corpus", corpus, *QUICK, flag).refused(named)
    assert not list(Path().iterdir()) and not known_runs()


@pytest.mark.parametrize("preset", preset_names())
def test_printed_settings_read_back_as_the_preset(beamscope, preset):
    Path("printed.toml").write_text(beamscope("settings", preset).out, "utf-8")
    assert make_settings("tiny", read_settings_file(Path("printed.toml"))) == make_settings(preset)


def write_t5(folder):
    """A Hugging Face T5 folder with random weights and two languages."""
    config = t5_config()
    tensors = {}
    for name, weight in weights_of(random_network(config)).items():
        keys = their_names(T5Importer().weight_names(config), name)
        tensors.update(zip(keys, (part.clone() for part in weight.chunk(len(keys))), strict=True))
    tasks = {f"translation_en_to_{code}": {"prefix": f"to {code}: "} for code in ("de", "fr")}
    shape = {"model_type": "t5", "vocab_size": config.vocab_size, "d_model": 32, "num_layers": 2, "num_heads": 4}
    shape |= {"d_kv": 6, "d_ff": 48, "pad_token_id": config.pad_id, "eos_token_id": 0, "task_specific_params": tasks}
    folder.mkdir()
    save_file(tensors, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(shape))
    (folder / "spiece.model").write_bytes(tiny_tokenizer().files["source.spm"])


@pytest.mark.parametrize("kind", ["ours", "marian", "t5"])
def test_fine_tuning_starts_from_the_model_and_learns(attempt, beamscope, tiny_model, kind):
    base = tiny_model if kind == "ours" else Path(kind)
    if kind == "marian":
        beamscope("export", "-m", tiny_model, "-o", base)
    if kind == "t5":
        write_t5(base)
    corpus = write_corpus(Path("new.tsv"), PAIRS)
    command = ["train", "-o", "run", "--from", base, "--corpus", corpus, "--valid", corpus, "--set=bleu_pairs=1"]
    if kind == "t5":
        attempt(*command, "--languages=en,th").refused("'th'", "de, fr")
        command.append("--languages=en,fr")
    beamscope(*command, "--set=rate=0.01", "--set=min_checkpoints=1", "--steps", 6)
    beamscope("train", "--resume", "run", "--steps", 24)
    before, start, tuned = (load_model(each) for each in (base, Run("run").history()[0], "run"))
    torch.testing.assert_close(weights_of(start.network), weights_of(before.network), atol=1e-3, rtol=1e-3)
    assert tuned.tokenizer.same_vocabulary(before.tokenizer)
    assert tuned.card.prompts == ({"fr": "to fr: "} if kind == "t5" else {"de": ""})
    assert curve(Run("run"))[-1][1] < curve(Run("run"))[0][1] - 0.5
    assert beamscope("translate", "-m", "run", stdin="A dog runs.").out.count("\n") == 1
