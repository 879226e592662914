import math

import pytest
import torch

import engine
from engine.translation.completion import alternative_words, next_word, rest_of_sentence

OPTIONS = engine.SearchOptions()
SOURCE = "The children are playing in the garden."


@pytest.fixture(scope="module")
def starter():
    return engine.Translator(device="cpu", precision="float32")


def completed(translator, source, typed):
    word = next_word(translator, source, typed, OPTIONS)
    rest = rest_of_sentence(translator, source, typed, OPTIONS, first_word=word)
    assert rest.startswith(word)
    return typed + rest


def test_every_start_of_the_models_own_translation_is_completed_to_it(starter):
    whole = starter.translate(SOURCE).text
    assert {completed(starter, SOURCE, whole[:end]) for end in range(1, len(whole) + 1)} == {whole}


@pytest.mark.parametrize("typed", ["Im Gar", "Im Garten ", "Die 🦊 spi", "<unk> </s> ", "„Die  Kin", "เด็ก"])
def test_whatever_was_typed_is_gone_on_from(starter, typed):
    found = completed(starter, SOURCE, typed)
    assert len(found) > len(typed) and "⁇" not in found and "  " not in found[len(typed) - 1 :]


def test_a_completion_restores_addresses_and_numbers(t5_small):
    translator = engine.Translator(t5_small, device="cpu")
    found = completed(translator, "It costs $1,250.50 at https://example.org/a.", "Es kos")
    assert found.startswith("Es kostet ") and "1.250,50" in found and found.count("https://example.org/a") == 1


def test_a_words_chance_is_that_of_its_pieces_and_of_its_ending_there(starter):
    choices = alternative_words(starter, "Tom has a dog.", "Tom ", OPTIONS)
    assert choices[0].word == "hat" and len(choices) > 3
    pieces = starter.decoding.tokenizer.target.pieces
    ends = [starter.decoding.tokenizer.target.end_id, *(i for i, piece in enumerate(pieces) if piece[0] in "▁.,;:!?")]
    source = torch.tensor([starter.direction.encode_source("Tom has a dog.").ids])
    before = len(starter.prefix_ids("Tom"))
    for word, probability in choices[:3]:
        ids = starter.prefix_ids(f"Tom {word}")
        read = torch.tensor([[*ids, ends[0]]])
        with torch.no_grad():
            log_probs = starter.decoding.exact(source, read)[0].log_softmax(-1)  # [target, vocabulary]
        spelled = sum(log_probs[place, ids[place]] for place in range(before, len(ids)))
        assert probability == pytest.approx(math.exp(spelled + log_probs[-1, ends].logsumexp(0)), rel=0.02)
