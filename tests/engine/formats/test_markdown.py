import random

import pytest
from markdown_it import MarkdownIt
from mdit_py_plugins.dollarmath import dollarmath_plugin
from mdit_py_plugins.footnote import footnote_plugin

from engine.formats.markdown import Markdown
from engine.formats.opening import open_document
from engine.system.errors import InputError
from tests.engine.formats.fake_translators import AWKWARD, Page, marked, scrambler, texts, translated, unmarked_words

RENDERER = MarkdownIt("commonmark").enable(["table", "strikethrough"]).use(footnote_plugin, inline=False)
RENDERER.use(dollarmath_plugin, allow_space=False, allow_digits=False)
RICH = """\
# A *fine* day

> - See [the **first** page](a "Tip"), [next], `x` and `y` or ![a *cat*](c)
>   for <kbd>F1</kbd> ~~old~~ _news_[^1] <!-- note --> today!

| Name | A `b` \\| *c* |
|---|---|

[next]: b
[^1]: Or <https://a.example> so.
"""


def opened(text):
    return Markdown(text.encode())


def rendered(data):
    return Page(RENDERER.render(data.decode()))


@pytest.fixture
def files(shared_data):
    found = {file.name: file.read_bytes() for file in sorted((shared_data / "documents" / "markdown").iterdir())}
    assert found
    return found


@pytest.mark.parametrize(
    ("markup", "units"),
    [
        ("# One #\n\nTwo\nlines\n===\n", ["One", "Two lines"]),
        ("> 1. A *soft\n>    break* and\nlazy &amp; \\*\n", ["A <1>soft break</1> and lazy & *"]),
        ("-\tTab\n\tindented\n", ["Tab indented"]),
        ("Hard  \nbreak\\\nhere", ["Hard", "break", "here"]),
        ("**All of it**", ["All of it"]),
        (
            "Run `a` or $x_1$ for $5 and $6.\n\n```\nno\n```\n\n    no\n\n$$\nno\n$$\n",
            ["Run <1/> or <2/> for $5 and $6."],
        ),
        ("See [a *b*](u 'it\\'s') <https://a.example>", ["See <1>a <2>b</2></1> <3/>", "it's"]),
        ("[![A *b*](i (Tip))](u) here", ["<1/> here", "A <1>b</1>", "Tip"]),
        ("[a][b] c\n\n> [b]: <u v>\n> 'Tip'\n\n[d]: u_(x)\n", ["<1>a</1> c", "Tip"]),
        ("| a | a |\n|--|--|\n| b \\| `c` | |\na | b\n", ["a", "a", "b | <1/>", "a", "b"]),
        ("Text[^n].\n\n[^n]: Note\n\n    More\n", ["Text<1/>.", "Note", "More"]),
        ("- [x] Done\n\n> [!NOTE]\n> Mind it\n\n# Head {#id}", ["Done", "Mind it", "Head"]),
        ("::: tip\nMind it\n:::\n", ["Mind it"]),
        ("Go to https://a.example/_b?c&d; or {{< ref a_b >}}.", ["Go to <1/>; or <2/>."]),
        ("A <b title=Tip>*b*</b> <span translate=no>c *d*</span>", ["A <1><2>b</2></1> <3/>", "Tip"]),
        ("<div translate=no>\n\nNo [a](b 'c')\n\n</div>\n\nYes", ["Yes"]),
        ("> <p>Some *raw*\n> <i>HTML</i></p>\n", ["Some *raw* <1>HTML</1>"]),
        ("Copy <file> there <code>no\n\nYes", ["Copy <1/> there", "Yes"]),
        ("Type <1> or </2>", ["Type <1/> or <2/>"]),
        ("---\nProse, not YAML\n\n---\n", ["Prose, not YAML"]),
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_what_a_unit_is_and_that_only_its_text_changes(markup, units, line_end):
    data = markup.replace("\n", line_end).encode()
    assert texts(Markdown(data)) == units
    assert rendered(translated(Markdown(data), marked)).outline() == rendered(data).outline()


@pytest.mark.parametrize("front", ["---\r\n# note\r\ntitle: No\r\n---\r\n", "+++\ntitle = 'No'\n+++\n"])
def test_front_matter_stays(front):
    assert translated(opened(f"\ufeff{front}Yes"), {"Yes": "Ja"}).decode() == f"\ufeff{front}Ja"
    assert texts(opened(f"{front}Yes")) == ["Yes"]


@pytest.mark.parametrize(
    ("markup", "translation", "expected"),
    [
        ("> * a __b__\r\n>   c\r\n\r\n", "<1>x</1> y", "> * __x__ y\r\n\r\n"),
        ("a *b*", "x<1> y </1>z", "x *y* z"),
        ("a _b_", "Haus<1>tür</1>", "Haus<em>tür</em>"),
        ("a **b**", "是<1>“这”</1>个", "是<strong>“这”</strong>个"),
        ("a [b]\n\n[b]: u", "<1>x</1> y", "[x][b] y\n\n[b]: u"),
        ("[b][]\n\n[b]: u", "x", "[x][b]\n\n[b]: u"),
        ("![b]\n\n[b]: u", "x", "![x][b]\n\n[b]: u"),
        ("a [b](u)", "Los!<1>x</1>", "Los\\![x](u)"),
        ("a `b` c `d`", "x <1/><2/>", "x `b` `d`"),
        ("a", "snake_case, R&D, $5, a < b [sic].", "snake_case, R&D, $5, a < b [sic]."),
        ("## a", "1. Teil", "## 1. Teil"),
        ("a", "1. Mai", "1\\. Mai"),
        ("a   b\n--  --\nc   d\ne   f\n", "x", "x   x\n--  --\nx   x\nx   x\n"),
    ],
)
def test_what_is_written(markup, translation, expected):
    assert translated(opened(markup), lambda _: translation).decode() == expected


def test_a_link_that_is_not_translated_keeps_its_short_form():
    assert translated(opened("a\n\n[b]\n\nc\n\n[b]: u"), {"a": "x", "c": "y"}) == b"x\n\n[b]\n\ny\n\n[b]: u"


def test_a_link_to_a_translated_heading_still_finds_it():
    markup = "[x](#the-end) [x](#the-end-1) [x][r] [x](#kept)\n\n[r]: #caf%C3%A9-ls\n\n"
    markup += "# Kept\n# Alone\n## The *end*! ##\n\nCafé `ls`\n---\n# The end"
    written = translated(opened(markup), lambda text: text if text == "Kept" else text.upper().replace("E", "Ä"))
    page = rendered(written)
    assert [each.get("id") for each in page.elements if each.get("id")] == ["the-end", "café-ls", "the-end-1"]
    assert b"# Kept\n# ALON\xc3\x84\n" in written
    assert [each.get("href") for each in page.elements if each.get("href")] == [
        "#the-end",
        "#the-end-1",
        "#caf%C3%A9-ls",
        "#kept",
    ]


def awkward_texts():
    chance = random.Random(0)
    pieces = [*"*_`[]()<>!#-+=|~\\&:$^\"'. ", "a", "1", "amp;", "[r]", "1. ", "``` ", "--- "]
    made = ("".join(chance.choices(pieces, k=chance.randint(1, 6))) for _ in range(300))
    return [AWKWARD, *filter(None, (" ".join(text.split()) for text in made))]


@pytest.mark.parametrize("markup", ["x", "- x", "# x", "x\n===", "**x**", "[x](u)", "|x|\n|-|", "<p>x</p>", "`c`  \nx"])
def test_translated_text_stays_text(markup):
    markup += "\n\n[r]: u\n"
    before = rendered(markup.encode())
    for text in awkward_texts():
        after = rendered(translated(opened(markup), {"x": text}))
        assert after.prose().strip() == text
        assert after.inventory() == before.inventory(), text


def test_translated_titles_stay_text():
    markup = "|[`a`](u 'x') <img alt=x> [`b`][r]|\n|-|\n\n[r]: u (x)"
    for text in awkward_texts():
        assert rendered(translated(opened(markup), {"x": text})).attribute_texts() == [text] * 3


def test_an_encoding_that_cant_hold_the_translation_gives_way():
    document = Markdown("café\n\nné".encode("cp1252"), "windows-1252")
    assert translated(document, {"café": "Tür"}) == "Tür\n\nné".encode("cp1252")
    assert translated(document, {"café": "门"}) == "门\n\nné".encode()


@pytest.mark.parametrize("level", ["> ", "- "])
def test_the_limit_of_nesting(level):
    assert texts(opened(level * 20 + "a")) == ["a"]
    with pytest.raises(InputError, match="limit of 50 levels"):
        opened(level * 5000 + "a")


def check_scrambled(data, seed):
    before = rendered(data)
    after = rendered(translated(Markdown(data), scrambler(random.Random(seed))))
    assert after.inventory() == before.inventory()
    assert after.letters() == before.letters()


@pytest.mark.parametrize("seed", range(40))
def test_nothing_is_lost_whatever_happens_to_the_tags(seed):
    check_scrambled(RICH.encode(), seed)


def test_real_files_come_back_the_same(files):
    for data in files.values():
        assert translated(Markdown(data), str, "de") == data
        check_scrambled(data, 0)


def test_real_files_have_no_prose_unmarked(files):
    # Front matter, and the signs of dialects that the renderer doesn't know.
    no_prose = {
        "metadata_header.md": ["header", "value", "another", "header", "value1", "value2"],
        "example1.md": ["I", "int", "rho", "R", "2", "dV"],
        "example2.md": ["HTML", "warning"],
    }
    for name, data in files.items():
        # One heading is linked to, and so gets an anchor.
        read = rendered(translated(Markdown(data), marked).replace(b'<a id="an-h2-header"></a>', b"", 1))
        left = unmarked_words(" ".join([read.prose(), *read.attribute_texts()]))
        assert left == no_prose.get(name, []), name
        assert read.outline() == rendered(data).outline(), name


def site(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")


@pytest.mark.parametrize(
    ("page", "link", "expected"),
    [
        ("## Set up\n\n## Use", "[a](../guide/pump.md#set-up)", '## SET UP<a id="set-up"></a>\n\n## USE'),
        ("## Use\n\n## Use", "[a]: /guide/pump/#use_1", '## USE\n\n## USE<a id="use_1"></a>'),
        ("## Café & bar ##", "[a](pump#cafe-bar)", '## CAFÉ & BAR<a id="cafe-bar"></a> ##'),
        ("Use\n---", "[a](../guide/#use)", 'USE<a id="use"></a>\n---'),
        ("## Use {.wide}", "[a](pump.md#use)", '## USE<a id="use"></a> {.wide}'),
        ("## Use {#use}", "[a](pump.md#use)", "## USE {#use}"),
        ("## Use\n\n## Oil {#oil}", "[a](pump.md#use)", "## USE {#use}\n\n## OIL {#oil}"),
        ("## Use", '[a]({{< ref "pump#use" >}})', "## USE {#use}"),
        ("## Use", "[a](pump.md#use) `{{< x >}}`\n\n```\n# A {#a}\n```", '## USE<a id="use"></a>'),
        ("## Use", "[a](valve.md#use), [b](#use)", "## USE"),
    ],
)
def test_a_heading_that_another_file_links_to_keeps_its_anchor(tmp_path, page, link, expected):
    site(tmp_path, {"index.md": "Home", "guide/pump.md": page, "help/faq.md": link})
    content = open_document(tmp_path / "guide" / "pump.md").content
    copy = translated(content, str.upper)
    assert copy.decode() == expected
    assert content.is_intact(copy)


def test_a_site_ends_at_a_folder_without_markdown(tmp_path):
    site(tmp_path, {"one/pump.md": "## Use", "other/faq.md": "[a](pump.md#use)"})
    assert translated(open_document(tmp_path / "one" / "pump.md").content, str.upper) == b"## USE"
