"""Documents as they are really written. The translator here writes capitals, so what it was given shows."""

import re

import jinja2
import polib
import pytest

from engine import Translator, translate_document
from engine.documents.finishing import written
from engine.formats.base import Target
from engine.formats.docx import Docx
from engine.formats.html import Html
from engine.formats.markdown import Markdown
from engine.formats.po import Po
from engine.formats.subtitles import Srt, Vtt
from engine.formats.xliff import Xliff
from tests.engine.formats.fake_translators import texts, translated
from tests.engine.formats.test_docx import BOLD, field, link, paragraph, run, trees, word_file
from tests.engine.formats.test_subtitles import srt_of, vtt_of


def capitals(text):
    return re.sub(r"(\{[^{}]*\}|%\w)|[^{%]+", lambda found: found[1] or found[0].upper(), text)


def delivered(document, translate=capitals, language="de"):
    data, warnings = written(document, {each.id: Target(translate(each.text)) for each in document.units()}, language)
    return data.decode(), warnings


def check(kind, marked_up, line_end):
    """`marked_up` has «» around its prose."""
    marked_up = marked_up.replace("\n", line_end)
    expected = re.sub("«(.*?)»", lambda prose: re.sub(r"\r?\n *", " ", prose[1].upper()), marked_up, flags=re.DOTALL)
    assert delivered(kind(re.sub("[«»]", "", marked_up).encode()))[0] == expected


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "marked_up",
    [
        '«See the» [«guide»]({{< ref "docs/start.md" >}}) «or» [«this»]({% link a b.md %} "«tip»").',
        "«A» [house.Door][] «and» [«its key»][house.Door.key] «open.»",
        r"«It is» \(a \times b\) «or» \[x_1\] «now, \(as we say\).»",
        "\\[\na_1 = b * c\n\\]\n\n\\begin{align}\nx &= y\n\\end{align}\n\n«Done»",
        "«Run»\n{{< highlight python >}}\nimport os\n\nprint it\n{{< /highlight >}}\n«it»",
        "{% highlight ruby %}\nputs hello\n{% endhighlight %}",
        "{{< toggle >}}\ntitle = 'a'\n{{< /toggle >}}\n\n{{< note >}}\n«The water\nis hot.»\n{{< /note >}}",
        "{{% note %}}\n- «one»\n- «two»\n{{% /note %}}",
        "`{{` «starts and» `}}` «ends»",
        "import Tabs from '@theme/Tabs';\nimport {a,\n  b} from 'c'\n\n«Hi»",
        "export const A = () => (\n\n  <b>x</b>\n);\n\n«Hi»",
        "«import your data from the old program»",
        '<Tabs values={[{a: "b > c"}]}>\n  <Tab id="a">\n    «One»\n    ```sh\n    ls it\n    ```\n  </Tab>\n</Tabs>',
        '<Tab id="a">«One»</Tab>\n<Tab id="b">«Two»</Tab>\n\n«A» <Mark to="x">«red»</Mark> {props.a_b * 2} «car»',
        "!!! warning\n\n    «The water\n    is hot.»\n\n        code stays\n\n«After»",
        '??? example "«More»"\n    - «a»\n\n    === "«Tab»"\n\n        «Inner»\n\n!!! note inline end\n    «b»',
        ":::danger «The water is hot»\n«Mind it»\n:::\n\n:::tip[«A» **«hint»**]{#x}\n«b»\n:::",
        "::: house.Door\n    options:\n      heading: true\n\n:::{note}\n:class: wide\n«Mind it»\n:::",
        "/// note | «Title»\n«Body»\n///",
        "> [!tip] «Keep it dry»\n> «Always»\n\n> [!faq]- «Why?»\n> «So»",
        "«Term»\n:   «Its meaning\n    goes on.»\n\n    «And on.»",
        '«Before»\n--8<-- "snippet.md"\n«after»\n{: .wide }\n\n«Title: one»\n«Author: two»',
        "[«Go»](a){ .button } «to» ==«this»== «with» ++ctrl+c++ :smile: [«small»]{.caps} {ref}`a b`\n\n# «A» { #b }",
        '\n---\ntitle: "No"\n---\n<div class="a" markdown>\n- [«a b»][c]\n- «d»\n</div>\n\n[c]: javascript:go("a")',
        "«See» [«the guide»]\n[c] «and» [«its end»][c][^1].\n\n[c]: u",
        '{{< code-toggle a >}}\nb: "The end."\n{{< /code >}}\n{{< output >}}\n<p>It is hot.</p>\n{{< /output >}}',
        "||«a»|«b»\n:-|:-|:-|:-\n«Is it?»|:x:|«c»\n«d»|«e»|«f»",
        "# «A» {#a}\n\n«Use» `${#}` {{< note >}}«水很热，请小心。»{{< /note >}}",
        "«Price * 2, a_ b, [1] and ~ 5» &lt; «6» &amp; «more»",
        "«Type» &#123;&#123; «or» \\* «and snake»\\_«case»",
    ],
)
def test_markdown(marked_up, line_end):
    check(Markdown, marked_up, line_end)


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "marked_up",
    [
        "---\nlayout: page\n---\n<p>«Hi»</p>",
        "<p>«Hello» <%= user.name %>«, or» <?php echo $a->b; ?> «or» ${a > b}</p>",
        "<% items.forEach(function (a) { %>«One»<% }) %> <?php if ($a < 3): ?>«Two»<?php endif; ?>",
        '<a href="{{ url("a") }}"{% if a > 1 %} class="b"{% endif %} title="«Go to» {{ a["b"] }}">«Go»</a>',
        "<p>{{#each list}}«Item»{{/each}} {# a note #} {#if a}«Yes»{:else}«No»{/if}</p>",
        "@if (Model.Count > 1) {\n  «Many»\n}\n",
        "<p>«AT&T > all, 1 < 2»</p><p>«a» &amp; «b» &gt; &#123;&#123;</p><script>if (a) {{ b }</script>«c» }}",
    ],
)
def test_html(marked_up, line_end):
    check(Html, marked_up, line_end)


def test_no_word_and_no_variable_leaves_its_branch():
    page = "<p>You {% if a %}won {{ prize }} today{% else %}lost it{% endif %} again</p>"
    copy, _ = delivered(Html(page.encode()), lambda text: " ".join(reversed(text.split())))
    rendered = [jinja2.Template(copy).render(a=a, prize="X") for a in (True, False)]
    assert rendered == ["<p>You today X won again</p>", "<p>You it lost again</p>"]


def test_prose_that_stays_is_reported_by_its_line():
    text = '---\ntitle: Getting started\nlayout: page\n---\n{{< figure src="a.png" caption="A red door" >}}\n\n'
    text += "```{note}\nThe water is very hot.\n```\n\n    x = 1\n"
    assert Markdown(text.encode()).leftovers() == [
        ("front matter", "Line 2", "Getting started"),
        ("syntax", "Line 5", "A red door"),
        ("code", "Line 7", "The water is very hot."),
    ]
    assert len(Markdown(b"{{< a >}}\n1 2 3 4 5 6\nThe water is hot.\n{{< /a >}}").leftovers()) == 1
    page = Html(b"<p title='{% if a %}Open{% endif %}'>{{ _('Log in') }}")
    assert [each.text for each in page.leftovers()] == ["Open", "Log in"]


def test_a_translation_that_would_change_the_structure_keeps_its_source():
    document = Markdown(b"\n\n".join(b"line %d" % number for number in range(20)))
    copy, warnings = delivered(document, lambda text: "{{ x }}" if text in ("line 3", "line 17") else text.upper())
    assert [line for line in copy.split("\n\n") if line.islower()] == ["line 3", "line 17"]
    assert [each[:7] for each in warnings if "structure" in each] == ["Unit 4 ", "Unit 18"]


@pytest.mark.parametrize(
    ("page", "language", "expected"),
    [
        (
            '<select><option>a "b"<option value=c>d',
            "de",
            '<select><option value="a &quot;b&quot;">A "B"<option value=c>D',
        ),
        ("<html lang=en><p>a", "ar", '<html dir="rtl" lang="ar"><p>A'),
        ("<html lang=he dir=rtl><p>a", "en", '<html lang="en" dir="ltr"><p>A'),
        ("<div><p>a</div>", "fa", '<div dir="rtl"><p>A</div>'),
        ('<html lang="{{ a }}"><p>1<sup>st</sup> b', "de", '<html lang="{{ a }}"><p>1ST B'),
    ],
)
def test_a_page_works_as_before(page, language, expected):
    assert delivered(Html(page.encode()), language=language) == (expected, [])


def catalogue(*messages, flags=()):
    po = polib.POFile()
    po.extend(polib.POEntry(msgid=each, flags=list(flags)) for each in messages)
    return Po(str(po).encode())


def messages_of(document, translate=capitals, language="de"):
    return [entry.msgstr for entry in polib.pofile(delivered(document, translate, language)[0])]


@pytest.mark.parametrize(
    ("message", "language", "expected"),
    [
        ("{n, plural, one {# dog} other {# dogs}}", "de", "{n, plural, one {# DOG} other {# DOGS}}"),
        ("{n, plural, one {# dog} other {# dogs}}", "ja", "{n, plural, other {# DOGS}}"),
        (
            "See {n,plural, =0{no dog} one{a dog} other{# dogs}}.",
            "ru",
            "{n, plural, =0 {SEE NO DOG.} =1 {SEE A DOG.} one {SEE # DOGS.} few {SEE # DOGS.} many {SEE # DOGS.} "
            "other {SEE # DOGS.}}",
        ),
        (
            "{n, plural, other {# by {g, select, f {her} other {{name}}}}}",
            "ja",
            "{n, plural, other {{g, select, f {{n, number} BY HER} other {{n, number} BY {name}}}}}",
        ),
        ("{n, plural, offset:1 other {l''{a} +#}}", "ja", "{n, plural, offset:1 other {L''{a} +#}}"),
    ],
)
def test_each_branch_of_a_message_is_translated(message, language, expected):
    assert messages_of(catalogue(message), language=language) == [expected]


def test_a_broken_message_is_left_and_named():
    document = catalogue("{n, plural, one {a dog} other {dogs}", "translator-credits")
    assert messages_of(document) == ["", ""]
    assert sorted(each.kind for each in document.leftovers()) == ["credits", "syntax"]


def test_each_branch_in_xliff_has_its_own_codes():
    source = '{N, plural, one {<x id="A" equiv-text="{{n}}"/> dog} other {<x id="A"/> <g id="B">dogs</g>}}'
    unit = f'<trans-unit id="a"><source>{source}</source><note>On the badge</note></trans-unit>'
    document = Xliff(f'<xliff version="1.2"><file><body>{unit}</body></file></xliff>'.encode())
    one, other = document.units()
    assert (one.tags, one.notes) == ({1: "{{n}}"}, ("Comment: On the badge", "Case: N is one"))
    assert other.text == "<1/> <2>dogs</2>"
    assert delivered(document, language="ro")[0].count('<x id="A"/> <g id="B">DOGS</g>}') == 2


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Hello [name], [b]you[/b]", "HELLO [name], [b]YOU[/b]"),
        ("[unknown]", "[UNKNOWN]"),
        ("  -a, --all      show all\n  -w N  set it", "  -a, --all      SHOW ALL\n  -w N  SET IT"),
        ("Name     Size", "NAME     SIZE"),
        ("Output t_ray:", "OUTPUT T_RAY:"),
    ],
)
def test_a_messages_syntax_and_columns_stay(message, expected):
    assert messages_of(catalogue(message), lambda text: " ".join(text.upper().replace("_", "").split(" "))) == [
        expected
    ]


def test_directives_that_change_places_are_numbered():
    assert messages_of(catalogue("%s has %d", flags=["c-format"]), lambda _: "%d bei %s") == ["%2$d bei %1$s"]


@pytest.mark.parametrize(
    ("cues", "units"),
    [
        (["GUARD 1: Who is there\nGUARD 2: Nobody"], ["GUARD 1: Who is there", "GUARD 2: Nobody"]),
        (["Dr. Lee: Come", "Ann (off): No."], ["Dr. Lee: Come", "Ann (off): No."]),
        (["{\\an8}Central station", "Where are you?"], ["Central station", "Where are you?"]),
        (["EXIT", "Is it here?", "I met", "Tom."], ["EXIT", "Is it here?", "I met Tom."]),
        (["I wanted to tell you...", "...that it is sold."], ["I wanted to tell you...", "that it is sold."]),
    ],
)
def test_words_stay_with_their_speaker_and_cue(cues, units):
    subtitles = Srt(srt_of(*cues).encode())
    assert texts(subtitles) == units
    assert delivered(subtitles)[0] == srt_of(*cues).upper().replace("\\AN", "\\an")


def test_a_long_line_gets_a_check():
    subtitles = Srt(srt_of("<i>a</i>").encode())
    assert not delivered(subtitles, lambda _: "b" * 42)[1]
    assert "43 characters" in delivered(subtitles, lambda _: "b" * 43)[1][0]


def test_a_drop_cap_and_an_ordinal_are_read_with_their_words():
    cap = paragraph('<w:pPr><w:framePr w:dropCap="drop"/></w:pPr>', "W")
    document = Docx(word_file(cap + paragraph("ater is 1", run("st", '<w:vertAlign w:val="superscript"/>'), ".")))
    copy = translated(document, {"Water is 1st.": "Eau est 1re."})
    assert ["".join(each.itertext()) for each in trees(copy)["word/document.xml"][0]] == ["E", "au est 1re."]
    assert document.is_intact(copy)


def test_a_unit_tells_what_a_translator_needs():
    title, body = Markdown(b"# A\n\nSee **b** [c](d) `e`").units()
    assert (title.is_heading, body.is_heading, body.tags) == (True, False, {1: "**…**", 2: "[…](d)", 3: "`e`"})
    title, alt = Html(b"<h2>A <img alt=b> c</h2>").units()
    assert (title.is_heading, title.tags, alt.notes) == (True, {1: "<img alt=b>"}, ("Attribute: alt of <img>",))
    (message,) = Po(b'# mine\n#. A verb\n#: a.c:1\nmsgctxt "menu"\nmsgid "_Open"\nmsgstr ""').units()
    assert message.context == "menu"
    assert message.notes == ("Comment: A verb", "Translator's comment: mine", "Used in: a.c:1", "Access key: O")
    (cue,) = Vtt(vtt_of("<v Ann>Come\nhere.").encode()).units()
    assert cue.notes == ("Time: 0:00:00.000 to 0:00:00.900", "Length: 2 × 42 characters", "Speaker: Ann")
    style = '<w:style w:styleId="berschrift1"><w:name w:val="heading 1"/></w:style>'
    body = paragraph(
        '<w:pPr><w:pStyle w:val="berschrift1"/></w:pPr>', "A ", run("b", BOLD), link(run("c")), field("REF a", "Door")
    )
    document = Docx(word_file(body, [("word/styles.xml", "wordprocessingml.styles", "w:styles", style)]))
    assert (document.units()[0].is_heading, document.units()[0].tags) == (
        True,
        {1: "bold", 2: "link", 3: "field: Door"},
    )
    assert document.leftovers() == [("field", "Paragraph 1", "Door")]


def test_a_draft_with_other_directives_is_left_out_and_any_directive_is_known_by_the_flag():
    document = catalogue("%d left", "%sfile at %m", flags=["c-format"])
    assert texts(document) == ["%d left", "<1/>file at <2/>"]
    copy, (warning,) = delivered(document, lambda text: text.replace("%d", "%d %s"))
    assert [entry.msgstr for entry in polib.pofile(copy)] == ["", "%sfile at %m"]
    assert "left out" in warning


def test_a_raised_letter_is_no_part_of_its_word():
    word = word_file(paragraph("The bridge", run("a", '<w:vertAlign w:val="superscript"/>'), " is old"))
    assert texts(Docx(word)) == texts(Html(b"The bridge<sup>a</sup> is old")) == ["The bridge<1></1> is old"]


def test_no_word_joins_a_bare_address():
    document = Markdown(b"See https://a.example/ or [b](https://b.example)")
    copy, _ = delivered(document, lambda _: "<1/>-Seite, <2>b</2>s")
    assert copy == "https://a.example/ -Seite, [b](https://b.example)s"


def test_a_real_model_translates_around_a_catalogues_own_syntax(t5_small, tmp_path):
    template = polib.POFile()
    template += [
        polib.POEntry(msgid="See :ref:`the first chapter <first-chapter>`."),
        polib.POEntry(msgid="_Connect Drive"),
        polib.POEntry(msgid="There is no folder called “.” here."),
        polib.POEntry(msgid="The element <%s> is not allowed.", flags=["c-format"]),
    ]
    template.save(tmp_path / "app.pot")
    result = translate_document(Translator(t5_small), tmp_path / "app.pot", tmp_path / "de.po")
    role, access_key, dot, directive = (entry.msgstr for entry in polib.pofile(tmp_path / "de.po"))
    assert role == "Siehe :ref:`das erste Kapitel <first-chapter>`."
    assert access_key.lower().count("_c") == 1 and "Drive" not in access_key
    assert re.search(r"Ordner namens \W\.\W", dot)
    assert directive == "Das Element <%s> ist nicht erlaubt."
    assert not [warning for warning in result.warnings if "%s" in warning]
