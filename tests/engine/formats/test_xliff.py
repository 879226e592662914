import random
import re

import pytest
from lxml import etree

from engine.formats.base import Target
from engine.formats.xliff import Xliff
from engine.system.errors import InputError
from tests.engine.formats.fake_translators import scrambler

REVIEW = 'state="needs-review-translation"'


def version_1(body, label=""):
    return (
        "<xliff version='1.2' xmlns='urn:oasis:names:tc:xliff:document:1.2'>\r\n"
        f"<file source-language='en'{label}><body>{body}</body></file></xliff>"
    )


def version_2(body, label=""):
    return (
        f"<xliff version='2.0' xmlns='urn:oasis:names:tc:xliff:document:2.0' srcLang='en'{label}>"
        f"<file id='f'>{body}</file></xliff>"
    )


def translated(data, change=str.upper, confirmed=False):
    xliff = Xliff(data if isinstance(data, bytes) else data.encode())
    wanted = [unit for unit in xliff.units() if unit.translation is None]
    return xliff.write({unit.id: Target(change(unit.text), confirmed) for unit in wanted}, "de")


@pytest.mark.parametrize(
    ("source", "old", "new"),
    [
        ("<source>é <g id='1'>b</g></source>", "", f"<target {REVIEW}>É <g id='1'>B</g></target>"),
        ("\r\n\t<source>a &lt;1&gt;\r\nB</source>", "", f"\r\n\t<target {REVIEW}>A &lt;1&gt;\r\nB</target>"),
        ("<source>a</source>", "<target xml:lang='fr' />", f'<target xml:lang="de" {REVIEW}>A</target>'),
        ("<source>a</source>", "<target state='new'>a</target>", f"<target {REVIEW}>A</target>"),
        (
            "<source>a <mrk mtype='protected'>b</mrk><ph id='1'>&lt;i alt='<sub>c</sub>'></ph></source>",
            "",
            f"<target {REVIEW}>A <mrk mtype='protected'>b</mrk><ph id='1'>&lt;i alt='<sub>C</sub>'></ph></target>",
        ),
        (
            "<source>a</source><seg-source><g id='1'><mrk mtype='seg' mid='1'>a</mrk> </g></seg-source>",
            "",
            f"<target {REVIEW}><g id='1'><mrk mtype='seg' mid='1'>A</mrk> </g></target>",
        ),
        (
            "<source>ab</source>"
            "<seg-source><mrk mtype='seg' mid='1'>a</mrk><mrk mtype='seg' mid='2'>b</mrk></seg-source>",
            "<target><mrk mtype='seg' mid='1'>mine</mrk><mrk mtype='seg' mid='2' /></target>",
            f"<target {REVIEW}><mrk mtype='seg' mid='1'>mine</mrk><mrk mtype='seg' mid='2'>B</mrk></target>",
        ),
    ],
)
def test_version_1_gets_targets_and_nothing_else_changes(source, old, new):
    others = (
        "<trans-unit id='2'><source>b</source><target state='new'>mine</target></trans-unit>"
        "<group translate='no'><trans-unit id='3'><source>c</source></trans-unit></group>"
    )
    before, after = (f"<trans-unit id='1'>{source}{target}<note>n</note></trans-unit>{others}" for target in (old, new))
    assert translated(version_1(before)).decode() == version_1(after, ' target-language="de"')


@pytest.mark.parametrize(("confirmed", "state"), [(False, "translated"), (True, "reviewed")])
def test_version_2_follows_annotations_from_segment_to_segment(confirmed, state):
    body = (
        "<unit id='1'><segment{0}><source>a <sm id='m' translate='no'/>b</source>{1}</segment>"
        "<segment><source>c</source></segment><ignorable><source><em startRef='m'/></source></ignorable>"
        "<segment{0}><source>d</source>{2}</segment></unit>"
        "<unit id='2' translate='no'>"
        "<segment{0}><source>e<mrk id='y' translate='yes'>f</mrk></source>{3}</segment></unit>"
    )
    targets = ("A <sm id='m' translate='no'/>b", "D", "e<mrk id='y' translate='yes'>F</mrk>")
    after = body.format(f' state="{state}"', *map("<target>{}</target>".format, targets))
    before = body.format(" state='initial' subState='x:y'", "", "", "")
    assert translated(version_2(before), confirmed=confirmed).decode() == version_2(after, ' trgLang="de"')


def test_a_span_is_a_pair_and_an_existing_translation_has_the_same_tags():
    bold = "<bpt id='1'>[</bpt>{}<ept id='1'>]</ept>"
    source = f"<source>{bold.format('a')} <x id='2'/></source>"
    target = f"<target state='final'><x id='2'/><x id='9'/> {bold.format('b')}</target>"
    (unit,) = Xliff(version_1(f"<trans-unit id='1'>{source}{target}</trans-unit>").encode()).units()
    assert (unit.text, unit.translation, unit.confirmed) == ("<1>a</1> <2/>", "<2/><3/> <1>b</1>", True)


def test_any_translation_gives_well_formed_xml_with_each_code_once():
    source = "<pc id='1'>a<ph id='2'/></pc><sc id='3'/>b<sc id='4'/>c<ec startRef='3'/>d<ec startRef='4'/>"
    data = version_2(f"<unit id='1'><segment><source>{source}</source></segment></unit>")
    pieces = ["w", "<b>", "&amp;", "]]>", "\x00", *(tag.format(n) for n in range(1, 6) for tag in ("<{}>", "</{}>"))]
    generator = random.Random(0)
    for _ in range(200):
        text = "".join(generator.choices(pieces, k=10))
        target = etree.fromstring(translated(data, lambda _, text=text: text)).find(".//{*}target")
        assert sorted(code.get("id") or code.get("startRef") for code in target.iterdescendants()) == list("123344")
        assert "".join(target.itertext()) == re.sub(r"</?\d>|\x00", "", text)


@pytest.mark.parametrize("encoding", ["ISO-8859-1", "US-ASCII", "UTF-16", "Shift_JIS"])
def test_any_encoding_holds_any_translation(encoding):
    text = f"<?xml version='1.0' encoding='{encoding}'?>" + version_1("<trans-unit><source>a</source></trans-unit>")
    written = translated(text.encode(encoding), lambda _: "ä € 猫 😀")
    assert etree.fromstring(written).findtext(".//{*}target") == "ä € 猫 😀"


@pytest.mark.parametrize(("data", "cause"), [(b"<html/>", "isn't XLIFF"), (b"<xliff><file>", "cut off")])
def test_a_refusal_names_its_cause(data, cause):
    with pytest.raises(InputError, match=cause):
        Xliff(data)


def real_files(shared_data):
    paths = sorted((shared_data / "documents").glob("xliff-*/*"))
    assert paths
    return [path.read_bytes() for path in paths]


def test_real_files_change_only_in_targets_states_and_labels(shared_data):
    changeable = (
        rb'\s*<(\w+:)?target\b(?:[^>]*/>|.*?</(\w+:)?target>)|\s+(?:state|target-language|trgLang|conf)="[^"]*"'
    )
    for data in real_files(shared_data):
        assert Xliff(data).write({}, "de") == data
        written = translated(data, str)
        assert re.sub(changeable, b"", written, flags=re.DOTALL) == re.sub(changeable, b"", data, flags=re.DOTALL)
        for old, new in zip(Xliff(data).units(), Xliff(written).units(), strict=True):
            assert new.translation.split() == (old.translation or old.text).split()


def prose(element):
    texts = element.xpath(".//text()[not(ancestor::*[contains(' ph bpt ept it ', concat(' ', local-name(), ' '))])]")
    return "".join(texts)


def test_no_prose_of_a_real_file_is_left_untranslated(shared_data):
    for data in real_files(shared_data):
        holders = (
            etree.fromstring(each).iter("{*}trans-unit", "{*}segment")
            for each in (data, translated(data, "«{}»".format))
        )
        for old, new in zip(*holders, strict=True):
            source = prose(old.find("{*}source"))
            before, after = (
                "" if each.find("{*}target") is None else prose(each.find("{*}target")) for each in (old, new)
            )
            is_waiting = not before.strip() or old.find("{*}target").get("state") == "needs-translation"
            is_waiting |= b"xmlns:okp" in data and before == source  # Okapi's extraction copies each source
            is_locked = old.xpath("ancestor-or-self::*/@translate")[-1:] == ["no"]
            if is_waiting and not is_locked and re.search(r"\w", source):
                assert "«" in after and not re.search(r"\w", re.sub(r"«[^»]*»", "", after))
            else:
                assert after == before


def segment(source, target="", unit=""):
    target = target and f"<target>{target}</target>"
    return f"<unit id='1'{unit}><segment><source>{source}</source>{target}</segment></unit>"


def target_and_faults(data, translation):
    xliff = Xliff(data.encode())
    targets = {xliff.units()[0].id: Target(translation)}
    target = re.search("<target[^>]*>(.*?)</target>", xliff.write(targets, "de").decode())[1]
    return target, [fault.message for fault in xliff.faults(targets)]


FIRST = "<ph id='1' canReorder='firstNo'/>"
SECOND = "<ph id='2' canReorder='no'/>"
FREE = "<ph id='3'/>"


@pytest.mark.parametrize(
    ("translation", "written", "is_reported"),
    [
        ("<3/>x<1/>y<2/>", f"{FREE}x{FIRST}y{SECOND}", False),
        ("x<1/>", f"x{FIRST}{SECOND}{FREE}", False),
        ("x<2/>y<1/>z<3/>", f"x{FIRST}y{SECOND}z{FREE}", True),
        ("<1/>x<3/>y<2/>", f"{FIRST}x{SECOND}y{FREE}", True),
        ("<2/><2/>x", f"{FIRST}{SECOND}x{FREE}", True),
    ],
)
def test_codes_that_may_not_be_reordered_stay_in_a_row(translation, written, is_reported):
    target, faults = target_and_faults(version_2(segment(f"a{FIRST}b{SECOND}c{FREE}")), translation)
    assert (target, bool(faults)) == (written, is_reported)


def test_whatever_the_translation_fixed_codes_keep_their_order_and_no_span_ends_before_it_starts():
    fixed = "<pc id='1' canReorder='firstNo'>a<ph id='2' canReorder='no'/></pc><ph id='3' canReorder='no'/>"
    data = version_2(segment(f"{fixed}<sc id='4'/>b<sc id='5'/>c<ec startRef='4'/>d<ec startRef='5'/>"))
    generator = random.Random(0)
    for _ in range(300):
        target = etree.fromstring(translated(data, scrambler(generator))).find(".//{*}target")
        order = [code.get("id") or f"/{code.get('startRef')}" for code in target.iterdescendants()]
        assert sorted(order) == ["/4", "/5", "1", "2", "3", "4", "5"]
        assert "1 2 3" in " ".join(order) and target.find("{*}pc/{*}ph") is not None
        assert order.index("4") < order.index("/4") and order.index("5") < order.index("/5")


def test_a_correction_keeps_the_codes_that_only_the_target_has():
    needed = "<ph id='3' canDelete='no'/>"
    data = version_2(segment("<pc id='1'>a</pc>", f"<sc id='1'/>b<ec startRef='1'/> <pc id='2'>c</pc>{needed}"))
    assert Xliff(data.encode()).units()[0].translation == "<1>b</1> <2>c</2><3/>"
    assert target_and_faults(data, "<3/><2>x</2> <1>y</1>")[0] == f"{needed}<pc id='2'>x</pc> <pc id='1'>y</pc>"
    assert target_and_faults(data, "<1>y</1>")[0] == f"<pc id='1'>y</pc>{needed}"
    assert f"<target>{target_and_faults(data, '<1>b</1> <2>c</2><3/>')[0]}</target>" in data


@pytest.mark.parametrize(
    "data",
    [
        version_2(
            "<unit id='u'><segment><source>a<ph id='m'/></source><target>A</target></segment>"
            "<segment><source>b</source><target><ph id='m'/>B</target></segment></unit>"
        ),
        version_1(
            "<trans-unit id='u'><source>ab</source>"
            "<seg-source><mrk mtype='seg' mid='1'>a<x id='m'/></mrk><mrk mtype='seg' mid='2'>b</mrk></seg-source>"
            "<target><mrk mtype='seg' mid='1'>A</mrk><mrk mtype='seg' mid='2'><x id='m'/>B</mrk></target></trans-unit>"
        ),
    ],
    ids=["2", "1.2"],
)
@pytest.mark.parametrize(
    ("first", "second", "words", "is_warned"),
    [("X", "<1/>B", "X|B", False), ("X<1/>", "<1/>Y", "X|Y", True), ("A", "Y", "AY|", False)],
)
def test_a_code_that_was_moved_to_another_segment_stays_there_once(data, first, second, words, is_warned):
    xliff = Xliff(data.encode())
    targets = {unit.id: Target(text, True) for unit, text in zip(xliff.units(), (first, second), strict=True)}
    written = "".join(re.findall("<target.*?</target>", xliff.write(targets, "de").decode()))
    assert re.sub("<.*?>", "", re.sub(r"<\w+ id='m'/>", "|", written)) == words
    assert bool(list(xliff.faults(targets))) == is_warned


@pytest.mark.parametrize(
    ("group", "unit", "fault"),
    [
        ("", "maxwidth='4' size-unit='char'", "has 5 characters, and the file allows 4."),
        ("maxwidth='4' size-unit='char'", "maxwidth='5'", None),
        ("size-unit='char'", "minwidth='6'", "has 5 characters, and the file needs 6."),
        ("maxbytes='5'", "", "has 7 bytes, and the file allows 5."),
        ("", "maxwidth='4'", None),  # pixels
    ],
)
def test_version_1_reports_a_length_that_the_file_forbids(group, unit, fault):
    others = "<trans-unit id='2' maxbytes='1'><source>b</source><target>not ours</target></trans-unit>"
    body = f"<group {group}><trans-unit id='1' {unit}><source>a<ph id='1'>%s</ph></source></trans-unit></group>"
    assert target_and_faults(version_1(body + others), "Größe<1/>")[1] == (
        [f"The translation {fault}"] if fault else []
    )


@pytest.mark.parametrize(
    ("group", "unit", "fault"),
    [
        ("", "s:sizeRestriction='8'", "translation has 9 characters, and the file allows 8."),
        ("", "s:sizeRestriction='9,*'", None),
        ("", "s:storageRestriction='20,30'", "translation has 12 bytes, and the file needs 20."),
        ("s:sizeRestriction='11'", "", "group's translations have 12 characters, and the file allows 11."),
    ],
)
def test_version_2_counts_as_its_profiles_say(group, unit, fault):
    profiles = (
        "<s:profiles generalProfile='xliff:codepoints' storageProfile='xliff:utf16'>"
        "<s:normalization general='nfd'/></s:profiles>"
    )
    units = segment("a<ph id='1' s:sizeInfo='2'/><cp hex='0003'/>", unit=f" {unit}") + segment("b", "abc")
    data = version_2(
        f"{profiles}<group {group}>{units}</group>", " xmlns:s='urn:oasis:names:tc:xliff:sizerestriction:2.0'"
    )
    assert target_and_faults(data, "Größe<1/><2/>")[1] == ([f"The {fault}"] if fault else [])


@pytest.mark.parametrize(("label", "expected"), [("de-AT", "de-AT"), ("fr", "de")])
def test_a_label_stays_if_it_names_the_language(label, expected):
    written = translated(version_2(segment("a"), f" trgLang='{label}'"))
    assert etree.fromstring(written).get("trgLang") == expected


def of_a_tool(*units):
    """Each unit is its attributes, its source and its target."""
    body = "".join(
        f"<trans-unit id='{number}' {attributes}><source>{source}</source><target>{target}</target></trans-unit>"
        for number, (attributes, source, target) in enumerate(units)
    )
    return version_1(body).replace("<xliff ", "<xliff xmlns:m='http://www.memsource.com/mxlf/2.0' xmlns:mq='MQXliff' ")


@pytest.mark.parametrize(
    ("attribute", "draft", "confirmed", "reviewed", "lock"),
    [
        ("mq:status", "PartiallyEdited", "ManuallyConfirmed", "Proofread", "mq:locked='locked'"),
        ("m:confirmed", "0", "1", "2", "m:locked='true'"),
    ],
)
def test_memoq_and_phrase_have_states_and_locks_of_their_own(attribute, draft, confirmed, reviewed, lock):
    units = [(f"{attribute}='{state}'", "a", "b") for state in (draft, reviewed, reviewed)]
    xliff = Xliff(of_a_tool(*units, (lock, "locked", "")).encode())
    assert [(unit.text, unit.confirmed) for unit in xliff.units()] == [("a", False), ("a", True), ("a", True)]
    copy = xliff.write({"1": Target("c", confirmed=True), "2": Target("c", confirmed=True), "3": Target("c")}, "de")
    assert re.findall(rf"{attribute}=.(\w+)", copy.decode()) == [confirmed, reviewed, draft]
    assert [unit.confirmed for unit in Xliff(copy).units()] == [True, True, False]


def test_the_codes_that_phrase_spells_as_text_are_tags():
    source = "{1}Click {2&gt;{b&gt;here&lt;b}&lt;2} now&lt;3}"
    data = of_a_tool(("", source, ""), ("", "{i&gt;a&lt;i} b", "c {i&gt;d&lt;i}"))
    assert [(unit.text, unit.translation) for unit in Xliff(data.encode()).units()] == [
        ("<1/>Click <2><3>here</3></2> now<4/>", None),
        ("<1>a</1> b", "c <1>d</1>"),
    ]
    assert next(etree.fromstring(translated(data)).iter("{*}target")).text == "{1}CLICK {2>{b>HERE<b}<2} NOW<3}"
    plain = version_1(f"<trans-unit id='1'><source>{source}</source></trans-unit>")
    assert Xliff(plain.encode()).units()[0].text == "{1}Click {2>{b>here<b}<2} now<3}"


@pytest.mark.parametrize(
    ("version", "unit"),
    [(version_1, "<trans-unit id='1'>{}</trans-unit>"), (version_2, "<unit id='1'><segment>{}</segment></unit>")],
)
@pytest.mark.parametrize(
    ("targets", "expected"),
    [("abc", [None] * 3), ("ab ", [None] * 3), ("abx", ["a", "b", "x"]), ("a  ", ["a", None, None])],
)
def test_targets_that_are_all_copies_are_no_translations(version, unit, targets, expected):
    pairs = (f"<source>{a}</source><target>{b}</target>" for a, b in zip("abc", targets, strict=True))
    xliff = Xliff(version("".join(map(unit.format, pairs))).encode())
    assert [each.translation for each in xliff.units()] == expected
