import io
import random
import zipfile
from collections import Counter

import docx
import pytest
from docx.enum.table import WD_TABLE_DIRECTION
from lxml import etree

from engine.files import archives
from engine.formats.docx import Docx
from engine.formats.docx import package as docx_package
from engine.formats.opening import open_document
from engine.system.errors import InputError
from engine.text.tags import without_tags
from tests.engine.formats.fake_translators import (
    AWKWARD,
    marked,
    scrambler,
    texts,
    translated,
    unmarked_words,
    without_marks,
)

WORD = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
W = f"{{{WORD}}}"
NAMESPACES = (
    f'xmlns:w="{WORD}" xmlns:a="http://schemas.openxmlformats.org/drawingml/2006/main" '
    'xmlns:wp="http://schemas.openxmlformats.org/drawingml/2006/wordprocessingDrawing" '
    'xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006" xmlns:v="urn:schemas-microsoft-com:vml"'
)
OFFICE = "application/vnd.openxmlformats-officedocument"
BOLD = "<w:b/>"


def zipped(parts):
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED) as file:
        for name, content in parts.items():
            file.writestr(name, content)
    return output.getvalue()


def parts_of(data):
    with zipfile.ZipFile(io.BytesIO(data)) as file:
        return {name: file.read(name) for name in file.namelist()}


def word_file(body, others=()):
    """`others` are (name, content type, root element, its content)."""
    parts = [("word/document.xml", "wordprocessingml.document.main", "w:document", f"<w:body>{body}</w:body>"), *others]
    types = "".join(f'<Override PartName="/{name}" ContentType="{OFFICE}.{kind}+xml"/>' for name, kind, *_ in parts)
    packages = "http://schemas.openxmlformats.org/package/2006"
    relation = 'Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/officeDocument"'
    return zipped(
        {
            "[Content_Types].xml": f'<Types xmlns="{packages}/content-types">{types}</Types>',
            "_rels/.rels": f'<Relationships xmlns="{packages}/relationships">'
            f'<Relationship Id="r1" {relation} Target="word/document.xml"/></Relationships>',
            **{name: f"<{root} {NAMESPACES}>{content}</{root}>" for name, _, root, content in parts},
        }
    )


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def paragraph(*children):
    return "<w:p>" + "".join(child if child.startswith("<") else run(child) for child in children) + "</w:p>"


def step(kind):
    return f'<w:r><w:fldChar w:fldCharType="{kind}"/></w:r>'


def begun(instruction):
    return f"{step('begin')}<w:r><w:instrText>{instruction}</w:instrText></w:r>{step('separate')}"


def field(instruction, result):
    return begun(instruction) + run(result) + step("end")


def link(*runs):
    return f'<w:hyperlink w:anchor="a">{"".join(runs)}</w:hyperlink>'


def start(kind, number):
    return f'<w:{kind}Start w:id="{number}"/>'


def end(kind, number):
    return f'<w:{kind}End w:id="{number}"/>'


COMMENT_END = end("commentRange", 1) + '<w:r><w:commentReference w:id="1"/></w:r>'
NOTE = '<w:r><w:footnoteReference w:id="2"/></w:r>'
DELETED = "<w:del><w:r><w:delText>u</w:delText></w:r></w:del>"
BOX = f"<w:txbxContent>{paragraph('Boxed')}</w:txbxContent>"
TEXT_BOX = (
    f'<w:r><mc:AlternateContent><mc:Choice Requires="wp"><w:drawing><wp:anchor>{BOX}</wp:anchor></w:drawing>'
    f"</mc:Choice><mc:Fallback><w:pict><v:shape>{BOX}</v:shape></w:pict></mc:Fallback></mc:AlternateContent></w:r>"
)
PICTURE = '<w:r><w:drawing><wp:inline><wp:docPr name="Picture 1" descr="A cat"/></wp:inline></w:drawing></w:r>'
RICH = paragraph(
    *("See ", link(run("the "), run("first", BOLD)), " and ", link(run("next")), NOTE, " on ", field("PAGE", "7")),
    *(start("commentRange", 1), " or ", field("HYPERLINK x", "here"), COMMENT_END, TEXT_BOX, " with ", PICTURE),
    *(f"<w:ins>{run(' new')}</w:ins>", DELETED, start("bookmark", 3), run(" bold", BOLD), end("bookmark", 3), " end."),
)


def trees(data):
    return {name: etree.fromstring(part) for name, part in parts_of(data).items() if name.endswith(".xml")}


def local(element):
    return etree.QName(element).localname


def inventory(data):
    """Every element that is neither text, its formatting nor a trace of proofing, with its attributes."""
    found = Counter()
    for name, root in trees(data).items():
        for each in root.iter("{*}*"):
            is_formatting = any(local(above) == "rPr" for above in (each, *each.iterancestors()))
            if not is_formatting and local(each) not in ("r", "t", "proofErr", "lastRenderedPageBreak"):
                found[name, each.tag, without_marks(repr(sorted(each.items())))] += 1
    return found


def characters(data):
    """Each visible character in order, with its formatting and the elements around it."""
    for name, root in trees(data).items():
        # A text box floats, so its place among the words doesn't matter.
        for text in sorted(root.iter("{*}t"), key=lambda each: bool(list(each.iterancestors(f"{W}txbxContent")))):
            properties = text.getparent().findall("{*}rPr/*")
            look = sorted((local(each), each.get(f"{W}val")) for each in properties)
            look = [each for each in look if each[0] not in ("lang", "noProof", "rFonts")]
            around = [local(each) for each in text.iterancestors()]
            yield from ((name, letter, look, around) for letter in without_marks(text.text or "") if letter.strip())


def runs_of(data):
    return [(each.text, each.bold) for each in docx.Document(io.BytesIO(data)).paragraphs[0].runs]


@pytest.fixture
def files(shared_data):
    found = {file.name: file.read_bytes() for file in sorted((shared_data / "documents" / "docx").iterdir())}
    assert found
    return found


@pytest.mark.parametrize(
    ("body", "units"),
    [
        (
            paragraph(
                '<w:r w:rsidR="1"><w:t>On</w:t></w:r><w:proofErr w:type="spellStart"/>',
                run("e sen", '<w:rFonts w:hint="eastAsia"/><w:noProof/><w:lang w:val="en-GB"/>'),
                start("bookmark", 0) + end("bookmark", 0),
                "<w:r><w:lastRenderedPageBreak/><w:t>tence</w:t></w:r><w:r/>",
            ),
            ["One sentence"],
        ),
        (paragraph("A ", run("ve", BOLD), run("ry", BOLD), " ", run("big", BOLD), "."), ["A <1>very big</1>."]),
        (paragraph(run("All ", BOLD), run("bold", BOLD + "<w:i/>")), ["All <1>bold</1>"]),
        (paragraph("See ", link(run("this", BOLD)), NOTE, "."), ["See <1>this</1><2/>."]),
        (
            paragraph("<w:r><w:t>Name</w:t><w:tab/><w:t>Street</w:t><w:br/><w:t>Town</w:t></w:r>"),
            ["Name", "Street", "Town"],
        ),
        (
            paragraph("Page ", field("PAGE", "1"), f'<w:fldSimple w:instr="DATE">{run("May")}</w:fldSimple>'),
            ["Page <1/><2/>"],
        ),
        (paragraph("Go ", field(" HYPERLINK x", "there")), ["Go <1>there</1>"]),
        (
            paragraph(begun("TOC"), link(run("One"), "<w:r><w:tab/></w:r>", field("PAGEREF a", "1")))
            + paragraph("Two", step("end")),
            ["One", "Two"],
        ),
        (paragraph(begun("BIBLIOGRAPHY"), "No") + paragraph("Nor") + paragraph(step("end"), "Yes"), ["Yes"]),
        (paragraph("A ", start("commentRange", 1), "doubtful", COMMENT_END, " word"), ["A <1>doubtful</1> word"]),
        (
            paragraph("A ", start("bookmark", 1), "long") + paragraph("way", end("bookmark", 1), " on"),
            ["A long", "way on"],
        ),
        (paragraph("The colo", DELETED, "r is", f"<w:ins>{run(' red')}</w:ins>"), ["The color<1></1> is<2> red</2>"]),
        (paragraph("Be", TEXT_BOX, "side"), ["Beside", "Boxed", "Boxed"]),
        (paragraph("Press ", PICTURE, " now"), ["Press <1/> now", "A cat"]),
        (paragraph("Run ", run("ls", '<w:rStyle w:val="VerbatimChar"/>'), " now"), ["Run <1/> now"]),
        (paragraph("Type &lt;", "1&gt;"), ["Type <1/>"]),
        (f"<w:tbl><w:tr><w:tc>{paragraph('Cell')}</w:tc></w:tr></w:tbl>", ["Cell"]),
    ],
)
def test_what_a_unit_is_and_that_only_its_text_changes(body, units):
    data = word_file(body)
    assert texts(Docx(data)) == units
    written = translated(Docx(data), marked)
    assert inventory(written) == inventory(data)
    assert list(characters(written)) == list(characters(data))


def test_all_parts_with_text_are_found_and_comments_stay():
    drawn = '<a:p><a:r><a:rPr lang="en"/><a:t>Smart </a:t></a:r><a:r><a:rPr b="1" dirty="0"/><a:t>art</a:t></a:r></a:p>'
    kinds = ("comments", "header", "footer", "footnotes", "endnotes")
    others = [(f"word/{kind}.xml", f"wordprocessingml.{kind}", "w:root", paragraph(kind)) for kind in kinds]
    data = word_file(paragraph("Body"), [*others, ("word/data.xml", "drawingml.diagramData", "a:root", drawn)])
    assert texts(Docx(data)) == ["Body", "header", "footer", "footnotes", "endnotes", "Smart <1>art</1>"]
    written = translated(Docx(data), {"Smart <1>art</1>": "<1>Kunst</1>, klug"}, "de")
    assert [(each[1].text, each[0].get("b"), each[0].get("lang")) for each in trees(written)["word/data.xml"][0]] == [
        ("Kunst", "1", "de"),
        (", klug", None, "de"),
    ]
    assert {**parts_of(written), "word/data.xml": b""} == {**parts_of(data), "word/data.xml": b""}


def test_formatting_follows_its_tag_and_writing_can_be_repeated():
    document = Docx(word_file(paragraph(" A ", run("red", BOLD), " car ")))
    assert runs_of(translated(document, lambda _: "Un auto <1>rojo</1>")) == [
        (" Un auto ", None),
        ("rojo", True),
        (" ", None),
    ]
    assert runs_of(translated(document, lambda _: "Auto")) == [(" Auto ", None)]


def test_translated_text_stays_text():
    written = translated(Docx(word_file(paragraph("a"))), lambda _: f"{AWKWARD}\0\tb\nc")
    assert runs_of(written) == [(f"{AWKWARD}\tb\nc", None)]


@pytest.mark.parametrize(("language", "attribute"), [("de", "val"), ("zh", "eastAsia"), ("th", "bidi")])
def test_the_language_label(language, attribute):
    english = '<w:lang w:val="en-US"/>'
    styles = ("word/styles.xml", "wordprocessingml.styles", "w:styles", "<w:style/>")
    data = word_file(paragraph(run("a", english)) + paragraph(run("b", english)), [styles])
    written = trees(translated(Docx(data), {"a": "x"}, language))
    assert written["word/styles.xml"][0].find(f"{W}rPrDefault/{W}rPr/{W}lang").get(W + attribute) == language
    translated_run, other = written["word/document.xml"].iter(f"{W}lang")
    assert translated_run.get(W + attribute) == language
    assert other.items() == [(f"{W}val", "en-US")]


def test_a_value_that_word_would_put_back_is_translated_too():
    binding = f'<w:dataBinding w:prefixMappings="xmlns:n=\'{WORD}\'" w:xpath="/n:store[1]/n:title[1]"/>'
    control = f"<w:sdt><w:sdtPr>{binding}</w:sdtPr><w:sdtContent>{paragraph('Report')}</w:sdtContent></w:sdt>"
    store = ("docProps/core.xml", "store", "w:store", "<w:title>Report</w:title><w:subject>Report</w:subject>")
    written = translated(Docx(word_file(control, [store])), {"Report": "Bericht"})
    assert [each.text for each in trees(written)["docProps/core.xml"]] == ["Bericht", "Report"]


def check_scrambled(data, seed):
    written = translated(Docx(data), scrambler(random.Random(seed)))
    assert inventory(written) == inventory(data)
    assert Counter(each[1] for each in characters(written)) == Counter(each[1] for each in characters(data))
    body = trees(written)["word/document.xml"]
    assert not body.findall(f".//{W}hyperlink/{W}hyperlink") + body.findall(f".//{W}ins/{W}hyperlink")
    steps = [each.get(f"{W}fldCharType") for each in body.iter(f"{W}fldChar")]
    assert steps == [each.get(f"{W}fldCharType") for each in trees(data)["word/document.xml"].iter(f"{W}fldChar")]
    for kind in ("bookmark", "commentRange"):
        order = [(each.get(f"{W}id"), local(each)) for each in body.iter(f"{W}{kind}Start", f"{W}{kind}End")]
        assert all(order.index((key, f"{kind}Start")) < order.index((key, f"{kind}End")) for key, _ in order)


@pytest.mark.parametrize("seed", range(20))
def test_nothing_is_lost_whatever_happens_to_the_tags(seed):
    check_scrambled(word_file(RICH), seed)


def with_flipped_bit(data, position):
    return data[:position] + bytes([data[position] ^ 1]) + data[position + 1 :]


PLAIN = word_file(paragraph("a"))
OLD_WORD = bytes.fromhex("d0cf11e0a1b11ae1") + bytes(500)
REFUSED = {
    "empty": b"",
    r"old \.doc": OLD_WORD,
    "is encrypted": OLD_WORD + "EncryptedPackage".encode("utf-16le"),
    "encrypted": with_flipped_bit(PLAIN, PLAIN.rindex(b"PK\1\2") + 8),
    "RTF": b"{\\rtf1}",
    "PDF": b"%PDF-1.7",
    "cut off": PLAIN[:-30],
    "document.xml is damaged": with_flipped_bit(PLAIN, PLAIN.index(b"PK\1\2") - 20),
    "no Word document": zipped({"a.txt": "a"}),
    "another program": zipped({"[Content_Types].xml": "<Types/>"}),
    "not well-formed": word_file("<w:p>"),
    "limit of 200 levels": word_file("<w:sdt>" * 300 + "</w:sdt>" * 300),
    "fields are nested": word_file(paragraph(step("begin") * 300)),
    "500 times its size": word_file(" " * 2**24),
    "entities": zipped({"[Content_Types].xml": '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>'}),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_file_that_cant_be_used_is_refused_with_its_cause(cause, tmp_path_factory):
    path = tmp_path_factory.mktemp("refused") / "a.docx"
    path.write_bytes(REFUSED[cause])
    with pytest.raises(InputError, match=cause):
        open_document(path)


@pytest.mark.parametrize("limit", ["MAX_MEMBERS", "MAX_UNPACKED_BYTES", "MAX_DOCUMENT_BYTES"])
def test_the_limits_of_size(limit, monkeypatch):
    monkeypatch.setattr(archives if limit == "MAX_MEMBERS" else docx_package, limit, 2)
    with pytest.raises(InputError, match="more than the limit"):
        Docx(PLAIN)


def test_real_files_come_back_the_same(files):
    for name, data in files.items():
        assert translated(Docx(data), str) == data, name
        labelled = translated(Docx(data), str, "de")
        assert list(characters(labelled)) == list(characters(data)), name
        assert list(parts_of(labelled)) == list(parts_of(data)), name


def test_real_files_lose_nothing_to_scrambled_tags(files):
    for data in files.values():
        check_scrambled(data, 0)


def test_real_files_have_no_prose_unmarked(files):
    for name, data in files.items():
        written = translated(Docx(data), marked)
        assert inventory(written) == inventory(data), name
        assert list(characters(written)) == list(characters(data)), name
        reported = "".join(each.text for each in Docx(data).leftovers())
        for each in docx.Document(io.BytesIO(written)).paragraphs:
            assert "Ж" in each.text or each.text in reported or not any(map(str.isalpha, each.text)), name
        for part, root in trees(written).items():
            found = [each.text or "" for each in root.iter("{*}t") if "/math" not in each.tag]
            found += root.xpath("//@descr | //@string")
            # What is left is page numbers, which are fields.
            left = [word for word in unmarked_words("".join(found)) if not word.isdigit()]
            assert all(word in reported for word in left) or part == "word/comments.xml", (name, part)
        assert parts_of(written).get("word/comments.xml") == parts_of(data).get("word/comments.xml")


def laid_out(data):
    """As python-docx reads the first paragraph: whether it runs from the right, and each run."""
    first = docx.Document(io.BytesIO(data)).paragraphs[0]
    settings = [(local(each), each.get(f"{W}val")) for each in first._p.pPr]
    return settings, [(each.text, each.font.rtl, each.bold, each.font.cs_bold) for each in first.runs if each.text]


def test_a_translation_runs_in_its_own_direction_and_stays_bold():
    settings = '<w:pPr><w:keepNext/><w:jc w:val="center"/></w:pPr>'
    english = Docx(word_file(paragraph(settings, "Open ", run("Word", BOLD + "<w:u/>"), " now.")))
    hebrew = translated(english, lambda _: "פתח <1>את MS Word כאן</1>.", "he")
    assert laid_out(hebrew) == (
        [("keepNext", None), ("bidi", None), ("jc", "center")],
        [
            ("פתח ", True, None, None),
            ("את ", True, True, True),
            ("MS Word", None, True, True),
            (" כאן", True, True, True),
            (".", True, None, None),
        ],
    )
    bold = trees(hebrew)["word/document.xml"].find(f".//{W}b/..")
    assert [local(each) for each in bold] == ["b", "bCs", "u", "rtl"]
    assert texts(Docx(hebrew)) == ["פתח <1>את MS Word כאן</1>."]


def test_a_translation_from_a_right_to_left_source_runs_from_the_left():
    hebrew = word_file(paragraph("<w:pPr><w:bidi/></w:pPr>", run("שלום", "<w:bCs/><w:rtl/>")))
    assert laid_out(translated(Docx(hebrew), lambda _: "Hello.", "en")) == (
        [("bidi", "0")],
        [("Hello.", None, True, True)],
    )


def test_both_copies_of_the_styles_get_a_label_that_word_knows():
    defaults = "<w:docDefaults><w:rPrDefault><w:rPr><w:sz/><a:later/></w:rPr></w:rPrDefault></w:docDefaults>"
    kinds = {"word/styles.xml": "wordprocessingml.styles", "word/effects.xml": "MS-Word.stylesWithEffects"}
    data = word_file(paragraph("a"), [(name, kind, "w:styles", defaults) for name, kind in kinds.items()])
    written = trees(translated(Docx(data), marked, "de-Latn"))
    for name in kinds:
        found = [(local(each), each.get(f"{W}val")) for each in written[name].find(f".//{W}rPr")]
        assert found == [("sz", None), ("lang", "de"), ("later", None)]


def test_a_code_style_is_known_by_its_name_in_any_languages_word():
    style = '<w:style w:styleId="HTMLVorformatiert"><w:name w:val="HTML Preformatted"/></w:style>'
    code = paragraph('<w:pPr><w:pStyle w:val="HTMLVorformatiert"/></w:pPr>', "print it")
    data = word_file(code + paragraph("Prose"), [("word/styles.xml", "wordprocessingml.styles", "w:styles", style)])
    assert texts(Docx(data)) == ["Prose"]


def test_each_copy_of_a_tracked_change_has_its_own_id():
    changed = run("Go ", '<w:rPrChange w:id="7" w:author="A"><w:rPr/></w:rPrChange>')
    written = translated(Docx(word_file(paragraph(changed, field("PAGE", "1")))), lambda _: "Auf <1/> gehen")
    assert [each.get(f"{W}id") for each in trees(written)["word/document.xml"].iter(f"{W}rPrChange")] == ["7", "8"]


def test_a_quoted_word_keeps_its_direction():
    english = word_file(paragraph("<w:pPr/>", "Say ", run("שלום", "<w:rtl/>"), "."))
    assert laid_out(translated(Docx(english), {"Say שלום.": "Sag שלום!"}, "de")) == (
        [],
        [("Sag ", None, None, None), ("שלום", True, None, None), ("!", None, None, None)],
    )


def test_hidden_and_deleted_text_and_comments_are_no_words_and_are_reported():
    style = '<w:style w:styleId="Secret"><w:rPr><w:vanish/></w:rPr></w:style>'
    others = [
        ("word/styles.xml", "wordprocessingml.styles", "w:styles", style),
        ("word/comments.xml", "wordprocessingml.comments", "w:comments", f"<w:comment>{paragraph('Ask')}</w:comment>"),
    ]
    body = paragraph("The ", run("cancer ", "<w:vanish/>"), run("patient", '<w:vanish w:val="0"/>'), DELETED, ".")
    document = Docx(word_file(body + paragraph(run("Styled", '<w:rStyle w:val="Secret"/>')), others))
    assert [without_tags(text) for text in texts(document)] == ["The patient."]
    assert document.leftovers() == [
        ("hidden", "Paragraph 1", "cancer "),
        ("deletion", "Paragraph 1", "u"),
        ("hidden", "Paragraph 2", "Styled"),
        ("comment", "Comment 1", "Ask"),
    ]


def test_a_tables_columns_run_in_the_translations_direction():
    table = f"<w:tbl><w:tblPr><w:tblStyle/><w:tblW/></w:tblPr><w:tr><w:tc>{paragraph('Cell')}</w:tc></w:tr></w:tbl>"
    document = Docx(word_file(table))
    written = translated(document, lambda _: "תא", "he")
    assert docx.Document(io.BytesIO(written)).tables[0].table_direction == WD_TABLE_DIRECTION.RTL
    assert document.is_intact(written)
