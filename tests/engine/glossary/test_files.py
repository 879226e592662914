"""Glossaries as people keep them, and as Beamscope writes them."""

import csv
import gzip
import io
import random
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import pytest
from lxml import etree

from engine import BeamscopeError, Glossary
from engine import GlossaryEntry as Entry

EN_DE = "en", "de"
FIXTURE = Path(__file__).parents[2] / "fixtures" / "glossaries" / "version-1.glossary"
TMX = "<tmx><header srclang='en'/><body>{}</body></tmx>"
UNIT = "<tu><tuv xml:lang='en'><seg>{}</seg></tuv><tuv xml:lang='de'><seg>{}</seg></tuv></tu>\n"


@pytest.fixture
def read(tmp_path):
    def read(name, content, languages=EN_DE, **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return Glossary.read(tmp_path / name, languages, **options)

    return read


def pairs(glossary):
    return [(entry.source, entry.target) for entry in glossary]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv", "nut\tMutter\noil\tÖl"),
        ("a.txt", "nut ||| Mutter\r\n\r\noil ||| Öl\r\n"),
        ("a.csv", "\ufeffGerman;French;English\nMutter;écrou;nut\nÖl;huile;oil\n;;\n"),
        ("a.csv", "Term,Translation\nnut,Mutter\noil,Öl\nnut,Mutter\n".encode("utf-16")),
        ("a.csv", "Source term,Target term\nnut,Mutter\noil,Öl\n"),
        ("a.csv", "en,de,kind\nnut,Mutter,Use.\noil,Öl,ｕｓｅ\n"),
        ("a.json", '[{"en": "nut", "de": "Mutter"}, {"en": "oil", "de": "Öl"}]'),
        ("a.tsv.gz", gzip.compress("source\ttarget\nnut\tMutter\noil\tÖl\n".encode())),
        ("a.jsonl", '{"de": "Mutter", "en": "nut"}\n{"de": "Öl", "en": "oil"}\n'),
        ("a.xml", TMX.format(UNIT.format("nut", "Mutter") + UNIT.format("oil", "Öl"))),
    ],
)
def test_any_table_is_read(read, name, content):
    glossary = read(name, content)
    assert pairs(glossary) == [("nut", "Mutter"), ("oil", "Öl")] and not glossary.problems


@pytest.mark.parametrize(
    "row", [("output", "Ausgabe"), ("source", "Quelle"), ("Index", "Quelle"), ("German", "Deutsch")]
)
@pytest.mark.parametrize("place", [0, 1, 2, 3])
def test_terms_that_look_like_a_header_are_terms(read, row, place):
    rows = [("nut", "Mutter"), ("oil", "Öl"), ("bolt", "Bolzen")]
    rows.insert(place, row)
    assert pairs(read("a.tsv", "".join(f"{source}\t{target}\n" for source, target in rows))) == rows


def test_bad_rows_are_reported_by_line_and_the_rest_is_kept(read):
    glossary = read(
        "a.csv",
        'en,de,kind,note\nnut,Mutter,,"two\nlines"\nbolt,,,\n,Schraube,,\n\nnut,,keep,\n,Mutter,avoid,\noil\nx,y,z,\noil,Öl,,\n',
    )
    assert pairs(glossary) == [("nut", "Mutter"), ("oil", "Öl")]
    assert [problem.line for problem in glossary.problems] == [4, 5, 7, 8, 9, 10]
    assert "line 2" in glossary.problems[2].message


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", '{"en": "nut", "de": "Mutter"}\n{"en": "oil"}\n'),
        ("a.tmx", TMX.format(UNIT.format("nut", "Mutter") + UNIT.format("oil", ""))),
    ],
)
def test_records_are_reported_by_line_too(read, name, content):
    assert [problem.line for problem in read(name, content).problems] == [2]


def test_unclear_columns_are_asked_for(read):
    table = "nut\tMutter\técrou\noil\tÖl\thuile\n"
    with pytest.raises(BeamscopeError, match="glossary_columns="):
        read("a.tsv", table)
    assert pairs(read("a.tsv", table, columns=("1", "3"))) == [("nut", "écrou"), ("oil", "huile")]


def awkward_glossary():
    draw = random.Random(0)
    parts = [
        "=1+1",
        "'=a",
        '"b"',
        "-c",
        "@d",
        "'e",
        "<f>&amp;",
        "g,h",
        "i;j",
        "k|||l",
        "😀m",
        "source",
        "de",
        "螺母",
        "\\n",
    ]
    entries = [Entry("source", "target"), Entry("Save As", kind="keep"), Entry("Tom", "Tom")]
    entries += [Entry(target="=Handy", kind="avoid"), Entry("nut", "Nuss", "avoid", "-")]
    entries += (
        Entry(*(" ".join(draw.sample(parts, 2)) for _ in range(2)), note=draw.choice(parts)) for _ in range(200)
    )
    return Glossary(entries, EN_DE)


@pytest.mark.parametrize("suffix", [".glossary", ".tsv", ".csv", ".tbx"])
@pytest.mark.parametrize("part", [slice(None), slice(0), slice(1, 2), slice(3, 4)])
def test_what_is_saved_reads_back_whole(tmp_path, suffix, part):
    glossary = Glossary(awkward_glossary().entries[part], EN_DE)
    if suffix == ".tbx" and not glossary:
        with pytest.raises(BeamscopeError, match="at least one entry"):
            glossary.save(tmp_path / "a.tbx")
        return
    glossary.save(tmp_path / f"a{suffix}")
    assert Glossary.read(tmp_path / f"a{suffix}") == Glossary.read(tmp_path / f"a{suffix}", EN_DE) == glossary


# The part of TBX 2008's core structure that an export uses, with the statuses of its default data categories.
TBX_CORE = """
<!ELEMENT martif (martifHeader, text)> <!ATTLIST martif type (TBX) #REQUIRED xml:lang CDATA #REQUIRED>
<!ELEMENT martifHeader (fileDesc)> <!ELEMENT fileDesc (sourceDesc+)> <!ELEMENT sourceDesc (p+)> <!ELEMENT p (#PCDATA)>
<!ELEMENT text (body)> <!ELEMENT body (termEntry+)> <!ELEMENT note (#PCDATA)>
<!ELEMENT termEntry (note*, langSet+)> <!ATTLIST termEntry id ID #IMPLIED>
<!ELEMENT langSet (note*, tig+)> <!ATTLIST langSet xml:lang CDATA #REQUIRED>
<!ELEMENT tig (term, termNote*, note*)> <!ELEMENT term (#PCDATA)>
<!ELEMENT termNote (#PCDATA)> <!ATTLIST termNote type (administrativeStatus) #REQUIRED>
"""


def test_exported_tbx_has_the_standards_structure(tmp_path):
    awkward_glossary().save(tmp_path / "a.tbx")
    tree = etree.parse(tmp_path / "a.tbx")
    etree.DTD(io.StringIO(TBX_CORE)).assertValid(tree)
    assert {each.text for each in tree.iter("termNote")} == {"deprecatedTerm-admn-sts"}


def test_tbx_of_2008_with_nested_terms_and_a_definition(read):
    def section(language, text, more=""):
        return f'<langSet xml:lang="{language}"><ntig><termGrp><term>{text}</term>{more}</termGrp></ntig></langSet>'

    status = '<termNoteGrp><termNote type="normativeAuthorization">supersededTerm</termNote></termNoteGrp>'
    definition = '<descripGrp><descrip type="definition">It holds a bolt.</descrip></descripGrp>'
    concept = definition + section("en", "nut") + section("de", "Mutter") + section("de-AT", "Nuss", status)
    glossary = read("a.tbx", f"<martif><text><body><termEntry>{concept}</termEntry></body></text></martif>")
    note = "It holds a bolt."
    assert glossary.entries == (Entry("nut", "Mutter", note=note), Entry("nut", "Nuss", "avoid", note))


@pytest.mark.parametrize(("suffix", "dialect"), [(".csv", "excel"), (".tsv", "excel-tab")])
def test_a_spreadsheet_finds_no_formula(tmp_path, suffix, dialect):
    glossary = Glossary(awkward_glossary())
    glossary.save(tmp_path / f"a{suffix}")
    rows = list(csv.reader((tmp_path / f"a{suffix}").read_text("utf-8-sig").splitlines(), dialect))
    assert len(rows) == len(glossary) + 1 and not any(cell[:1] in tuple("=+-@") for row in rows for cell in row)
    assert Glossary.read(tmp_path / f"a{suffix}") == glossary


def test_the_first_version_opens_whole_and_a_newer_one_is_refused(read):
    assert Glossary.read(FIXTURE) == Glossary(
        [
            Entry("nut", "Mutter", note="The part, not the food."),
            Entry("Save As", kind="keep"),
            Entry(target="Handy", kind="avoid"),
            Entry("nut", "Nuss", "avoid"),
        ],
        EN_DE,
    )
    with pytest.raises(BeamscopeError, match="Update Beamscope"):
        read("a.glossary", FIXTURE.read_text("utf-8").replace(": 1,", ": 2,"))


def test_tbx_of_2019_with_statuses(read):
    def term(text, status):
        note = f'<termNote type="administrativeStatus">{status}Term-admn-sts</termNote>'
        return f"<termSec><term>{text}</term>{note}</termSec>"

    german = term("Schraubenmutter", "admitted") + term("Nuss", "deprecated") + term("<hi>Mut</hi>ter", "preferred")
    text = f"""<tbx xmlns="urn:iso:std:iso:30042:ed-2" xml:lang="de"><text><body>
        <conceptEntry><langSec xml:lang="en-US">{term("nut", "admitted")}</langSec>
        <langSec xml:lang="de-DE">{german}</langSec></conceptEntry>
        <conceptEntry><langSec xml:lang="en-US">{term("bolt", "admitted")}</langSec></conceptEntry>
        </body></text></tbx>"""
    glossary = read("a.xml", text)
    assert glossary.entries == (Entry("nut", "Mutter"), Entry("nut", "Schraubenmutter"), Entry("nut", "Nuss", "avoid"))
    assert [problem.line for problem in glossary.problems] == [4]
    with pytest.raises(BeamscopeError, match="has the languages en, de"):
        read("a.tbx", text, ("en", "fr"))


def test_tbx_of_2019_with_categories_as_tags(read):
    text = """<tbx style="dct" xml:lang="en" xmlns="urn:iso:std:iso:30042:ed-2"
        xmlns:min="http://www.tbxinfo.net/ns/min" xmlns:basic="http://www.tbxinfo.net/ns/basic"><text><body>
        <conceptEntry id="c1"><langSec xml:lang="en">
        <descripGrp><basic:definition>It holds a bolt.</basic:definition></descripGrp>
        <termSec><term>nut</term></termSec></langSec>
        <langSec xml:lang="de"><termSec><term>Mutter</term></termSec><termSec><term>Nuss</term>
        <min:administrativeStatus>supersededTerm-admn-sts</min:administrativeStatus></termSec></langSec>
        </conceptEntry></body></text></tbx>"""
    note = "It holds a bolt."
    assert read("a.tbx", text).entries == (Entry("nut", "Mutter", note=note), Entry("nut", "Nuss", "avoid", note))


def test_tbx_min_names_its_direction_and_has_statuses_of_its_own(read):
    text = """<TBX dialect="TBX-Min"><header><languages source="EN" target="DE"/></header><body><termEntry id="c1">
        <langSet xml:lang="DE"><tig><term>Nuss</term><termStatus>notRecommended</termStatus></tig>
        <tig><term>Mutter</term><termStatus>preferred</termStatus></tig></langSet>
        <langSet xml:lang="EN"><tig><term>nut</term></tig></langSet></termEntry></body></TBX>"""
    assert read("a.tbxm", text, ("", "")) == Glossary([("nut", "Mutter"), Entry("nut", "Nuss", "avoid")], EN_DE)


def test_tbx_expands_no_entity(read, tmp_path):
    (tmp_path / "other.txt").write_text("text")
    declaration = f'<!DOCTYPE martif [<!ENTITY e SYSTEM "{(tmp_path / "other.txt").as_uri()}">]>'
    with pytest.raises(BeamscopeError, match="entities"):
        read("a.tbx", f"{declaration}<martif><term>&e;</term></martif>")


@pytest.mark.parametrize(("name", "language"), [("ibm_tbx.tbx", "fr"), ("sdl_tbx.tbx", "de")])
def test_real_term_bases_give_every_pair_of_every_concept(shared_data, name, language):
    def terms(concept, wanted):
        sections = [each for each in concept.iter("langSet") if wanted in each.attrib.values()]
        return [" ".join("".join(term.itertext()).split()) for each in sections for term in each.iter("term")]

    path = shared_data / "terms" / name
    concepts = list(ElementTree.parse(path).iter("termEntry"))
    expected = {(one, other) for each in concepts for one in terms(each, "en") for other in terms(each, language)}
    expected = set(filter(all, expected))
    glossary = Glossary.read(path)
    assert set(pairs(glossary)) == expected and glossary.languages == ("en", language)
    assert all("has no" in problem.message for problem in glossary.problems)
    assert set(pairs(Glossary.read(path, (language, "en")))) == {(other, one) for one, other in expected}


def tbx_of(*sections):
    """One concept. Each section is a language with what its term's group holds."""
    concept = "".join(f'<langSet xml:lang="{language}"><tig>{group}</tig></langSet>' for language, group in sections)
    return f"<martif><text><body><termEntry>{concept}</termEntry></body></text></martif>"


def test_any_of_a_terms_statuses_can_forbid_it(read):
    statuses = (
        '<termNote type="normativeAuthorization">standardizedTerm</termNote>'
        '<termNote type="administrativeStatus">supersededTerm-admn-sts</termNote>'
    )
    glossary = read("a.tbx", tbx_of(("en", "<term>nut</term>"), ("de", f"<term>Nuss</term>{statuses}")))
    assert glossary.entries == (Entry("nut", "Nuss", "avoid"),)


@pytest.mark.parametrize(
    "note",
    ["<note>Metal.</note>", "<noteGrp><note><noteKey>use</noteKey><noteValue>Metal.</noteValue></note></noteGrp>"],
)
def test_a_terms_own_note_is_taken_if_its_concept_has_none(read, note):
    glossary = read("a.tbx", tbx_of(("en", f"<term>nut</term>{note}"), ("de", "<term>Mutter</term>")))
    assert glossary.entries == (Entry("nut", "Mutter", note="Metal."),)


def test_a_target_with_a_region_takes_that_regions_terms_and_a_mixture_is_reported(tmp_path):
    terms = {"en-GB": "bus", "pt-BR": "ônibus", "pt-PT": "autocarro"}
    (tmp_path / "a.tbx").write_text(tbx_of(*((tag, f"<term>{term}</term>") for tag, term in terms.items())), "utf-8")
    for tag in ("pt-BR", "pt-PT"):
        glossary = Glossary.read(tmp_path / "a.tbx", ("en", tag))
        assert (glossary.entries, glossary.report()) == ((Entry("bus", terms[tag]),), [])
    both = Glossary.read(tmp_path / "a.tbx", ("en", "pt"))
    assert (len(both), both.report()) == (2, ["It has pt-br and pt-pt. The terms of each were taken."])


def test_a_glossary_of_omegat_has_a_comment_where_it_likes(read):
    header = "# Glossary in tab-separated format -*- coding: utf-8 -*-"
    glossary = read("glossary.txt", f'{header}\r\nnut\tMutter\tnot the "food"\r\noil\tÖl\r\n\r\nbolt\r\n')
    assert glossary.entries == (Entry("nut", "Mutter", note='not the "food"'), Entry("oil", "Öl"))
    assert [problem.line for problem in glossary.problems] == [5]


@pytest.mark.parametrize(
    ("languages", "expected", "left_out"),
    [
        (EN_DE, [("nut", "Mutter"), ("oil, used", "Altöl")], [2]),
        (("", ""), [("nut", "Mutter"), ("oil, used", "Altöl")], [2]),
        (("en", "fr"), [("nut", "écrou")], [1, 3]),
    ],
)
def test_a_glossary_of_deepl_names_the_languages_of_each_row(read, languages, expected, left_out):
    glossary = read("a.csv", 'nut,Mutter,EN,DE\nnut,écrou,EN,FR\n"oil, used",Altöl,en,de\n', languages)
    assert pairs(glossary) == expected
    assert [problem.line for problem in glossary.problems] == left_out


def test_a_row_of_deepl_may_name_no_languages(read):
    glossary = read("a.csv", "nut,Mutter,EN,DE\noil,Öl,EN,DE\nbolt,Bolzen\n")
    assert pairs(glossary) == [("nut", "Mutter"), ("oil", "Öl"), ("bolt", "Bolzen")]


@pytest.mark.parametrize(
    "table",
    [
        "en,de,es,it\nno,nein,no,no\ncat,Katze,gato,gatto\n",
        "en,de,by,ok\nno,nein,JS,ok\ncat,Katze,JS,ok\n",
        "id,en,de,es,it\n1,no,nein,no,no\n2,cat,Katze,gato,gatto\n",
    ],
)
def test_two_short_columns_dont_make_a_table_deepls(read, table):
    assert pairs(read("a.csv", table)) == [("no", "nein"), ("cat", "Katze")]
