import math

import pytest
import torch

import engine
from engine.glossary.entries import GlossaryEntry
from engine.system.errors import Cancelled, SettingError
from engine.translation.knn_mt import Retrieved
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


@pytest.fixture(scope="module")
def t5(t5_small):
    return engine.Translator(t5_small, device="cpu")


@pytest.fixture
def memory():
    return engine.Memory()


@pytest.fixture
def translator(starter, memory):
    starter.model.clear()
    return starter.into(None, memory=memory)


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
    (influence,) = (
        each for each in engine.memory_sways(translator, sentence) if sentence.text[slice(*each.span)] == "Fahrzeug"
    )
    assert [(vote.entry, entry.target[slice(*vote.span)]) for vote in influence.votes] == [(entry, "Fahrzeug")]
    assert influence.instead == "▁Auto"
    assert influence.with_memory == pytest.approx(
        dict(sentence.candidates[0].word_probabilities)[influence.span], rel=1e-3
    )
    alone = engine.inspect(starter, NEXT, sentence.candidates[0].tokens).target
    assert influence.without_memory == pytest.approx(dict(alone.word_probabilities)[influence.span], rel=0.05)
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


@pytest.mark.parametrize(
    ("source", "target", "change", "own", "stored"),
    [
        (
            "Turn the handle to the left to lock the door.",
            "Drehen Sie den Griff nach links, um die Tür zu verriegeln.",
            ("left", "right"),
            "rechts",
            "links",
        ),
        (
            "The supplier is liable for damage caused during transport.",
            "Der Lieferant haftet für Transportschäden.",
            ("is", "is not"),
            "haftet nicht",
            "haftet für",
        ),
        (
            "Select this option to enable automatic updates.",
            "Wählen Sie diese Option, um automatische Updates zu aktivieren.",
            ("enable", "disable"),
            " deaktivieren",
            " aktivieren",
        ),
        (
            "Connect the USB stick to your computer.",
            "Schließen Sie den USB-Stick an Ihren Computer an.",
            ("computer", "laptop"),
            "Laptop",
            "Computer",
        ),
        (
            "I need to renew my subscription.",
            "Ich muss mein Abo verlängern.",
            ("renew", "cancel"),
            "stornieren",
            "verläng",
        ),
        ("Do not open the cover.", "Öffnen Sie die Abdeckung nicht.", ("Do not o", "O"), "Abdeckung", "nicht"),
        (
            "The buyer pays the seller.",
            "Der Käufer bezahlt den Verkäufer.",
            ("buyer pays the seller", "seller pays the buyer"),
            "Der Verkäufer bezahlt",
            "den Verkäufer",
        ),
        *(
            ("The company will close its plant.", target, ("close", "sell"), "Das Unternehmen wird", stored)
            for target, stored in [
                ("Acme wird sein Werk schließen.", "Acme"),
                ("Siemens wird sein Werk schließen.", "Siemens"),
                ("Das Unternehmen Bosch wird sein Werk schließen.", "Bosch"),
                ("Das Untrenehmen wird sein Werk schließen.", "Untre"),
                ("Das Unternehmen wird 2027 sein Werk schließen.", "20"),
            ]
        ),
    ],
)
def test_an_entry_gives_nothing_that_the_new_source_has_no_ground_for(t5, memory, source, target, change, own, stored):
    memory.add(source, target, EN_DE)
    found = t5.into("de", memory=memory).translate(source.replace(*change))
    assert own in found.text and stored not in found.text
    assert "memory" not in [check.kind for check in found.checks()]


def test_a_doubt_that_the_model_shares_is_marked_on_both_sides(t5, memory):
    """t5-small has "Anmelden" for "Logout" by itself."""
    target = "Klicken Sie mit der rechten Maustaste auf das Symbol und dann auf Anmelden."
    memory.add("Right-click the icon and click Login.", target, EN_DE)
    found = t5.into("de", memory=memory).translate("Right-click the icon and click Logout.")
    (check,) = (each for each in found.checks() if each.kind == "memory")
    assert (found.source[slice(*check.source_span)], found.text[slice(*check.target_span)].lower()) == (
        "Logout",
        "anmelden",
    )


def test_opposites_of_a_whole_memorys_sentences_keep_their_own_meaning(t5, shared_data):
    learning = t5.into("fr", memory=shared_data / "tmx" / "tico19.en-fr.tmx.gz")
    entries = sorted(learning.memory.entries(learning.languages), key=lambda entry: len(entry.source))
    for old, new, stored, own in [("negative", "positive", "négati", "positi"), ("higher", "lower", "plus élev", "")]:
        chosen = [e for e in entries if f" {old} " in e.source and new not in e.source and stored in e.target][:3]
        assert len(chosen) == 3
        for line in learning.translate_lines((each.source.replace(old, new) for each in chosen), split=False):
            assert own in line.text and stored not in line.text


def test_a_stored_word_is_never_broken_off(translator, memory):
    memory.add("They are looking into the problem.", "Sie suchen das Hindernis.", EN_DE)
    assert "dieses Hindernis " in translator.translate("I've never had this problem before.").text


def test_apostrophes_follow_the_document_and_not_the_memory(t5, memory):
    for pair in [("The water is cold.", "L’eau est froide."), ("The child is here.", "L’enfant est là.")]:
        memory.add(*pair, ("en", "fr"))
    learning = t5.into("fr", memory=memory)
    unrelated = "The school is near the water."

    def marks(lines, **more):
        return {mark for line in learning.translate_lines(lines, **more) for mark in line.text if mark in "'’"}

    assert marks([unrelated]) == {"'"}
    assert marks([unrelated, "The child is here."]) == marks(["It’s old.", unrelated], at_once=1) == {"’"}
    assert "O’Brien" in learning.translate("O’Brien isn't at the school's door.").text


@pytest.mark.parametrize(
    "config", [t5_config, llama_config, recurrent_config, lambda: recurrent_config(attention="none")]
)
def test_in_every_kind_of_model_a_word_that_differs_takes_votes_away(config, memory, tmp_path):
    entry = memory.add("A dog runs.", "Ein Hund rennt.", EN_DE)
    translator = engine.Translator(write_random_model(tmp_path / "m", config()), precision="float32", memory=memory)

    def voters(text):
        retrieved = Retrieved(translator.direction, translator.direction.prepare(text).tokens, (entry,))
        (datastore,) = translator.model.knn.datastores([retrieved], lambda: None)
        return len(datastore.values)

    assert voters("A cat runs.") < voters("Now a dog runs.")


def test_an_entry_does_not_end_a_sentence_that_goes_on(t5, memory):
    start = "Thank you for your application to the University of Awesome"
    memory.add(f"{start}.", "Vielen Dank für Ihre Bewerbung bei der Hochschule.", EN_DE)
    assert "Paris" in t5.into("de", memory=memory).translate(f"{start} and its new school in Paris.").text


@pytest.mark.parametrize(
    ("source", "wanted"),
    [
        ("Tom is well aware of what is going on at the office.", "im Kontor vor"),
        ("We have an office on each continent.", "jedem Kontinent"),
    ],
)
def test_a_word_that_the_model_does_not_know_costs_no_meaning(t5, memory, source, wanted):
    memory.add(
        "I'll be in my office if you need me.", "Ich werde in meinem Kontor sein, wenn Sie mich brauchen.", EN_DE
    )
    assert wanted in t5.into("de", memory=memory).translate(source).text


def test_a_correction_of_a_genitive_reaches_the_plain_word(translator, memory):
    memory.add("What's this dog's name?", "Wie heißt dieser Köter?", EN_DE)
    assert "Köter" in translator.translate("A dog is following us.").text
