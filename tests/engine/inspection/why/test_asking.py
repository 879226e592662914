import numpy as np
import pytest

from engine import Head, SearchOptions, Translator, inspect
from engine.system.errors import InputError, ModelError, SettingError
from tests.engine.inspection.why.brute_force import SOURCE

TARGET = "Ein Hund rennt im Park, am Fenster."


@pytest.fixture(scope="module")
def tiny(tiny_model):
    return Translator(tiny_model, device="cpu", precision="float32")


def test_a_word_is_named_by_its_text_its_number_or_its_positions(tiny):
    positions = tiny.why(SOURCE, TARGET, word="Park").topic.word
    for name in (4, positions):
        assert tiny.why(SOURCE, TARGET, word=name).topic.word_text == "Park"
    assert tiny.why(SOURCE, TARGET, word="im Park").topic.word.stop == positions.stop
    assert tiny.why(SOURCE, "Immer im Im", word="Im").topic.word.start > 2


@pytest.mark.parametrize(("word", "rival"), [("Hund", "Mädchen"), ("Ein", "Zwei Mädchen"), (",", "!")])
def test_a_word_and_its_rival_score_as_they_do_in_their_sentences(tiny, word, rival):
    why = tiny.why(SOURCE, TARGET, word=word, rival=f" {rival} ")
    start = why.topic.word.start
    own, theirs = (inspect(tiny, SOURCE, text).target for text in (TARGET, TARGET.replace(word, rival)))
    end = start + len(why.topic.foil)
    assert theirs.tokens.ids[start:end] == why.topic.foil.ids
    assert theirs.tokens.ids[end:] == own.tokens.ids[why.topic.word.stop :]
    expected = sum(own.token_log_probs[start : why.topic.word.stop]), sum(theirs.token_log_probs[start:end])
    assert why.log_probs() == pytest.approx(expected, abs=1e-4)
    assert why.warnings() == []


def test_a_word_that_the_model_cannot_spell_or_weigh_fairly_is_named(t5_small):
    t5 = Translator(t5_small, "de", device="cpu", precision="float32")
    for word, rival in (("Arzt", "Ärztin"), ("Ärztin", "Arzt")):
        (warning,) = t5.why("The doctor came.", f"Der {word} kam.", word=word, rival=rival).warnings()
        assert "can't spell “Ärztin”: it has no piece for Ä." in warning
    for word, rival in (("Lehrer", "Lehrerin"), ("Lehrerin", "Lehrer")):
        (warning,) = t5.why("The teacher came.", f"Die {word} kam.", word=word, rival=rival).warnings()
        assert warning.startswith("The pieces of “Lehrer” begin “Lehrerin”")


@pytest.mark.parametrize(
    "asked",
    [
        {"word": "Hun"},
        {"word": ""},
        {"word": 99},
        {"word": -1},
        {"word": range(3, 99)},
        {"word": range(3, 3)},
        {"rival": "Katze"},
        {"word": "Hund", "rival": "Hund"},
        {"word": "Hund", "rival": "Katze " * 600},
    ],
)
def test_a_question_that_makes_no_sense_is_refused(tiny, asked):
    with pytest.raises(InputError):
        tiny.why(SOURCE, TARGET, **asked)


def test_an_ensemble_has_heads_to_rank_but_no_insides(tiny_model):
    ensemble = Translator([tiny_model, tiny_model], device="cpu", precision="float32")
    why = ensemble.why(SOURCE, TARGET)
    head, fall = next(iter(why.heads().effects.items()))
    without = inspect(ensemble, SOURCE, TARGET, SearchOptions(heads_off=frozenset({head})))
    assert fall == pytest.approx(why.log_probs()[0] - without.target.log_prob, abs=1e-3)
    for method in (why.lens, why.attribution):
        with pytest.raises(ModelError, match="ensemble"):
            method()


def test_saved_arrays_carry_their_question(tiny, tmp_path):
    options = SearchOptions(heads_off=frozenset({Head("cross", 1, 2)}))
    why = tiny.why(SOURCE, TARGET, word="Hund", rival="Katze", options=options)
    found = why.attribution("integrated", 2)
    found.save(tmp_path / "a.npz")
    saved = np.load(tmp_path / "a.npz")
    np.testing.assert_array_equal(saved["attribution"], found.of_source)
    named = [str(saved[name]) for name in ("model", "source", "word", "rival", "heads_off", "steps")]
    assert named == ["tiny", SOURCE, "Hund", "Katze", "cross:1:2", "2"]
    with pytest.raises(SettingError, match="npz"):
        why.lens().save(tmp_path / "a.png")
