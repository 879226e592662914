import importlib
import os

import pytest
import torch

from tests.engine.training.small_runs import ROOT


@pytest.fixture
def gpu_check(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    threads = torch.get_num_threads()
    yield importlib.import_module("gpu_check")
    torch.set_num_threads(threads)  # a peer raises it, and later tests would crawl on a busy machine


def test_the_check_passes_on_the_cpu(gpu_check, capsys, tmp_path):
    (tmp_path / "en-de.en").write_text("A dog runs.\nTom has a cat.\n")
    gpu_check.main(["--device", "cpu", "--small", "--wmt14", str(tmp_path)])
    out = capsys.readouterr().out
    assert out.endswith("All checks passed.\n") and "FAILED" not in out
    assert out.count("target tokens a second") == 2
    assert out.count("times as fast as CTranslate2") == 6 and out.count("times as fast as transformers") == 2
    assert os.access(ROOT / "scripts" / "gpu-check", os.X_OK)


@pytest.mark.parametrize("fault", [0.1, torch.nan])
def test_the_check_fails_when_the_device_computes_something_else(gpu_check, monkeypatch, fault):
    def skewed(network, precision):
        network.output.bias.data[::2] += fault
        return network, precision, None

    monkeypatch.setattr(gpu_check, "accelerate", skewed)
    config = gpu_check.configs(small=True)["OPUS-MT"]
    findings = gpu_check.compare_search(*map(gpu_check.random_network, [config] * 2), "float32")
    assert not gpu_check.shown("skewed", gpu_check.checked(findings))


def test_without_a_gpu_it_says_so(gpu_check):
    with pytest.raises(SystemExit, match="No GPU"):
        gpu_check.main(["--device", "cuda:99"])
