import gc
import weakref
from types import SimpleNamespace

import pytest
import torch

from engine import Translator
from engine.backends.choice import device_for
from engine.service.open_models import OpenModels
from engine.service.requests import ModelChoice
from engine.store.capacity import Computer, Size, best_fit, need
from engine.store.loading import load_model
from engine.store.locate import describe
from engine.system.errors import ModelError
from engine.system.progress import quietly
from engine.system.runtime import Runtime

SEVEN_B = Size(15_000, 16)


@pytest.mark.parametrize(
    ("computer", "expected"),
    [
        (Computer(34_000, 8), (False, "auto")),
        (Computer(17_000, 8), (False, "int8")),
        (Computer(8_500, 8), None),
        (Computer(8_500, 8, 24_000), (True, "auto")),
        (Computer(8_500, 8, 12_000), (True, "int8")),
        (Computer(34_000, 8, 4_000), (False, "auto")),
    ],
)
def test_where_a_model_of_7b_fits(computer, expected):
    fit = best_fit(SEVEN_B, computer)
    assert (fit and fit[:2]) == expected


def test_the_need_follows_the_count_of_weights_and_not_their_file():
    assert need(SEVEN_B) == need(Size(30_000, 32))


def set_memory(monkeypatch, megabytes):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=megabytes * 1e6))


@pytest.fixture
def room_for_int8(tiny_model, monkeypatch):
    size = describe(str(tiny_model)).size
    set_memory(monkeypatch, (need(size) + need(size, "int8")) / 2 / 0.85)


def test_where_only_int8_fits_a_refusal_offers_it(tiny_model, room_for_int8):
    with pytest.raises(ModelError, match="With `precision=int8` it fits"):
        Translator(tiny_model, device="cpu")
    assert Translator(tiny_model, device="cpu", precision="int8").translate("Hi.").sentences


def test_where_only_int8_fits_the_window_takes_it(tiny_model, room_for_int8):
    Translator(tiny_model, device="cpu", precision="int8")  # the kernels are then compiled
    models = OpenModels(Runtime("cpu"))
    assert models.use(ModelChoice((str(tiny_model),)), quietly).model.precision == "int8"


def test_a_model_too_large_for_the_card_runs_on_the_cpu_and_says_so(tiny_model, monkeypatch, caplog):
    members = [load_model(tiny_model)]
    monkeypatch.setattr("engine.backends.choice.choose_device", lambda _: torch.device("cuda"))
    in_int8 = need(describe(str(tiny_model)).size, "int8", on_card=True)
    found = []
    for megabytes in (500, in_int8, 4000):
        monkeypatch.setattr("engine.system.hardware.card_megabytes", lambda _, megabytes=megabytes: megabytes)
        found.append(device_for(members, Runtime()))
    devices, (too_small, in_int8_only, enough) = zip(*found, strict=True)
    assert [each.type for each in devices] == ["cpu", "cpu", "cuda"] and enough is None
    assert too_small.endswith("too large for the GPU, so it runs on the CPU.") and "int8 it would fit" in in_int8_only
    assert caplog.messages == [too_small, in_int8_only]


def test_large_models_give_way_to_the_next_and_come_back(tiny_model):
    models = OpenModels(Runtime("cpu", precision="float32"))
    first, second = ModelChoice((str(tiny_model),)), ModelChoice(("starter",))
    kept = models.use(first, quietly).model
    models.use(second, quietly)
    assert models.use(first, quietly).model is kept
    models.computer = Computer(0.001, 2)
    models.close("starter")
    models.use(second, quietly)
    assert models.use(first, quietly).model is not kept


def test_a_closed_model_is_freed_at_once(tiny_model):
    """The window seldom collects, and a model's weights are too large to wait for that."""
    models = OpenModels(Runtime("cpu"))
    gc.disable()
    try:
        translator = models.use(ModelChoice((str(tiny_model),)), quietly)
        translator.translate("A dog <b>runs</b>.").checks()
        translator.why("A dog runs.", "Ein Hund.").lens()
        weight = weakref.ref(translator.decoding.exact.embedding.weight)
        del translator
        models.close(str(tiny_model))
        assert weight() is None
    finally:
        gc.enable()
