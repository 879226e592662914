import math

import pytest

from engine.search.results import Candidate
from engine.text.tokens import Tokens
from engine.translation.results import Sentence, Translation
from tests.builders import tiny_tokenizer


def translation(source, *texts):
    """Each letter of `source` is a sentence."""
    starts = [i for i, character in enumerate(source) if character.isalpha()]
    sentences = (
        Sentence(Tokens(source[start], (), (), ()), start, (Candidate(Tokens(text, (), (), ()), (), 0, 0),))
        for start, text in zip(starts, texts, strict=True)
    )
    return Translation(source, tuple(sentences))


@pytest.mark.parametrize(
    ("source", "texts", "expected"),
    [
        ("\na b\n\nc\n", ("One.", "Two.", "Three."), "\nOne. Two.\n\nThree.\n"),
        ("a b c", ("你好。", "再见。", "Bye."), "你好。再见。 Bye."),
        ("a b c", ("One.", "", "Three."), "One. Three."),
        ("a\nb c", ("One.", "", "Three."), "One.\nThree."),
    ],
)
def test_layout(source, texts, expected):
    text, starts = translation(source, *texts).layout()
    assert text == expected
    assert all(text.startswith(own, start) for own, start in zip(texts, starts, strict=True))


def test_a_words_probability_is_the_product_of_its_pieces():
    tokens = tiny_tokenizer().encode_target("Hund 🦊")
    candidate = Candidate(tokens, (math.log(0.5),) * len(tokens), 0, 0)
    assert candidate.word_probabilities[-1] == ((5, 6), pytest.approx(0.5**5))  # a word start and four bytes
