import pytest
import torch

import engine
from engine.corpora.toy_language import toy_pairs
from engine.memory.store import Memory
from engine.system.errors import InputError
from engine.training.from_memory import fine_tuning
from tests.engine.training.small_runs import write_corpus

EN_DE = "en", "de"


def test_a_memory_becomes_a_run_and_a_test_set_that_it_never_sees(tmp_path, tiny_model):
    pairs = list(dict(toy_pairs(120)).items())
    variants = [(f"{source.upper()}!", target) for source, target in pairs]
    memory = Memory()
    memory.import_corpus(write_corpus(tmp_path / "old.tsv", pairs + variants), EN_DE)
    memory.add(f"<1>{pairs[0][0]}</1>", "<1>la miru</1>", EN_DE)

    plan = fine_tuning(memory, EN_DE, tiny_model, tmp_path / "corpora", {"steps": 2, "bleu_pairs": 1})
    train, test = (list(engine.read_pairs(spec)) for spec in (plan.config.corpus, plan.test))
    assert (plan.trained_pairs, plan.kept_back) == (len(train), len(test))
    assert len(test) == len(pairs) // 10
    trained, tested = ({source.lower().rstrip("!") for source, _ in part} for part in (train, test))
    assert not trained & tested
    assert trained | tested == set(dict(pairs))
    assert [target for source, target in train + test if source.lower().rstrip("!") == pairs[0][0]] == ["la miru"]

    run = engine.create_run(tmp_path / "run", plan.config)
    assert engine.train(run.folder)
    torch.set_flush_denormal(False)
    assert engine.Translator(run.folder).card.description == "Fine-tuned from tiny."


def test_a_small_memory_is_refused(tmp_path):
    with pytest.raises(InputError, match="at least 50"):
        fine_tuning(Memory(), EN_DE, "starter", tmp_path / "corpora")
