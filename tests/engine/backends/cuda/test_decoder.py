"""The Triton kernels' search beside the reference's, on tiny models of odd sizes."""

import math
import os
import random
import shutil
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from torch.utils._pytree import tree_leaves

from engine.backends.base import FastModel
from engine.backends.cuda.weights import in_int8, move_to_card
from engine.models.config import Head
from engine.models.weights import empty_model, restore_model, weights_of
from engine.search.beam import beam_search
from engine.search.decoder import open_decoder, search
from engine.search.inputs import Input
from engine.search.knn import Datastore, Whitening
from engine.search.options import Rules, SearchOptions
from engine.translation.translator import Translator
from tests import builders
from tests.builders import random_network

IDS = {"vocab_size": 150, "pad_id": 149, "start_id": 149, "banned_ids": (149,)}
SMALL = IDS | {"d_model": 14, "heads": 1, "d_ff": 11, "decoder_layers": 1}
TWO_SIDED = SMALL | {"encoder_layers": 1}
GROUPED = SMALL | {"heads": 2, "key_heads": 1, "d_head": 6, "decoder_layers": 2}
FAMILIES = {
    "marian": builders.transformer_config(**TWO_SIDED | {"heads": 2}, activation="swish", source_vocab_size=170),
    "t5": builders.t5_config(**TWO_SIDED | {"heads": 2}, d_head=5, gated=True, activation="gelu_new"),
    "mbart": builders.bart_config(**TWO_SIDED, variant="mBART", scale_embedding=True),
    "gpt2": builders.gpt2_config(**SMALL | {"heads": 2}),
    "qwen": builders.llama_config(**GROUPED, query_bias=True, norms_heads=True),
    "hunyuan": builders.hunyuan_config(**GROUPED | {"decoder_layers": 1}),
    "gemma3": builders.gemma3_config(**GROUPED),
}
PLAIN = builders.transformer_config(**TWO_SIDED, pre_norm=True)
PROMPTED = builders.llama_config(**GROUPED | {"heads": 1, "decoder_layers": 1})
SOURCES = [[5, 140, 31, 9, 0], [77, 0]]


def survivors(result):
    """Pruned nodes lie in the flat tail, where near ties fall either way. They are compared by their values."""
    return [(node.ids, node.fate) if node.fate != "pruned" else len(node.ids) for node in result.nodes]


def assert_same(found, expected):
    for one, other in zip(found, expected, strict=True):
        assert survivors(one) == survivors(other)
        assert [node.log_prob for node in one.nodes] == pytest.approx([node.log_prob for node in other.nodes], abs=0.02)
        for ours, theirs in zip(one.hypotheses + one.spares, other.hypotheses + other.spares, strict=True):
            assert (ours.ids, ours.cut_off) == (theirs.ids, theirs.cut_off)
            assert ours.token_log_probs == pytest.approx(theirs.token_log_probs, abs=0.01)
            assert (ours.log_prob, ours.score) == pytest.approx((theirs.log_prob, theirs.score), abs=0.02)


def check(model, inputs, options):
    found = search(model, inputs, options, trace=True)
    assert not model.overflows
    assert_same(found, search(model.network, inputs, options, trace=True))
    return found


@pytest.mark.parametrize("name", FAMILIES)
def test_each_family_finds_what_the_reference_does(on_kernels, name):
    check(on_kernels(random_network(FAMILIES[name])), SOURCES, SearchOptions(2, n_best=2, rules=Rules(max_length=4)))


def ending_often(config=PLAIN, seed=0):
    """Its end token, and token 3, are among the likeliest at most steps."""
    network = random_network(config, seed)
    network.output.bias[[0, 3]] += 2.5
    return network


def drawn_search(seed):
    """Sentences and options with every feature that is data."""
    draw = random.Random(seed)
    beam = (1, 2, 3, 5)[seed % 4]
    inputs = [Input((*draw.choices(range(1, 149), k=draw.randrange(4)), 0), (7, 7)[:count]) for count in (2, 1)]
    stop = ("exact", "full beam", "no gain")[seed % 3]
    rules = Rules(draw.choice([0, 4]), 5, draw.choice([0, 1, 2]), stop, seed % 2, draw.choice([(), (3,)]))
    off = frozenset(Head(kind, 0, 0) for kind in draw.sample(["encoder", "decoder", "cross"], seed % 2))
    options = SearchOptions(beam, draw.choice([0, 0.6, 2]), draw.choice(["gnmt", "power"]), draw.randint(1, beam))
    return inputs[: 1 if beam > 3 else 2], replace(options, rules=rules, heads_off=off)


@pytest.mark.parametrize("seed", range(int(os.environ.get("BEAMSCOPE_SEARCHES", 6))))
def test_any_width_prefixes_rules_end_tokens_and_heads_off(on_kernels, seed):
    check(on_kernels(ending_often(seed=seed)), *drawn_search(seed))


@pytest.mark.parametrize(
    "options",
    [
        SearchOptions(2, n_best=2, sample=True, temperature=0.8, top_k=20, top_p=0.9, seed=3, repetition_penalty=1.5),
        SearchOptions(2, repetition_penalty=3),
    ],
)
def test_sampling_and_the_repetition_penalty(on_kernels, options):
    inputs = [Input(SOURCES[0], (8,)), Input(SOURCES[1])]
    check(on_kernels(random_network(PROMPTED)), inputs, replace(options, rules=Rules(max_length=3)))


class OnlyEven:
    def restrict(self, log_probs, length):
        if length > 1:
            log_probs[:, 1::2] = -math.inf


def test_constraints_and_the_memorys_votes_stay_on_the_kernels(on_kernels):
    model = on_kernels(random_network(PLAIN))
    source, target = (torch.tensor([ids], device=model.device) for ids in (SOURCES[0], [21, 22, 23] * 3))
    states = model.features(source, model.decoder_inputs(target))[0]
    whitening = Whitening(torch.randn(50, 14, generator=torch.Generator().manual_seed(0)).to(model.device))
    zeros = states.new_zeros(9)
    fields = {"keys": whitening(states), "values": target[0], "weights": zeros + 8, "greedy_tokens": target[0] + 1}
    datastore = Datastore(whitening, **dict.fromkeys(Datastore._fields[1:], zeros) | fields | {"floors": zeros - 20})
    inputs = [Input(SOURCES[0], datastore=datastore), Input(SOURCES[1], (9,), (OnlyEven(),))]
    model.fallback = FastModel(model.network)  # which can't take a step
    learned, even = check(model, inputs, SearchOptions(2, rules=Rules(max_length=3)))
    assert learned.hypotheses[0].ids == (21, 22, 23)
    assert [token % 2 for token in even.hypotheses[0].ids] == [1, 0, 0]


def test_sentences_join_as_others_end_and_no_result_depends_on_another(on_kernels, monkeypatch):
    """The prompts start alike, so some of their keys are copied from another slot, or kept from the last sentence."""
    monkeypatch.setattr("engine.backends.cuda.decoder._MOST_ROWS", 2)
    monkeypatch.setattr("engine.backends.cuda.decoder._STEPS_BETWEEN_LOOKS", 1)
    network = random_network(PROMPTED)
    sources = [[4, 5, 6, 7], [4, 5, 8], [4], [4, 5, 9]]
    options = SearchOptions(1, extra_length=0)
    alone = [search(on_kernels(network), [each], options)[0] for each in sources]
    assert_same(alone, beam_search(network, sources, options))
    model = on_kernels(network)
    typed = []
    decoder = open_decoder(model, options, on_step=lambda: typed or typed.extend(search(model, sources[2:3], options)))
    decoder.admit([Input(each, id=number) for number, each in enumerate(sources[:3])])
    decoder.run()
    decoder.admit([Input(sources[3], id=3)])
    ended = {}
    while decoder.is_busy:
        decoder.run()
        ended |= decoder.collect()
    assert ended == dict(enumerate(alone)) and typed == alone[2:3]
    assert sorted(batch.size.slots for batch in model._idle) == [1, 2]  # the typed sentence's, and one for the rest


def test_a_long_prompt_is_read_in_several_passes_and_its_shared_start_once(on_kernels, monkeypatch):
    from engine.backends.cuda.batch import BatchShape, DeviceBatch

    monkeypatch.setattr(BatchShape, "prefill_rows", lambda *_: 32)
    model = on_kernels(random_network(builders.gemma3_config(**GROUPED | {"heads": 1}, windows=(34, 3))))
    read = []
    replay = DeviceBatch._replay
    monkeypatch.setattr(
        DeviceBatch,
        "_replay",
        lambda self, name, work: (
            name == 32 and read.append(int((self._prefill_rows[0] >= 0).sum())),
            replay(self, name, work),
        ),
    )
    start = list(range(1, 37))
    check(model, [[*start, 50, 51], [*start, 60, 61]], SearchOptions(1, rules=Rules(max_length=2)))
    assert read == [32, 4, 2]


def test_a_cancelled_search_leaves_nothing_behind(on_kernels):
    model = on_kernels(random_network(PLAIN))
    options = SearchOptions(1, rules=Rules(max_length=6))
    with closing(open_decoder(model, options)) as decoder:
        decoder.admit([Input([9, 0])])
        decoder.run()
    check(model, SOURCES[1:], replace(options, rules=Rules(max_length=2), heads_off=frozenset({Head("cross", 0, 0)})))
    assert len(model._idle) == 1


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("gain", "overflows"), [(5e4, 0), (5e7, 1)])
def test_an_overflow_is_noticed_and_the_sentence_is_decoded_in_float32(on_kernels, gain, overflows):
    """The first gain takes the hidden values past 65,504, which their scale absorbs."""
    network = random_network(PLAIN)
    layer = network.encoder[0]
    layer.feed_forward_norm.weight *= gain**0.5
    layer.feed_forward.up.weight *= gain**0.5
    hidden = []
    hook = layer.feed_forward.up.register_forward_hook(lambda *arguments: hidden.append(arguments[2].max()))
    options = SearchOptions(1, rules=Rules(max_length=2))
    expected = beam_search(network, SOURCES[:1], options)
    hook.remove()
    model = on_kernels(network)
    assert_same(search(model, SOURCES[:1], options), expected)
    assert hidden[0] > 65_504 and model.overflows == overflows


@pytest.mark.parametrize("most_slots", [1, 0])
def test_running_out_of_memory_shrinks_the_batch_and_loses_nothing(on_kernels, monkeypatch, most_slots):
    from engine.backends.cuda.batch import DeviceBatch

    run, sizes = DeviceBatch.run, []

    def short_of_memory(batch, steps):
        sizes.append(batch.size.slots)
        if batch.size.slots > most_slots:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        run(batch, steps)

    monkeypatch.setattr(DeviceBatch, "run", short_of_memory)
    model = on_kernels(random_network(PLAIN))
    check(model, [[8, 0], [9, 0]], SearchOptions(1, rules=Rules(max_length=1)))
    assert sizes[:2] == [2, 1] and model.slowdown is None


@pytest.mark.parametrize(("gigabytes", "slots"), [((2, 6), 8), ((5, 6), 16), ((70, 80), 256)])
def test_a_batch_takes_at_most_half_of_the_free_memory(device, monkeypatch, gigabytes, slots):
    from engine.backends.cuda import decoder
    from engine.backends.cuda.batch import BatchShape, Processing

    shape = {"vocab_size": 120_818, "d_model": 2048, "heads": 16, "key_heads": 4, "d_head": 128, "d_ff": 6144}
    network = empty_model(builders.llama_config(**shape, decoder_layers=32)).to("meta")
    monkeypatch.setattr(decoder, "memory_of", lambda _: [each * 2**30 for each in gigabytes])
    batch = decoder.TritonModel(network, network).lease(BatchShape(512, 4, 192, 192), Processing())
    held = tree_leaves([vars(batch), vars(batch._layers)])
    taken = sum(each.nbytes for each in held if isinstance(each, torch.Tensor) and each._base is None)
    assert batch.size.slots == slots and 0.8 < taken / batch.size.bytes(network) <= 1
    assert taken < gigabytes[0] * 2**29


def test_a_failing_kernel_is_said_once_and_the_reference_takes_over(on_kernels, monkeypatch, caplog):
    from engine.backends.cuda.batch import DeviceBatch

    def fail(_):
        raise RuntimeError("PTXAS error\nUnsupported .version 9.0")

    monkeypatch.setattr(DeviceBatch, "choose", fail)
    model = on_kernels(random_network(PLAIN), may_give_up=True)
    for _ in range(2):
        check(model, SOURCES[1:], SearchOptions(1, extra_length=2))
    assert "Update NVIDIA's driver" in model.slowdown and model.slowdown.endswith("Unsupported .version 9.0")
    assert [record.getMessage() for record in caplog.records] == [model.slowdown]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("fault", "said"), [(1, None), (-1, "off by up to"), (math.nan, "not numbers")])
def test_the_self_test_notices_wrong_kernels(on_kernels, fault, said):
    model = on_kernels(random_network(PLAIN), may_give_up=True)
    model._weights.linears[model.network.decoder[0].cross.out][0].mul_(fault)
    model.self_test(sentences=1, length=2)
    assert model.slowdown is None if said is None else said in model.slowdown


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_the_self_test_notices_a_fault_that_only_one_sentences_tiles_have(on_kernels, monkeypatch):
    from engine.backends.cuda.batch import DeviceBatch

    def spoilt(batch):
        if batch.size.slots == 1:
            batch._log_sums.fill_(math.nan)
        choose(batch)

    choose = DeviceBatch.choose
    monkeypatch.setattr(DeviceBatch, "choose", spoilt)
    model = on_kernels(random_network(PLAIN), may_give_up=True)
    model.self_test(sentences=2, length=1)
    assert "not numbers" in model.slowdown


@pytest.mark.parametrize("count", [1, 2])
def test_the_self_test_bears_one_sentence_that_magnifies_rounding(on_kernels, monkeypatch, count):
    model = on_kernels(random_network(PLAIN), may_give_up=True)
    forward, seen = model.network.forward, {}

    def magnifying(source, target):
        number = seen.setdefault(source.item(), len(seen))
        return forward(source, target) * (3 if number < count else 1)

    monkeypatch.setattr(model.network, "forward", magnifying)
    model.self_test(sentences=3, length=1)
    assert len(seen) == 3 and ("off by" in (model.slowdown or "")) == (count == 2)


def test_padding_within_a_source_keeps_its_position(on_kernels):
    check(on_kernels(random_network(PLAIN)), [[5, IDS["pad_id"], 31, 0]], SearchOptions(1, rules=Rules(max_length=2)))


def test_int8_leaves_the_network_as_it_is_and_stays_near_it(on_kernels, device):
    network = random_network(FAMILIES["hunyuan"])
    quantised = in_int8(network, device)
    assert network.device.type == "cpu" and not any(type(each) is torch.nn.Linear for each in quantised.modules())
    [found] = check(on_kernels(quantised), SOURCES[1:], SearchOptions(1, rules=Rules(max_length=2)))
    ids, log_probs = found.hypotheses[0].ids, found.hypotheses[0].token_log_probs
    exact = network(torch.tensor(SOURCES[1:]), torch.tensor([ids]))[0].log_softmax(1)
    assert log_probs == pytest.approx(exact[range(len(ids)), ids].tolist(), abs=0.1)


def test_weights_in_bfloat16_are_held_once(on_kernels, device, monkeypatch):
    monkeypatch.setattr("engine.models.weights._SLICE", 50)
    weights = {name: each.bfloat16() for name, each in weights_of(random_network(PROMPTED)).items()}
    network = move_to_card(restore_model(PROMPTED, weights, mapped=True), device)
    model = on_kernels(network)
    own = {each.data_ptr() for each in network.parameters()}
    assert {weight.data_ptr() for weight, _, _ in model._weights.linears.values()} <= own
    options = SearchOptions(1, rules=Rules(max_length=2))
    assert_same(search(model, SOURCES[1:], options), search(restore_model(PROMPTED, weights), SOURCES[1:], options))


def test_the_variable_puts_a_translator_on_the_kernels(on_kernels, device, tmp_path, monkeypatch):
    from engine.backends.cuda.decoder import TritonModel

    folder = builders.write_random_model(tmp_path / "tiny", builders.transformer_config(decoder_layers=1, heads=1))
    options = SearchOptions(1, rules=Rules(max_length=2))
    expected = Translator(folder, device="cpu", precision="float32", raw=True).translate("Hi", options).text
    monkeypatch.setenv("BEAMSCOPE_KERNELS", "triton")
    translator = Translator(folder, device=device.type, raw=True)
    assert isinstance(translator.decoding.fast, TritonModel) and translator.model.precision == "float16"
    assert translator.translate("Hi", options).text == expected and translator.model.slowdown is None


@pytest.mark.skipif(not (torch.version.cuda and shutil.which("nvidia-smi")), reason="needs an NVIDIA card")
def test_all_of_this_on_a_card():
    environment = {name: value for name, value in os.environ.items() if name != "TRITON_INTERPRET"}
    environment |= {"BEAMSCOPE_TEST_DEVICE": "cuda", "CUDA_VISIBLE_DEVICES": os.environ["BEAMSCOPE_TEST_CARDS"]}
    tests = [str(Path(__file__).with_name(name)) for name in ("test_decoder.py", "test_kernels.py")]
    command = [sys.executable, "-m", "pytest", "-q", *tests, "-k", "not on_a_card"]
    assert subprocess.run(command, env=environment, check=False).returncode == 0
