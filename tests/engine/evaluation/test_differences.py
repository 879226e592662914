import numpy as np
import pytest
import sacrebleu

from engine import Output, evaluate, read_test_set
from tests.engine.evaluation.texts import ENGLISH, GERMAN, garbled


def compared(references, first, second, sources=None):
    pairs = list(zip(sources or [""] * len(references), references, strict=True))
    return evaluate([Output("first", first), Output("second", second)], pairs, any_language=True)


def figures(contrasts):
    return {each.measure: (each.first, each.second) for each in contrasts}


def test_a_gap_of_nothing_has_no_sign():
    found = compared(GERMAN, GERMAN, [f"{GERMAN[0]} 99", *GERMAN[1:]], ENGLISH).differences()
    cells = {each.measure: each.cells() for each in found.checks}
    assert cells["omission"] == ("0", "0", "0", "0 to 0")
    assert cells["number"][2] == "+1" and cells["number"][3].startswith("0 to +")


def test_a_worked_example():
    found = compared(
        ["the cat sat", "the dog ran", "the cat ate"],
        ["the cat sat", "the cat ran", "the cat ate"],
        ["a cat sat", "the the dog ran far", "one bird flew"],
    ).differences()
    # Once: sat, dog, ran, ate. The first has 3 of 4 and no wrong one, and so has the second.
    # Twice: cat. The first writes it 3 times with 2 right, and the second once.
    assert figures(found.words) == {
        "words seen once": pytest.approx((600 / 7, 600 / 7)),
        "words seen twice": pytest.approx((80, 200 / 3)),
        "words seen 3 times": pytest.approx((100, 40)),
    }
    assert figures(found.scores)["length ratio"] == pytest.approx((1, 11 / 9))
    assert [(each.text, each.first, each.second) for each in found.first_ngrams[:2]] == [
        ("the cat", 2, 0),
        ("ate", 1, 0),
    ]
    assert [each.text for each in found.second_ngrams] == ["dog", "dog ran", "the dog", "the dog ran"]
    assert (found.first_sentences, found.second_sentences) == ((2, 0), (1,))
    assert found.checks == ()
    assert all(each.interval is None for each in (*found.scores, *found.words))


def test_checks_are_counted_by_kind():
    sources = ["Add 250 g of salt.", "See https://example.org/a for help.", "The dog runs home.", "We eat now."]
    good = ["Geben Sie 250 g Salz zu.", "Hilfe gibt https://example.org/a dazu.", "Der Hund rennt heim.", "Wir essen."]
    bad = ["Geben Sie 25 g Salz zu.", "Hilfe gibt es auf unserer Seite im Netz.", sources[2], "Wir essen essen essen."]
    found = compared(good * 3, good * 3, bad * 3, sources * 3).differences()
    three = dict.fromkeys(["number", "protected", "repetition", "untranslated"], (0, 3))
    assert figures(found.checks) == three | dict.fromkeys(["negation", "omission", "letter"], (0, 0))


def test_a_gaps_interval_is_that_of_resampled_sentences():
    references = GERMAN * 3
    first, second = garbled(references, 0.1), garbled(references, 0.4, 1)
    found = compared(references, first, second).differences()
    gaps = []
    for rows in np.random.default_rng(12345).choice(len(references), (1000, len(references))):
        lengths = [sum(len(split(lines[row])) for row in rows) for lines in (references, first, second)]
        gaps.append((lengths[2] - lengths[1]) / lengths[0])
    assert found.scores[2].interval == pytest.approx((sorted(gaps)[25], sorted(gaps)[-26]))
    assert all(each.interval.low <= each.gap <= each.interval.high for each in (*found.scores, *found.words))
    assert found.scores[0].is_clear


def split(line, tokenizer=sacrebleu.BLEU().tokenizer):  # noqa: B008
    return tokenizer(line).split()


def test_like_systems_have_no_clear_gap():
    output = garbled(GERMAN, 0.3)
    found = compared(GERMAN, output, output, ENGLISH).differences()
    assert not any(each.is_clear or each.gap for group in found.groups().values() for each in group)
    assert found.first_ngrams == found.second_ngrams == found.first_sentences == found.second_sentences == ()


def test_words_of_a_script_without_spaces_are_its_characters(write):
    test_set = read_test_set(None, write("test.zh", ["猫在睡觉。"]))
    found = evaluate([Output("first", ["猫在跑。"]), Output("second", ["狗在跑。"])], test_set).differences()
    assert [each.text for each in found.first_ngrams] == ["猫", "猫 在"]
