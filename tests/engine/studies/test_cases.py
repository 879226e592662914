import json

import pytest

from engine import BeamscopeError, CorpusSpec
from engine.studies.cases import Case, CaseFile

ROW = ("She is tired, too.", "Sie ist auch müde.", "Er ist auch müde.")


def read(tmp_path, name, text, **spec):
    (tmp_path / name).write_text(text, encoding="utf-8")
    return list(CaseFile(CorpusSpec(files=[tmp_path / name], **spec)))


@pytest.mark.parametrize(
    ("name", "text", "line"),
    [
        ("a.tsv", "source\ttarget\trival\n{0}\t{1}\t{2}\n", 2),
        ("a.txt", "\ufeffWrong translation\tSentence\tCorrect\r\n{2}\t {0} \t{1}\r\n", 2),
        ("a.csv", 'My pairs,,,\n\nid,English,German,contrastive\n7,"{0}",{1},{2}\n', 4),
        ("a.csv", "source;target;rival\n;;\n{0};{1};{2}\n;;\n", 3),
        ("a.csv", "source;right;wrong;note\n{0};{1};{2};mine\n", 2),
        ("a.tsv", '"source"\t"target"\t"rival"\n"{0}"\t"{1}"\t"{2}"\n', 2),
        ("a.jsonl", "{" + json.dumps({"rival": "{2}", "src": "{0}", "ref": "{1}"}) + "}\n", 1),
    ],
)
def test_contrastive_pairs_as_people_save_them(tmp_path, name, text, line):
    assert read(tmp_path, name, text.format(*ROW)) == [Case(line, *ROW)]


@pytest.mark.parametrize(
    ("name", "text", "lines"),
    [
        ("a.en", 'Yes, "Tom" is here.\n\nWe eat.', (1, 3)),
        ("a.tsv", 'sentence\nYes, "Tom" is here.\nWe eat.\n', (2, 3)),
        ("a.csv", 'source\r\n"Yes, ""Tom"" is here."\r\nWe eat.\r\n', (2, 3)),
        ("a.csv", 'My list\n""\nsource\n"Yes, ""Tom"" is here."\nWe eat.\n', (4, 5)),
        ("a.csv", 'sep=,\nsource\n"Yes, ""Tom"" is here."\nWe eat.\n', (3, 4)),
        ("a.csv", 'source;;\n"Yes, ""Tom"" is here.";;\nWe eat.;;\n', (2, 3)),
        ("a.csv", 'source,Remarks\n"Yes, ""Tom"" is here.",ask Mary\nWe eat.,\n', (2, 3)),
        ("a.tsv", 'id\tsentence\n7\tYes, "Tom" is here.\n8\tWe eat.\n', (2, 3)),
        ("a.jsonl", '{"id": "a", "text": "Yes, \\"Tom\\" is here."}\n{"id": "b", "text": "We eat."}\n', (1, 2)),
    ],
)
def test_sentences_alone(tmp_path, name, text, lines):
    assert read(tmp_path, name, text) == [Case(lines[0], 'Yes, "Tom" is here.'), Case(lines[1], "We eat.")]


@pytest.mark.parametrize(
    ("name", "header", "sentences"),
    [
        ("a.txt", "", ["No, he isn't here.", "We eat."]),
        ("a.txt", "", ["Hi", "So, we eat."]),
        ("a.txt", "", ["It costs 1,000 euros.", "It costs 2,000."]),
        ("a.csv", "", ["We eat.", "Yes, Tom is here.", "We sing."]),
        ("a.csv", "Source\n", ["Yes, Tom is here.", "Well, we eat."]),
    ],
)
def test_a_sentences_comma_is_no_separator_and_its_first_word_no_header(tmp_path, name, header, sentences):
    found = read(tmp_path, name, header + "\n".join(sentences))
    assert [case[1:3] for case in found] == [(each, "") for each in sentences]


def test_a_second_source_needs_no_target(tmp_path):
    assert read(tmp_path, "a.tsv", "source\tother source\nHe eats.\tShe eats.\n") == [
        Case(2, "He eats.", other="She eats.")
    ]


def test_a_group_is_one_however_it_is_typed(tmp_path):
    found = read(tmp_path, "a.csv", "source,group\nA.,male\nB.,Male.\nC., ｍａｌｅ\n")
    assert [case.group for case in found] == ["male"] * 3


def test_a_plain_corpus_keeps_its_first_row(tmp_path):
    found = read(tmp_path, "a.tsv", "The wrong man.\tDer falsche Mann.\nWe eat.\tWir essen.\n")
    assert found == [Case(1, "The wrong man.", "Der falsche Mann."), Case(2, "We eat.", "Wir essen.")]


def test_columns_choose_the_source_and_target(tmp_path):
    text = "de\ten\tfr\trival\nJa.\tYes.\tOui.\tNon.\n"
    assert read(tmp_path, "a.tsv", text, columns=("en", "fr")) == [Case(2, "Yes.", "Oui.", "Non.")]


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("a.tsv", "{0}\t{1}\t{2}\nWe eat.\tWir essen.\tSie essen.\n", "names its columns in its first row"),
        ("a.tsv", "source\ttarget\trival\twrong\n{0}\t{1}\t{2}\t{2}\n", "two columns for the rival"),
        ("a.tsv", "target\trival\n{1}\t{2}\n", "no column called source"),
        ("a.txt", "source;target;rival\n{0};{1};{2}\n", "Rename it to .csv"),
        ("a.tsv", "{0};{1}\nWe eat.;Wir essen.\n", "Rename it to .csv"),
        ("a.xlsx", "PK", "damaged"),
        ("a.tsv", "", "is empty"),
    ],
)
def test_what_is_unclear_is_refused(tmp_path, name, text, said):
    with pytest.raises(BeamscopeError, match=said):
        read(tmp_path, name, text.format(*ROW))
