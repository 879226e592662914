import json

import pytest

from engine import CorpusSpec, RunConfig, Translator, create_run, make_settings, train
from engine.system.errors import InputError, SettingError
from tests.builders import write_random_model
from tests.engine.evaluation.texts import ENGLISH, FRENCH, GERMAN
from tests.engine.training.small_runs import SMALL, small_run, write_corpus


@pytest.fixture
def fine_tune(tmp_path):
    base = write_random_model(tmp_path / "base", source_language="en", prompts={"de": ""})

    def fine_tune(*files, **options):
        settings = make_settings("base", SMALL, {"steps": 1})
        config = RunConfig(corpus=CorpusSpec(files=files, **options), base_model=str(base), settings=settings)
        return create_run(tmp_path / "run", config)

    return fine_tune


def test_a_corpus_that_happens_to_run_the_other_way_is_refused_with_its_remedy(fine_tune, tmp_path):
    pairs = list(zip(GERMAN, ENGLISH, strict=True))
    (sorted_keys := tmp_path / "a.json").write_text(json.dumps([{"de": de, "en": en} for de, en in pairs]))
    with pytest.raises(SettingError, match=r"German to English.*other way\. `languages=en,de` reverses"):
        fine_tune(sorted_keys)
    with pytest.raises(SettingError, match="`columns=2,1` reverses"):
        fine_tune(write_corpus(tmp_path / "a.tsv", pairs))
    assert fine_tune(sorted_keys, languages=("de", "en")).config_file.exists()


def test_a_model_that_is_fine_tuned_into_another_language_takes_its_name(fine_tune, tmp_path):
    run = fine_tune(write_corpus(tmp_path / "news.en-fr.tsv", zip(ENGLISH, FRENCH, strict=True)))
    train(run.folder)
    assert Translator(run.folder, device="cpu").languages == ("en", "fr")


def test_validation_pairs_that_run_against_the_corpus_are_refused(tmp_path):
    corpus = write_corpus(tmp_path / "train.tsv", zip(ENGLISH, GERMAN, strict=True))
    valid = write_corpus(tmp_path / "valid.tsv", zip(GERMAN, ENGLISH, strict=True))
    with pytest.raises(InputError, match="validation pairs go from German to English, against the corpus"):
        small_run(tmp_path / "run", corpus, valid=valid)
