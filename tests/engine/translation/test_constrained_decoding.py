"""A glossary with real models, and with random ones of every family."""

import re

import pytest

from engine import BeamscopeError, Glossary, SearchOptions, Translator, inspect, trace_search
from engine import GlossaryEntry as Entry
from engine.translation import pipeline
from tests.builders import recurrent_config, t5_config, transformer_config, write_random_model

TERMS = Glossary(
    [
        ("nut", "Mutter"),
        ("dog", "Köter"),
        ("house", "Villa"),
        ("oil filter", "Ölsieb"),
        ("protect", "bewahren"),
        Entry("Save As", kind="keep"),
        Entry(target="Auto", kind="avoid"),
    ],
    ("en", "de"),
)


@pytest.fixture(scope="module")
def t5(t5_small):
    return Translator(t5_small, "de", device="cpu", precision="float32", glossary=TERMS)


@pytest.fixture(scope="module")
def starter():
    return Translator(device="cpu", precision="float32", glossary=TERMS)


@pytest.fixture(params=["t5", "starter"])
def model(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Two dogs run.", r"Zwei Köter \w+\."),
        ("The law protects children.", r"Das Gesetz bewahrt Kinder\."),
        ("THE DOG IS BIG.", r"DER KÖTER IST GROSS\."),
        ("Replace the <b>oil filter</b> every year.", r".* <b>Ölsieb</b> .*"),
        ("My mother lost the nut.", r"Meine Mutter .* Mutter\b.*"),
        ("The car is red, and the cars are fast.", r"(?!.*Auto).* ist rot, und .* sind schnell\."),
        ("Click Save As to keep the file.", r".* Save As\b.* Datei .*"),
    ],
)
def test_terms_stand_in_their_place_and_fit_the_sentence(model, text, expected):
    assert re.fullmatch(expected, model.translate(text).text)


def test_articles_and_plurals_fit_the_term(t5):
    assert "in der Villa" in t5.translate("He sleeps in the house.").text
    assert t5.translate("The nuts are in the box.").text.startswith("Die Muttern sind")
    french = t5.into("fr", glossary=Glossary([("nut", "écrou"), ("water", "boisson")]))
    assert "l'écrou" in french.translate("He lost the nut.").text
    assert "la boisson" in french.translate("He likes the water.").text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Tighten the nut.", "Ziehen Sie die Mutter fest."),
        ("The mechanic tightens the nut.", "Der Mechaniker zieht die Mutter fest."),
        ("You must tighten the nut.", "Sie müssen die Mutter festziehen."),
        ("Insert the filter.", "Setzen Sie den Filter ein."),
        ("It is easy to tighten the nut.", "Es ist einfach, die Mutter festzuziehen."),
        ("He forgot to turn off the light.", "Er hat vergessen, das Licht zu löschen."),
        ("Turn off the light.", "Löschen Sie das Licht."),
        ("She turns off the light.", "Sie löscht das Licht."),
        ("He lives in the US.", "Er lebt in den Vereinigten Staaten."),
    ],
)
def test_a_german_verb_splits_and_an_adjective_is_declined(t5, text, expected):
    terms = [("nut", "Mutter"), ("tighten", "festziehen"), ("insert", "einsetzen"), ("US", "Vereinigte Staaten")]
    assert t5.into("de", glossary=Glossary([*terms, ("turn off", "löschen")])).translate(text).text == expected


def test_every_candidate_has_the_term_and_they_stay_in_order(model):
    (sentence,) = model.translate("The dog is old.", SearchOptions(n_best=4)).sentences
    assert all("Köter" in each.text and "Hund" not in each.text for each in sentence.candidates)
    scores = [each.score for each in sentence.candidates]
    assert len(scores) == 4 and scores == sorted(scores, reverse=True)


def test_a_prefix_is_left_alone_and_its_term_is_not_tacked_on(model):
    found = model.translate("The dog sleeps in the house.", prefix="Der Hund")
    assert found.text.startswith("Der Hund") and "Köter" not in found.text and "Villa" in found.text
    assert [check.source_span for check in found.checks() if check.kind == "term"] == [(4, 7)]


def test_the_views_show_the_search_that_gave_the_translation(model):
    (sentence,) = model.translate("Two dogs run.").sentences
    assert sentence.prepared.constraint
    again = model.search(sentence.source, SearchOptions(), constraint=sentence.prepared.constraint)
    assert again.hypotheses[0].ids == sentence.candidates[0].tokens.ids
    assert trace_search(model, "Two dogs run.").winner.ids == again.hypotheses[0].ids
    assert inspect(model, "Two dogs run.").target.text == sentence.text


def test_a_change_decodes_only_the_sentences_that_it_concerns(starter, monkeypatch):
    text = "The cat sleeps. The dog is old. We sing."
    before = starter.translate(text)
    searched = []
    search = pipeline.search_batches

    def watched(model, inputs, *rest):
        searched.extend(starter.decoding.tokenizer.source.decode(each.source).text for each in inputs)
        return search(model, inputs, *rest)

    monkeypatch.setattr(pipeline, "search_batches", watched)
    changed = TERMS.added(Entry("cat", "Mieze"), Entry(target="Handy", kind="avoid"))
    after = starter.into("de", glossary=changed).translate(text)
    assert "Mieze" in after.sentences[0].text and after.sentences[1:] == before.sentences[1:]
    assert searched and all("sleeps" in source for source in searched)
    assert starter.translate(text) == before


def test_the_check_sees_a_term_that_translates_another_word(t5):
    source = "My mother lost the nut."
    wrong, right = t5.check_pairs(
        [(source, "Meine Mutter verlor die Nuss."), (source, "Meine Mama verlor die Mutter.")]
    )
    assert [(check.kind, check.source_span) for check in wrong] == [("term", (19, 22))] and not right


def test_a_glossary_is_for_its_own_languages_and_not_for_raw(t5):
    assert "chien" in t5.into("fr").translate("The dog is old.").text
    assert "Hund" in t5.into("de", raw=True).translate("The dog is old.").text
    assert "Hund" in t5.into("de", glossary=Glossary()).translate("The dog is old.").text
    with pytest.raises(BeamscopeError, match="English to German"):
        t5.into("fr", glossary=TERMS)


def test_a_file_is_read_with_a_warning_for_each_bad_row(starter, tmp_path):
    (tmp_path / "terms.tsv").write_text("cat\tMieze\ndog\t\n", encoding="utf-8")
    with pytest.warns(UserWarning, match="Line 2"):
        assert "Mieze" in starter.into("de", glossary=tmp_path / "terms.tsv").translate("The cat sleeps.").text


@pytest.mark.parametrize(
    "config", [transformer_config(), t5_config(), recurrent_config(), recurrent_config(attention="none")]
)
@pytest.mark.parametrize("beam", [1, 3])
def test_any_family_writes_the_term_or_says_that_it_is_missing(tmp_path, config, beam):
    glossary = Glossary([("cat", "Hund"), ("chair", "螺母"), Entry("red", kind="keep")])
    translator = Translator(write_random_model(tmp_path / "model", config), precision="float32", glossary=glossary)
    found = translator.translate("A cat sleeps on the red chair.", SearchOptions(beam=beam, extra_length=0))
    doubted = [found.source[slice(*check.source_span)] for check in found.checks() if check.kind == "term"]
    assert all(entry.wording in found.text or entry.source in doubted for entry in glossary)
    has_words = any(map(str.isalnum, found.text))  # a random model may write none, and a term needs one's place
    assert any(entry.wording in found.text for entry in glossary) == has_words


def test_a_label_keeps_its_exact_form_and_a_source_verb_is_found_in_any(t5):
    glossary = Glossary([Entry("new file", "Neue Datei", "exact"), ("delete", "entfernen")])
    using = t5.into("de", glossary=glossary)
    assert "Neue Datei " in using.translate("The name of the new file is short.").text
    assert using.translate("The folder was deleted.").text == "Der Ordner wurde entfernt."
