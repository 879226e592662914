"""What an evaluation tells of a run: its base model, and test sentences in its training data."""

import shutil

import pytest

from engine import SearchOptions, Translator, average, evaluate, train
from engine.evaluation import overlap
from engine.evaluation import translators as trials
from engine.system.progress import quietly
from tests.builders import PAIRS, write_random_model
from tests.engine.training.small_runs import small_run, write_corpus

QUICK = SearchOptions(beam=1, extra_length=4)
CORPUS = [(f"The {number} dogs run.", f"Die {number} Hunde rennen.") for number in range(30)]
NEW = [("The 77 dogs run.", "Die 77 Hunde rennen."), ("dogs run.", "Hunde rennen.")]


def scored(*models, pairs=PAIRS, **more):
    return evaluate([Translator(model, device="cpu") for model in models], pairs, QUICK, count_errors=False, **more)


def trained(folder, pairs, **settings):
    folder.mkdir(exist_ok=True)
    run = small_run(folder / "run", write_corpus(folder / "corpus.tsv", pairs), **settings)
    train(run.folder)
    return run


@pytest.fixture(scope="module")
def spoiled(tmp_path_factory):
    """The starter, fine-tuned at too high a rate."""
    return trained(
        tmp_path_factory.mktemp("spoiled"), CORPUS, base_model="starter", steps=2, checkpoint_steps=1, rate=0.003
    )


def test_a_fine_tuned_run_is_compared_with_its_base_and_called_worse(spoiled):
    found = scored(spoiled.folder)
    (system,), (base,) = found.systems, found.bases
    assert base.translations == scored("starter").systems[0].translations
    assert system.scores.bleu < base.scores.bleu
    assert "is worse than the model that it started from, starter, by" in found.verdicts()[0]
    (saved,) = found.to_json()
    assert saved["base"]["bleu"] == base.scores.bleu and saved["comparisons"][0]["worse_than_base"]
    assert scored(spoiled.folder, bases=False).bases == ()


@pytest.mark.parametrize("base_first", [True, False])
def test_a_base_that_is_also_asked_for_translates_once_and_has_one_verdict(spoiled, base_first, monkeypatch):
    names = []
    original = trials.translate_test_set
    monkeypatch.setattr(trials, "translate_test_set", lambda *given: names.append(given[0].name) or original(*given))
    found = scored(*("starter", spoiled.folder)[:: 1 if base_first else -1])
    assert names.count("starter") == 1 and found.bases == ()
    (verdict,) = found.verdicts()
    assert "worse than the model that it started from" in verdict


def test_trained_sentences_are_found_for_a_run_a_checkpoint_an_average_and_a_later_run(spoiled, tmp_path):
    held_out = [tuple(pair) for pair in spoiled.validation_pairs()]
    seen = [pair for pair in CORPUS if pair not in held_out]
    pairs = [NEW[0], seen[0], held_out[0], (seen[-1][0].replace(" ", "  "), "Anders."), NEW[1], seen[0]]
    later = trained(tmp_path, PAIRS, base_model=spoiled.folder, steps=1)
    mean = average(spoiled.last_checkpoints(2), tmp_path / "mean")
    found = scored(
        spoiled.folder, spoiled.checkpoints()[0].folder, mean, later.folder, "starter", pairs=pairs, bases=False
    )
    assert [system.trained_on for system in found.systems] == [(1, 3, 5)] * 4 + [()]
    (warning,) = found.warnings
    assert warning.startswith("3 of the 6 test sentences are in the training data of the run run (lines 2, 4, 6)")


def test_the_search_finds_every_trained_source_across_its_blocks(spoiled, monkeypatch):
    monkeypatch.setattr(overlap, "_PAIRS_AT_ONCE", 4)
    held_out = {source for source, _ in spoiled.validation_pairs()}
    texts = [text for pair in CORPUS for text in pair]  # a target is no source
    expected = {line for line, text in enumerate(texts) if line % 2 == 0 and text not in held_out}
    assert overlap.training_overlap(spoiled, texts, quietly).lines == expected


def test_new_sentences_get_no_warning(spoiled):
    assert scored(spoiled.folder, pairs=NEW, bases=False).warnings == ()


def test_what_is_gone_is_said_and_the_scores_stand(tmp_path):
    base = write_random_model(tmp_path / "base")
    run = trained(tmp_path, PAIRS, base_model=base, steps=1)
    shutil.rmtree(base)
    (run.data_folder / "train.ids").unlink()
    in_corpus, no_base = scored(run.folder).warnings
    assert "7 of the 8 test sentences are in the corpus of the run" in in_corpus
    assert "can't be compared with the model that it started from" in no_base
    (tmp_path / "corpus.tsv").unlink()
    assert "isn't known whether" in scored(run.folder).warnings[0]
