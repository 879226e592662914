import pytest

from engine.corpora.toy_language import toy_pairs
from engine.store.card import read_card
from engine.store.folder import read_tokenizer
from engine.system.errors import InputError, RunError
from engine.training.create import create_run
from engine.training.dataset import Pairs
from engine.training.prepare import prepare_data
from engine.training.process import train
from tests.builders import write_random_model
from tests.engine.evaluation.texts import ENGLISH, GERMAN
from tests.engine.training.small_runs import events, write_corpus


def prepared(run):
    """The summary, and each split as it was encoded, decoded again."""
    summary = prepare_data(run, run.read_config(), lambda *_: None).model_dump()
    tokenizer = read_tokenizer(run.data_folder)
    splits = []
    for name in ("train", "valid"):
        pairs = Pairs(run.data_folder / name, 0, 0)  # padded with the end token, which decodes to nothing
        sides = pairs.tensors(range(len(pairs)))
        splits.append(
            list(zip(*([tokenizer.decode(ids).text for ids in side.tolist()] for side in sides), strict=True))
        )
    return summary, *splits


def test_validation_is_split_off_at_random_by_source(new_run, tmp_path):
    distinct = list(dict.fromkeys(toy_pairs(400)))
    pairs = sorted(
        [each for s, t in distinct for each in ((s, t), (s, f"{t} ka"), (f"{s.capitalize()}.", t))],
        key=lambda pair: len(pair[0]),
    )
    corpus = write_corpus(tmp_path / "sorted.tsv", pairs)
    run = new_run(corpus, valid_sources=30)
    _, training, valid = prepared(run)
    held_out = {source.lower().rstrip(".") for source, _ in valid}
    assert sorted(training + valid) == sorted(pairs)
    assert (len(held_out), len(valid)) == (30, 90)
    assert not held_out & {source.lower().rstrip(".") for source, _ in training}
    assert {3 * pairs.index(pair) // len(pairs) for pair in valid} == {0, 1, 2}
    assert list(map(tuple, run.validation_pairs())) == valid
    assert set(prepared(new_run(corpus, valid_sources=30, split_seed=2))[2]) != set(valid)


def test_given_validation_takes_nothing_from_the_corpus(new_run, tmp_path):
    given = [("the 猫 sees", "la miru ✓"), ("a dog", "un bako")]
    _, training, valid = prepared(new_run(valid=write_corpus(tmp_path / "valid.tsv", given)))
    assert (training, sorted(valid)) == (toy_pairs(120), sorted(given))


def test_dropped_pairs_are_counted_by_reason_and_the_rest_stay_aligned(new_run, tmp_path):
    pairs = toy_pairs(40)
    corpus = write_corpus(tmp_path / "gaps.tsv", [*pairs[:9], ("a cat", ""), ("cat " * 300, "miru"), *pairs[9:]])
    summary, training, valid = prepared(new_run(corpus))
    assert summary["dropped"] == {"empty target": 1, "more than 250 tokens": 1}
    assert sorted(training + valid) == sorted(pairs)


def test_thirty_pairs_train_with_a_smaller_vocabulary_and_say_so(new_run, tmp_path):
    run = new_run(write_corpus(tmp_path / "few.tsv", toy_pairs(30)), vocab_size=37_000)
    assert train(run.folder)
    size = len(read_tokenizer(run.best_checkpoint().folder).target)
    assert size < 1000
    assert f"only {size} pieces, not 37,000" in events(run, "corpus")[0]["notes"][0]


def test_a_corpus_with_one_source_is_refused_before_a_folder_is_made(new_run, tmp_path):
    corpus = write_corpus(tmp_path / "one.tsv", [("a cat", "un miru"), ("a cat", "miru")])
    with pytest.raises(InputError, match="two different source"):
        new_run(corpus)
    assert list(tmp_path.iterdir()) == [corpus]


@pytest.mark.parametrize("setting", [{"vocab_size": 265}, {"max_tokens": 2}])
def test_a_setting_that_the_corpus_does_not_fit_is_named(new_run, setting):
    run = new_run(**setting)
    with pytest.raises(RunError, match=next(iter(setting))):
        train(run.folder)
    assert not run.data_folder.exists()


def test_a_second_run_copies_the_prepared_corpus_and_keeps_its_own_shape(new_run, monkeypatch):
    first = new_run()
    summary, *splits = prepared(first)
    monkeypatch.setattr("engine.training.prepare.learn_vocabulary", None)
    second = new_run(d_ff=40)
    copied, *own_splits = prepared(second)
    assert own_splits == splits and copied["train"] == summary["train"]
    assert first.name in copied["notes"][-1]
    card = read_card(second.data_folder)
    assert (card.name, card.config.d_ff) == (second.name, 40)


@pytest.mark.parametrize(
    "change", [{"split_seed": 7}, {"vocab_size": 290}, {"max_tokens": 30}, {"valid_sources": 3}, {}]
)
def test_other_settings_or_an_edited_corpus_are_prepared_anew(new_run, tmp_path, change):
    pairs = toy_pairs(100)
    corpus = write_corpus(tmp_path / "edited.tsv", pairs)
    prepared(new_run(corpus))
    if not change:
        write_corpus(corpus, pairs[::-1])
    assert not any("copied" in note for note in prepared(new_run(corpus, **change))[0]["notes"])


def test_doubtful_pairs_are_counted_and_dropped_only_if_asked(new_run, tmp_path):
    pairs = list(dict.fromkeys(toy_pairs(60)))
    junk = [pairs[0], ("the dog sees the cat", "the dog sees the cat")]
    run = new_run(write_corpus(tmp_path / "toy.en-eo.tsv", [*pairs[:9], *junk, *pairs[9:]]))
    cleaned = create_run(tmp_path / "clean", run.read_config().model_copy(update={"clean": True}))
    doubtful = {"duplicate": 1, "copy of the source": 1}
    for each, kept, dropped in ((run, pairs + junk, {}), (cleaned, pairs, doubtful)):
        summary, training, valid = prepared(each)
        assert (summary["doubtful"], summary["dropped"], sorted(training + valid)) == (doubtful, dropped, sorted(kept))


def test_a_model_is_labelled_by_its_corpus_name_and_a_base_is_turned_by_the_text(new_run, tmp_path):
    pairs = list(zip(ENGLISH, GERMAN, strict=True))
    named = new_run(write_corpus(tmp_path / "news.en-de.tsv", pairs))
    base = write_random_model(tmp_path / "base", prompts={"fr": "a", "de": "the"})
    unnamed = new_run(write_corpus(tmp_path / "news.tsv", pairs), base_model=base)
    for run in (named, unnamed):
        prepared(run)
        card = read_card(run.data_folder)
        assert (card.source_language, card.target_languages) == ("en", ("de",))


def test_validation_pairs_that_are_also_trained_on_are_counted(new_run, tmp_path):
    valid = write_corpus(tmp_path / "valid.tsv", [*toy_pairs(3), ("a cat", "un miru")])
    assert any(note.startswith("3 of the validation pairs") for note in prepared(new_run(valid=valid))[0]["notes"])
