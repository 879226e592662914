from itertools import permutations

import pytest
from transformers.models.m2m_100.tokenization_m2m_100 import FAIRSEQ_LANGUAGE_CODES

from engine.store.capacity import Computer
from engine.store.catalogue import catalogue, known_languages, offers, quality, recommended
from engine.store.locate import describe
from engine.text.languages import language_code, matching_languages

NLLB = "facebook/nllb-200-distilled-600M"
OPUS = "Helsinki-NLP/opus-mt-"


LAPTOP = Computer(8_500, 2)
WORKSTATION = Computer(68_000, 8)


def names(source, target, installed=(), computer=WORKSTATION):
    return [offer.name for offer in offers(source, target, installed, computer)]


def picks(source, target, computer):
    return [offer and offer.name.partition("/")[2] for offer in recommended(offers(source, target, [], computer))]


def test_the_starter_comes_last_and_none_comes_twice():
    found = names("English", "de-DE", [describe("starter")])
    assert {"google-t5/t5-base", f"{OPUS}en-de", "tencent/Hy-MT2-7B"} < set(found) and found[-1] == "starter"
    assert len(found) == len(set(found))
    assert "starter" not in names("de", "en", [describe("starter")])


@pytest.mark.parametrize("target", ["fa", "km", "ja", "th", "hi"])
def test_the_best_that_fits_comes_first_and_not_the_smallest(target):
    assert picks("en", target, LAPTOP) == ["nllb-200-distilled-600M", "MiLMMT-46-4B-v1.0"]
    assert picks("en", target, WORKSTATION) == ["MiLMMT-46-1B-v1.0", "MiLMMT-46-12B-v1.0"]
    found = offers("en", target, [], LAPTOP)
    assert found[0].fit.precision == "int8" and "Fast" in found[0].about
    assert [each.fit is None for each in found] == sorted(each.fit is None for each in found)


def test_a_card_counts_and_a_small_computer_gets_a_small_model():
    assert picks("en", "th", LAPTOP._replace(card_megabytes=24_000)) == ["MiLMMT-46-12B-v1.0"] * 2
    assert picks("de", "en", Computer(1300, 2)) == ["opus-mt-de-en"] * 2


@pytest.mark.parametrize(("target", "is_strong"), [("fi", True), ("de", True), ("cy", False), ("hi", False)])
def test_opus_mt_precedes_nllb_only_for_the_pairs_in_which_it_is_good(target, is_strong):
    found = names("en", target)
    assert (found.index(f"{OPUS}en-{target}") < found.index(NLLB)) == is_strong


def test_the_order_agrees_with_each_published_table():
    known = quality()
    for table in known.comparisons:
        assert table.source and set(table.scores) <= {*known.order, "starter"}
        for (better, high), (worse, low) in permutations(table.scores.items(), 2):
            assert high - low <= table.margin or known.rank(better) < known.rank(worse), (better, worse)
    assert {name for name in known.order if "/" in name} <= catalogue().keys()
    assert all(known.rank(name) < len(known.order) for name, entry in catalogue().items() if entry.sources)


@pytest.mark.parametrize("language", ["no", "nb", "ps", "qu", "ff", "fil", "zh-Hant", "zh-TW", "pt-BR"])
def test_nllb_is_offered_however_its_languages_are_spelled(language):
    assert NLLB in names("en", language) and NLLB in names(language, "en")


def test_a_model_is_not_offered_for_a_script_that_it_cannot_write():
    assert "facebook/m2m100_418M" in set(names("zh-TW", "en")) - set(names("en", "zh-TW"))
    assert NLLB not in names("en", "sr-Latn") != []


def test_two_models_in_a_row_serve_a_pair_that_no_small_one_does():
    (pivot,) = [offer for offer in offers("ko", "it", [], LAPTOP) if offer.via]
    assert (pivot.via, pivot.model, pivot.size.megabytes) == (f"{OPUS}ko-en", f"{OPUS}en-it", 600)
    assert names("ko", "it", computer=Computer(1300, 2))[0] == "opus-mt-ko-en + opus-mt-en-it"
    assert not [offer for pair in (("de", "fr"), ("en", "bo")) for offer in offers(*pair, [], LAPTOP) if offer.via]


def test_a_pair_without_any_model():
    assert names("zne", "tzo") == names("de", "deu") == []


def test_m2m_100_is_offered_for_its_tokenizers_languages():
    listed = set(catalogue()["facebook/m2m100_418M"].sources.split())
    assert listed == set(map(language_code, FAIRSEQ_LANGUAGE_CODES["m2m100"])) - {"ns"}  # which is no standard code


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
