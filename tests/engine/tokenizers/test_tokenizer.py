import random

import pytest

from engine.models.families.t5 import T5Importer
from engine.store.locate import locate
from engine.text.scripts import squeeze
from engine.text.sentences import chunk_spans, sentence_spans
from engine.text.tokens import spaced_words, words_of
from engine.tokenizers.sentence_piece import load_tokenizer
from tests.builders import tiny_tokenizer

PARTS = [
    *'aZ9 .,!?"()\t\n\r▁\u00a0\u3000\u2028\x85\x00\x1c\u200b\ufeff\ufdd0\ufffd🦊ß²ﬁ…，。ำ\u0301İ',
    *["Dr. ", "The cat", " Hund ", "你好", "ทำงาน", "</s>", "<unk>", "<0x41>", "  ", ". ", "👨‍👩‍👧", "\n\n"],
]


def random_texts(count=400):
    draw = random.Random(0)
    return ["".join(draw.choices(PARTS, k=draw.randrange(16))) for _ in range(count)]


@pytest.fixture(params=["ours", "t5", "marian"])
def tokenizer(request):
    if request.param == "t5":
        return T5Importer().read_tokenizer(locate(request.getfixturevalue("t5_small")))
    if request.param == "marian":
        return load_tokenizer(request.getfixturevalue("shared_data") / "marian" / "opus-mt-en-mg")
    return tiny_tokenizer()


def test_our_vocabulary_returns_text_unchanged():
    tokenizer = tiny_tokenizer()
    for text in ["你好，世界？", "5 m²", "ทำงาน", "Straße", "🦊", *map(squeeze, random_texts())]:
        ids = tokenizer.encode_target(text).ids
        assert tokenizer.decode(ids).text == text
        assert tokenizer.target.encode_many([text]) == [list(ids[:-1])]


def assert_spans_in_order(tokens):
    spans = [span for span in tokens.spans if span]
    assert len(tokens.ids) == len(tokens.pieces) == len(tokens.spans) == len(tokens.labels)
    assert all(0 <= start <= end <= len(tokens.text) for start, end in [*spans, *tokens.unreadable]), tokens
    assert spans == sorted(spans), tokens
    positions = [i for i, span in enumerate(tokens.spans) if span]
    assert [i for word in words_of(tokens) for i in word.tokens] == positions
    assert [tokens.text[slice(*word.span)] for word in spaced_words(tokens)] == tokens.text.split()


def test_spans_cover_what_was_typed(tokenizer):
    for text in random_texts():
        tokens = tokenizer.encode_source(text, "to German: ")
        assert_spans_in_order(tokens)
        covered = {i for span in tokens.spans if span for i in range(*span)}
        assert all(i in covered for i, character in enumerate(text) if character.isalnum()), tokens
        assert tokens.ids.index(tokenizer.source.end_id) == len(tokens) - 1


def test_any_ids_decode_to_one_line_with_spans_inside_it(tokenizer):
    draw = random.Random(0)
    for _ in range(400):
        tokens = tokenizer.decode([draw.randrange(400) for _ in range(draw.randrange(10))])
        assert_spans_in_order(tokens)
        assert not set(tokens.text) & set("\n\r\v\f"), tokens


def test_words_are_found_on_both_sides(tokenizer):
    typed = tokenizer.encode_target("The  unbelievable cat, (really).")
    for tokens in (typed, tokenizer.decode(typed.ids)):
        assert [tokens.text[slice(*word.span)] for word in words_of(tokens)][:4] == ["The", "unbelievable", "cat", ","]


@pytest.mark.parametrize("language", ["en", "zh", "th", "", "no-such-language"])
def test_sentences_lose_no_character_and_cross_no_line(language):
    for text in random_texts():
        parts = [text[start:end] for start, end in sentence_spans(text, language)]
        assert "".join("".join(parts).split()) == "".join(text.split())
        assert all(part and part == part.strip() and "\n" not in part for part in parts)


def test_sentence_spans_count_code_points():
    text = "The 🦊 sleeps. Ça va? 你好。再见。"
    assert [text[slice(*span)] for span in sentence_spans(text)] == ["The 🦊 sleeps.", "Ça va?", "你好。", "再见。"]


@pytest.mark.parametrize("limit", [2, 7])
def test_chunks_lose_no_character(tokenizer, limit):
    for text in random_texts():
        parts = [text[start:end] for start, end in chunk_spans(tokenizer.encode_source(text), limit)]
        assert "".join("".join(parts).split()) == "".join(text.split())
