import io
import sys
from dataclasses import dataclass

import pytest
import torch

from app.cli import main
from engine.corpora.toy_language import toy_pairs
from engine.training import process
from tests.engine.training.small_runs import QUICK, small_run, write_corpus


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    def refused(self, *named):
        """Asserts one message that holds all of `named`, and no result."""
        assert self.code != 0 and not self.out
        assert self.err.count("Error: ") == 1 and "Traceback" not in self.err
        assert all(str(each) in self.err for each in named), self.err


@pytest.fixture
def attempt(capsys, monkeypatch, tmp_path):
    """Calls `beamscope` in this process and an empty folder. An exception that would be a traceback fails the test."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "argv", ["beamscope", *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode() if type(stdin) is str else stdin)))
        capsys.readouterr()
        with pytest.raises(SystemExit) as leaving:
            main()
        (out, err) = capsys.readouterr()
        code = leaving.value.code
        return Outcome(1, out, f"{err}{code}\n") if isinstance(code, str) else Outcome(code or 0, out, err)

    yield call
    torch.set_flush_denormal(False)
    torch.set_num_threads(1)


@pytest.fixture
def beamscope(attempt):
    """The same, for a call that must succeed."""

    def call(*arguments, **options):
        outcome = attempt(*arguments, **options)
        assert outcome.code == 0, outcome.err
        return outcome

    return call


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("corpus") / "toy.tsv", toy_pairs(300))


@pytest.fixture
def train(beamscope, corpus):
    return lambda name, *arguments: beamscope("train", "-o", name, "--corpus", corpus, *QUICK, *arguments)


@pytest.fixture(scope="session")
def toy_run(tmp_path_factory, corpus):
    """Trained just enough to end its sentences, with four checkpoints. Don't change it."""
    settings = {"steps": 80, "checkpoint_steps": 20, "decoder_layers": 2, "vocab_size": 600, "dropout": 0}
    run = small_run(tmp_path_factory.mktemp("runs") / "toy", corpus, **settings, optimiser="muon", rate=0.03)
    process.train(run.folder)
    torch.set_flush_denormal(False)
    return run
