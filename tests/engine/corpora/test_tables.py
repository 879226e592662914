import csv
import io
import json
import random

import pytest

from engine.system.errors import Ambiguous, InputError
from engine.text.scripts import squeeze

PAIRS = [("Hello, you.", "Hallo, du."), ('"Stop; now', "Halt, jetzt"), ('Say "no".', "Sag nein; bitte.")]


def as_table(rows, name, separator):
    if not name.endswith(".csv"):
        return "".join(separator.join(row) + "\n" for row in rows)
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(rows)
    return text.getvalue()


FORMATS = [("a.tsv", "\t"), ("a.txt", "\t"), ("a", " ||| "), ("a.csv", ","), ("a.csv", ";"), ("a.csv", "\t")]
HEADERS = ["en,de", "Source,Target", "English,German", "en-US,de_DE", "text,translation", "en-US,en-GB"]
HEADERS += ["english_sentence,hindi_sentence", "English (UK),Deutsch", "English,Twi", "sentence1,sentence2"]
LAYOUTS = {
    "clean": PAIRS,
    **{header: [header.split(","), *PAIRS] for header in HEADERS},
    "title": [["My corpus"], *PAIRS],
    "padded title": [["My corpus", ""], ["", ""], *PAIRS],
    "titles and header": [["My corpus"], ["Exported", "today"], [], ["en", "de"], *PAIRS],
    "repeated header": [["en", "de"], PAIRS[0], ["en", "de"], *PAIRS[1:]],
    "empty rows": [[], PAIRS[0], ["", ""], [" "], *PAIRS[1:], []],
    "credit": [[*pair, f"CC-BY 2.0 by user {number}"] for number, pair in enumerate(PAIRS)],
    "category": [["news", *pair] for pair in PAIRS],
    "language codes": [["en", "de", *pair] for pair in PAIRS],
    "ids": [[str(number), source, f"s_{number}", target] for number, (source, target) in enumerate(PAIRS)],
    "unknown header over ids": [["", "a", "b"], *([str(number), *pair] for number, pair in enumerate(PAIRS))],
    "named columns": [["id", "target", "note", "source"], *(["x", b, a[:5], a] for a, b in PAIRS)],
    "empty columns": [["", *pair, ""] for pair in PAIRS],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_untidy_tables_give_the_clean_pairs(read, layout):
    for name, separator in FORMATS:
        assert read(name, as_table(LAYOUTS[layout], name, separator))[0] == PAIRS, (name, separator)


@pytest.mark.parametrize("seed", range(10))
def test_random_text_survives_every_format(read, seed):
    rng = random.Random(seed)
    pieces = ["cat", "ß", "แมว", "你好，", "🦊", '"', ", ", "; ", "'", " ", "\\", "\u2028", "<b>", "=1"]
    pairs = [["".join(rng.choices(pieces, k=rng.randint(1, 9))) + "x." for _ in "st"] for _ in range(40)]
    expected = [(squeeze(source), squeeze(target)) for source, target in pairs]
    for name, separator in FORMATS:
        assert read(name, as_table(pairs, name, separator))[0] == expected, (name, separator)
    records = [json.dumps({"en": source, "de": target}, ensure_ascii=seed < 5) for source, target in pairs]
    assert read("a.jsonl", "\n".join(records))[0] == expected


@pytest.mark.parametrize(
    "row",
    ["Hi.\tHallo!", "no\tno", "yes\tja", "English\tEnglisch", "source\tQuelle", "it is\tes ist", "1\t1"],
)
def test_a_first_pair_is_not_taken_for_a_header(read, row):
    assert read("a.tsv", f"{row}\ncat\tKatze\n")[0] == [tuple(row.split("\t")), ("cat", "Katze")]


def test_the_header_can_be_forced_either_way(read):
    assert read("a.tsv", "it\tes\ncat\tKatze\n", header=False)[0] == [("it", "es"), ("cat", "Katze")]
    pairs, report = read("a.tsv", "Title\nleft\tright\ncat\tKatze\n", header=True)
    assert (pairs, report.choices) == ([("cat", "Katze")], ["left", "right"])
    assert "title on line 1" in report.notes[0].text and "header=False" in report.notes[1].text


@pytest.mark.parametrize(
    "options", [{"columns": ("4", "2")}, {"columns": ("french", "EN")}, {"languages": ("fr", "en")}]
)
def test_columns_are_chosen_by_number_name_or_language(read, options):
    pairs, report = read("a.csv", "id,en,de,French\n1,cat,Katze,chat\n", **options)
    assert (pairs, report.languages) == ([("chat", "cat")], ("fr", "en"))
    assert report.choices == ["id", "en", "de", "French"]


def test_unknown_header_names_can_be_asked_for(read):
    assert read("a.csv", "left,right\ncat,Katze\n", columns=("right", "left"))[0] == [("Katze", "cat")]


def test_languages_only_label_a_table_without_a_header(read):
    pairs, report = read("a.tsv", "cat\tKatze\n", languages=("de", "en"))
    assert (pairs, report.languages) == ([("cat", "Katze")], ("de", "en"))


@pytest.mark.parametrize(
    "text",
    [
        "Yes, sir;Ja, Herr\nNo, sir;Nein, Herr\n",
        "sep=;\nYes, sir;Ja, Herr\nNo, sir;Nein, Herr\n",
        '"Yes,\r\nsir", "Ja, Herr"\n"No,\rsir", "Nein, Herr"\n',
    ],
)
def test_commas_in_prose_are_not_separators(read, text):
    assert read("a.csv", text)[0] == [("Yes, sir", "Ja, Herr"), ("No, sir", "Nein, Herr")]


def test_ragged_rows_are_dropped_unless_columns_are_given(read):
    text = "a\tb\nc\td\te\nf\ng\th\n"
    pairs, report = read("a.tsv", text)
    assert pairs == [("a", "b"), ("g", "h")]
    assert report.dropped == {"too many columns": 1, "too few columns": 1}
    assert "Line 2" in report.notes[0].text
    assert read("a.tsv", text, columns=("1", "2"))[0] == [("a", "b"), ("c", "d"), ("g", "h")]


SENTENCES = [("A cat sleeps.", "Eine Katze schläft."), ("We eat.", "Wir essen."), ("It rains.", "Es regnet.")]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("English,Translation,Source", "{0},{1},Tatoeba"),
        ("English,Translation,Source", "{0},{1},{3}"),
        ("Source,Translation,English", "Tatoeba,{1},{0}"),
        ("Ref,Source,German", "{2},{0},{1}"),
        ("Ref,German,Source", "Genesis 1:{2},{1},{0}"),
        ("English,German,Source,Reference", "{0},{1},{3},p{2}"),
        ("source,target,ts", "{0},{1},170000{2}"),
        ("id,translation,text", "{2},{1},{0}"),
        ("Translation,English", "{1},{0}"),
    ],
)
@pytest.mark.parametrize("languages", [None, ("en", "de")])
def test_a_name_doesnt_make_a_side_of_ids_or_credits(read, header, row, languages):
    origins = "Tatoeba", "News Crawl", "Europarl"
    rows = [row.format(*pair, number, origins[number]) for number, pair in enumerate(SENTENCES)]
    assert read("a.csv", "\n".join([header, *rows]), languages=languages)[0] == SENTENCES
    records = [json.dumps(dict(zip(header.split(","), each.split(","), strict=True))) for each in rows]
    assert read("a.jsonl", "\n".join(records), languages=languages)[0] == SENTENCES


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Text,Translation,Source", "{0},{1},Tatoeba"),
        ("Source,German,French", "{0},{1},Phrase numéro {2}."),
        ("Ref,Source", "{2},{0}"),
        ("id,German", "{2},{1}"),
        ("sentence,source", "{0},Tatoeba"),
    ],
)
def test_unclear_columns_are_listed_with_a_choice_for_each_reading(read, header, row):
    text = "\n".join([header, *(row.format(*pair, number) for number, pair in enumerate(SENTENCES))])
    with pytest.raises(Ambiguous, match="columns=") as refusal:
        read("a.csv", text)
    assert all(repr(name) in str(refusal.value) for name in header.split(","))
    readings = {tuple(read("a.csv", text, **choice)[0]) for choice in refusal.value.choices.values()}
    assert len(readings) == len(refusal.value.choices) >= 2


def test_one_named_language_must_agree_with_those_asked_for(read):
    assert read("a.csv", "English,Translation\ncat,Katze\n", languages=("de", "en"))[0] == [("Katze", "cat")]
    with pytest.raises(Ambiguous, match="languages=en,de"):
        read("a.csv", "Source,French\ncat,chat\n", languages=("en", "de"))


@pytest.mark.parametrize("row", [("Index", "Quelle"), ("Note", "Ziel"), ("source", "Quelle"), ("Source", "Ziel")])
@pytest.mark.parametrize("place", [2, 3, 9])
def test_a_later_row_of_terms_is_no_header(read, row, place):
    rows = [(f"nut {letter}", f"Mutter {letter}") for letter in "abcdefghijk"]
    rows.insert(place, row)
    for name, separator in FORMATS:
        assert read(name, as_table(rows, name, separator))[0] == rows


def test_a_header_below_full_rows_is_pointed_out(read):
    text = "Project\tManual\nAuthor\tSales\nGerman\tEnglish\nKatze\tcat\n"
    pairs, report = read("a.tsv", text)
    assert len(pairs) == 4 and "header=True" in report.notes[0].text
    assert read("a.tsv", text, header=True, languages=("en", "de"))[0] == [("cat", "Katze")]


@pytest.mark.parametrize("first", ["Index\tQuelle", "output\tAusgabe"])
def test_a_first_pair_never_reverses_a_corpus(read, first):
    with pytest.raises(Ambiguous, match="header=False"):
        read("a.tsv", f"{first}\ncat\tKatze\n")


@pytest.mark.parametrize("rows", [PAIRS[:2], PAIRS * 20_000])
def test_carriage_returns_end_rows(read, rows):
    for name, separator in FORMATS[0], FORMATS[3]:
        text = "\r".join(as_table(rows, name, separator).splitlines())
        assert read(name, text)[0] == rows


def test_excels_macintosh_csv_has_line_feeds_only_inside_cells(read):
    text = 'en,de\ra,b\r"two\nlines",c\rd,e'
    assert read("a.csv", text)[0] == [("a", "b"), ("two lines", "c"), ("d", "e")]


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("before", [0, 2, 300])
def test_a_cell_may_be_as_long_as_the_limit_and_a_longer_one_is_found(read, separator, before):
    rows = [("A cat.", "Eine Katze.")] * before
    longest = "a" * 131_072
    assert read("a.csv", as_table([*rows, (longest, "b")], "a.csv", separator))[0] == [*rows, (longest, "b")]
    with pytest.raises(InputError, match=f"line {before + 1} has a cell longer than the limit of 131,072"):
        read("a.csv", as_table([*rows, (longest + "a", "b")], "a.csv", separator))


@pytest.mark.parametrize(
    ("name", "text", "options", "message"),
    [
        ("a.tsv", "cat\tKatze\tchat\ndog\tHund\tchien\n", {}, "columns="),
        ("a.tsv", "1\tA cat.\n2\tA dog.\n3\tA cow.\n", {}, "columns="),
        ("a.tsv", "en\tde\tfr\ncat\tKatze\tchat\n", {}, "languages=en,de"),
        ("a.tsv", "en\tde\ncat\tKatze\n", {"languages": ("en", "th")}, "languages=en,th"),
        ("a.tsv", "cat\tKatze\n", {"columns": ("0", "1")}, "none is called '0'"),
        ("a.tsv", "cat\tKatze\n", {"columns": ("1", "3")}, "none is called '3'"),
        ("a.tsv", "cat\tKatze\n", {"columns": ("1", "1")}, "two different"),
        ("a.tsv", "cat;Katze\n", {}, r"rename it to \.csv"),
        ("a.csv", "cat\ndog\n", {}, "no row with both"),
        ("a.csv", 'cat,Katze\n"Stop,Halt\ndog,Hund\n', {}, "line 2 isn't valid CSV"),
        ("a.csv", '"Stop,Halt\nSay "no",Nein\n', {}, "line 1 isn't valid CSV"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_ambiguous_or_broken_tables_name_the_cause(read, name, text, options, message):
    with pytest.raises(InputError, match=message):
        read(name, text, **options)


@pytest.mark.parametrize("languages", [None, ("en", "de")])
@pytest.mark.parametrize("row", ["en\tde\t{}\t{}\n", "{}\t{}\ten\tde\n"])
def test_language_codes_in_every_row_are_no_header(read, row, languages):
    assert read("a.tsv", "".join(row.format(*pair) for pair in PAIRS), languages=languages)[0] == PAIRS
