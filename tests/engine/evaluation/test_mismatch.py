import shutil
import unicodedata

import pytest

from engine import Output, SearchOptions, Translator, evaluate, read_test_set, sweep
from engine.corpora.languages import plain_language, share_a_language
from engine.files.text_files import read_lines
from engine.files.versions import write_stored
from engine.store.card import CARD_FILE, read_card
from engine.system.errors import InputError
from resources import STARTER
from tests.builders import write_random_model
from tests.engine.evaluation.texts import ENGLISH, FRENCH, GERMAN

GREEDY = SearchOptions(beam=1)
TO_FRENCH = list(zip(ENGLISH, FRENCH, strict=True))


@pytest.fixture(scope="module")
def starter():
    return Translator(device="cpu")


@pytest.fixture(scope="module")
def t5(t5_small):
    return Translator(t5_small, device="cpu")


def labelled(folder, language):
    """The starter, under another target language's name."""
    copy = shutil.copytree(STARTER, folder / "labelled")
    write_stored(copy / CARD_FILE, read_card(copy).model_copy(update={"prompts": {language: ""}}))
    return Translator(copy, device="cpu")


def test_a_model_takes_the_language_that_the_test_set_names(t5, write):
    test_set = read_test_set(write("test.en", ENGLISH), write("test.fr", FRENCH))
    (system,) = evaluate([t5], test_set, GREEDY, count_errors=False).systems
    assert system.setup.direction == "English to French"
    assert system.translations == tuple(
        line.text for line in t5.into("fr").translate_lines(ENGLISH, GREEDY, split=False)
    )
    assert system.scores.bleu > 30
    assert sweep(t5, test_set, [1], [0.6])[0].bleu == system.scores.bleu


def test_a_chosen_language_is_kept_and_refused(t5, write):
    test_set = read_test_set(write("test.en", ENGLISH), write("test.fr", FRENCH))
    with pytest.raises(InputError, match=r"into Romanian, but the references are in French\. Try `to=fr"):
        evaluate([t5.into("ro")], test_set, GREEDY)


def test_a_test_set_that_names_no_language_is_refused_by_its_text(t5):
    with pytest.raises(InputError, match=r"into German, but the references are in French\. Try `languages=en,fr"):
        evaluate([t5], TO_FRENCH, GREEDY)
    with pytest.raises(InputError, match="in French"):
        sweep(t5, TO_FRENCH)


def test_a_name_is_enough_where_the_text_is_too_short_to_tell(starter, write):
    with pytest.raises(InputError, match="in French"):
        evaluate([starter], read_test_set(write("a.en", ["A cat."]), write("a.fr", ["Un chat."])), GREEDY)


def test_a_misleading_name_or_label_gives_way_to_the_words(starter, write, tmp_path):
    misnamed = read_test_set(write("test.src", ENGLISH), write("test.tr", GERMAN))
    assert evaluate([starter], misnamed, GREEDY).systems[0].setup.direction == "English to German"
    mislabelled = labelled(tmp_path, "fr")  # as a model is that was fine-tuned into another language
    test_set = read_test_set(write("test.en", ENGLISH), write("test.de", GERMAN))
    assert evaluate([mislabelled], test_set, GREEDY).systems[0].setup.direction == "English to German"


def test_an_output_is_refused_by_its_text_against_any_of_the_references(write):
    with pytest.raises(InputError, match="output of mine is in German, but the references are in French"):
        evaluate([Output("mine", GERMAN)], TO_FRENCH)
    with pytest.raises(InputError, match="in French"):
        evaluate([Output("mine", GERMAN)], read_test_set(None, write("a", GERMAN), write("b", FRENCH)))


def test_any_language_is_scored_on_request_and_the_verdict_shows_both_directions(starter):
    found = evaluate([starter, Output("mine", FRENCH)], TO_FRENCH, GREEDY, any_language=True)
    assert found.verdicts()[0].startswith("mine (English to French) is better than starter (English to German)")


def test_an_output_in_another_language_shows_its_own_direction():
    found = evaluate([Output("right", FRENCH), Output("wrong", GERMAN)], TO_FRENCH, any_language=True)
    assert [each.setup.direction for each in found.systems] == ["English to French", "English to German"]


def test_a_model_that_names_no_language_is_judged_by_what_it_writes(tmp_path):
    with pytest.raises(InputError, match="is in German, but the references are in French"):
        evaluate([labelled(tmp_path, "")], TO_FRENCH, GREEDY)
    untrained = Translator(write_random_model(tmp_path / "untrained", prompts={"": ""}), device="cpu")
    assert evaluate([untrained], TO_FRENCH, GREEDY, count_errors=False).systems[0].scores.bleu < 1


def test_sources_in_another_language_get_a_warning(starter):
    found = evaluate([starter], list(zip(FRENCH, GERMAN, strict=True)), GREEDY)
    assert found.warnings == ("The sources are in French, but starter reads English.",)


@pytest.mark.parametrize("size", [10, 1000])
def test_real_test_sets_are_told_apart(shared_data, size):
    captions = {
        language: list(read_lines(shared_data / "multi30k" / "raw" / f"val.{language}.gz"))[:size]
        for language in ("en", "de", "fr")
    }
    assert [plain_language(lines) for lines in captions.values()] == ["en", "de", "fr"]
    assert not any(share_a_language(captions[a], captions[b]) for a in captions for b in captions if a != b)


def test_a_weak_mislabelled_model_is_known_by_its_own_text(tmp_path, shared_data):
    news = read_test_set(*(shared_data / "wmt14" / f"en-de.{side}" for side in ("en", "de")))[:20]
    (system,) = evaluate([labelled(tmp_path, "fr")], news, GREEDY, count_errors=False).systems
    assert not share_a_language(system.translations, news.references[0])
    assert system.setup.direction == "English to German"


def test_decomposed_accents_score_as_composed_ones(write):
    decomposed = [unicodedata.normalize("NFD", line) for line in GERMAN]
    assert decomposed != GERMAN
    outputs = [Output("mac", decomposed), Output("plain", GERMAN)]
    in_files = read_test_set(write("a.en", ENGLISH), write("a.de", decomposed))
    for test_set in (in_files, *(list(zip(ENGLISH, each, strict=True)) for each in (GERMAN, decomposed))):
        found = evaluate(outputs, test_set)
        assert [round(system.scores.bleu) for system in found.systems] == [100, 100] and not found.warnings
