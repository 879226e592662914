import json

import pytest
import torch

from engine import CorpusSpec, Memory, RunConfig, Translator, create_run, fine_tuning, inspect, make_settings, train
from engine.corpora.toy_language import toy_pairs
from engine.models.weights import weights_of
from engine.store.folder import read_tensors
from engine.store.loading import load_model
from engine.system.errors import SettingError
from tests.engine.causal_peers import open_causal_peer, write_causal
from tests.engine.training.small_runs import assert_same_weights, events, stop_at

QUICK = {"steps": 4, "rate": 0.01, "lora_rank": 4, "batch_tokens": 512, "min_checkpoints": 1, "bleu_pairs": 2}


def lora_run(folder, corpus, base, languages=("en", "eo")):
    settings = make_settings("lora", QUICK, {"precision": "float32"})
    spec = CorpusSpec(files=(corpus,), languages=languages)
    return create_run(folder, RunConfig(corpus=spec, base_model=str(base), settings=settings, device="cpu"))


@pytest.mark.parametrize("family", ["llama", "gpt2"])
def test_the_result_opens_like_any_model_and_its_adapter_with_peft(tmp_path, toy_corpus, family):
    from peft import PeftModel

    base = write_causal(tmp_path / "base", family)
    run, broken = (lora_run(tmp_path / name, toy_corpus, base) for name in ("whole", "broken"))
    train(run.folder)
    train(broken.folder, stop_at(broken, 2))
    train(broken.folder)
    assert_same_weights(run, broken)
    checkpoint = run.best_checkpoint()
    assert checkpoint.validation.loss < events(run, "base")[0]["loss"] - 0.05

    before, after = (weights_of(load_model(each).network) for each in (base, checkpoint.folder))
    changed = {name for name in before if not before[name].half().float().equal(after[name])}
    assert changed == {name for name, weight in before.items() if weight.ndim == 2 and name.startswith("decoder.")}

    translator = Translator(run.folder, device="cpu", precision="float32", raw=True)
    assert (translator.task, translator.languages) == ("translate", ("en", "eo"))
    seen = [inspect(translator, *pair) for pair in run.validation_pairs()]
    log_probs = [p for each in seen for p in each.target.token_log_probs]
    assert -sum(log_probs) / len(log_probs) == pytest.approx(checkpoint.validation.loss, abs=5e-3)

    adapter = checkpoint.folder / "adapter"
    assert str(tmp_path) not in json.dumps(json.loads((adapter / "adapter_config.json").read_bytes()))
    assert len(read_tensors(adapter / "adapter_model.safetensors")) > 0
    prompt, target = seen[0].source.ids, seen[0].target.tokens.ids
    logits = (
        PeftModel.from_pretrained(open_causal_peer(base), adapter).eval()(torch.tensor([[*prompt, *target]])).logits[0]
    )
    expected = logits[len(prompt) - 1 : -1].log_softmax(1)[range(len(target)), target]
    assert list(seen[0].target.token_log_probs) == pytest.approx(expected.tolist(), abs=0.02)


def test_a_memory_fine_tunes_one_with_lora(tmp_path):
    memory = Memory()
    for source, target in toy_pairs(80):
        memory.add(source, target, ("en", "eo"))
    plan = fine_tuning(
        memory, ("en", "eo"), write_causal(tmp_path / "base", "llama"), tmp_path / "pairs", QUICK | {"steps": 1}
    )
    run = create_run(tmp_path / "run", plan.config)
    assert train(run.folder) and (run.best_checkpoint().folder / "adapter").is_dir()


def test_it_must_be_told_a_language_that_the_text_doesnt_show(tmp_path):
    (tmp_path / "a.tsv").write_text("cat\tkato\ndog\thundo\n")
    with pytest.raises(SettingError, match="languages="):
        lora_run(tmp_path / "run", tmp_path / "a.tsv", write_causal(tmp_path / "base", "llama"), None)
