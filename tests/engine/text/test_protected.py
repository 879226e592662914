import pytest

from engine.text.protected import is_postal_line, protected_spans

WHOLE = r"""
https://example.org/en/contact
https://example.org/Index.Html?a=1&b=two#Top
http://en.example.org/wiki/Mole_(animal)
ftp://10.0.0.1:21/pub
www.example.co.uk/shop
example.org/en/contact
the_old_house@example.com
first.last+news@mail.example.de
mailto:help@example.com
<https://example.org>
/etc/app/config.yaml
/usr/local/bin/
/home/tom/My Files/old house.txt
tests/data/small
C:\Users\John\My Documents
https://th.wikipedia.org/wiki/บ้าน/history
`foo'
~/notes
./configure
../src/main.c
docs/api.md
README.md
C:\Users\anna\My Documents\report.docx
C:\Program Files (x86)\App\
\\server\share\folder
%APPDATA%
`pip install beamscope`
``a ` b``
<code>rm -r old</code>
<kbd>Ctrl</kbd>
<!-- not for print -->
{count}
{0}
{}
{{ user.name }}
{% endif %}
${HOME}
#{total}
{n, plural, one {# file} other {# files}}
$customer
$(CC)
%s
%d
%1$s
%(name)s
%.2f
%@
%1
[[Main Page]]
&nbsp;
&#169;
@anna
#holiday
:smile:
--dry-run
[X12X]
{\an8}
550e8400-e29b-41d4-a716-446655440000
1A1zP1eP5QGefi2DMPTfTL5SLmv7DivfNa
--output=out.txt
max_retry_count
__init__
os.path.join()
<br/>
<x id="1"/>
<img src="a b.png" alt='x > y'>
<your name>
""".strip().split("\n")


def found(text):
    return [text[slice(*each.span)] for each in protected_spans(text)]


@pytest.mark.parametrize("frame", ["{}", "Please use {} today.", "Use {}.", "Use it ({}), or “{}”!"])
@pytest.mark.parametrize("part", WHOLE)
def test_a_span_is_found_whole_and_without_the_punctuation_around_it(part, frame):
    assert found(frame.replace("{}", part)) == [part] * frame.count("{}")


@pytest.mark.parametrize(
    "prose",
    [
        "He and/or she drives 50 km/h, 24/7, on 12/03/2020.",
        "It rose 5% from 10 %, e.g. in the U.S. at 9 a.m., i.e. early.",
        "The sign says <do not open the door>, for a value <10 or >20.",
        "It grew 5%/year, to 7 €/kg.",
        "It costs $5, US$6 or A$ 7.",
        "If a < b and c > d, then 2 * 3 * 4 is 24.",
        "Wait... what -- really? R&D and Q&A; AT&T.",
        "She said: hello. Note:this is #1 at 3:30.",
        "Brandt et al. [7] (see above) agree.",
        "The 20%off sale is a well-known f*** up.",
        "The H1N1-and-H5N1-infected birds and CO2-NO2-SO2-emissions rose by 5%.",
    ],
)
def test_prose_is_left_alone(prose):
    assert found(prose) == []


def test_the_prose_between_two_gnu_quotes_is_no_code():
    assert found("Use `foo' or `old bar' to open the door and `baz' to close it.") == ["`foo'", "`baz'"]


def test_an_address_ends_where_chinese_starts():
    assert found("请访问https://example.org/a，或写信给me@example.org。") == ["https://example.org/a", "me@example.org"]


@pytest.mark.parametrize(
    ("text", "pairs"),
    [
        ("A <b>big <i>red</i></b> car", ["big <i>red</i>", "red"]),
        ('<g id="1">One</g> <g id="2">two</g>', ["One", "two"]),
        ("<1>nut</1>", ["nut"]),
        ("See [the **new** guide](a_b.html).", ["the **new** guide", "new"]),
        ("A *very* _old_ ~~car~~ ***now***", ["very", "old", "car", "now"]),
        ("**Warning:** hot", ["Warning:"]),
        ("**bold with *italic* inside**", ["bold with *italic* inside", "italic"]),
        ("**Run `make`**", ["Run `make`"]),
        ("<p>One</p><b>open", []),
    ],
)
def test_inline_marks_are_paired(text, pairs):
    assert [text[each.end : each.closed_by[0]] for each in protected_spans(text) if each.closed_by] == pairs


def test_postal_lines_are_told_from_headings():
    postal = ["Smith & Sons, Inc.", "350 5th Avenue,", "221B Baker Street", "Springfield, IL 62704", "London SW1A 2AA"]
    prose = [
        "The Long Road",
        "10 Tips For The Road",
        "12 Steps",
        "3 Ways To Save",
        "We live at 12 Mill Lane.",
        "Chapter 12345",
    ]
    assert list(filter(is_postal_line, postal + prose)) == postal
