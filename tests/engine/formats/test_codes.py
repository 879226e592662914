import random

import pytest

from engine.formats.base import MAX_NESTING
from engine.formats.codes import Codes, has_words
from engine.system.errors import InputError


def sample():
    codes = Codes()
    codes.add_text("a ")
    codes.open("b")
    codes.add_text("bold ")
    codes.open("i")
    codes.add_text("both")
    codes.close()
    codes.close()
    codes.add_code("img")
    codes.add_text(" <")
    codes.add_text("1> typed")
    return codes


def shown(nodes):
    return "".join(node if isinstance(node, str) else f"[{node.markup}:{shown(node.children)}]" for node in nodes)


def test_codes_are_numbered_and_typed_tags_become_codes():
    codes = sample()
    assert codes.text == "a <1>bold <2>both</2></1><3/> <4/> typed"
    assert shown(codes.parse(codes.text)) == "a [b:bold [i:both]][img:] <1> typed"


@pytest.mark.parametrize(
    ("translation", "tree"),
    [
        ("x", "x[b:][i:][img:]<1>"),
        ("<1>x<2>y</1>z</2><4/><3/>", "[b:x[i:y]]z<1>[img:]"),
        ("<3/>x<3/></2><2>y<1/><4/>", "[img:]x[i:]y[b:]<1>"),
        ("<3>x</3><9>", "[img:]x<9>[b:][i:]<1>"),
    ],
)
def test_broken_tags_are_repaired(translation, tree):
    assert shown(sample().parse(translation)) == tree


def test_any_translation_keeps_its_words_and_each_code_once():
    pieces = ["w", "w", *(tag.format(number) for number in range(1, 5) for tag in ("<{}>", "</{}>", "<{}/>"))]
    generator = random.Random(0)
    for _ in range(500):
        translation = "".join(generator.choices(pieces, k=generator.randrange(14)))
        tree = shown(sample().parse(translation))
        assert [tree.count(each) for each in ("[b:", "[i:", "[img:]", "<1>")] == [1] * 4
        assert tree.count("w") == translation.count("w")


def test_typed_tags_of_an_existing_translation_get_the_sources_numbers():
    codes = Codes()
    codes.add_text("<0>a</0> <0>")
    assert codes.with_tags("<0> <0>b</0> <0>") == "<1/> <3/>b<2/> <0>"


def test_nesting_has_a_limit():
    codes = Codes()
    for _ in range(MAX_NESTING):
        codes.open("b")
    with pytest.raises(InputError, match="nested deeper"):
        codes.open("b")


def test_tags_are_no_words():
    assert has_words("<1>5</1>")
    assert not has_words("<1/> – <2></2>")
