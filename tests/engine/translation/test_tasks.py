"""Summaries and prompts."""

from dataclasses import replace

import pytest
import torch
import transformers

import engine
from engine import BeamscopeError, SearchOptions, Translator
from tests.engine.causal_peers import write_causal
from tests.engine.comparing_tasks import PASSAGE, summary_differences
from tests.engine.models.test_against_transformers import write_t5
from tests.engine.peers import open_peer
from tests.engine.small_peers import write_bart


@pytest.fixture(scope="module")
def t5(t5_small):
    return Translator(t5_small, device="cpu", precision="float32")


@pytest.fixture(scope="module")
def t5_tokenizer(t5_small):
    return transformers.AutoTokenizer.from_pretrained(t5_small)


@pytest.fixture(scope="module")
def chat(tmp_path_factory):
    return Translator(write_causal(tmp_path_factory.mktemp("chat"), "llama"), device="cpu")


@pytest.fixture(scope="module")
def gpt2(tmp_path_factory):
    return Translator(write_causal(tmp_path_factory.mktemp("gpt2"), "gpt2"), device="cpu")


def read(translator, text):
    return translator.decoding.tokenizer.target.decode(translator.direction.encode_source(text).ids).text


def test_t5_small_summarises_a_whole_passage_as_transformers_does(t5_small):
    found = summary_differences(t5_small)
    assert found.are_small, found


@pytest.mark.parametrize(
    "settings",
    [
        {"num_beams": 3, "early_stopping": True, "length_penalty": 2.0, "min_length": 6, "no_repeat_ngram_size": 2},
        {"num_beams": 4, "length_penalty": 1.5, "no_repeat_ngram_size": 3},
        {"num_beams": 2, "early_stopping": "never", "min_new_tokens": 3},
        {"no_repeat_ngram_size": 1, "min_length": 4},
    ],
)
def test_a_models_own_settings_give_what_transformers_gives(settings, t5_tokenizer, tmp_path):
    peer = open_peer(write_t5(tmp_path, t5_tokenizer, feed_forward_proj="gated-gelu", tie_word_embeddings=False))
    with torch.no_grad():  # few tokens are likely, the end among them, so that every rule comes into play
        peer.lm_head.weight[1:9] *= 12
        peer.lm_head.weight[2] = peer.lm_head.weight[1] * 1.1
    peer.generation_config.update(max_length=14, **settings)
    peer.save_pretrained(tmp_path)
    texts = PASSAGE.split(". ")
    ours = Translator(tmp_path, task="free", device="cpu", precision="float32")
    for text, found in zip(texts, ours.translate_lines(texts), strict=True):
        expected = peer.generate(
            t5_tokenizer(text, return_tensors="pt").input_ids, suppress_tokens=list(ours.card.config.banned_ids)
        )
        assert list(found.sentences[0].candidates[0].tokens.ids) == expected[0, 1:].tolist()


def test_a_forced_first_token_is_scored_as_transformers_scores_it(tmp_path):
    peer = open_peer(write_bart(tmp_path))
    peer.generation_config.update(forced_bos_token_id=0, forced_eos_token_id=None, max_length=9, num_beams=3)
    peer.save_pretrained(tmp_path)
    ours = Translator(tmp_path, task="free", device="cpu", precision="float32")
    (sentence,) = ours.translate("A dog runs.").sentences
    best = sentence.candidates[0]
    settings = {"suppress_tokens": list(ours.card.config.banned_ids), "output_scores": True}
    expected = peer.generate(torch.tensor([sentence.source.ids]), **settings, return_dict_in_generate=True)
    assert list(best.tokens.ids) == expected.sequences[0, 1:].tolist()
    again = engine.inspect(ours, "A dog runs.", best.tokens).target
    assert [best.score, again.score] == pytest.approx([expected.sequences_scores.item()] * 2, abs=1e-4)
    assert best.log_prob == pytest.approx(again.log_prob, abs=1e-4)


def test_a_prefix_may_break_the_rules_and_the_rest_may_not(t5):
    summarising = t5.into(None, task="summarise")
    options = SearchOptions(beam=1, rules=replace(summarising.options.rules, max_length=20))
    found = summarising.translate(f"\n{PASSAGE} ", options, prefix="the old bridge the old bridge")
    assert [(each.source.text, each.start, each.checks) for each in found.sentences] == [(PASSAGE, 1, ())]
    ids = found.sentences[0].candidates[0].tokens.ids
    assert found.sentences[0].text.startswith("the old bridge the old bridge") and len(ids) == 20
    phrases = [ids[at : at + 3] for at in range(3, len(ids) - 2)]
    assert len(set(phrases)) == len(phrases)


def test_a_prompt_replaces_the_task_prefix_and_has_no_spans(t5, t5_tokenizer):
    asking = t5.into(None, prompt="question: Who {runs}? context: {text} Again: {text}")
    tokens = asking.direction.encode_source("A dog. It runs.")
    assert (asking.task, asking.raw, asking.options.beam) == ("free", True, 1)
    whole = "question: Who {runs}? context: A dog. It runs. Again: A dog. It runs."
    assert list(tokens.ids) == t5_tokenizer(whole).input_ids
    assert "".join(tokens.text[slice(*span)] for span in tokens.spans if span) == "Adog.Itruns."
    assert not tokens.unreadable
    assert t5.translate("A dog runs.").text == "Ein Hund läuft."


def test_translation_through_a_prompt_is_still_split_and_restored(t5):
    found = t5.into("fr", task="translate", prompt="translate English to French: {text}").translate("Hi. 🦊 Thank you.")
    assert found.to_json() == t5.into("fr").translate("Hi. 🦊 Thank you.").to_json()
    assert len(found.sentences) == 2


def test_a_passage_past_the_limit_is_refused_and_not_cut(t5):
    for text, size in (("word " * 600, "603"), ("word " * 1_000_000, "over 512")):
        with pytest.raises(BeamscopeError, match=f"has {size} tokens .* at most 512"):
            t5.into(None, task="summarise").translate(text)


def test_what_a_model_cannot_do_is_refused(tiny_model, chat, tmp_path):
    with pytest.raises(BeamscopeError, match="no way to summarise"):
        Translator(tiny_model, task="summarise").translate("Hi.")
    with pytest.raises(BeamscopeError, match=r"needs \{text\}"):
        Translator(tiny_model, prompt="Answer:")
    with pytest.raises(BeamscopeError, match="translate, summarise or free"):
        Translator(tiny_model, task="sing")
    with pytest.raises(BeamscopeError, match="`to=…`"):
        chat.into(None, task="translate").translate("Hi.")
    with pytest.raises(BeamscopeError, match="no language"):
        chat.into("Elvish")
    (tmp_path / "a.md").write_text("Hi.")
    with pytest.raises(BeamscopeError, match="can only be translated"):
        engine.translate_document(chat, tmp_path / "a.md", tmp_path / "b.md")


def test_a_decoder_only_model_continues_unless_it_is_given_a_language(chat, gpt2):
    assert (chat.task, read(chat, "Hi.")) == ("free", "user\nHi.\nassistant\n")
    assert (gpt2.task, read(gpt2, "Hi.")) == ("free", "Hi.")
    assert chat.into("Thai").task == "translate"
    assert "into Thai" in read(chat.into("Thai"), "Hi.")
    assert read(gpt2.into("de", source="fr"), "Salut.") == "French: Salut.\nGerman:"


def test_a_continuation_follows_a_space_and_an_answer_does_not(chat, gpt2):
    assert gpt2.decoding.tokenizer.target.decode(gpt2.prefix_ids("cat")).text == " cat"
    assert gpt2.decoding.tokenizer.target.decode(gpt2.prefix_ids(", cat")).text == ", cat"
    assert chat.decoding.tokenizer.target.decode(chat.prefix_ids("cat")).text == "cat"
    assert engine.inspect(chat, "Hi.", "cat").target.tokens.pieces[-1] == "<|end|>"


def test_without_a_chat_template_a_translation_ends_with_its_line(gpt2):
    line = gpt2.direction.tokenizer.target.encode(" Hallo\n").ids
    translated = gpt2.into("de", raw=True).translate("Hi.", prefix=line).sentences[0].candidates[0]
    assert (translated.tokens.ids, translated.text, translated.cut_off) == (line, "Hallo", False)
    assert len(gpt2.translate("Hi.", prefix=line).sentences[0].candidates[0].tokens) > len(line)


def test_a_chat_model_translates_with_a_glossary_a_memory_and_the_checks(chat):
    memory = engine.Memory()
    memory.add("A dog runs to me.", "Ein Hund rennt zu mir.", ("en", "de"))
    glossary = engine.Glossary([("dog", "Köter")], ("en", "de"))
    helped = chat.into("de", source="en", glossary=glossary, memory=memory)
    options = SearchOptions(beam=2, extra_length=0)
    known, new = helped.translate("A dog runs to me. A dog runs to www.example.com.", options).sentences
    assert known.exact_match and new.neighbours
    assert "Köter" in new.text and "www.example.com" in new.text
