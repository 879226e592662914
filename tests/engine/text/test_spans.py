import random

import pytest

from engine.text.spans import Edit, Rewrite, masked


def test_a_part_of_what_was_replaced_becomes_all_of_it():
    rewrite = Rewrite("Go to X1 now", [Edit(6, 8, "example.org")])
    assert rewrite.text == "Go to example.org now"
    assert [rewrite.forward(span) for span in [(3, 5), (6, 7), (7, 8), (9, 12)]] == [(3, 5), (6, 17), (6, 17), (18, 21)]
    assert rewrite.backward((8, 10)) == (6, 8)


def test_insertions_keep_their_order_and_stay_outside_their_neighbours():
    rewrite = Rewrite("a b", [Edit(3, 3, "</i>"), Edit(3, 3, "</b>"), Edit(2, 2, "<b>"), Edit(2, 2, "<i>")])
    assert rewrite.text == "a <b><i>b</i></b>"
    assert rewrite.text[slice(*rewrite.forward((2, 3)))] == "b"


def test_masking_keeps_the_length():
    assert masked("abcdef", [(4, 6), (1, 2)]) == "a\ufffccd\ufffc\ufffc"


@pytest.mark.parametrize("seed", range(40))
def test_what_no_edit_touches_is_found_again(seed):
    draw = random.Random(seed)
    text = "".join(map(chr, range(0x4E00, 0x4E00 + 30)))
    cuts = sorted(draw.choices(range(31), k=8))
    edits = [Edit(start, end, "x" * draw.randrange(4)) for start, end in zip(cuts[::2], cuts[1::2], strict=True)]
    rewrite = Rewrite(text, edits)
    for index, character in enumerate(text):
        start, end = rewrite.forward((index, index + 1))
        assert 0 <= start <= end <= len(rewrite.text)
        if character in rewrite.text:
            assert rewrite.text[start:end] == character
            assert rewrite.backward((start, end)) == (index, index + 1)
