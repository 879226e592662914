import random

import pytest
from babel.numbers import format_decimal

from engine.text.spans import Rewrite
from engine.translation.numbers.comparison import number_checks, number_edits

GERMAN = "en", "de"
FRENCH = "en", "fr"


def mended(source, written, languages=GERMAN):
    return Rewrite(written, number_edits(source, written, languages)).text


@pytest.mark.parametrize(
    ("source", "written", "languages", "right"),
    [
        ("It weighs 1,250 g.", "Es wiegt 1,250 g.", GERMAN, "Es wiegt 1.250 g."),
        ("It weighs 1,250 g.", "Es wiegt 1 250 g.", GERMAN, "Es wiegt 1.250 g."),
        ("It weighs 1,250 g.", "Il pèse 1 250 g.", FRENCH, "Il pèse 1 250 g."),
        ("It weighs 1,250 g.", "Il pèse 1,250 g.", FRENCH, "Il pèse 1\u202f250 g."),
        ("It is 2.5 m long.", "Es ist 25 m lang.", GERMAN, "Es ist 2,5 m lang."),
        ("Add 0.500 kg.", "Gib 0.500 kg zu.", GERMAN, "Gib 0,500 kg zu."),
        ("The price is €1,299.00.", "Der Preis ist € 1.299.00.", GERMAN, "Der Preis ist 1.299,00 €."),
        ("It costs £39.50.", "Il coûte 39,50 $.", FRENCH, "Il coûte 39,50 £."),
        ("It cost £3 million.", "Il a coûté 3 millions de dollars.", FRENCH, "Il a coûté 3 millions de £."),
        ("It cost $3 million.", "Es kostete 3 Millionen Dollar.", GERMAN, "Es kostete 3 Millionen Dollar."),
        ("From $5 to $6.50.", "Von $5 bis $6.50.", GERMAN, "Von 5 $ bis 6,50 $."),
        ("It weighs 5 pounds.", "Es wiegt 5 Pfund.", GERMAN, "Es wiegt 5 Pfund."),
        ("Get version 2.5.", "Hol Version 2,5.", GERMAN, "Hol Version 2.5."),
        ("It needs Python 3.11 now.", "Es braucht Python 3,11.", GERMAN, "Es braucht Python 3.11."),
        ("Use versions 2.7, 3.10 or 3.11.", "Nimm 2.7, 3,10 oder 3.11.", GERMAN, "Nimm 2.7, 3.10 oder 3.11."),
        ("See Eq. 4.1 and 4.2 for 1.5 kg.", "Siehe 4.1 und 4.2 für 1.5 kg.", GERMAN, "Siehe 4.1 und 4.2 für 1,5 kg."),
        ("It leaves at 10.30 today.", "Er fährt um 10.30 Uhr.", GERMAN, "Er fährt um 10.30 Uhr."),
        ("It costs $5-$10.", "Es kostet $5-$10.", GERMAN, "Es kostet $5-$10."),
        ("It costs 5 dollars.", "Es kostet 5 Euro.", GERMAN, "Es kostet 5 $."),
        ("See section 4.200.", "Siehe Abschnitt 4,200.", GERMAN, "Siehe Abschnitt 4.200."),
        ("Use 12.345-B or v1.2.", "Nimm 12,345-B oder v1,2.", GERMAN, "Nimm 12.345-B oder v1.2."),
        ("Ping 10.0.0.1.", "Pinge 10,0.0.1.", GERMAN, "Pinge 10.0.0.1."),
        ("Come on 12.03.2020 at 9.30 pm.", "Komm am 12.03.2020 um 21.30.", GERMAN, "Komm am 12.03.2020 um 21.30."),
        ("In 2013, 100 came.", "2013 100 kamen.", GERMAN, "2013 100 kamen."),
        ("The train leaves at 12:15 AM.", "Der Zug fährt um 12:15 Uhr.", GERMAN, "Der Zug fährt um 0:15 Uhr."),
        ("From 9 a.m. to 6:45 PM.", "De 9 h à 6 h 45.", FRENCH, "De 9 h à 18 h 45."),
        ("At 6:45 PM.", "Um 6:45 Uhr abends.", GERMAN, "Um 6:45 Uhr abends."),
        ("It is 2.5 billion.", "Es sind 2.5 Milliarden.", GERMAN, "Es sind 2,5 Milliarden."),
        ("Es wiegt 1.250,5 g.", "It weighs 1.250,5 g.", ("de", "en"), "It weighs 1,250.5 g."),
        ("It weighs 1,250 g.", "Mi pesa 1,250 g.", ("en", ""), "Mi pesa 1,250 g."),
    ],
)
def test_a_number_is_written_as_the_target_language_does(source, written, languages, right):
    assert mended(source, written, languages) == right
    assert number_checks(source, right, languages) == []


@pytest.mark.parametrize(
    ("source", "target", "languages"),
    [
        ("I have 3 cats.", "Ich habe drei Katzen.", GERMAN),
        ("I have three cats.", "Ich habe 3 Katzen.", GERMAN),
        ("I have twenty-five cats.", "Ich habe 25 Katzen.", GERMAN),
        ("Walk 5 km, or 3 miles.", "Geh 5 Kilometer oder 3 Meilen.", GERMAN),
        ("Come at 3:30 pm.", "Venez à 15 h 30.", FRENCH),
        ("Come at 10:00.", "Komm um 10 Uhr.", GERMAN),
        ("On March 3, 2013.", "Am 3.3.2013.", GERMAN),
        ("On 2020-03-12.", "Am 12.03.2020.", GERMAN),
        ("In the 1990s.", "Dans les années 90.", FRENCH),
        ("It is 2.5 billion.", "Es sind 2,5 Milliarden.", GERMAN),
        ("It is 39.50 here.", "Es ist hier 39.50.", GERMAN),
        ("It is -5 outside.", "Draußen sind minus 5.", GERMAN),
        ("Pages 3-5 and 1,2,3.", "Seiten 3 bis 5 und 1, 2, 3.", GERMAN),
        ("I have 25 cats.", "ฉันมีแมว ๒๕ ตัว", ("en", "th")),
    ],
)
def test_other_ways_to_write_the_same_raise_no_alarm(source, target, languages):
    assert number_checks(source, target, languages) == []


@pytest.mark.parametrize(
    ("source", "target", "marked", "says"),
    [
        ("It weighs 1,250 g.", "Es wiegt 1,250 g.", ("1,250", "1,250"), "another value"),
        ("It has 31 days.", "Es hat 13 Tage.", ("31", "13"), "has become"),
        ("It has 5 days.", "Es hat 5,7 Tage.", ("5", "5,7"), "has become"),
        ("It has 31 days.", "Es hat Tage.", ("31", None), "missing"),
        ("Take 22 and 22.", "Nimm 22.", ("22", None), "missing"),
        ("Take this.", "Nimm 22.", (None, "22"), "isn't in the source"),
        ("It costs £39.50.", "Es kostet 39,50 $.", ("£39.50", "39,50 $"), "another currency"),
        ("It costs £39.50.", "Es kostet 39,50.", ("£39.50", "39,50"), "lost its currency"),
        ("It is 2 billion.", "Es sind 2 Billionen.", ("2 billion", "2 Billionen"), "has become"),
        ("It is -5 outside.", "Draußen sind 5.", ("-5", "5"), "minus"),
        ("Get version 2.5.", "Hol Version 2,5.", ("2.5", "2,5"), "has become"),
        ("It has 5 parts.", "Es hat fünfhundert Teile.", ("5", "fünfhundert"), "has become"),
        ("It has 2 parts.", "Es hat zweiundzwanzig Teile.", ("2", "zweiundzwanzig"), "has become"),
        ("It costs 5 dollars.", "Es kostet 5 Euro.", ("5", "5 Euro"), "another currency"),
        ("Take 5 mg.", "Nimm 5 g.", ("5 mg", "5 g"), "has become"),
        ("It has 100 square feet.", "Es hat 100 qm.", ("100 square feet", "100 qm"), "has become"),
        ("Take one at 19:00.", "Nimm eins um 19:10.", ("19:00", "19:10"), "has become"),
        ("It is 1 km.", "Es ist ein Weg von 7 km.", ("1", "7"), "has become"),
        ("Come at 3:30.", "Komm um 3:40.", ("3:30", "3:40"), "has become"),
    ],
)
def test_a_changed_number_is_marked_on_both_sides(source, target, marked, says):
    (check,) = number_checks(source, target, GERMAN)
    spans = zip((source, target), (check.source_span, check.target_span), strict=True)
    assert tuple(span and text[slice(*span)] for text, span in spans) == marked
    assert check.kind == "number" and says in check.message


@pytest.mark.parametrize("language", ["de", "fr", "ro", "es", "ru", "zh"])
def test_any_copied_amount_ends_as_babel_writes_it(language):
    draw = random.Random(language)
    for _ in range(100):
        value = draw.randrange(10 ** draw.randrange(1, 10)) / 10 ** draw.randrange(4)
        english, right = (f"x {format_decimal(value, '#,##0.###', locale=each)} kg" for each in ("en", language))
        assert mended(english, english, ("en", language)) == right


@pytest.mark.parametrize(
    ("languages", "source", "right", "wrong"),
    [
        ("zh en", "40亿元", "4 billion yuan", "40 billion yuan"),
        ("en ja", "It cost £125m.", "1億2,500万ポンドだ。", "125万ポンドだ。"),
        ("en th", "About 3.5 billion people.", "ประมาณ 3,500 ล้านคน", "ประมาณ 3.5 ล้านคน"),
        ("en hi", "2 million people", "20 लाख लोग", "2 लाख लोग"),
        ("en zh", "5 to 10 million", "500万到1000万", "5万到1000万"),
        ("en zh", "350 people", "三百五十人", "三百六十人"),
        ("de en", "zweihundertfünfzig Leute", "250 people", "215 people"),
        ("en de", "Half a million came.", "500.000 kamen.", "50.000 kamen."),
        ("en de", "Take three pills.", "Nimm drei Pillen.", "Nimm vier Pillen."),
        ("en ru", "Take 5 pills.", "Примите пять таблеток.", "Примите шесть таблеток."),
        ("en de", "6:45 PM", "18:45 Uhr", "6:45 Uhr"),
        ("en de", "10 p.m.", "22.00 Uhr", "10 Uhr morgens"),
        ("en de", "Open 9 to 5.", "Von 9 bis 17 Uhr.", "Von 9 bis 18 Uhr."),
        ("de en", "um 14:30 Uhr", "at 2:30 p.m.", "at 2:30 a.m."),
        ("en zh", "at 3:30 pm", "下午3点半", "上午3点半"),
        ("en ja", "at 4.40 am", "午前4時40分に", "午後4時40分に"),
        ("de en", "15.9.2026", "15 September 2026", "15 October 2026"),
        ("en fr", "on 3 March", "le 3 mars", "le 3 mai"),
        ("en ja", "on May 3, 2018", "平成30年5月3日", "平成29年5月3日"),
        ("th en", "พ.ศ. 2530", "1987", "2530"),
        ("ar en", "٢٫٥", "2.5", "25"),
        ("en fr", "19th century", "XIXe siècle", "XVIIIe siècle"),
        ("en de", "CO2", "Kohlendioxid", "CO3"),
        ("en de", "24/7", "rund um die Uhr", "24/5"),
        ("en de", "Walk 2 to 5 miles.", "Geh 3,2 bis 8 Kilometer.", "Geh 3,2 bis 12 Kilometer."),
        ("en de", f"Key {10**40 + 1}", f"Code {10**40 + 1}", f"Code {10**40 + 2}"),
        ("en th", "20 feet", "20 ฟุต", "20 เมตร"),
    ],
)
def test_values_are_compared_and_not_spellings(languages, source, right, wrong):
    languages = tuple(languages.split())
    assert number_checks(source, right, languages) == []
    assert number_checks(source, wrong, languages)


@pytest.mark.parametrize("languages", [GERMAN, ("zh", "th"), ("ar", ""), ("", "ja")])
def test_any_mix_of_digits_and_marks_is_read(languages):
    draw = random.Random(0)
    pieces = [
        *"0123456789" * 2,
        *".,:/- \u00a0$万億点ล้าน٫²",
        " million",
        " pm",
        " Uhr",
        "two ",
        " and ",
        "XI",
        "9" * 26,
        "half ",
    ]
    for _ in range(400):
        source, target = ("".join(draw.choices(pieces, k=draw.randrange(14))) for _ in range(2))
        mended(source, target, languages)
        for check in number_checks(source, target, languages):
            spans = (check.source_span, source), (check.target_span, target)
            assert all(0 <= span[0] < span[1] <= len(text) for span, text in spans if span)
