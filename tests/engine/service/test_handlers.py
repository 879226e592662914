import shutil
from typing import get_type_hints

import pytest

from engine import BeamscopeError, CorpusSpec, SearchOptions, Translator, train
from engine.service import requests
from engine.service.handlers import HANDLERS, answer
from engine.service.open_models import OpenModels
from engine.service.requests import ModelChoice
from engine.service.worker import Job, Request
from engine.system.runtime import Runtime
from tests.builders import PAIRS, write_random_model
from tests.engine.training.small_runs import live_run, small_run, stop_at, write_corpus

QUICK = SearchOptions(beam=2, extra_length=1)


@pytest.fixture
def ask():
    models = OpenModels(Runtime("cpu"))
    return lambda request: answer(Job(request, lambda job, report: None), models)


@pytest.fixture
def corpus(tmp_path):
    return write_corpus(tmp_path / "pairs.tsv", PAIRS)


def evaluation_of(folder, corpus):
    return requests.Evaluate((ModelChoice((str(folder),)),), CorpusSpec(files=(corpus,)), requests.Scoring(QUICK))


def translations_by(folder):
    lines = Translator(folder, device="cpu").translate_lines([source for source, _ in PAIRS], QUICK, split=False)
    return tuple(each.text for each in lines)


def test_each_request_has_a_handler_that_takes_it():
    kinds = {kind for kind in Request.__subclasses__() if kind.__module__.startswith(requests.__name__)}
    assert {kind: get_type_hints(handler)["request"] for kind, handler in HANDLERS.items()} == {k: k for k in kinds}


def test_a_run_that_trained_on_is_scored_by_its_new_best_checkpoint(ask, corpus, tmp_path):
    run = small_run(tmp_path / "run", corpus, valid=corpus, steps=40)
    train(run.folder, stop_at(run, 2))
    early = ask(evaluation_of(run.folder, corpus))
    train(run.folder)
    late = ask(evaluation_of(run.folder, corpus))
    best = run.best_checkpoint()
    assert best.step > 2
    assert late.systems[0].setup.models == (str(best.folder),)
    assert late.systems[0].translations == translations_by(best.folder)
    assert late.systems[0].translations != early.systems[0].translations


def test_a_rewritten_folder_is_read_anew_but_the_model_in_use_stays_until_it_is_loaded_again(ask, corpus, tmp_path):
    folder = write_random_model(tmp_path / "model", seed=1)
    choice = ask(requests.Load(ModelChoice((str(folder),)))).choice
    typing = requests.Translate(choice, ("A dog runs.",), QUICK)
    before = ask(typing).translations
    shutil.rmtree(folder)
    write_random_model(folder, seed=2)
    assert ask(evaluation_of(folder, corpus)).systems[0].translations == translations_by(folder)
    assert ask(typing).translations == before
    ask(requests.Load(choice))
    assert ask(typing).translations != before


def test_the_model_in_use_outlasts_its_folder_and_any_number_of_others(ask, corpus, tmp_path):
    folder = write_random_model(tmp_path / "model")
    typing = requests.Translate(ask(requests.Load(ModelChoice((str(folder),)))).choice, ("A dog runs.",), QUICK)
    before = ask(typing).translations
    shutil.rmtree(folder)
    for seed in range(4):
        ask(evaluation_of(write_random_model(tmp_path / f"other-{seed}", seed=seed), corpus))
    assert ask(typing).translations == before


def test_the_models_thread_never_downloads(ask, corpus, tmp_path, monkeypatch):
    monkeypatch.setattr("engine.store.hub.download", lambda *_: pytest.fail("it downloaded"))
    name = "someone/absent"
    for request in (requests.Load(ModelChoice((name,))), evaluation_of(name, corpus), requests.Export(name, tmp_path)):
        with pytest.raises(BeamscopeError, match="Download it on the Models page"):
            ask(request)


def test_a_run_is_compared_while_it_prunes(ask, corpus, tmp_path, monkeypatch):
    with live_run(small_run(tmp_path / "run", corpus, valid=corpus, checkpoint_steps=2), monkeypatch) as run:
        compared = ask(requests.CompareRun(run.folder, None, requests.Scoring(QUICK)))
    assert [system.model for system in compared.systems][1:] == ["average of 3", "ensemble of 3"]
