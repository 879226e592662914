import pytest

from engine.documents.inline_tags import tag_problem, with_tag_moved
from engine.documents.segments import Piece, Segmentation
from engine.documents.text_search import TextSearch
from engine.documents.work import Draft, Origin, Work

SOURCE = "<1>a <2>b</2></1> c<3/>"


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("<3/>x <2>y</2> <1>z</1>", None),
        ("<1>x <2>y</2></1>", "The tag <3/> is missing."),
        ("<1>x <2>y</2></1><3/><3/>", "The tag <3/> stands twice."),
        ("<1>x <2>y</1></2><3/>", "The tag </2> comes before its start, or inside another pair."),
        ("</1>x <2>y</2><1><3/>", "The tag </1> comes before its start, or inside another pair."),
    ],
)
def test_tags_may_move_but_must_be_whole_and_nested(text, problem):
    assert tag_problem(SOURCE, text) == problem


def test_half_a_pair_is_no_problem_where_the_other_half_is_in_another_segment():
    assert tag_problem("one</1> <2>two", "<2>zwei eins</1>") is None


def test_a_tag_moves_by_words_and_stops_at_the_edge():
    state = "ein <1>Hund</1> bellt.", len("ein <1>Hund</1>")
    seen = []
    while state := with_tag_moved(*state, forward=True):
        seen.append(state[0])
    assert seen == ["ein <1>Hund bellt</1>.", "ein <1>Hund bellt.</1>"]
    assert with_tag_moved("ein <1>Hund</1>", len("ein <1>"), forward=False) == ("<1>ein Hund</1>", 3)


def test_replacing_spares_a_documents_tags():
    source = "<1>1 dog</1>"
    work = Work(Segmentation(source).split([Piece(0, len(source))], source, {}), origin=Origin("a.html", "", "html"))
    work.drafts[0] = Draft(source, "<1>1 Hund</1>", "")
    finder = TextSearch(work, "1", match_case=False)
    assert finder.replacing(list(finder.matches()), "ein")[0].text == "<1>ein Hund</1>"
