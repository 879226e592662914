from itertools import product

import pytest

from engine.files.text_files import read_lines
from engine.translation.checking import spelling
from engine.translation.checking.text_checks import check_without_model, with_consistency

FILES = "{n, plural, one {# file} other {# files}}"


def marked(source, target):
    return [
        (
            check.kind,
            check.source_span and source[slice(*check.source_span)],
            check.target_span and target[slice(*check.target_span)],
        )
        for check in check_without_model(source, target, ("en", "de"))
    ]


@pytest.mark.parametrize(
    ("source", "target", "found"),
    [
        ("See example.org/en/a now.", "Siehe example.org/de/a.", ("protected", "example.org/en/a", None)),
        ("Set max_size!", "Setze max_sizing!", ("protected", "max_size", None)),
        ("Hello {name}!", "Hallo {name} {name}!", ("protected", "{name}", "{name}")),
        ("Press <b>go</b>.", "Drücke <b>los.", ("protected", "</b>", None)),
        ("See https://a.org/en now.", "Siehe https://a.org/en/x.", ("protected", "https://a.org/en", None)),
        ("Go <b>here</b>.", "Geh </b>hier<b>.", ("protected", "<b>", "</b>")),
        ("Hello, friend!", "Hallo, {other}!", ("protected", None, "{other}")),
        ("Oil is dear.", "⁇ l ist teuer.", ("letter", None, "⁇")),
        ("Close The Door Of It", "Close The Door Of It", ("untranslated", *["Close The Door Of It"] * 2)),
        ("We won 🏆 today.", "Wir haben heute gewonnen.", ("protected", "🏆", None)),
        ("It is very old.", "Es ist sehr sehr sehr alt.", ("repetition", None, "sehr sehr sehr")),
        ("He went home.", "Er ging nach Hause nach Hause.", ("repetition", None, "nach Hause nach Hause")),
        ("A long bridge.", "Eine Brückeckeckecke.", ("repetition", None, "ckeckeckecke")),
        ("Das Haus ist alt.", "Das Haus ist alt.", ("untranslated", "Das Haus ist alt", "Das Haus ist alt")),
        ("แมวนอน", "แมวนอน", ("untranslated", "แมวนอน", "แมวนอน")),
        (
            "She told us on Monday that the rules of the game were new.",
            "Sie sagte uns am Montag, dass the rules of the game neu seien.",
            ("untranslated", "the rules of the game", "the rules of the game"),
        ),
        ("The bus is late and I am cold.", "Der Bus.", ("omission", "The bus is late and I am cold.", "Der Bus.")),
        ("The dog didn't cross the street.", "Der Hund überquerte die Straße.", ("negation", "didn't", None)),
        ("The dog crossed the street.", "Der Hund überquerte keine Straße.", ("negation", None, "keine")),
        (
            "He can't read or write, never.",
            "Er kann nicht lesen und schreiben.",
            ("negation", "can't read or write, never", None),
        ),
        ("Open the door.", "Öffne die die Tür.", ("repetition", None, "die die")),
        ("Open the door.", "Öffne  die Tür.", ("punctuation", None, "  ")),
        ("Open it (now).", "Öffne es (jetzt.", ("punctuation", None, "(")),
        ("Open the door.", "Öffne die Tür", ("punctuation", ".", "r")),
        ("Is it open?", "Ist es offen.", ("punctuation", "?", ".")),
        (f"Tom has {FILES}.", f"Tom hat {FILES}.", ("untranslated", FILES, FILES)),
        (f"Tom has {FILES}.", "Tom hat viele neue Dateien.", ("protected", FILES, None)),
        ("Hello.", "", ("omission", "Hello.", None)),
    ],
)
def test_a_fault_is_marked(source, target, found):
    assert marked(source, target) == [found]


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("", ""),
        ("Name", "Name"),
        ("Order #A-12/B has come.", "Bestellung #A-12/B ist da."),
        ("\x1b[1mError:\x1b[0m it is old.", "\x1b[1mFehler:\x1b[0m es ist alt."),
        (f"Tom has {FILES}.", "Tom hat {n, plural, one {# Datei} other {# Dateien}}."),
        ("It is 550e8400-e29b-41d4-a716-446655440000.", "Sie ist 550e8400-e29b-41d4-a716-446655440000."),
        ("That is not true.", "Das ist nicht wahr."),
        ("It won't start until May.", "Es beginnt erst im Mai."),
        ("The question that the men ask.", "Die Frage, auf die die Männer kommen."),
        ("It is not clear.", "Es ist unklar."),
        ("It is impossible.", "Es ist nicht möglich."),
        ("It is old, isn't it?", "Es ist alt, oder?"),
        ("He said: “Go.”", "Er sagte: „Geh“."),
        ("He lives in the U.S.", "Er lebt in den USA"),
        ("Pick one or two.", "Wähle a) eins oder b) zwei."),
        ("New York Times", "New York Times"),
        ("No, no, no.", "Nein, nein, nein."),
        ("The woman who has the key.", "Die Frau, die die Schlüssel hat."),
        ("Take 1 kg of rice or 2 kg.", "Nimm 1 kg Reis oder 2 kg Reis."),
        ("Open page2.html and %1$s.", "Öffne %1$s und page2.html."),
        ("Ask {name}.", "Frag {name}s Bruder."),
        ("The weather is very nice this afternoon.", "今天下午天气很好。"),
    ],
)
def test_a_sound_translation_is_left_alone(source, target):
    assert marked(source, target) == []


@pytest.mark.parametrize(
    ("language", "negated", "affirmed"),
    [
        ("ar", "هو ليس هنا.", "هو هنا."),
        ("da", "Han er ikke her.", "Han er her."),
        ("el", "Δεν είναι εδώ.", "Είναι εδώ."),
        ("es", "Él no está aquí.", "Él está aquí."),
        ("fi", "Hän ei ole täällä.", "Hän on täällä."),
        ("he", "הוא לא כאן.", "הוא כאן."),
        ("hi", "वह यहाँ नहीं है।", "वह यहाँ है।"),
        ("hu", "Ő nincs itt.", "Ő itt van."),
        ("id", "Dia tidak di sini.", "Dia di sini."),
        ("it", "Lui non è qui.", "Lui è qui."),
        ("ko", "그는 여기에 없다.", "그는 여기에 있다."),
        ("nl", "Hij is niet hier.", "Hij is hier."),
        ("no", "Han er ikke her.", "Han er her."),
        ("pl", "Nie ma go tutaj.", "On jest tutaj."),
        ("pt", "Ele não está aqui.", "Ele está aqui."),
        ("ro", "El nu este aici.", "El este aici."),
        ("sv", "Han är inte här.", "Han är här."),
        ("uk", "Він не тут.", "Він тут."),
        ("vi", "Anh ấy không ở đây.", "Anh ấy ở đây."),
        ("fr", "Il n'est pas ici.", "Il est ici."),
        ("ru", "Он не здесь.", "Он здесь."),
        ("ja", "彼はここにいません。", "彼はここにいます。"),
        ("zh", "他不在。", "他在。"),
        ("th", "เขาไม่อยู่ที่นี่", "เขาอยู่ที่นี่"),
    ],
)
def test_a_negation_is_lost_or_gained_in_either_direction(language, negated, affirmed):
    for english, other in product(("He isn't here.", "He is here."), (negated, affirmed)):
        expected = ["negation"] * (("n't" in english) != (other == negated))
        assert [check.kind for check in check_without_model(english, other, ("en", language))] == expected
        assert [check.kind for check in check_without_model(other, english, (language, "en"))] == expected


def test_one_source_in_two_ways_marks_the_later():
    pairs = [("Open.", "Öffnen."), ("Shut.", "Zu."), ("Open. ", "Offen."), ("Open.", "Öffnen."), ("", "")]
    assert [len(checks) for checks in with_consistency(pairs, [()] * 5)] == [0, 0, 1, 0, 0]


def test_spelling_goes_by_the_systems_dictionary_and_spares_names(tmp_path, monkeypatch, request):
    (tmp_path / "de_DE.aff").write_text("SET ISO8859-1\nSFX N Y 1\nSFX N 0 en .\n", encoding="latin-1")
    (tmp_path / "de_DE.dic").write_text("3\nTür/N\nsind\nneu\n", encoding="latin-1")
    monkeypatch.setenv("DICPATH", str(tmp_path))
    for cached in (spelling._dictionaries, spelling._is_right):
        cached.cache_clear()
        request.addfinalizer(cached.cache_clear)
    assert marked("Zork's doors are new.", "Zorks Türen sind neu.") == []
    assert marked("Doors are new.", "Türren sind neú.") == [("spelling", None, "Türren"), ("spelling", None, "neú")]


@pytest.mark.parametrize("language", ["de", "ja", "th", "zh"])
def test_professional_translations_seldom_get_a_check_of_numbers_or_negation(language, shared_data):
    sides = (list(read_lines(shared_data / "ntrex" / f"news.{each}.gz"))[:1000] for each in ("en", language))
    found = [check_without_model(*pair, ("en", language)) for pair in zip(*sides, strict=True)]
    assert sum(any(check.kind in ("number", "negation") for check in own) for own in found) <= 40
