"""Pairs that are aligned in batches."""

import pytest

from engine import BeamscopeError, Translator, align, align_pairs, inspect

PAIRS = [
    ("Tom has a dog.", "Tom hat einen Hund."),
    ("Yesterday, my sister didn't buy the old red bicycle.", "Gestern hat meine Schwester das alte Rad nicht gekauft."),
    ("Go!", "Geh!"),
    ("We ate 12 apples - and a pear.", "Wir haben 12 Äpfel gegessen - und eine Birne."),
]


@pytest.mark.parametrize("model", ["starter", "t5_small"])
def test_each_gets_the_links_of_its_own_attention(model, request):
    translator = Translator(model if model == "starter" else request.getfixturevalue(model), device="cpu")
    expected = [align(inspect(translator, *pair)) for pair in PAIRS]
    assert {(0, 0), (3, 3)} <= set(expected[0].links)
    assert list(align_pairs(translator, PAIRS)) == expected


def test_a_pair_that_is_too_long_is_refused_after_those_before_it():
    pairs = [PAIRS[2], ("", "Geh!"), ("go " * 2000, "Geh!"), PAIRS[0]]
    found = align_pairs(Translator(device="cpu"), pairs)
    assert [str(next(found)), str(next(found))] == ["0-0", ""]
    with pytest.raises(BeamscopeError, match="tokens"):
        next(found)
