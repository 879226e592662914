import random
import textwrap
from itertools import count, islice

import pytest

from engine.text.wrapping import join_wrapped, unwrap_lines
from tests.engine.text.awkward_texts import assert_linear_steps, random_texts
from tests.engine.text.splitting import paragraphs, sample

PARAGRAPH = (
    "Before you first use the kettle, fill it with fresh water and let it boil twice. Pour that water away. "
    "The lid opens when you press the button marked Open, which Acme Kitchen Supplies has put on the handle. "
    "Never fill it above the line - it holds 1.7 litres - and don't leave it on. Is it clean? Then dry it."
)


def unwrapped(text):
    return "\n".join(unwrap_lines(text.split("\n")))


@pytest.mark.parametrize(
    "text",
    [
        "Please turn⏎off the light before you leave.",
        "Please turn⏎off the light",
        "The tank holds⏎25 litres of water.",
        "It costs about⏎€1,299.00 in the shop.",
        "We drove to⏎Berlin on Monday.",
        "Bitte schalten Sie das⏎Licht aus.",
        "Yesterday evening we had a long dinner with Anna⏎Smith and her brother.",
        "Getting started\nPlease turn⏎off the light.",
        "Safety\n======\nPlease turn⏎off the light.\n\nThen close⏎the door.\n",
        "You need:\n- a pan that is⏎big enough\n- two eggs",
        "THE MAKER GIVES NO WARRANTY OF ANY KIND, EVEN IF⏎SUCH DAMAGE WAS KNOWN.",
        "Dear Ann,\nThank you for the⏎lovely flowers.\nKind regards,\nTom Lee",
        "They say that it all happened in the hall of⏎terminal 3 or, some say, in the hall of terminal⏎4. Who knows?",
    ],
)
def test_wrapped_lines_are_joined(text):
    """⏎ is a break that only wraps."""
    typed = text.replace("⏎", "\n")
    assert join_wrapped(typed) == unwrapped(typed) == text.replace("⏎", " ")


@pytest.mark.parametrize(
    "text",
    [
        "## Getting started\nrun the installer.",
        "Getting started\nRun the installer.",
        "How to look after the kettle and keep it clean\nThe lid comes off.",
        "It ends with the\nSafety notes\n------------\nread them.",
        "- Buy milk\n    - Buy bread\n1. wash it\n2. dry it.",
        "| the name | the |\n|---|---|\n| old | house. |",
        "Name\tthe\nold\thouse.",
        "```\nPlease turn\noff the light.\n```",
        "total = price + tax\nprint(total)\nreturn total.",
        "Ann Lee\n12 High Street\nLondon SW1A 1AA\nUnited Kingdom",
        "Ann Lee,\n12 High Street,\nLondon.",
        "Best wishes,\nAnn Lee\nHead of Sales\nann@example.com\nwww.example.com",
        "Sehr geehrte Frau Lee,\nvielen Dank für Ihren Brief.",
        "The bus to the station is late again today.\nMy phone has been dead since this morning.\nCan you call a taxi?",
        "red wine\nolive oil\nsea salt",
        "Sign in\nLog out\nForgot your password?",
        "Terms and conditions\niPhone users must update.",
        "Shopping list\nmilk\neggs",
        "to run\nto walk\nthe dog",
        "From: Ann Lee and all her friends at the office\nSubject: The party.",
        "Roses are red  \nViolets are blue.",
        "> Please turn\n> > off the light.",
        "今天的天气非常好，我们去公园散步吧。\n明天的天气不太好，我们就待在家里吧。",
        "แมวนอนบนเก้าอี้ตัวใหญ่ในห้องนั่งเล่นของบ้านหลังนี้\nสุนัขวิ่งอยู่ในสวน!",
    ],
)
def test_lines_of_their_own_stay(text):
    assert join_wrapped(text) == unwrapped(text) == text


@pytest.mark.parametrize("width", range(40, 101, 4))
@pytest.mark.parametrize(("first", "later"), [("", ""), ("    ", ""), ("> ", "> "), ("1. ", "   "), ("> - ", ">   ")])
def test_a_paragraph_comes_back_from_any_width(width, first, later):
    paragraph = PARAGRAPH.replace(" - ", " – ") if not first.strip("> ") else PARAGRAPH.replace(" - ", ", ")
    text = textwrap.fill(paragraph, width, initial_indent=first, subsequent_indent=later)
    assert unwrapped(text) == first + paragraph
    assert join_wrapped(text) == text.replace("\n" + later, " " * (1 + len(later)))


def test_windows_line_ends_become_spaces_too():
    assert unwrapped("Please turn\r\noff the light.") == "Please turn off the light."
    assert join_wrapped("Please turn\r\noff the light.").split() == ["Please", "turn", "off", "the", "light."]


def test_chinese_is_joined_without_a_space():
    text = "第一次使用水壶之前，请先装满清水并且烧开两次，然后把水倒掉。按下手柄上的按钮就可以打开壶盖，注意不要烫伤。"
    assert list(unwrap_lines(textwrap.wrap(text, 20))) == [text]


def test_an_earlier_paragraph_shows_the_width():
    short = "The kettle switches itself off when the water has boiled.\nWait a minute."
    assert unwrapped(short) == short
    assert unwrapped(f"{textwrap.fill(PARAGRAPH, 60)}\n\n{short}").endswith("boiled. Wait a minute.")


def test_an_endless_input_is_streamed():
    lines = (f"This is sentence {number}." for number in count())
    assert list(islice(unwrap_lines(lines), 500))[-1] == "This is sentence 499."


def test_a_paragraph_may_be_longer_than_the_buffer():
    paragraph = " ".join([PARAGRAPH.replace(" - ", ", ")] * 100)
    assert list(unwrap_lines(textwrap.wrap(paragraph, 72))) == [paragraph]


def test_only_breaks_and_margins_change():
    for text in random_texts(["\n"] * 12 + ["\nand so on."] * 4):
        joined = join_wrapped(text)
        changes = {(old, new) for old, new in zip(text, joined, strict=True) if old != new}
        assert all(new == " " and (old.isspace() or old == ">") for old, new in changes), text
        for line, same in zip(unwrapped(text).split("\n"), joined.split("\n"), strict=True):
            assert "".join(line.split()) == "".join(same.split()), text


@pytest.mark.parametrize("unit", ["a\n", "The cat and\n", "- a\n", "你好\n", "\n", "a " * 20 + "\n2. b\n"])
def test_the_work_is_linear(unit):
    assert_linear_steps(join_wrapped, unit)


@pytest.mark.parametrize("name", ["wmt14/en-de.en", "wmt14/en-de.de", "wmt14/en-fr.fr", "multi30k/raw/train.en.gz"])
def test_corpora_stay_apart_and_come_back_from_wrapping(shared_data, name):
    _, lines = sample(shared_data / name, 0)
    assert len(list(unwrap_lines(lines))) >= 0.995 * len(lines)
    draw = random.Random(0)
    wrapped = [textwrap.wrap(text, draw.randrange(50, 100), break_on_hyphens=False) for text, _ in paragraphs(lines)]
    breaks_left = sum(len(list(unwrap_lines(paragraph))) - 1 for paragraph in wrapped)
    assert breaks_left <= 0.01 * sum(len(paragraph) - 1 for paragraph in wrapped)
