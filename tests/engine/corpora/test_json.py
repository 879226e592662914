import json

import pytest

from engine.corpora import json_records
from engine.system.errors import InputError

PAIRS = [("A cat.", "Eine Katze."), ("We eat.", "Wir essen."), ("It rains.", "Es regnet.")]
RECORDS = [{"en": source, "de": target} for source, target in PAIRS]
BY_NUMBER = {str(number): record for number, record in enumerate(RECORDS)}
# Under the names of pandas' `orient`, where it has one.
LAYOUTS = {
    "records": RECORDS,
    "values": PAIRS,
    "columns": {key: {number: record[key] for number, record in BY_NUMBER.items()} for key in ("en", "de")},
    "index": BY_NUMBER,
    "index of names": {f"key_{number}": record for number, record in BY_NUMBER.items()},
    "split": {"columns": ["en", "de"], "index": [0, 1, 2], "data": PAIRS},
    "table": {"schema": {"fields": [{"name": "en"}]}, "data": [{"index": 1} | record for record in RECORDS]},
    "lists": {key: [record[key] for record in RECORDS] for key in ("en", "de")},
    "nested": [{"translation": record} for record in RECORDS],
    "a nested column": {"translation": BY_NUMBER},
    "wrapped": {"version": "1", "pairs": RECORDS},
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("indent", [None, 0, 2])
def test_a_json_document_is_read_in_any_layout(read, layout, indent):
    assert read("a.json", json.dumps(LAYOUTS[layout], indent=indent))[0] == PAIRS


def test_a_document_on_one_line_has_its_own_limit(read, monkeypatch):
    text = json.dumps(RECORDS * 10_000)
    assert len(text) > 1_000_000 and read("a.txt", text)[0] == PAIRS * 10_000
    monkeypatch.setattr(json_records, "MAX_DOCUMENT_CHARS", len(text) - 1)
    with pytest.raises(InputError, match=r"limit.*JSON Lines"):
        read("a.txt")
    assert read("a.json", "\r".join(map(json.dumps, RECORDS * 20_000)))[0] == PAIRS * 20_000


@pytest.mark.parametrize("first", [{"de": "Hallo."}, {"id": 1, "de": "Hallo."}, {"de": "Hallo.", "en": None}])
def test_the_first_record_doesnt_decide_the_direction(read, first):
    for text in ("\n".join(map(json.dumps, [first, *RECORDS])), json.dumps([first, *RECORDS])):
        pairs, report = read("a.json", text)
        assert (pairs, report.languages, report.dropped.total()) == (PAIRS, ("en", "de"), 1)


def test_nor_does_the_first_unit_of_tmx(read):
    variant = '<tuv xml:lang="{}"><seg>{}</seg></tuv>'.format
    units = ["".join(variant(*each) for each in record.items()) for record in [{"de": "Hallo."}, *RECORDS]]
    text = f"<tmx><header srclang='*all*'/><body><tu>{'</tu><tu>'.join(units)}</tu></body></tmx>"
    assert read("a.tmx", text)[0] == PAIRS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"en": "a", "de": "b"}\n{"en": "c', "line 2 isn't a JSON record"),
        ('[\n{"en": "a", "de": "b"},\n{"en": "c" "de": "d"}]', "line 3 isn't valid JSON"),
        pytest.param("[" * 1_000_000, "too deeply", id="deep"),  # how deep is too deep depends on the Python
        ('{"text": "a"}', "two texts"),
        ("[]", "two texts"),
        ('{"en": "a", "de": "b", "fr": "c"}', "languages=en,de"),
        ('{"cat": "Katze", "dog": "Hund"}', "don't name a source and a target"),
        ('{"en": ["a", "b"], "de": ["c"]}', "differ in length"),
        ('{"train": [["a", "b"]], "test": [["c", "d"]]}', "several lists of records: train, test"),
    ],
    ids=lambda value: value[:20],
)
def test_unclear_or_broken_json_names_the_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read("a.json", text)


@pytest.mark.parametrize(
    ("record", "options"),
    [
        ({"id": 7, "translation": {"en": "cat", "de": "Katze"}}, {}),
        ({"target": "Katze", "source": "cat", "origin": "a book"}, {}),
        ({"translation": {"de": "Katze", "en": "cat"}}, {"languages": ("en", "de")}),
        ({"x": {"b": "Katze", "a": "cat"}, "c": "chat"}, {"columns": ("x.a", "b")}),
        (["cat", "Katze"], {}),
    ],
)
def test_json_records(read, record, options):
    assert read("a.jsonl", json.dumps(record), **options)[0] == [("cat", "Katze")]


def test_faulty_json_records_are_counted_and_keep_the_direction(read):
    records = ['{"en": null, "de": "a"}', "", '{"de": "1,50", "en": 1.50}', '{"en": "b"}']
    pairs, report = read("a.txt", "\n".join([*records, r'{"en": "\ud83d", "de": "c"}']))
    assert pairs == [("1.50", "1,50")]
    assert report.dropped == {"empty source": 1, "empty row": 1, "no text under de": 1, "broken character": 1}
    assert "languages=de,en" in report.notes[0].text
