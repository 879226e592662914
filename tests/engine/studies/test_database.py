import math

import pytest

from engine.studies.database import ModelTable, StudyDatabase
from engine.studies.study import LOG_P, Measure, Observation
from engine.system.errors import InputError


def test_a_reading_that_is_no_number_is_refused_and_leaves_the_mean_alone():
    table = ModelTable(StudyDatabase())
    measure = Measure("log P", LOG_P)
    table.record(0, {measure: Observation(-2.0)})
    with pytest.raises(InputError, match="not a number"):
        table.record(1, {measure: Observation(math.nan)})
    estimate = table.estimate(measure)
    assert (estimate.mean, estimate.sentences) == (-2.0, 1)
