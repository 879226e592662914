import numpy as np
import pytest
from sacrebleu import corpus_bleu

from engine.evaluation.scores import bleu_of, sentence_counts
from engine.studies.bleu import Bootstrap
from engine.studies.intervals import Sums, beyond_chance, mean_of, share_of, student, student_p_value


def sums(v, w):
    return Sums(len(v), 0, w.sum(), w @ v, w @ w, w**2 @ v, w**2 @ v**2)


def test_the_textbook_values():
    table = {1: 12.706, 4: 2.776, 5: 2.571, 9: 2.262, 30: 2.042, 1000: 1.962}
    assert {freedom: student(freedom) for freedom in table} == pytest.approx(table, abs=1e-3)
    assert share_of(81, 263)[1:3] == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert share_of(0, 20)[1:3] == pytest.approx((0, 0.1611), abs=1e-4)


def test_one_sentence_has_no_interval():
    assert mean_of(sums(np.array([3.0]), np.ones(1))) == pytest.approx((3, np.nan, np.nan, 1), nan_ok=True)


def test_a_weighted_interval_holds_the_true_ratio_19_times_in_20():
    random = np.random.default_rng(0)
    held = []
    for _ in range(2000):
        weights = random.uniform(0, 2, 60)
        found = mean_of(sums((0.3 * weights + random.normal(0, 0.5, 60)) / weights, weights))
        held.append(found.low < 0.3 < found.high)
    assert np.mean(held) == pytest.approx(0.95, abs=0.015)


def test_the_streaming_bootstrap_is_the_ordinary_one():
    random = np.random.default_rng(0)
    references = [" ".join(map(str, random.integers(50, size=12))) for _ in range(80)]
    texts = [" ".join(word if random.random() < 0.8 else "x" for word in each.split()) for each in references]
    counts = sentence_counts(texts, references, "13a")
    bootstrap = Bootstrap(80, 1)
    for row in counts:
        bootstrap.add(row[None])
    found = bootstrap.estimate(bootstrap.scores(0))
    resampled = [bleu_of(counts[random.integers(80, size=80)]) for _ in range(3000)]
    assert found.mean == pytest.approx(corpus_bleu(texts, [references]).score)
    assert (found.low, found.high) == pytest.approx(np.quantile(resampled, [0.025, 0.975]), abs=0.6)
    assert found.high - found.low > 6


def test_among_many_heads_with_no_effect_hardly_any_is_marked():
    random = np.random.default_rng(0)

    def estimate(effect):
        v = random.normal(effect, 1, 20)
        return mean_of(Sums(20, 0, 20, v.sum(), 20, v.sum(), (v * v).sum()))

    grids = [{"real": estimate(2)} | {str(head): estimate(0) for head in range(143)} for _ in range(400)]
    marked = [beyond_chance(grid) for grid in grids]
    assert sum("real" in each for each in marked) > 0.99 * 400
    assert sum(len(each) > 1 for each in marked) < 0.08 * 400  # 5% are expected; uncorrected, nearly all


@pytest.mark.parametrize(("t", "freedom", "chance"), [(63.657, 1, 0.01), (5.959, 6, 0.001), (3.25, 9, 0.01)])
def test_p_values_are_those_of_the_printed_table(t, freedom, chance):
    assert student_p_value(t, freedom) == pytest.approx(chance, rel=1e-3)
