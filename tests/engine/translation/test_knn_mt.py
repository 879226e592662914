import math

import pytest
import torch

import engine
from engine.glossary.entries import GlossaryEntry
from engine.system.errors import Cancelled, SettingError
from engine.translation import pipeline
from tests.builders import (
    PAIRS,
    bart_config,
    llama_config,
    recurrent_config,
    t5_config,
    transformer_config,
    write_random_model,
)

EN_DE = "en", "de"
CORRECTION = "Tom bought a new car.", "Tom kaufte ein neues Fahrzeug."
NEXT = "Mary bought a red car."
SHORT = engine.SearchOptions(beam=2, extra_length=2)


@pytest.fixture(scope="module")
def starter():
    return engine.Translator()


@pytest.fixture
def memory():
    return engine.Memory()


@pytest.fixture
def translator(starter, memory):
    starter.model.clear()
    return starter.into(None, memory=memory)


@pytest.fixture
def decoded(monkeypatch):
    """The source ids of each search from now on."""
    sources = []
    search = pipeline.search_batches

    def watched(model, inputs, *rest):
        sources.extend(each.source for each in inputs)
        return search(model, inputs, *rest)

    monkeypatch.setattr(pipeline, "search_batches", watched)
    return sources


def scores(translations):
    return [(each.text, each.sentences[0].candidates[0].token_log_probs) for each in translations]


def test_a_correction_is_used_at_once_after_a_restart_and_until_it_is_deleted(starter, tmp_path):
    before = starter.translate(NEXT).text
    assert "Auto" in before
    restarted = starter.into(None, memory=engine.Memory(tmp_path / "a.db"))
    assert restarted.translate(NEXT).text == before
    with engine.Memory(tmp_path / "a.db") as other_window:
        entry = other_window.add(*CORRECTION, EN_DE)
        assert restarted.translate(NEXT).text == before.replace("Auto", "Fahrzeug")
        assert "Fahrzeug" in engine.Translator(memory=tmp_path / "a.db").translate(NEXT).text
        assert starter.translate(NEXT).text == before
        other_window.delete(entry)
    assert scores([restarted.translate(NEXT)]) == scores([starter.translate(NEXT)])


def test_learning_and_the_memory_can_each_be_switched_off(starter, translator, memory):
    memory.add(*CORRECTION, EN_DE)
    text = f"{CORRECTION[0]} {NEXT}"
    assert (
        translator.into(None, learning=False).translate(text).text == f"{CORRECTION[1]} {starter.translate(NEXT).text}"
    )
    assert translator.into(None, memory=engine.Memory()).translate(text).text == starter.translate(text).text
    assert "Fahrzeug" not in translator.into(None, raw=True).translate(text).text
    assert translator.translate(text).text.count("Fahrzeug") == 2


def test_an_exact_match_stands_as_it_is_and_says_so(translator, memory, decoded):
    entry = memory.add("Turn <1>it</1> 5 times.", "<1>Es</1> 6-mal\ndrehen!", EN_DE)
    found = translator.translate("- Turn <2>it</2> 5 times.")
    assert (found.text, decoded) == ("- <2>Es</2> 6-mal drehen!", [])
    assert [check.kind for check in found.checks()] == ["number"]
    (sentence,) = found.to_json()["sentences"]
    assert (sentence["start"], sentence["exact_match"]["id"]) == (2, entry.id)
    assert (sentence["candidates"][0]["tokens"], sentence["candidates"][0]["score"]) == ([], 0)
    assert translator.translate(NEXT).to_json()["sentences"][0]["exact_match"] is None


def test_a_prefix_overrules_a_match_and_code_is_never_matched(translator, memory):
    memory.add("We eat.", "Mahlzeit zusammen!", EN_DE)
    assert translator.translate("We eat.", prefix="Mahlzeit").text == "Mahlzeit zusammen!"
    assert translator.translate("We eat.", prefix="Heute").text.startswith("Heute")
    assert translator.translate("```\nWe eat.\n```").text == "```\nWe eat.\n```"


def test_an_entry_may_hold_a_whole_line_until_a_part_of_it_is_corrected(translator, memory):
    long = " ".join(["the dog runs and"] * 120) + " sleeps."
    memory.add(long, "Er rennt lange.", EN_DE)
    memory.add("1. Hello there.", "Erstens: Hallo.", EN_DE)
    memory.add("We eat. It is late.", "Spätes Mahl.", EN_DE)
    text = f"* We eat. It is late.\n1. Hello there.\nWe eat. {long}"
    lines = translator.translate(text).text.split("\n")
    assert lines[:2] == ["* Spätes Mahl.", "Erstens: Hallo."]
    assert lines[2].endswith(". Er rennt lange.")
    memory.add("It is late.", "Es ist schon Nacht.", EN_DE)
    assert translator.translate("We eat. It is late.").text.endswith(". Es ist schon Nacht.")


def test_a_change_decodes_only_the_sentences_whose_neighbours_changed(translator, memory, decoded):
    memory.add("We eat bread.", "Wir essen Brot.", EN_DE)
    text = f"We eat fish. {NEXT} It rains."
    translator.translate(text)
    decoded.clear()
    memory.add(*CORRECTION, EN_DE)
    assert decoded == [translator.translate(text).sentences[1].source.ids]


def test_tags_and_placeholders_are_not_learned_as_words(translator, memory):
    memory.add(
        "Tom bought a <1>new car</1> for {buyer}.", "Tom hat ein <1>neues Fahrzeug</1> für {buyer} gekauft.", EN_DE
    )
    text = translator.translate("Mary bought a red car for {name}.").text
    assert "Fahrzeug" in text and "{name}" in text
    assert "<" not in text and "buyer" not in text


def test_the_glossary_overrules_what_is_learned(translator, memory):
    memory.add(*CORRECTION, EN_DE)
    glossary = engine.Glossary([GlossaryEntry("car", "Auto")])
    assert "Auto" in translator.into(None, glossary=glossary).translate(NEXT).text


def test_a_sentence_does_not_depend_on_its_batch(translator, memory):
    for pair in PAIRS:
        memory.add(*pair, EN_DE)
    lines = ["A dog sleeps on the big chair by the window.", "The woman sings.", "Yes.", "Two men drive a red car."]
    together = scores(translator.translate_lines(lines))
    for line, expected in zip(lines, together, strict=True):
        translator.model.clear()
        assert scores([translator.translate(line)]) == [expected]


def test_why_names_the_voters_and_both_probabilities(starter, translator, memory):
    memory.add("Mary has a red hat.", "Maria hat einen roten Hut.", EN_DE)
    entry = memory.add(*CORRECTION, EN_DE)
    (sentence,) = translator.translate(NEXT).sentences
    (sway,) = (
        each for each in engine.memory_sways(translator, sentence) if sentence.text[slice(*each.span)] == "Fahrzeug"
    )
    assert [(vote.entry, entry.target[slice(*vote.span)]) for vote in sway.votes] == [(entry, "Fahrzeug")]
    assert sway.instead == "▁Auto"
    assert sway.with_memory == pytest.approx(dict(sentence.candidates[0].word_probabilities)[sway.span], rel=1e-3)
    alone = engine.inspect(starter, NEXT, sentence.candidates[0].tokens).target
    assert sway.without_memory == pytest.approx(dict(alone.word_probabilities)[sway.span], rel=0.05)
    assert engine.memory_sways(starter, starter.translate(NEXT).sentences[0]) == []
    assert engine.trace_search(translator, NEXT).winner.ids == sentence.candidates[0].tokens.ids


@pytest.mark.parametrize(
    "configs",
    [[t5_config], [bart_config], [llama_config], [recurrent_config], [transformer_config, recurrent_config]],
    ids=["t5", "bart", "llama", "recurrent", "both"],
)
def test_every_kind_of_model_learns_and_its_search_agrees_with_a_forced_pass(configs, memory, tmp_path):
    folders = [write_random_model(tmp_path / config.__name__, config()) for config in configs]
    memory.add("A dog runs.", "Ein Hund rennt.", EN_DE)
    translator = engine.Translator(folders, precision="float32", memory=memory)
    (sentence,) = translator.translate("A dog runs!", SHORT, prefix="Ein", check=False).sentences
    found = sentence.candidates[0]
    source = torch.tensor([sentence.source.ids])

    def log_probs(model, ids):
        target = torch.tensor([ids])
        return model.forward(source, target).log_softmax(-1).gather(2, target[..., None]).flatten().tolist()

    learned = translator.model_for(sentence.source)
    assert log_probs(learned, found.tokens.ids) == pytest.approx(found.token_log_probs, abs=1e-3)
    stored = translator.decoding.tokenizer.encode_target("Ein Hund rennt.").ids
    assert sum(log_probs(learned, stored)) > sum(log_probs(translator.decoding.fast, stored)) + math.log(100)


def test_learning_can_be_cancelled_at_any_point(translator, memory):
    memory.add(*CORRECTION, EN_DE)
    for allowed in range(5):
        reports = iter(range(allowed))

        def progress(*_, reports=reports):
            if next(reports, None) is None:
                raise Cancelled

        with pytest.raises(Cancelled):
            translator.translate(NEXT, progress=progress)
    assert "Fahrzeug" in translator.translate(NEXT).text


def test_evaluating_in_order_equals_confirming_one_by_one_and_stores_nothing(translator, memory):
    """An invisible mark leaves a source the same to the model. So it meets two memories in one batch."""
    memory.add("We eat.", "Wir speisen.", EN_DE)
    pairs = [
        (NEXT, "Maria kaufte ein rotes Fahrzeug."),
        ("Tom sold his car.", "Tom verkaufte sein Fahrzeug."),
        ("", ""),
        ("Mary bought a red car.\u200b", "Maria erwarb ein rotes Gefährt."),
        (NEXT, "Maria kaufte ein rotes Fahrzeug."),
    ]
    (system,) = engine.evaluate([translator], pairs, learn=True).systems
    assert (memory.count(EN_DE), system.exact_matches) == (1, 1)
    for (source, reference), text in zip(pairs, system.translations, strict=True):
        assert translator.translate(source, split=False).text == text
        if source:
            memory.add(source, reference, EN_DE)
    assert "Fahrzeug" not in system.translations[0] and "Fahrzeug" in system.translations[3]
    with pytest.raises(SettingError, match="learns nothing"):
        engine.evaluate([translator.into(None, raw=True)], pairs, learn=True)
