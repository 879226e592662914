import codecs
import json
import math
from pathlib import Path

import pytest

from engine.system.errors import ModelError
from engine.translation.translator import Translator


@pytest.fixture
def translate(beamscope, toy_run):
    return lambda *arguments, **options: beamscope("translate", "-m", toy_run.folder, *arguments, **options)


def objects(outcome):
    return [json.loads(line) for line in outcome.out.splitlines()]


def test_the_default_is_the_starter_model_on_standard_input(beamscope):
    assert beamscope("translate", stdin="A dog runs.\n").out == Translator().translate("A dog runs.").text + "\n"


@pytest.mark.parametrize(
    ("text", "filled"),
    [
        ("a cat\n\na dog\n", [True, False, True]),
        ("  \n\t\na cat", [False, False, True]),
        ("", []),
        ("red\rcat\n", [True]),
        ("red\u2028cat\n", [True]),
        ("red\x85cat\n", [True]),
        ("a cat sees a dog.\ra dog sees a fox.\u2029a fox sees a cat.\n", [True]),
    ],
)
def test_one_line_comes_out_for_each_that_goes_in(translate, text, filled):
    assert [bool(line) for line in translate(stdin=text).out.splitlines()] == filled
    found = objects(translate("--json", stdin=text))
    assert [bool(each["sentences"]) for each in found] == filled
    assert [each["source"] for each in found] == text.split("\n")[: len(filled)]


@pytest.mark.parametrize(
    "content", [codecs.BOM_UTF8 + b"a cat\r\n", *("\ufeffa cat\r\n".encode(f"utf-16-{end}") for end in ("le", "be"))]
)
def test_a_byte_order_mark_and_windows_line_ends_change_nothing(translate, content):
    Path("in put.txt").write_bytes(content)
    clean = translate("--json", stdin="a cat\n")
    assert translate("--json", "-i", "in put.txt") == translate("--json", stdin=content) == clean


@pytest.mark.parametrize(("text", "encoding"), [("café “a”", "windows-1252"), ("แมว", "tis-620"), ("猫在睡觉", "gbk")])
def test_another_encoding_must_be_named(attempt, translate, text, encoding):
    Path("old.txt").write_bytes(f"a cat\n{text}\n".encode(encoding))
    attempt("translate", "-i", "old.txt").refused("old.txt", "--encoding")
    assert translate("--json", "-i", "old.txt", "--encoding", encoding) == translate("--json", stdin=f"a cat\n{text}\n")


def test_a_very_long_line_is_translated_in_chunks_with_a_warning(translate):
    outcome = translate("--json", "--beam", 1, stdin=f"a cat\n{'red ' * 1500}\na dog\n")
    _, long, _ = objects(outcome)
    assert sum(sentence["source"].count("red") for sentence in long["sentences"]) == 1500
    assert "line 2" in outcome.err and f"{len(long['sentences'])} chunks" in outcome.err


def test_unreadable_characters_are_pointed_out_on_standard_error(translate):
    outcome = translate(stdin="a cat\nthe 🦊 sees\nแมว\n")
    warnings = [line for line in outcome.err.splitlines() if "can't read" in line]
    assert [(line.split(":")[0], line.split(": ")[-1]) for line in warnings] == [
        ("Warning, line 2", "🦊"),
        ("Warning, line 3", "แ ม ว"),
    ]
    assert outcome.out.count("\n") == 3 and "Warning" not in outcome.out


def test_sentences_are_split_unless_told_otherwise(beamscope):
    text = "Dr. Lee sits. A dog runs. Two girls sing."
    split, whole = (objects(beamscope("translate", "--json", *flag, stdin=text))[0] for flag in ([], ["--no-split"]))
    assert [each["source"] for each in split["sentences"]] == ["Dr. Lee sits.", "A dog runs.", "Two girls sing."]
    assert [each["source"] for each in whole["sentences"]] == [text]


def test_json_has_the_documented_shape_and_scores(translate):
    source = "a cat <b>x</b> </s> <unk> & =1+1"
    (found,) = objects(
        translate("--json", "--beam", 5, "--n-best", 3, "--alpha", 1.5, "--no-split", "--raw", stdin=source)
    )
    (sentence,) = found["sentences"]
    candidates = sentence["candidates"]
    assert (found["source"], sentence["source"], found["text"]) == (source, source, candidates[0]["text"])
    assert len(candidates) == 3 and candidates == sorted(candidates, key=lambda each: -each["score"])
    for each in candidates:
        assert (each["tokens"][-1] != "</s>") == each["cut_off"] and len(each["tokens"]) == len(each["token_log_probs"])
        assert "".join(each["tokens"]).removesuffix("</s>").replace("▁", " ").strip() == each["text"]
        assert each["log_prob"] == pytest.approx(sum(each["token_log_probs"]), abs=1e-4)
        assert each["score"] == pytest.approx(each["log_prob"] / ((5 + len(each["tokens"])) / 6) ** 1.5, abs=1e-4)


def test_a_prefix_starts_every_line(translate):
    lines = translate("--prefix", "pintak ni", stdin="a cat\nthe dog\n").out.splitlines()
    assert [line[:9] for line in lines] == ["pintak ni"] * 2


def test_several_models_make_an_ensemble(beamscope, toy_run):
    first, last = (toy_run.checkpoints()[i].folder for i in (0, -1))

    def first_log_prob(*models):
        found = objects(beamscope("translate", "--json", "--prefix=la", *(f"-m{m}" for m in models), stdin="a cat"))
        return found[0]["sentences"][0]["candidates"][0]["token_log_probs"][0]

    both = first_log_prob(first, last)
    assert math.exp(both) == pytest.approx((math.exp(first_log_prob(first)) + math.exp(first_log_prob(last))) / 2, 1e-4)


@pytest.mark.parametrize("precision", ["auto", "float32", "bfloat16", "float16", "int8"])
def test_every_precision_translates(translate, precision):
    assert translate("--precision", precision, "--device", "cpu", "--threads", 1, stdin="a cat sees a dog").out.strip()


def test_an_output_file_gets_what_standard_output_would(translate):
    Path("in.txt").write_text("a cat\n\na dog\n")
    assert not translate("-i", "in.txt", "-o", "出力.txt").out
    assert Path("出力.txt").read_text("utf-8") == translate("-i", "in.txt").out


def test_the_input_is_never_the_output(attempt, tmp_path):
    Path("in.txt").write_text("a cat\n")
    attempt("translate", "-i", "in.txt", "-o", tmp_path / "in.txt").refused("input too")
    assert Path("in.txt").read_text() == "a cat\n"


@pytest.mark.parametrize("interruption", [KeyboardInterrupt(), ModelError("Damaged.")])
def test_a_job_that_ends_early_leaves_the_earlier_output(attempt, toy_run, monkeypatch, interruption):
    def one_line_only(self, lines, *_, **__):
        yield self.translate(next(lines))
        raise interruption

    monkeypatch.setattr(Translator, "translate_lines", one_line_only)
    Path("out.txt").write_text("earlier")
    assert attempt("translate", "-m", toy_run.folder, "-o", "out.txt", stdin="a cat\na dog\n").code != 0
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("out.txt", "earlier")]


def test_checks_are_reported_with_spans_within_the_line(beamscope):
    outcome = beamscope("translate", "--json", stdin="We eat.\n- 🦊 We eat. แมวนอน\n")
    _, found = objects(outcome)
    (check,) = found["sentences"][-1]["checks"]
    assert found["source"][slice(*check["source_span"])] == found["text"][slice(*check["target_span"])] == "แมวนอน"
    assert f"Line 2, untranslated: {check['message']}" in outcome.err
    assert [found["source"][each["start"] : each["end"]] for each in found["sentences"]] == ["We eat.", "แมวนอน"]


def test_unwrap_gives_a_line_for_each_paragraph_or_item(beamscope):
    text = "# Tom\n\nPlease turn\noff the light.\n\n- I have\n  a dog.\n- We eat.\n"
    joined = "# Tom\n\nPlease turn off the light.\n\n- I have a dog.\n- We eat.\n"
    assert beamscope("translate", "--unwrap", stdin=text).out == beamscope("translate", stdin=joined).out
    assert beamscope("translate", stdin=text).out.count("\n") == text.count("\n")


def test_raw_is_the_model_alone(beamscope):
    assert beamscope("translate", stdin="  2031\n").out == "  2031\n"
    assert beamscope("translate", "--raw", stdin="  2031\n").out == Translator(raw=True).translate("2031").text + "\n"


def test_evaluate_scores_what_translate_gives_either_way(beamscope):
    Path("source.txt").write_text("2031 - 2032 - 2033 - 2034\n")
    arguments = "evaluate", "--source", "source.txt", "--reference", "source.txt", "--json", "--errors"
    restored, raw = (json.loads(beamscope(*arguments, *flag).out)[0]["bleu"] for flag in ((), ("--raw",)))
    assert restored == pytest.approx(100) and raw < 50


@pytest.mark.parametrize("name", ["de-DE", "de_DE", "German", "deu"])
def test_a_language_may_be_spelled_in_any_usual_way(beamscope, name):
    assert beamscope("translate", "--to", name, stdin="We eat.\n").out == "Wir essen.\n"


def test_a_language_that_the_model_lacks_is_never_ignored_in_silence(attempt, translate):
    attempt("translate", "--to", "fr", stdin="We eat.\n").refused("'fr'", "de")
    assert "'fr' is ignored" in translate("--to", "fr", stdin="a cat\n").err


def test_samples_are_repeatable_by_their_seed(beamscope):
    def written(*flags):
        return beamscope("translate", "--raw", *flags, stdin="The weather was nice all week.\n").out

    first = written("--sample", "--temperature", 1.5, "--seed", 1)
    assert first == written("--temperature", 1.5, "--seed", 1) != written("--temperature", 1.5, "--seed", 2)
    assert written("--sample", "--top-k", 1) == written("--beam", 1) != first
