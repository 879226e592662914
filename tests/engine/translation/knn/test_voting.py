import math

import pytest
import torch

from engine.translation.knn.voting import Rule, Voters, mix, poll
from engine.translation.knn_mt import corrections


def test_a_worked_example():
    """Three states vote, two of them for token 1. The other five only fill the seats."""
    keys = torch.tensor([[1.0, 0], [0, 1], [0, 1], *[[0, 0]] * 5])
    standing = torch.tensor([0, math.log(2), 0, *[-torch.inf] * 5])
    corrected = torch.tensor([0, 0, 1.0, *[0] * 5])  # it overruled token 0, which now has a half: 2 × √16 = 8
    voters = Voters(keys, torch.tensor([1, 1, 2, 0, 0, 0, 0, 0]), standing, torch.zeros(8, dtype=torch.long), corrected)
    log_probs = torch.tensor([[0.5, 0.25, 0.125, 0.125]]).log()
    # The strengths' exponentials are 6 × 0.25, 2 × 0.25 and 8 × 0.125. They add up to odds of 3 to 1.
    rule = Rule(cosine=math.log(6), likely_now=1, corrected=math.log(2), repeated=math.log(16), slope=1, offset=0)
    mix(log_probs, poll(voters, torch.tensor([[1.0, 0]]), log_probs, rule))
    assert log_probs.exp()[0].tolist() == pytest.approx([0.5 / 4, 2.25 / 4, 1.125 / 4, 0.125 / 4])


def test_the_places_that_overrule_the_model_share_one_corrections_weight():
    assert corrections(torch.tensor([0, 3.0, 1.0, 0.2])).tolist() == [0, 1, 1, 0]
    assert corrections(torch.tensor([2.0, 0, 1.0, 0])).tolist() == [0.5, 0, 0.5, 0]
    assert corrections(torch.zeros(2)).tolist() == [0, 0]
