"""Worked examples on maps that are written down."""

import numpy as np
import pytest

from engine import Head, align, difference, rank_by_link, rank_by_pattern
from engine.inspection.maps import Attention
from engine.search.results import Candidate
from engine.system.errors import SettingError
from engine.text.tokens import Tokens

SOURCE = Tokens("black cat", (1, 2, 3, 0), ("▁bl", "ack", "▁cat", "</s>"), ((0, 2), (2, 5), (6, 9), None))
TARGET = Tokens("chat noir", (4, 5, 6, 0), ("▁chat", "▁no", "ir", "</s>"), ((0, 4), (5, 7), (7, 9), None))
CROSS = [[0.1, 0.1, 0.7, 0.1], [0.6, 0.2, 0.1, 0.1], [0.2, 0.4, 0.1, 0.3], [0.0, 0.0, 0.0, 1.0]]


def attention(target=TARGET, **heads):
    weights = {kind: np.array([own], np.float32) for kind, own in heads.items()}
    return Attention("example", SOURCE, Candidate(target, (), 0, 0), weights)


def test_merging_averages_rows_and_sums_columns():
    shown = attention(cross=[CROSS]).map("cross", merge_words=True)
    assert (shown.rows, shown.columns) == (("chat", "noir", "</s>"), ("black", "cat", "</s>"))
    np.testing.assert_allclose(shown.head(0, 0), [[0.2, 0.7, 0.1], [0.7, 0.1, 0.2], [0, 0, 1]], atol=1e-6)


def test_hiding_special_tokens_rescales_nothing():
    shown = attention(cross=[CROSS]).map("cross", hide_special=True)
    assert shown.columns == SOURCE.pieces[:3]
    np.testing.assert_allclose(shown.head(0, 0), np.array(CROSS)[:3, :3], atol=1e-6)


def test_the_decoders_columns_are_its_inputs():
    shown = attention(decoder=[np.eye(4)]).map("decoder", merge_words=True)
    assert shown.columns == ("<start>", "chat", "noir")
    np.testing.assert_allclose(shown.head(0, 0), [[1, 0, 0], [0, 0.5, 0.5], [0, 0, 1]])


def test_each_pattern_finds_its_head():
    ends = np.tile([0, 0, 0, 1], (4, 1))
    found = attention(
        encoder=[np.full((4, 4), 0.25), np.eye(4)[[0, 0, 1, 2]], np.eye(4), np.eye(4)[[1, 2, 3, 3]], ends]
    )
    for head, pattern in enumerate(["previous token", "diagonal", "next token", "end token"], 1):
        assert next(iter(rank_by_pattern(found, "encoder", pattern).items())) == (Head("encoder", 0, head), 1)
    assert list(rank_by_pattern(found, "encoder", "entropy").items())[-1] == (Head("encoder", 0, 0), 2)
    assert next(iter(rank_by_link(found.map("encoder"), 2, 1))) == Head("encoder", 0, 1)


def test_a_difference_covers_the_tokens_that_both_have():
    shorter = Tokens("noir", (5, 6, 0), TARGET.pieces[1:], ((0, 2), (2, 4), None))
    first = attention(cross=[CROSS])
    second = attention(shorter, cross=[np.full((3, 4), 0.25)])
    found = difference(first.map("cross"), second.map("cross"), 0, 0)
    assert found.rows == shorter.pieces
    np.testing.assert_allclose(found.head(0, 0), 0.25 - np.array(CROSS)[1:], atol=1e-6)


def test_crossing_words_are_aligned_from_the_rows_that_read_them():
    reads = [[0, 0, 0, 1], [0, 0, 1, 0], [0.7, 0.3, 0, 0], [0.3, 0.7, 0, 0]]
    assert str(align(attention(cross=[np.full((4, 4), 0.25), reads], decoder=[np.eye(4)]))) == "0-1 1-0"


def test_a_recurrent_model_is_aligned_from_the_rows_that_predict():
    assert str(align(attention(cross=[CROSS]))) == "0-1 1-0"


def test_saved_arrays_load_without_pickle(tmp_path):
    attention(cross=[CROSS]).save(tmp_path / "a.npz")
    with np.load(tmp_path / "a.npz") as saved:
        assert saved["cross"][0, 0] == pytest.approx(np.array(CROSS))
        assert (tuple(saved["source_tokens"]), tuple(saved["target_tokens"])) == (SOURCE.pieces, TARGET.pieces)


@pytest.mark.parametrize("name", ["x.pdf", "x.PNG", "x.svg", "x.csv", "x.json"])
def test_saving_under_another_formats_name_is_refused(name, tmp_path):
    with pytest.raises(SettingError, match=r"End the name in \.npz"):
        Attention("example", SOURCE, None, {}).save(tmp_path / name)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["x.npz", "x", "x.attention", "step.12"])
def test_any_other_name_is_kept_as_it_is(name, tmp_path):
    Attention("example", SOURCE, None, {}).save(tmp_path / name)
    with np.load(tmp_path / name) as saved:
        assert tuple(saved["source_tokens"]) == SOURCE.pieces
