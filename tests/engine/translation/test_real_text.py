"""Ordinary text through real models, and the result that its reader expects."""

import unicodedata

import pytest

from engine import Glossary, SearchOptions, Translator, align, inspect, trace_search
from engine.text.tokens import words_of

EVERY_CANDIDATE = SearchOptions(n_best=4)


@pytest.fixture(scope="module")
def t5(t5_small):
    return Translator(t5_small, device="cpu", precision="float32")


@pytest.fixture(scope="module")
def starter():
    return Translator(device="cpu", precision="float32")


@pytest.fixture(params=["t5", "starter"])
def model(request):
    return request.getfixturevalue(request.param)


def kinds(translation):
    return [check.kind for check in translation.checks()]


def sources(translation):
    return [sentence.source.text for sentence in translation.sentences]


@pytest.mark.parametrize(
    ("language", "text", "words"),
    [
        ("de", "Austria exports oil.", ["Österreich", "Öl"]),
        ("de", "Your changes were saved.", ["Änderungen"]),
        ("fr", "My sister has a heart.", ["sœur", "cœur"]),
        ("ro", "Countries meet.", ["Țările"]),
        ("ro", "The school is big.", ["Școala"]),
    ],
)
def test_letters_that_the_vocabulary_lacks_are_restored(t5, language, text, words):
    found = t5.into(language).translate(text, EVERY_CANDIDATE)
    assert all(word in found.text for word in words), found.text
    assert not any("⁇" in candidate.text for candidate in found.sentences[0].candidates)


@pytest.mark.parametrize("word", ["Țara", "Știu"])
def test_romanian_capitals_are_restored(t5, word):
    romanian = t5.into("ro")
    ids = romanian.decoding.tokenizer.encode_target(f"{word} este aici.").ids
    assert inspect(romanian, "It is here.", ids).target.text == f"{word} este aici."


def test_romanian_is_written_with_commas_throughout(t5):
    text = t5.into("ro").translate("School starts. In the end, the boss knows.").text
    assert "ș" in text and not set(text) & set("şţŞŢ")


@pytest.mark.parametrize(("text", "prefix"), [("Buy milk.", "🎉 Kauf"), ("Buy milk.", "🎉"), ("- Buy milk.", "- Kauf")])
def test_a_prefix_may_have_a_symbol_or_the_lines_mark(t5, text, prefix):
    found = t5.translate(text, prefix=prefix)
    assert found.text.startswith(prefix) and found.text.count(prefix[0]) == 1
    assert "Milch" in found.text and not found.checks()


def test_raw_is_the_model_alone(t5):
    found = t5.into("de", raw=True).translate("  - Austria exports oil.")
    assert found.text.count("⁇") == 2 and not found.text.startswith(" ") and not found.checks()
    assert (
        found.sentences[0].source.ids
        == t5.decoding.tokenizer.encode_source("- Austria exports oil.", t5.card.prompts["de"]).ids
    )


def test_a_typed_prefix_stays_as_typed(model):
    found = model.translate("Open the lid.", EVERY_CANDIDATE, prefix="Öffnen Sie")
    assert all(candidate.text.startswith("Öffnen Sie ") for candidate in found.sentences[0].candidates)


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("We won 🏆 and then we went home.", ["🏆"]),
        ("Mr Muñoz paid.", ["Muñoz"]),
        ("5 µm ± 2", ["5 µm ± 2"]),
        ("AquaPure™", ["™"]),
        ("The tank holds 10³ litres.", ["10³"]),
        ("The room has 25 m².", ["m²"]),
        ("The form is at https://example.org/en/contact now.", ["https://example.org/en/contact"]),
        ("Open https://example.org/Index.Html today.", ["https://example.org/Index.Html"]),
        ("Write to the_old_house@example.com.", ["the_old_house@example.com"]),
        (r"Copy /home/old/house.txt to C:\New Files\house.", ["/home/old/house.txt", r"C:\New Files\house"]),
        ("Run `make the house` first.", ["`make the house`"]),
        ("You have {count} new messages.", ["{count}"]),
        ("Dear $customer, your %1$s is ready.", ["$customer", "%1$s"]),
        ("Click the <b>green</b> button.", ["<b>", "</b>"]),
    ],
)
def test_what_must_not_change_comes_through_once_in_every_candidate(model, text, parts):
    (sentence,) = model.translate(text, EVERY_CANDIDATE).sentences
    for candidate in sentence.candidates:
        assert [candidate.text.count(part) for part in parts] == [1] * len(parts), candidate.text


def test_tags_go_around_their_words(t5):
    assert "<b>grüne" in t5.translate("Click the <b>green</b> button.").text
    assert "maison <i>rouge</i>" in t5.into("fr").translate("The <i>red</i> house is big.").text


@pytest.mark.parametrize(
    ("language", "text", "amount"),
    [
        ("de", "It weighs 1,250 g.", "1.250 g"),
        ("de", "The price is €1,299.00.", "1.299,00 €"),
        ("fr", "It costs £39.50.", "39,50 £"),
        ("de", "Install version 2.5 now.", "2.5"),
    ],
)
def test_a_number_keeps_its_value_and_currency(t5, language, text, amount):
    found = t5.into(language).translate(text)
    assert amount in found.text and not kinds(found)


@pytest.mark.parametrize("n_best", [1, 4])
def test_a_lost_number_gives_way_to_a_translation_that_keeps_it(starter, n_best):
    text = "It costs £39.50."
    assert "39" not in starter.into("de", raw=True).translate(text).text
    found = starter.translate(text, SearchOptions(n_best=n_best))
    (sentence,) = found.sentences
    assert "39,50 £" in found.text and found.text == sentence.candidates[sentence.chosen].text
    assert "choice" in kinds(found) and "number" not in kinds(found)
    scores = [candidate.score for candidate in sentence.candidates]
    assert len(scores) == n_best and scores == sorted(scores, reverse=True)


def test_each_number_is_kept_or_is_a_check(starter):
    source = "Take 48,213 of the 9,771.25 pieces at 10:47 or 3,118."
    found = starter.translate(source, SearchOptions(1))
    marked = " ".join(
        source[slice(*each.source_span)] for each in found.checks() if each.source_span and each.kind != "choice"
    )
    for typed, german in {"48,213": "48.213", "9,771.25": "9.771,25", "10:47": "10:47", "3,118": "3.118"}.items():
        assert german in found.text or typed in marked


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        ("The chil\u00addren are in the kit\u00adchen.", "The children are in the kitchen."),
        ("The cafe\u0301 is\u200b open.", "The café is open."),
    ],
)
def test_what_looks_the_same_is_translated_the_same(model, typed, clean):
    assert model.translate(typed).text == model.translate(clean).text


def test_capitals_are_translated_in_sentence_case(model):
    assert model.translate("DO NOT FEED THE ANIMALS").text == model.translate("Do not feed the animals").text.upper()


def test_a_phrase_in_capitals_keeps_its_meaning(t5):
    assert "NICHT" in t5.translate("Please DO NOT OPEN the lid while it runs.").text


@pytest.mark.parametrize(
    "text", ["2031", "---", "  * * *", "```\nthe house\n```", "Example Ltd\n12 Mill Lane\nLeeds LS1 4AB"]
)
def test_text_with_no_letters_code_and_postal_addresses_are_copied(starter, text):
    found = starter.translate(text)
    assert found.text == text and not found.checks()
    for sentence in found.sentences:
        (candidate,) = sentence.candidates
        assert (candidate.tokens.ids, candidate.score) == ((), 0)
    assert "\n".join(each.text for each in starter.translate_lines(text.split("\n"))) == text


@pytest.mark.parametrize("split", [True, False])
@pytest.mark.parametrize(
    "layout", ["- {}\n    - {}", "## {}", "> 1. {}\n\t{}", "{}\t{}\t42", "| {} | {} |", "\t{}\t\t{}\t", "- [x] {}"]
)
def test_layout_is_kept(model, layout, split):
    cells = "Buy milk", "The house is old."
    alone = [model.translate(cell).text for cell in cells]
    assert model.translate(layout.format(*cells), split=split).text == layout.format(*alone)


def test_wrapped_lines_are_joined_on_request(model):
    text = "# Lights\n\nPlease turn\noff the light before you leave."
    found = model.translate(text, unwrap=True)
    assert sources(found) == ["Lights", "Please turn\noff the light before you leave."]
    assert found.text == model.translate(text.replace("turn\n", "turn ")).text
    assert model.translate(text).text.count("\n") == 3


@pytest.mark.parametrize("marks", ['""', "()", "“”", "[]"])
def test_a_quoted_passage_is_translated_a_sentence_at_a_time(model, marks):
    passage = "The bus is late. I am cold. My phone is dead. Can you call a taxi? Thank you."
    assert model.translate(marks[0] + passage + marks[1]).text == marks[0] + model.translate(passage).text + marks[1]


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("He loves the '80s. The music was loud. His parents' house was small.", 3),
        ("Brandt et al. [7] built a small bridge.", 1),
        ("Ask the mgr. about the key.", 1),
        ("Open `a. B. c` now.", 1),
        ("Use max. 10 kg of salt. See para. 3.5 for details.", 2),
    ],
)
def test_sentences_are_counted_rightly(starter, text, count):
    assert len(starter.translate(text).sentences) == count


@pytest.mark.parametrize("layout", ["1. {} 2. {} 3. {}", "a. {} b. {} c. {}", "- {} - {} - {}"])
def test_an_inline_list_is_cut_before_each_item(starter, layout):
    items = "Open the lid", "Add water", "Close it"
    assert starter.translate(layout.format(*items)).text == layout.format(*(starter.translate(i).text for i in items))


def test_german_given_to_an_english_model_is_a_check(t5):
    assert kinds(t5.translate("Das Haus ist alt und wir gehen heute nach Hause.")) == ["untranslated"]


def test_an_omission_is_found_from_attention(t5):
    source = "The old man walked slowly to the station and bought a ticket for the evening train to Berlin."
    whole = "Der alte Mann ging langsam zum Bahnhof und kaufte eine Fahrkarte für den Abendzug nach Berlin."
    sound, (check,) = t5.check_pairs([(source, whole), (source, whole.replace(" und kaufte eine Fahrkarte", ""))])
    assert (sound, check.kind) == ((), "omission")
    assert "bought a ticket" in source[slice(*check.source_span)]


def test_hovering_links_what_was_typed_to_what_is_read(t5):
    source = "In <b>Austria</b>, write to me@example.org about the oil."
    attention = inspect(t5, source)
    found = align(attention, words_of)
    target = attention.target.text
    pairs = {(source[slice(*found.source_words[i])], target[slice(*found.target_words[j])]) for i, j in found.links}
    assert target == t5.translate(source).text
    assert {("Austria", "Österreich"), ("me@example.org", "me@example.org"), ("oil", "Öl")} <= pairs


def test_inspection_follows_a_second_try(starter):
    source = "You have {some} messages."
    (sentence,) = starter.translate(source).sentences
    assert sentence.source.model_text == "You have Tom messages."
    attention = inspect(starter, source, sentence.candidates[0].tokens.ids)
    assert attention.source == sentence.source and attention.target.text == sentence.text
    assert attention.target.log_prob == pytest.approx(sentence.candidates[0].log_prob, abs=1e-3)
    assert trace_search(starter, source).winner.ids == sentence.candidates[0].tokens.ids


@pytest.mark.parametrize("space", "\u00a0\u202f\u2009\u200a\u2003\u2007\u3000\u2800\x1f")
def test_any_space_is_read_as_a_plain_one(starter, space):
    assert starter.translate(f"Tom has a{space}dog.").text == "Tom hat einen Hund."
    for plain in ("It is 10 km long.", "DO NOT OPEN the door.", "Tom has {n} dogs."):
        found, expected = (starter.translate(text) for text in (plain.replace(" ", space), plain))
        assert found.sentences[0].source.ids == expected.sentences[0].source.ids
        assert (found.text, kinds(found), found.warnings()) == (expected.text, kinds(expected), [])


def test_a_no_break_space_within_code_comes_back(t5):
    assert "`a\u00a0b`" in t5.translate("Type\u00a0`a\u00a0b` here.").text


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        (unicodedata.normalize("NFD", "Zoë has a café."), "Zoë has a café."),
        ("\ufeffTom has\u2060 a d\u00adog.\u200e", "Tom has a dog."),
        ("Tom has a\u3164dog.", "Tom has a dog."),
        ("Tom\u200bhas a\u200bdog.", "Tom has a dog."),
        ("We need infor\u200bmation about any\u200bthing.", "We need information about anything."),
        ("Ｔｏｍ has ２ dogs.", "Tom has 2 dogs."),
        ("It is a well\u2011known song.", "It is a well-known song."),
        (
            "We still need a great deal more infor-\nmation about it.",
            "We still need a great deal more information about it.",
        ),
        ("We need more infor\u00ad mation.", "We need more information."),
    ],
)
def test_text_as_it_is_really_saved_is_read_as_clean_text(starter, typed, plain):
    found, expected = (starter.translate(text, unwrap=True) for text in (typed, plain))
    assert [each.source.ids for each in found.sentences] == [each.source.ids for each in expected.sentences]
    assert (found.text, found.warnings()) == (expected.text, expected.warnings())


@pytest.mark.parametrize("text", ["We like pre- and post-war art.", "He said- well, no.", "Use `in- put` here."])
def test_a_hyphen_that_is_meant_stays(t5, text):
    read = t5.direction.prepare(text)
    assert "- " in (read.tokens.model_text or text) + "".join(each.original for each in read.placeholders)


def test_a_persons_translation_is_read_composed(starter):
    source = starter.direction.prepare("We must go.")
    decomposed = unicodedata.normalize("NFD", "Wir müs\u00adsen\u00a0gehen.")
    tokens = starter.direction.encode_target(decomposed, source)
    assert tokens.ids == starter.direction.encode_target("Wir müssen gehen.", source).ids
    assert [decomposed[slice(*word.span)] for word in words_of(tokens)] == [*decomposed[:-1].split(), "."]


def test_a_lines_answer_does_not_depend_on_its_batch(shared_data):
    news = (shared_data / "wmt14" / "en-de.en").read_text("utf-8").splitlines()[:240:20]
    lines = [*news, "Press the <b>red</b> button 3 times.", "Tom has {n} dogs. It costs $5.", "Tom has a dog.", ""]
    translator = Translator(device="cpu", glossary=Glossary([("dog", "Köter")], ("en", "de")))
    together = [each.to_json() for each in translator.translate_lines(lines, EVERY_CANDIDATE)]
    for line, expected in zip(lines, together, strict=True):
        translator.model.clear()
        assert translator.translate(line, EVERY_CANDIDATE).to_json() == expected


@pytest.mark.parametrize(
    ("source", "read", "written"),
    [
        ("Tom has %d dogs.", "Tom has 27 dogs.", "Tom hat %d Hunde."),
        ("I have {numDogs} dogs", "I have 27 dogs", "Ich habe {numDogs} Hunde"),
        ("{0} dogs were here.", "27 dogs were here.", "{0} Hunde waren hier."),
        ("%(user)s is tired", "Tom is tired", "%(user)s ist müde"),
    ],
)
def test_a_variable_is_read_as_what_it_stands_for_and_no_full_stop_is_added(starter, source, read, written):
    (sentence,) = starter.translate(source).sentences
    assert (sentence.source.model_text, sentence.text) == (read, written)


def test_a_time_keeps_its_half_of_the_day(t5):
    assert "0:15 Uhr" in t5.translate("The train leaves at 12:15 AM.").text


def test_a_candidate_that_keeps_the_negation_is_preferred(starter):
    (sentence,) = starter.translate("The dog didn't cross the street because it was too tired.").sentences
    assert "nicht" in sentence.text and [check.kind for check in sentence.checks] == ["choice"]
