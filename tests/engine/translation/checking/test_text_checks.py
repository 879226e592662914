import pytest

from engine.translation.checking.text_checks import check_without_model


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
