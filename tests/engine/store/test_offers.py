import pytest
from transformers.models.m2m_100.tokenization_m2m_100 import FAIRSEQ_LANGUAGE_CODES

from engine.store.catalogue import catalogue, known_languages, offers
from engine.store.locate import describe
from engine.text.languages import language_code, matching_languages

OPUS = "Helsinki-NLP/opus-mt-"


def names(source, target, installed=()):
    return [offer.name for offer in offers(source, target, installed)]


def test_installed_models_come_first_and_none_comes_twice():
    found = names("English", "de-DE", [describe("starter")])
    assert found[:3] == ["starter", "google-t5/t5-small", f"{OPUS}en-de"]
    assert len(found) == len(set(found))
    assert "starter" not in names("de", "en", [describe("starter")])


@pytest.mark.parametrize(
    ("source", "target", "first"),
    [
        ("th", "en", "th-en"),
        ("en", "th", "en-mul"),
        ("zh", "en", "zh-en"),
        ("en", "zh", "en-zh"),
        ("en", "fil", "en-tl"),
    ],
)
def test_a_pair_gets_its_opus_mt_model_before_the_multilingual_ones(source, target, first):
    found = names(source, target)
    assert found[0] == OPUS + first
    assert {"facebook/m2m100_418M", "facebook/nllb-200-distilled-600M"} <= set(found)


def test_a_pair_without_opus_mt_and_one_without_any_model():
    assert names("th", "zh")[0] == "facebook/m2m100_418M"
    assert names("zne", "tzo") == names("de", "deu") == []


def test_m2m_100_is_offered_for_its_tokenizers_languages():
    listed = set(catalogue()["facebook/m2m100_418M"].sources.split())
    assert listed == set(map(language_code, FAIRSEQ_LANGUAGE_CODES["m2m100"])) - {"ns"}  # which is no standard code


def test_memory_counts_weights_of_16_bits_twice():
    big = catalogue()[f"{OPUS}tc-big-en-pt"]
    assert big.memory_megabytes == 500 + 4 * big.megabytes


def test_every_language_has_a_name_of_its_own():
    languages = known_languages([])
    assert len(set(languages.values())) == len(languages) > 200
    assert not [code for code, name in languages.items() if name == code]


@pytest.mark.parametrize(
    ("typed", "first"),
    [("thai", "th"), (" GER", "de"), ("de", "de"), ("deu", "de"), ("Deutsch", "de"), ("arabic", "ar"), ("中文", "zh")],
)
def test_a_search_puts_the_plain_meaning_first(typed, first):
    assert matching_languages(typed, known_languages([]))[0] == first
