import numpy as np
import torch

from engine import Translator
from engine.inspection import links
from engine.search import decoder as batches
from engine.system import threads as lanes


def test_links_read_side_by_side_equal_those_read_in_turn(tiny_model, monkeypatch):
    translator = Translator(tiny_model, device="cpu")
    sentences = [" ".join(["Tom has a dog."] * (1 + count % 4) + ["We eat."] * (count // 4)) for count in range(20)]
    pairs = [(tokens, tokens) for tokens in map(translator.direction.encode_source, sentences)]
    monkeypatch.setattr(batches, "_PAIR_TOKENS_AT_ONCE", 1)
    in_turn = links.read_links(translator.decoding.fast, pairs, (), lambda: None)
    started = []
    start = lanes.start_thread_pool
    monkeypatch.setattr(lanes, "start_thread_pool", lambda count: started.append(count) or start(count))
    torch.set_num_threads(2)
    try:
        side_by_side = links.read_links(translator.decoding.fast, pairs, (), lambda: None)
    finally:
        torch.set_num_threads(1)
    assert started == [2]
    assert all(np.array_equal(a.weights, b.weights) for a, b in zip(in_turn, side_by_side, strict=True))
