from dataclasses import replace

from engine import Output, evaluate
from engine.evaluation.record import SystemSetup, distinct_names
from engine.search.options import SearchOptions
from tests.engine.evaluation.texts import ENGLISH, GERMAN, garbled

PAIRS = list(zip(ENGLISH, GERMAN, strict=True)) * 4
REFERENCES = GERMAN * 4


def verdict(first, second, pairs=PAIRS):
    (found,) = evaluate([Output("old", first), Output("new", second)], pairs).verdicts()
    return found


def test_a_verdict_gives_the_direction_the_winner_and_the_interval():
    found = verdict(garbled(REFERENCES, 0.5), garbled(REFERENCES, 0.1))
    assert found.startswith("English to German: new is better than old by ")
    assert "unlikely to be chance (p = 0.001, 95% interval +" in found
    assert "new is worse than old" in verdict(garbled(REFERENCES, 0.1), garbled(REFERENCES, 0.5))


def test_a_small_gap_is_no_win():
    output = garbled(REFERENCES, 0.2)
    assert "can't be told apart" in verdict(output, [*output[8:], *output[:7], ""])


def test_one_sentence_proves_nothing():
    assert "with so few sentences" in verdict(["Eine Katze."], GERMAN[:1], PAIRS[:1])


def test_systems_of_one_name_are_told_apart_by_what_differs():
    german = SystemSetup("en", "de", models=("t5",), search=SearchOptions(), precision="int16", device="cpu")
    for other, names in (
        (replace(german, target_language="fr"), ["t5 (English to German)", "t5 (English to French)"]),
        (replace(german, search=SearchOptions(beam=1)), ["t5 (beam 4)", "t5 (beam 1)"]),
        (replace(german, precision="int8"), ["t5 (int16 on cpu)", "t5 (int8 on cpu)"]),
        (replace(german, learn=True), ["t5 (no learning)", "t5 (learning each reference)"]),
        (replace(german, models=("/b/t5",)), ["t5 (t5)", "t5 (/b/t5)"]),
        (german, ["t5 #1", "t5 #2"]),
    ):
        assert distinct_names(["t5", "t5", "mine"], [german, other, german]) == [*names, "mine"]
