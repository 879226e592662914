"""Finding terms on both sides, with no model."""

import subprocess
import sys

import pytest

from engine import BeamscopeError, Glossary
from engine import GlossaryEntry as Entry
from engine.translation.checking.text_checks import check_without_model


def found(terms, text, language="en"):
    glossary = Glossary([(term, "x") for term in terms], (language, ""))
    return [text[slice(*mark.source_span)] for mark in glossary.marks(text, "")]


def spotted(target, text, language):
    (mark,) = Glossary([("term", target)], ("en", language)).marks("A term.", text)
    return mark.target_span and text[slice(*mark.target_span)]


@pytest.mark.parametrize(
    ("terms", "text", "expected"),
    [
        (["nut"], "A minute of nutrition, a NUT, two Nuts and a nut's thread.", ["NUT", "Nuts", "nut"]),
        (["US"], "Tell us about the US.", ["US"]),
        (["Apple"], "An apple, Apple and APPLE.", ["Apple", "APPLE"]),
        (["hex", "hex nut", "nut"], "A hex nut, a hex-nut and a nut.", ["hex nut", "hex-nut", "nut"]),
        (["red wine", "wine glass rack"], "A red wine glass rack.", ["wine glass rack"]),
        (
            ["battery", "box", "knife", "child"],
            "Batteries, boxes, knives, children",
            ["Batteries", "boxes", "knives", "children"],
        ),
        (
            ["analysis", "index", "way of life"],
            "Analyses, indices, ways of life",
            ["Analyses", "indices", "ways of life"],
        ),
        (["rat", "plan", "new", "it", "don", "pas"], "Its rates, planes and news don't pass.", []),
        (["mail", "email"], "An e-mail.", ["e-mail"]),
        (["C++", "C"], "In C++ or C.", ["C++", "C"]),
        (["nut"], "See https://nut.example/nut, {nut}, `nut` or nut_size.", []),
        (["hex nut"], "A <b>hex</b> nut.", ["hex</b> nut"]),
        (["café", "user's guide"], "Cafe\u0301 and user’s\u00a0guide", ["Cafe\u0301", "user’s\u00a0guide"]),
        (["washer"], "😀 A wash\u00ader.", ["wash\u00ader"]),
        (["螺母", "六角螺母"], "请拧紧六角螺母和螺母。", ["六角螺母", "螺母"]),
        (["น็อต"], "ขันน็อตให้แน่น", ["น็อต"]),
        (["GPU"], "这个GPU很快", ["GPU"]),
    ],
)
def test_source_terms_are_whole_words_and_the_longest_comes_first(terms, text, expected):
    assert found(terms, text) == expected


def test_plurals_follow_the_source_language():
    assert found(["Haus", "Schraube", "Vogel"], "Häuser, Schrauben, Vögel", "de") == ["Häuser", "Schrauben", "Vögel"]
    assert found(["cheval", "pomme de terre"], "Chevaux et pommes de terre", "fr") == ["Chevaux", "pommes de terre"]


def test_the_entry_that_is_spelled_most_like_the_text_holds():
    glossary = Glossary([("apple", "Apfel"), Entry("Apple", kind="keep"), ("glass", "Glas"), ("glasses", "Brille")])
    marks = glossary.marks("An apple, Apple, glasses.", "")
    assert [[entry.wording for entry in mark.entries] for mark in marks] == [["Apfel"], ["Apple"], ["Brille"]]


@pytest.mark.parametrize(
    ("language", "target", "text", "expected"),
    [
        ("de", "Mutter", "Mit den Muttern.", "Muttern"),
        ("de", "Mutter", "Die Sechskantmutter.", "Sechskantmutter"),
        ("de", "Haus", "In den Häusern.", "Häusern"),
        ("de", "Schule", "Auf dem Schulhof.", "Schulhof"),
        ("de", "Ort", "Am Wohnort.", "Wohnort"),
        ("de", "Ort", "Ein Wort, die Antwort, dort.", None),
        ("de", "Rest", "Im Restaurant.", None),
        ("de", "Kind", "In der Kindheit.", None),
        ("de", "Straße", "DIE STRASSE", "STRASSE"),
        ("de", "rote Karte", "Mit der roten Karte.", "roten Karte"),
        ("de", "mittleren Alters", "Das mittlere Alters.", None),
        ("de", "schützen", "Es ist geschützt.", "geschützt"),
        ("de", "sprechen", "Sie spricht.", "spricht"),
        ("de", "kaufen", "Wir verkaufen.", None),
        ("de", "stattfinden", "Es findet heute statt.", "findet"),
        ("de", "stattfinden", "Er findet es.", None),
        ("de", "IT", "Do it.", None),
        ("fr", "écrou", "Serrez l'écrou.", "écrou"),
        ("fr", "canal principal", "Les canaux principaux.", "canaux principaux"),
        ("fr", "utilisateur", "Son utilisation.", None),
        ("ro", "piuliță", "Strângeți piuliţele.", "piuliţele"),
        ("ru", "гайка", "Затяните гайку.", "гайку"),
        ("ar", "كتاب", "قرأت الكتاب", "الكتاب"),
        ("he", "ספר", "קראתי בספר", "בספר"),
        ("th", "ตา", "ทำงานตามปกติ", None),
        ("zh", "螺母", "拧紧螺母。", "螺母"),
    ],
)
def test_a_target_may_be_inflected_or_compounded(language, target, text, expected):
    assert spotted(target, text, language) == expected


def checks(glossary, source, target):
    return [(each.kind, each.source_span, each.target_span) for each in glossary.check(source, target, ("en", "de"))]


def test_either_of_two_targets_is_accepted():
    glossary = Glossary([("car", "Wagen"), ("car", "Fahrzeug")])
    assert checks(glossary, "A car.", "Ein Wagen.") == checks(glossary, "A car.", "Ein Fahrzeug.") == []
    assert glossary.check("A car.", "Ein Auto.")[0].message == "“car” should be “Wagen” or “Fahrzeug”."


def test_each_place_of_a_term_needs_its_own_target():
    glossary = Glossary([("nut", "Mutter"), ("lock", "Sicherung")])
    assert checks(glossary, "A nut and a nut.", "Eine Nuss und eine Mutter.") == [("term", (2, 5), None)]
    assert checks(glossary, "A lock nut.", "Eine Sicherungsmutter.") == []


def test_forbidden_words_are_found_in_any_form_but_not_within_a_wanted_term():
    glossary = Glossary([Entry(target="Mail", kind="avoid"), ("server", "Mail Server"), Entry("nut", "Nuss", "avoid")])
    assert checks(glossary, "Letters.", "Viele Mails.") == [("term", None, (6, 11))]
    assert checks(glossary, "A server.", "Ein Mail Server.") == []
    assert checks(glossary, "Two nuts.", "Zwei Nüsse.") == [("term", None, (5, 10))]
    assert checks(glossary, "A kernel.", "Eine Nuss.") == []


def test_what_is_never_translated_keeps_its_capitals_and_is_not_called_untranslated():
    glossary = Glossary([Entry("Save all open files", kind="keep")])
    text = "Save all open files"
    assert [check.kind for check in check_without_model(text, text, ("en", "de"))] == ["untranslated"]
    assert check_without_model(text, text, ("en", "de"), glossary) == ()
    assert checks(glossary, text, text.lower()) == [("term", (0, 19), None)]


def test_an_edit_gives_a_new_glossary_and_changes_only_the_constraints_that_it_concerns():
    nut = Entry("nut", "Mutter")
    first = Glossary([nut, ("bolt", "Bolzen")])
    second = first.changed(nut, Entry("nut", "Nuss"))
    assert [entry.target for entry in (*first, *second)] == ["Mutter", "Bolzen", "Nuss", "Bolzen"]
    assert first.constraints_for("A bolt.") == second.constraints_for("A bolt.") and first.constraints_for(
        "A nut."
    ) != second.constraints_for("A nut.")
    assert first.added(nut) == first and {first: 1}[Glossary(first.entries)] == 1
    assert len(first.removed(nut)) == 1


@pytest.mark.parametrize(
    "entry", [Entry("nut", kind="keep"), Entry(target="mutter", kind="avoid"), Entry("nut", "Mutter", "avoid")]
)
def test_an_entry_that_conflicts_is_refused(entry):
    with pytest.raises(BeamscopeError, match="conflict"):
        Glossary([("nut", "Mutter")]).added(entry)


@pytest.mark.parametrize(
    "fields", [("", "a"), ("a", " "), ("?", "a"), ("a" * 201, "a"), ("a", "b", "keep"), ("a", "b", "x")]
)
def test_an_entry_that_says_nothing_is_refused(fields):
    with pytest.raises(BeamscopeError):
        Entry(*fields)


def test_marking_needs_no_torch_and_importing_no_patterns():
    program = (
        "import sys; from engine import Glossary; assert not {'regex', 'pydantic', 'lxml'} & set(sys.modules);"
        "assert Glossary([('a', 'b')]).marks('a', 'b')[0].target_span; assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(
    ("languages", "entry", "text", "expected"),
    [
        ("en de", ("good", "einwandfrei"), "The goods were delivered.", []),
        ("en fr", ("custom", "personnalisé"), "It is held at customs.", []),
        ("en de", ("arm", "scharf"), "His arms hurt.", []),
        ("en de", ("delete", "löschen"), "It was deleted by deleting it.", ["deleted", "deleting"]),
        ("en de", ("file", "Datei"), "He filed the files.", ["files"]),
        ("en de", ("leaf", "Blatt"), "Green leaves and dongles.", ["leaves"]),
        ("de en", ("Vertrag", "contract"), "Die Laufzeit des Vertrages.", ["Vertrages"]),
        ("ru en", ("договор", "contract"), "Согласно договору.", ["договору"]),
        ("sv en", ("avtal", "contract"), "Läs avtalet.", ["avtalet"]),
        ("ar en", ("كتاب", "book"), "قرأت الكتاب وبالكتاب", ["الكتاب", "وبالكتاب"]),
        ("th en", ("ตา", "eye"), "😀 ทำงานตามปกติ", []),
        ("th en", ("ตา", "eye"), "😀 ล้างตาด้วยน้ำ", ["ตา"]),
        ("zh en", ("和服", "kimono"), "产品和服务", []),
    ],
)
def test_source_terms_match_by_lemma_and_by_word(languages, entry, text, expected):
    marks = Glossary([entry], tuple(languages.split())).marks(text, "")
    assert [text[slice(*mark.source_span)] for mark in marks] == expected


@pytest.mark.parametrize(
    ("entry", "right", "wrong"),
    [
        (Entry("stick", "USB-Stick"), "Die USB-Sticks.", "Der USB-Speicherstick."),
        (Entry(target="Passwort", kind="avoid"), "Die Kennwortprüfung.", "Die Passwortüberprüfung."),
        (Entry(target="Auto", kind="avoid"), "Die Autobahn.", "Die Autos."),
        (Entry("stick", "Neue Datei", "exact"), "Klicke auf Neue Datei.", "Unter der Neuen Datei."),
        (Entry("stick", "Ansicht", "exact"), "Im Menü Ansicht.", "Im Ansichtsmenü."),
    ],
)
def test_a_term_that_is_broken_up_hidden_or_inflected_against_its_rule_gets_a_check(entry, right, wrong):
    assert (len(checks(Glossary([entry]), "A stick.", right)), len(checks(Glossary([entry]), "A stick.", wrong))) == (
        0,
        1,
    )


@pytest.mark.parametrize("name", ["a.tbx", "a.csv", "a.glossary"])
def test_an_exact_entry_reads_back(name, tmp_path):
    glossary = Glossary([Entry("View", "Ansicht", "exact", "A menu")], ("en", "de"))
    glossary.save(tmp_path / name)
    assert Glossary.read(tmp_path / name) == glossary
