"""Machines with NVIDIA cards are stood in for by what torch would say of them."""

import shutil

import pytest
import torch

from engine import Translator
from engine.system import hardware
from engine.system.errors import SettingError
from engine.system.hardware import choose_device, cuda_problem

CUDA_13 = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120", "compute_120"]
CUDA_12 = ["sm_50", "sm_60", "sm_70", "sm_75", "sm_80", "sm_86", "sm_90a"]


@pytest.fixture
def machine(monkeypatch):
    def stand_in(card, targets):
        """With no `targets`, torch was built without CUDA."""
        usable = bool(card and targets)
        monkeypatch.setattr(shutil, "which", lambda name: name if card and name == "nvidia-smi" else None)
        monkeypatch.setattr(torch.version, "cuda", "13.0" if targets else None)
        monkeypatch.setattr(torch.version, "hip", None)
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: usable)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: int(usable))
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: targets)
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda index: card)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda index: "Card 9")

    hardware._warn_once.cache_clear()
    return stand_in


@pytest.mark.parametrize(
    ("card", "targets", "cause"),
    [
        ((8, 6), [], "built without CUDA. Install a CUDA build"),
        ((6, 1), CUDA_13, "Card 9 is too old .* 6.1. Install a build for an older CUDA"),
        ((7, 0), CUDA_13, "too old"),
        ((12, 0), CUDA_12, "too new .* a newer CUDA"),
    ],
)
def test_a_card_that_torch_cannot_use_is_explained_once_and_the_cpu_goes_on(machine, caplog, card, targets, cause):
    machine(card, targets)
    assert [choose_device().type, choose_device().type] == ["cpu", "cpu"]
    assert caplog.messages == [f"{cuda_problem()} Going on with the CPU."]
    with pytest.raises(SettingError, match=cause):
        choose_device("cuda")


@pytest.mark.parametrize(
    ("card", "targets", "chosen"),
    [
        ((8, 9), CUDA_13, "cuda"),
        ((13, 0), CUDA_13, "cuda"),
        ((6, 1), CUDA_12, "cuda"),
        ((9, 0), CUDA_12, "cuda"),
        (None, CUDA_13, "cpu"),
        (None, [], "cpu"),
    ],
)
def test_nothing_is_said_or_switched_where_all_is_well(machine, caplog, card, targets, chosen):
    machine(card, targets)
    assert choose_device().type == chosen
    assert not caplog.messages
    assert torch.backends.cuda.cudnn_sdp_enabled()


def test_a_translator_tells_the_window_unless_the_cpu_was_asked_for(machine, tiny_model):
    machine((8, 6), [])
    assert "built without CUDA" in Translator(tiny_model).model.slowdown
    assert Translator(tiny_model, device="cpu").model.slowdown is None


@pytest.mark.parametrize("enabled", [False, True])
def test_cudnn_attention_is_off_inside_the_block_only(enabled):
    torch.backends.cuda.enable_cudnn_sdp(enabled)
    try:
        with pytest.raises(ZeroDivisionError), hardware.without_cudnn_attention():
            assert not torch.backends.cuda.cudnn_sdp_enabled()
            raise ZeroDivisionError
        assert torch.backends.cuda.cudnn_sdp_enabled() == enabled
    finally:
        torch.backends.cuda.enable_cudnn_sdp(True)
