import random
from xml.sax.saxutils import escape

import pytest

from engine.corpora import tmx
from engine.corpora.reading import CorpusReport, CorpusSpec, read_pairs
from engine.system.errors import InputError
from engine.text.scripts import squeeze


def memory(*units, attribute="xml:lang", prolog="", source="*all*"):
    body = "".join(
        '<tu><prop type="x">no</prop>'
        + "".join(f'<tuv {attribute}="{tag}"><note>no</note><seg>{text}</seg></tuv>\n' for tag, text in unit.items())
        + "</tu>"
        for unit in units
    )
    return f'{prolog}<tmx version="1.4"><header srclang="{source}"/><body>{body}</body></tmx>'


@pytest.fixture
def read(tmp_path):
    def read(text, saved_as="utf-8", **options):
        (tmp_path / "a.TMX").write_bytes(text.encode(saved_as))
        report = CorpusReport()
        return list(read_pairs(CorpusSpec(files=[tmp_path / "a.TMX"], **options), report)), report

    return read


@pytest.mark.parametrize("attribute", ["lang", "xml:lang"])
@pytest.mark.parametrize("languages", [None, ("en", "de"), ("en_us", "de-DE")])
def test_language_tags_match_loosely(read, attribute, languages):
    text = memory({"de": "Katze", "EN-US": "cat"}, attribute=attribute, source="en-US")
    pairs, report = read(text, languages=languages)
    assert (pairs, report.languages) == ([("cat", "Katze")], languages or ("en", "de"))


@pytest.mark.parametrize(
    ("declared", "saved_as", "options"),
    [
        ("UTF-16", "utf-16", {}),
        ("UTF-16", "utf-8", {}),
        ("UTF-8", "utf-8-sig", {}),
        ("GBK", "gbk", {}),
        ("UTF-8", "gbk", {"encoding": "gbk"}),
    ],
)
def test_encodings(read, declared, saved_as, options):
    text = memory({"en": "cat", "zh": "猫"}, prolog=f'<?xml version="1.0" encoding="{declared}"?>')
    assert read(text, saved_as, **options)[0] == [("cat", "猫")]


def test_codes_are_removed_and_highlights_kept(read):
    source = '<bpt i="1">&lt;b></bpt>A <hi>red<ph>{1}<sub>alt</sub></ph></hi><ept i="1">&lt;/b></ept>\n car<ph/>'
    target = "<it>x</it>R&amp;D <ut>y</ut><![CDATA[<s>]]> &#228;"
    assert read(memory({"en": source, "de": target}))[0] == [("A red car", "R&D <s> ä")]


def test_three_languages_need_a_choice_and_gaps_are_counted(read):
    text = memory({"en": "cat", "de": "Katze", "fr": "chat"}, {"en": "dog", "de": "Hund"}, {"en": "a", "fr": ""})
    with pytest.raises(InputError, match=r"en, de, fr.*languages="):
        read(text)
    pairs, report = read(text, languages=("fr", "en"))
    assert (pairs, report.read, report.choices) == ([("chat", "cat")], 3, ["en", "de", "fr"])
    assert report.dropped == {"unit without fr": 1, "empty source": 1}
    with pytest.raises(InputError, match="no unit with both en and th"):
        read(text, languages=("en", "th"))


def test_a_language_that_starts_late_is_reported_and_can_be_chosen(read, monkeypatch):
    monkeypatch.setattr(tmx, "SAMPLE_UNITS", 1)
    text = memory({"en": "cat", "de": "Katze"}, {"en": "dog", "fr": "chien"})
    pairs, report = read(text)
    assert pairs == [("cat", "Katze")] and "en, de, fr" in report.notes[0].text
    assert read(text, languages=("en", "fr"))[0] == [("dog", "chien")]


def test_regional_variants(read):
    assert read(memory({"en-US": "color", "en-GB": "colour"}))[0] == [("color", "colour")]
    text = memory({"en": "cat", "zh-CN": "猫", "zh-TW": "貓"})
    assert read(text, languages=("en", "zh-TW"))[0] == [("cat", "貓")]
    with pytest.raises(InputError, match="zh-cn, zh-tw"):
        read(text)


def test_the_usual_doctype_is_not_opened(read, tmp_path):
    (tmp_path / "tmx14.dtd").write_text("not a DTD")
    text = memory({"en": "cat", "de": "Katze"}, prolog=f'<!DOCTYPE tmx SYSTEM "{tmp_path / "tmx14.dtd"}">')
    assert read(text)[0] == [("cat", "Katze")]


@pytest.mark.parametrize("doctype", ['[<!ENTITY x "text">]', '[<!ENTITY x SYSTEM "other.txt">]', 'SYSTEM "tmx14.dtd"'])
def test_entities_are_refused(read, doctype):
    with pytest.raises(InputError, match="&x;, and entities are never expanded"):
        read(memory({"en": "a &x;", "de": "b"}, prolog=f"<!DOCTYPE tmx {doctype}>"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (memory({"en": "a", "de": "b"})[:-9], "cut off"),
        (memory({"en": "R & D", "de": "b"}), "well-formed.*line 1"),
        (memory({"en": "a"}), "one language"),
        (memory(), "no translation units"),
        ("<xliff/>", "isn't TMX"),
    ],
)
def test_broken_memories_name_the_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_an_endless_unit_is_refused(read):
    with pytest.raises(InputError, match="longer than the limit"):
        read(memory({"en": "a" * (tmx.MAX_UNIT_CHARS + 100_000), "de": "b"}))


@pytest.mark.parametrize("seed", range(3))
def test_random_text_survives(read, seed):
    rng = random.Random(seed)
    pairs = [["x" + "".join(rng.choices("a <&>\"'\n🦊ก;", k=60)) for _ in "st"] for _ in range(300)]
    text = memory(*({"en": escape(source), "th": escape(target)} for source, target in pairs))
    assert read(text, "utf-16")[0] == [(squeeze(source), squeeze(target)) for source, target in pairs]
