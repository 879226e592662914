from itertools import count

import pytest

from engine.corpora.toy_language import toy_pairs
from tests.engine.training.small_runs import small_run, write_corpus


@pytest.fixture(scope="session")
def toy_corpus(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("corpus") / "toy.tsv", toy_pairs(120))


@pytest.fixture
def new_run(tmp_path, toy_corpus):
    numbers = count()
    return lambda corpus=toy_corpus, **settings: small_run(tmp_path / f"run {next(numbers)} ü", corpus, **settings)
