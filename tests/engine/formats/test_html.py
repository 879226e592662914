import random
import tracemalloc

import pytest

from engine.formats.html import Html
from engine.system.errors import InputError
from tests.engine.formats.fake_translators import AWKWARD, Page, marked, scrambler, texts, translated, unmarked_words

RICH = """<!doctype html><html lang=en><title>A &amp; B</title>
<p>See <a href="a" title='Its "tip"'>the <b>first</b> page</a>, <a href=b>the <i>next</i></a> and <img src=c alt=Cat>
  or <code>x &lt; y</code><!-- note --> for <em>more<br>news</em> today.
<ul><li>One<li>Two <span id=s>halves</span></ul>"""


def page(text):
    return Html(text.encode())


@pytest.fixture
def pages(shared_data):
    files = sorted((shared_data / "documents" / "html").iterdir())
    assert files
    return [file.read_bytes() for file in files]


@pytest.mark.parametrize(
    ("markup", "units"),
    [
        ("<p>A <b>bold\n   <i>new</i></b> plan&nbsp;B &lt;3</p>", ["A <1>bold <2>new</2></1> plan\xa0B <3"]),
        ("<td>&nbsp;Padded&nbsp;</td>", ["Padded"]),
        ("<h1> <a href=x><b>All of it</b></a> </h1>", ["All of it"]),
        ("<nav><a href=a>Home</a> | <a href=b>About</a></nav>", ["Home", "About"]),
        ("Street<br>Town<div>Block</div>after", ["Street", "Town", "Block", "after"]),
        ("<a href=x>Before<p>Within</p></a>", ["Before", "Within"]),
        ("<p>Run <code>ls -l</code> or <kbd>F1</kbd>.<pre>as is</pre>", ["Run <1/> or <2/>."]),
        ("<script>if (a<b) c('<p>no')</script><style>p{}</style><!-- no -->", []),
        ("<p>Use <span translate=no>Big <b>Brand</b></span> now", ["Use <1/> now"]),
        ("<p translate=NO title=no>No<p>Yes<li class='a notranslate'>No<li>Too", ["Yes", "Too"]),
        ("<div translate=no><img alt=no>No <p translate=yes>Yes</p> no</div>", ["Yes"]),
        ("<table><tr translate=no><td>No<td>No<tr><td>Yes</table>", ["Yes"]),
        ("<li translate=no>No<ul><li>Nor this</ul><li>Yes", ["Yes"]),
        ("<pre translate=yes>One\nTwo</pre><textarea>a <b>\nc</textarea>", ["One", "Two", "a <b>", "c"]),
        ("<p>A <img alt='small\n cat' title='one\ntwo'> sat", ["A <1/> sat", "small cat", "one\ntwo"]),
        ("<input placeholder=Name value=x><input type=submit value=Go>", ["Name", "Go"]),
        ("<input type=submit name=action value=delete><link title=dark>", []),
        ("<meta name=description content=About><meta name=viewport content=width>", ["About"]),
        ("<p>Pick <select><option value=r>Red<option value=b>Blue</select> here", ["Pick <1/> here", "Red", "Blue"]),
        ("<p>An <svg><title>Icon</title><path d='M0'/></svg> here", ["An <1/> here", "Icon"]),
        ("<noscript><p>Turn <b>it</b> on</p></noscript>", ["Turn <1>it</1> on"]),
        ("<p>Type &lt;1&gt; for {{ a < b }}", ["Type <1/> for <2/>"]),
        ("<p>One <b>two <i>three</b> four</i> five", ["One", "two", "three", "four", "five"]),
        ("<p>Whole</p><p>Cut <a href='x", ["Whole", "Cut"]),
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_what_a_unit_is_and_that_only_its_text_changes(markup, units, line_end):
    markup = markup.replace("\n", line_end)
    document = page(markup)
    assert texts(document) == units
    assert Page(translated(document, marked).decode()).outline() == Page(markup).outline()


def test_untouched_bytes_stay():
    markup = "<P CLASS = a\r\n>\r\n  A <A HREF=x TITLE=tip>red\r\n car</A >&#33;\r\n<P>Caf&eacute;  as  it was\r\n"
    written = translated(page(markup), {"A <1>red car</1>!": "<1>Auto</1>, rot!", "tip": "ein Tipp"})
    assert written.decode() == (
        '<P CLASS = a\r\n>\r\n  <A HREF=x TITLE="ein Tipp">Auto</A >, rot!\r\n<P>Caf&eacute;  as  it was\r\n'
    )


def test_translated_text_stays_text():
    markup = "<title>a</title><p title=b>c</p><img alt='d'><textarea>e</textarea><noscript>f</noscript>"
    text = AWKWARD + " </title></textarea></noscript>"
    read = Page(translated(page(markup), lambda _: text).decode())
    assert read.inventory() == Page(markup).inventory()
    assert read.prose() == text * 4
    assert read.attribute_texts() == [text] * 2


def test_a_link_never_goes_into_a_link():
    document = page("See <a href=a>one</a> or <a href=b>two</a>")
    assert translated(document, lambda _: "<1>a <2>b</2> c</1>") == b"<a href=a>a  c</a><a href=b>b</a>"


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("<html lang=en-US xml:lang='en'>", '<html lang="de" xml:lang="de">'),
        ("<HTML class=a>", '<HTML lang="de" class=a>'),
        ("<html lang>", '<html lang="de" lang>'),
        ("<html lang=en><i lang=fr>a</i><i lang=en>b</i>", '<html lang="de"><i lang=fr>a</i><i lang="de">b</i>'),
        ("<p lang=en translate=no>a<p lang=en>b", '<p lang=en translate=no>a<p lang="de">b'),
    ],
)
def test_language_labels(markup, expected):
    assert translated(page(markup), str, "de").decode() == expected


@pytest.mark.parametrize(
    ("head", "encoding", "translation", "new_head", "new_encoding"),
    [
        ("<meta charset=latin1>", "cp1252", "Tür", "<meta charset=latin1>", "cp1252"),
        ("<meta charset=latin1>", "cp1252", "„Tür“", "<meta charset=utf-8>", "utf-8"),
        (
            "<meta http-equiv=Content-Type content='text/html; charset=windows-1252'>",
            "cp1252",
            "门",
            "<meta http-equiv=Content-Type content='text/html; charset=utf-8'>",
            "utf-8",
        ),
        ("<?xml version='1.0' encoding='cp1252'?>", "cp1252", "门", "<?xml version='1.0' encoding='utf-8'?>", "utf-8"),
        ("<!-- <meta charset=gbk> -->", "utf-8", "门", "<!-- <meta charset=gbk> -->", "utf-8"),
        ("\ufeff<meta charset=latin1>", "utf-16le", "门", "\ufeff<meta charset=latin1>", "utf-16le"),
    ],
)
def test_the_encoding_changes_only_if_it_must(head, encoding, translation, new_head, new_encoding):
    document = Html(f"{head}<p>café<p>né".encode(encoding))
    assert translated(document, {"café": translation}) == f"{new_head}<p>{translation}<p>né".encode(new_encoding)


def test_a_page_that_was_ascii_gets_its_encoding_declared():
    written = translated(page("<html><head></head><p>door"), {"door": "Tür"})
    assert Page(written).prose() == "Tür"


def test_the_limit_of_nesting():
    assert texts(page("<b>a " * 190 + "</b>" * 190))
    assert translated(page("<b>a " * 190 + "</b>" * 190), marked)
    assert len(texts(page("<table>" + "<tr><td><font>a<td><p>b" * 500))) == 1000
    with pytest.raises(InputError, match="limit of 200 levels"):
        page("<div>" * 100_000)


def test_a_binary_file_is_refused():
    with pytest.raises(InputError, match="isn't plain text"):
        Html(b"PK\3\4\0\0")


def check_scrambled(data, seed):
    before = Page(data.decode())
    after = Page(translated(Html(data), scrambler(random.Random(seed))).decode())
    assert after.inventory() == before.inventory()
    assert after.letters() == before.letters()


@pytest.mark.parametrize("seed", range(20))
def test_nothing_is_lost_whatever_happens_to_the_tags(seed):
    check_scrambled(RICH.encode(), seed)


def test_real_pages_come_back_the_same(pages):
    for data in pages:
        assert translated(Html(data), str) == data
        assert translated(Html(data), str, "de") == data.replace(b'lang="en-US"', b'lang="de"')
        check_scrambled(data, 0)


def test_real_pages_have_no_prose_unmarked(pages):
    for data in pages:
        read = Page(translated(Html(data), marked))
        assert unmarked_words(" ".join([read.prose(), *read.attribute_texts()])) == []
        assert read.outline() == Page(data).outline()


def test_unseen_text_is_no_word_of_its_sentence_and_is_reported():
    document = page(
        '<p>The <span style="DISPLAY: none">cancer </span>patient<!-- ask Ann --> is <del>ill</del><ins>well</ins>.\n'
        "<div hidden>Shown by a script</div>"
    )
    assert texts(document) == ["The<1></1> patient<2></2> is<3></3> <4>well</4>.", "Shown by a script"]
    assert document.leftovers() == [
        ("hidden", "Line 1", "cancer "),
        ("comment", "Line 1", "ask Ann"),
        ("deletion", "Line 1", "ill"),
        ("hidden", "Line 2", "Shown by a script"),
    ]


@pytest.mark.parametrize("start", ["", "<span>"])
@pytest.mark.parametrize("row", ['<p class="a">Row {} has <b>bold</b> words.</p>\n', "Line {} of a poem<br>\n"])
def test_opening_takes_little_memory(start, row):
    data = (start * ("<p" in row) + "".join(map(row.format, range(4000)))).encode()
    tracemalloc.start()
    document = Html(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(document.units()) == 4000
    assert peak < 30 * len(data)


def test_the_limit_of_tags_in_a_paragraph():
    with pytest.raises(InputError, match="limit of 10,000 tags"):
        page("<p>" + "a<img>" * 10_001)
