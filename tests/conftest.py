"""Fixtures for every test."""

import os
from pathlib import Path

import pytest
import torch

from engine.store.locate import locate
from engine.system.errors import Unavailable
from tests.builders import transformer_config, write_random_model

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
os.environ["DICPATH"] = ""  # no check depends on which dictionaries this computer has
torch.set_num_threads(1)
# No result depends on whether there is a card: only the CUDA back end's tests see one, in a process of their own.
if os.environ.get("BEAMSCOPE_TEST_DEVICE") != "cuda":
    os.environ.setdefault("BEAMSCOPE_TEST_CARDS", os.environ.get("CUDA_VISIBLE_DEVICES", "0"))
    os.environ |= {"CUDA_VISIBLE_DEVICES": "-1", "TRITON_INTERPRET": "1"}


def pytest_make_parametrize_id(val, argname):
    """Packed files hold the time, and processes that share the tests must name them alike."""
    return argname if isinstance(val, bytes) else None


@pytest.fixture(autouse=True, scope="session")
def application(qapp):
    """Or the first figure would start a lesser one, in which no window can open."""


@pytest.fixture(autouse=True)
def beamscope_home(tmp_path_factory, monkeypatch):
    """No test reads or writes the user's own settings and runs."""
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("BEAMSCOPE_HOME", str(home))
    return home


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the folder shared/data beside the checkout")
    return folder


@pytest.fixture(scope="session")
def from_hub():
    """Fetches a hub model and returns its name, or skips the test."""

    def fetch(name):
        try:
            locate(name)
        except Unavailable as error:
            pytest.skip(f"can't fetch {name}: {error}")
        return name

    return fetch


@pytest.fixture(scope="session")
def t5_small(from_hub):
    return from_hub("google-t5/t5-small")


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """The folder of a random English-German Transformer: 2 + 2 layers of 4 heads. Don't change it."""
    return write_random_model(tmp_path_factory.mktemp("models") / "tiny", transformer_config())
