"""Preparing and restoring, with the test in the model's place."""

import pytest

from engine import Translator
from engine.store.card import ModelCard
from engine.tokenizers.sentence_piece import SentencePieceTokenizer
from engine.translation.direction import Direction
from engine.translation.postprocess.restore import finish
from engine.translation.preprocess.prepare import Variant
from engine.translation.tasks import TaskChoice
from tests.builders import transformer_config


def direction_of(tokenizer, source, target):
    card = ModelCard(name="any", config=transformer_config(), source_language=source, prompts={target: ""})
    return Direction(card, tokenizer, (source, target), False, TaskChoice())


@pytest.fixture(scope="module")
def direction(t5_small):
    return direction_of(Translator(t5_small, precision="float32").decoding.tokenizer, "en", "de")


def restored(direction, source, written, prefix=""):
    prepared = direction.prepare(source)
    ids = direction.tokenizer.encode_target(written).ids
    draft, losses = direction.restore(ids, prepared, direction.encode_prefix(prefix, prepared) if prefix else None)
    finish(draft, prepared, None)
    return draft.text, [source[slice(*span)] for span in losses], [note.kind for note in draft.notes]


@pytest.mark.parametrize(
    ("typed", "read"),
    [
        ("The house is old.", None),
        ("The chil\u00addren\u200b are \u200ehere\u2060.", "The children are here."),
        ("A cafe\u0301.", "A café."),
        ("Go to example.org or {place}.", "Go to X1 or X2."),
        ("Model X1 is in {place}.", "Model X1 is in X2."),
        ("{first} {last} wrote it.", "X1 wrote it."),
        ("One<br>two", "One X1 two"),
        ("Tom has<br>a dog.", "Tom has a dog."),
        ("red wine<br>white wine<br>water", "red wine X1 white wine X2 water"),
        ("Visit our site<br>www.example.com.", "Visit our site X1."),
        ("<1/> is here, so press <2/>", "X1 is here, so press X2"),
        ("<1/> It is here.<br/>", "It is here."),
        ("🎉 <p>We won! 👩‍👩‍👧</p>", "We won!"),
        ("Press 1️⃣ or 🇩🇪 now.", "Press X1 or X2 now."),
        ("Click the <b>green</b> **button**.", "Click the green button."),
        ("Mr Muñoz met Bjørn.", "Mr Munoz met X1."),
        ("AquaPure™ water¹ holds 10³ l per m².", "AquaPure water holds X1 l per X2."),
        ("It costs ¥500.", "It costs X1."),
        ("DO NOT OPEN THE MP3 AT {PLACE}, I SAID", "Do not open the MP3 at X1, I said"),
        ("Please DO NOT OPEN the NATO USB.", "Please do not open the NATO USB."),
        ("IT IS IN THE US, NOT THE EU.", "It is in the US, not the EU."),
        ("SET THE POWER TO 5 MW OR 20 mA", "Set the power to 5 MW or 20 mA"),
        ("USB", None),
        ('"The bus is late.', "The bus is late."),
        ("It ended.)", "It ended."),
        ('"Yes," he said (twice)', None),
    ],
)
def test_what_the_model_reads(direction, typed, read):
    tokens = direction.prepare(typed).tokens
    assert (tokens.text, tokens.model_text) == (typed, read)
    assert tokens.ids == direction.tokenizer.encode_source(read or typed).ids


def test_a_placeholders_tokens_cover_what_it_stands_for(direction):
    typed = "Go to example.org to\u00adday."
    spans = filter(None, direction.prepare(typed).tokens.spans)
    assert list(dict.fromkeys(filter(None, (typed[slice(*span)] for span in spans)))) == [
        "Go",
        "to",
        "example.org",
        "to\u00adday",
        ".",
    ]


@pytest.mark.parametrize("text", ["2031", "---", "5 µm ± 2", "🎉", "https://example.org", "{a} / {b}", "แมว"])
def test_text_with_no_letter_to_read_is_copied(direction, text):
    assert direction.prepare(text).is_copied


def test_a_second_reading_hides_a_number_behind_a_name(direction):
    assert direction.prepare("Tom has 31 {things}.", Variant("name", ((8, 10),))).tokens.model_text == "Tom has Boston."


def test_curly_quotes_become_straight_where_the_vocabulary_lacks_them(shared_data):
    folder = shared_data / "marian" / "opus-mt-en-mg"
    tokenizer = SentencePieceTokenizer(
        {name: (folder / name).read_bytes() for name in ("source.spm", "target.spm", "vocab.json")}
    )
    tokens = direction_of(tokenizer, "en", "mg").prepare("She didn’t say “yes”.").tokens
    assert tokens.ids == tokenizer.encode_source('She didn\'t say "yes".').ids
    assert "<unk>" not in tokens.pieces and not tokens.unreadable


def test_the_joiners_that_a_script_needs_stay(tmp_path):
    from engine.training.prepare import learn_vocabulary

    word = "می\u200cخواهم"
    direction = direction_of(learn_vocabulary([f"{word} ab"] * 9, 300), "fa", "en")
    assert direction.prepare(f"{word} a\u200cb").tokens.model_text == f"{word} ab"


@pytest.mark.parametrize(
    ("source", "written", "result"),
    [
        ("Ask {a} or {b}.", "Frag X2 oder x1.", ("Frag {b} oder {a}.", [], [])),
        ("Ask {a}.", "Frag X 1.", ("Frag {a}.", [], [])),
        ("One<br>two", "Eins X1 zwei", ("Eins<br>zwei", [], [])),
        ("Ask {a}.", "Frag X1 und X1.", ("Frag {a} und.", ["{a}"], ["protected"])),
        ("Ask {a}.", "Frag ihn.", ("Frag ihn {a}.", ["{a}"], ["protected"])),
        ("{a} left.", "Er ging.", ("{a} Er ging.", ["{a}"], ["protected"])),
        ("Mr Muñoz paid.", "Munozs Geld.", ("Muñozs Geld.", [], [])),
        ("Mr Muñoz paid.", "Herr Mond zahlte.", ("Herr Mond zahlte.", ["Muñoz"], [])),
        ("It is naïve.", "Es ist arglos.", ("Es ist arglos.", [], [])),
        ("GO TO THE STREET {now}", "Geh X1 zur Straße", ("GEH {now} ZUR STRASSE", [], [])),
        ("It costs ¥1,500.", "Es kostet X1.", ("Es kostet 1.500 ¥.", [], [])),
        ("Open v1.5.html in 1.5 s.", "Lies X1 in 1.5 s.", ("Lies v1.5.html in 1,5 s.", [], [])),
        ("It has 31 days.", "Es hat 13 Tage.", ("Es hat 13 Tage.", ["31"], [])),
        ("Oil is dear.", "Öl ist teuer.", ("Öl ist teuer.", [], [])),
        ("A big <b>dog</b>", "Ein großer Hund", ("Ein großer <b>Hund</b>", [], [])),
    ],
)
def test_what_the_reader_gets(direction, source, written, result):
    assert restored(direction, source, written) == result


def test_a_guessed_letter_is_a_check(direction):
    text, _, notes = restored(direction, "It is a thing.", "Es ist ein Äxqzvw.")
    assert "⁇" not in text and notes == ["letter"]


@pytest.mark.parametrize(
    ("source", "prefix", "written", "text"),
    [
        ("Open it.", "Öffnen Sie", "Öffnen Sie es.", "Öffnen Sie es."),
        ("Oil it.", "Äl  ñ", "Äl ñ es.", "Äl  ñ es."),
        ("Ask {a} now.", "Frag {a}", "Frag X1 jetzt.", "Frag {a} jetzt."),
        ("Add 1,250 g.", "Gib 1,250", "Gib 1,250 g zu.", "Gib 1,250 g zu."),
        ("STOP THE BUS", "Halte", "Halte den Bus", "Halte DEN BUS"),
        ("A <b>dog</b> runs", "Ein <b>Hund</b>", "Ein Hund rennt", "Ein <b>Hund</b> rennt"),
    ],
)
def test_a_typed_prefix_stays_as_typed(direction, source, prefix, written, text):
    assert restored(direction, source, written, prefix)[0] == text
