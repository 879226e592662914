"""What an earlier Beamscope wrote must still open. Never rewrite these fixtures: add one for each new version.

Those of works, glossaries and memories are opened beside their own code's tests.
"""

import json
import shutil
from pathlib import Path

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from app import places
from app.preferences import load_preferences
from engine.files.versions import FORMAT_VERSION
from engine.runs.comparison import read_facts
from engine.runs.disk import free
from engine.runs.events import EventTail
from engine.runs.monitor import RunMonitor, polled
from engine.runs.run import Run
from engine.store.loading import load_model
from engine.system.errors import BeamscopeError
from engine.training.create import extend_run
from engine.training.prepare import find_prepared
from engine.training.process import train
from engine.translation.inspection import inspect
from engine.translation.translator import Translator

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def version_1(tmp_path):
    yield shutil.copytree(FIXTURES / "format-1", tmp_path / "copy")
    torch.set_flush_denormal(False)


def test_every_version_has_a_fixture():
    assert {path.name for path in FIXTURES.glob("format-*")} == {f"format-{n + 1}" for n in range(FORMAT_VERSION)}


def test_a_model_computes_what_it_did_when_written(version_1):
    translator = Translator(version_1 / "model", device="cpu", precision="float32")
    assert inspect(translator, "a cat", "un miru").target.log_prob == pytest.approx(-40.0672, abs=1e-3)


# The first three were written by release dae1924. Each value is log P of one pair, as its writer computed it.
MODELS = {
    "marian": -41.3016,
    "recurrent": -36.1824,
    "t5": -37.6161,
    "bart": -38.6638,
    "mbart": -47.1442,
    "gpt2": -29.8586,
    "llama": -31.7307,
}


@pytest.mark.filterwarnings("ignore:bart doesn't name its target")
@pytest.mark.parametrize("name", MODELS)
def test_so_does_a_model_of_each_family_and_kind_of_vocabulary(name):
    translator = Translator(FIXTURES / "models" / name, "de", source="en", device="cpu", precision="float32")
    if translator.card.chats:  # with the prompt that its writer used, as the changelog gives it
        prompt = "Translate this text into German. Reply with the translation only.\n\n{text}"
        translator = translator.into("de", task="translate", prompt=prompt)
    assert inspect(translator, "a cat", "eine Katze").target.log_prob == pytest.approx(MODELS[name], abs=1e-3)


def test_every_part_of_a_run_opens(version_1):
    run = Run(version_1 / "run")
    (checkpoint,), (average,), monitor = run.checkpoints(), run.averages(), RunMonitor(run)
    monitor.poll()
    assert (monitor.state, monitor.step, monitor.progress) == ("stopped", 2, 0.5)
    assert monitor.checkpoints[0].loss == checkpoint.validation.loss == average.validation.loss
    assert monitor.corpus.describe()[0].startswith("36 pairs to train on and 4 to validate")
    assert (list(run.history()), len(run.validation_pairs())) == ([0, 2], 4)
    for folder in (run.folder, average.folder, *run.history().values()):
        assert load_model(folder).card.config.d_model == run.read_config().settings.d_model == 8


def test_a_run_resumes_as_it_would_have_when_written(version_1):
    assert train(version_1 / "run")
    monitor = RunMonitor(Run(version_1 / "run"))
    monitor.poll()
    assert monitor.curve("train", "loss")[1] == pytest.approx([6.1963, 5.9855, 5.9639, 5.8423], abs=2e-3)


def test_a_run_of_the_first_release_is_compared_extended_and_freed(version_1):
    run = Run(version_1 / "run")
    assert read_facts(run).settings["split_seed"] == read_facts(run).settings["seed"]
    pairs = run.validation_pairs()
    extend_run(run, {"steps": 6})
    assert train(run.folder) and run.validation_pairs() == pairs
    assert [each.step for each in EventAccumulator(str(run.folder)).Reload().Scalars("train/loss")] == [*range(1, 7)]
    free(run, ["snapshots", "checkpoints", "resume"])
    assert load_model(run.folder).card.config.d_model == 8


def test_a_queued_and_fine_tuned_run_opens_whole_and_resumes(tmp_path):
    run = Run(shutil.copytree(FIXTURES / "runs" / "fine-tuned", tmp_path / "run"))
    kinds = [event.type for event in EventTail(run.events_file).read()]
    assert len(kinds) == len(run.events_file.read_bytes().splitlines())
    assert {"queue", "validate", "base"} < set(kinds)
    settings = run.read_config().settings
    assert (settings.seed, settings.split_seed) == (3, 2)
    assert load_model(run.base_folder).card.config.d_model == 8
    assert polled(run).base.loss == pytest.approx(5.8731, abs=1e-4)
    assert [each.step for each in EventAccumulator(str(run.folder)).Reload().Scalars("validation/loss")] == [0, 2]
    assert train(run.folder)
    assert polled(run).curve("train", "loss")[1] == pytest.approx([5.9134, 5.8819, 5.7184, 5.6946], abs=2e-3)


@pytest.mark.parametrize("home", ["format-1", "home"])
def test_every_setting_of_the_window_is_read(home, tmp_path, monkeypatch):
    monkeypatch.setenv("BEAMSCOPE_HOME", str(shutil.copytree(FIXTURES / home, tmp_path / "copy")))
    written = json.loads(places.settings_file().read_bytes())
    preferences, problem = load_preferences()
    assert not problem
    assert preferences.model_dump(mode="json", include=set(written)) == written


def test_the_known_runs_are_listed(monkeypatch):
    monkeypatch.setenv("BEAMSCOPE_HOME", str(FIXTURES / "home"))
    assert places.known_runs() == [Path("/runs/größe")]


def test_prepared_data_is_found_by_its_origin_unless_that_is_newer(tmp_path):
    runs = shutil.copytree(FIXTURES / "home" / "runs", tmp_path / "runs")
    origin = runs / "prepared" / "data" / "origin.json"
    written = json.loads(origin.read_bytes())
    run, summary = find_prepared(Run(runs / "new"), written["fingerprint"])
    assert (run.name, summary.model_dump(include=set(written["summary"]))) == ("prepared", written["summary"])
    make_newer(origin)
    assert find_prepared(Run(runs / "new"), written["fingerprint"]) is None  # it is prepared anew


def make_newer(path):
    path.write_text(json.dumps(json.loads(path.read_bytes()) | {"format_version": FORMAT_VERSION + 1}))


@pytest.mark.parametrize(
    ("folder", "name", "opening"),
    [
        ("format-1/model", "model.json", load_model),
        ("models/bart", "framing.json", load_model),
        ("models/llama", "prompting.json", load_model),
        ("format-1/run", "run.json", train),
        ("format-1/run", "data/model.json", train),
        ("format-1/run", "checkpoints/step-0000002/model.json", train),
        ("format-1/run", "checkpoints/step-0000002/progress.json", train),
    ],
)
def test_a_newer_version_is_refused_clearly(tmp_path, folder, name, opening):
    copy = shutil.copytree(FIXTURES / folder, tmp_path / "copy")
    make_newer(copy / name)
    with pytest.raises(BeamscopeError, match="Update Beamscope"):
        opening(copy)
    torch.set_flush_denormal(False)


def test_newer_settings_are_named_as_such_and_kept(version_1, monkeypatch):
    monkeypatch.setenv("BEAMSCOPE_HOME", str(version_1))
    make_newer(places.settings_file())
    written = places.settings_file().read_bytes()
    assert "Update Beamscope" in load_preferences()[1]
    assert [path.read_bytes() for path in version_1.glob("settings-*.json")] == [written]
