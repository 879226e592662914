import random
import re

import pytest
import sentencex

from engine.text.sentences import sentence_spans, split_sentences
from tests.engine.text.awkward_texts import LONG_RUNS, assert_linear_steps, assert_tidy_spans, outside, random_texts
from tests.engine.text.splitting import CORPORA, count_errors, our_ends, sample, sentencex_ends


def sentences(prose, language="en", keep_whole=()):
    return [prose[start:end] for start, end in split_sentences(prose, language, keep_whole)]


@pytest.mark.parametrize("marks", ['""', "“”", "''", "‘’", "„“", "«»", "»«", "()", "[]", ("« ", " »"), ('("', '")')])
def test_a_passage_is_cut_into_its_sentences(marks):
    expected = [f"{marks[0]}The bus is late.", "I am cold.", "My phone is dead.", "Can you call a taxi?"]
    expected.append(f"Thank you.{marks[1]}")
    assert sentences(" ".join(expected)) == expected
    assert sentences(" ".join(["He rang.", *expected, "I came."])) == ["He rang.", *expected, "I came."]


@pytest.mark.parametrize(
    ("language", "cut"),
    [
        ("en", "Dr. Lee sits.| A dog runs.| Two girls sing."),
        ("en", "He loves the '80s.| The music was loud.| His parents' house was small."),
        ("en", 'The pipe is 5" long.| It leaks.| Buy a 6" one.'),
        ("en", 'He said "go.| We went.| It rained (a lot.| We came back.'),
        ("en", 'She wrote: "The bus is late.| I am cold.| My phone is dead."| I rang her.'),
        ("en", '"The bus is late.| I am cold and my phone is dead," she said.'),
        ("en", 'He shouted "Stop! Wait!" and ran.| "Why?" she asked.| "Go. Now," he said.'),
        ("en", "The house (it was old. It was red) stood alone.| It fell (in May)."),
        ("en", "Brandt et al. [7] built a small bridge.| Lee et al. (2019) did too."),
        ("en", "It fell.[7]| It rose. [8]| It stood.²| Then it sank."),
        ("en", "Ask the mgr. about the key.| The asst. manager has it."),
        ("en", "Bring fruit, e.g. The Big Apple, pears etc.| Then rest."),
        ("en", "J. K. Rowling met the U.S. President at 5 p.m. Monday.| See fig. 3 and Eq. (2)."),
        ("en", "Tom wrote to me.| Ann said no.| Bob is ill.| Doors open at 9 a.m.| Tickets are free."),
        ("en", "Wait... what?| Yahoo! is a firm.| It costs 3.50.| iPhones cost more."),
        ("en", "Use System.Console here.|Then stop."),
        ("en", "We won! 🏆| Then we left."),
        ("en", "a dog runs.| two girls sing .| is it late?| yes"),
        ("en", "One.|\r Two.|\u2028Three\x85and   four."),
        ("en", "You must either (a) pay or (b) leave.| He came in 1.| She came in 2.| We - all of us - clapped."),
        ("de", "Am Freitag, 3. Mai, kam z. B. der 2. Zug.| Er wurde 25.| Dann ging er.| 2014 kam er wieder."),
        ("de", "„Geh!“, sagte er.| „Ich gehe.“| Er ging."),
        ("fr", "M. Dupont est là ?| « Va ! » dit-il.| « Oui. »| Il partit."),
        ("es", "Hola.| ¿Qué tal?| ¡Bien!"),
        ("el", "Τι κάνεις;| Καλά."),
        ("hi", "यह घर है।| वह पुराना है।"),
        ("th", "เขาเกิด พ.ศ. 2500 ใช่ไหม?| ใช่"),
        ("zh", "他说：“好。走。”|然后走了。|“车晚点了。|我很冷。|手机没电了。”"),
        ("ja", "「はい。」と言った。|そうです。"),
        ("no-such-language", "Dr. Lee sits.| A dog runs."),
    ],
)
def test_cuts(language, cut):
    assert sentences(cut.replace("|", ""), language) == [part.strip() for part in cut.split("|")]


@pytest.mark.parametrize(
    "marks",
    ["1. 2. 3.", "1) 2) 3)", "(4) (5) (6)", "a. b. c.", "(a) (b) (c)", "A. B. C.", "i. ii. iii.", "① ② ③"]
    + [f"{bullet} " * 3 for bullet in "-*+•◦▪–✓→👉"],
)
@pytest.mark.parametrize("stop", ["", "."])
def test_an_inline_list_is_cut_before_each_item(marks, stop):
    items = [f"Open the lid{stop}", f"Add water{stop}", f"Close it{stop}"]
    prose = " ".join(f"{mark} {item}" for mark, item in zip(marks.split(), items, strict=True))
    assert sentences(prose) == items
    if not marks.startswith("(4)"):
        assert sentences(f"Do this: {prose}") == ["Do this:", *items]


@pytest.mark.parametrize(
    ("prose", "expected"),
    [
        ("- Buy milk - it is cheap", ["Buy milk - it is cheap"]),
        ("Buy: - milk - bread", ["Buy:", "milk", "bread"]),
        ("- Read pages 3 - 5", ["Read pages 3 - 5"]),
        ("1. Go to step 2. Then wait.", ["Go to step 2.", "Then wait."]),
        ("1. und 2. Mai sind frei.", ["1. und 2. Mai sind frei."]),
        ("步骤：1、打开盖子；2、加水。", ["步骤：", "打开盖子；", "加水。"]),
    ],
)
def test_what_only_looks_like_a_list(prose, expected):
    assert sentences(prose, "de" if "Mai" in prose else "en") == expected


def test_protected_spans_are_never_cut():
    prose = "Run `a. B • c` now. <b>Go to x.org/A?B.</b> <i>Then</i> stop. {name} left."
    protected = [found.span() for found in re.finditer(r"`.*?`|<.*?>|x\.org/A\?B|\{name\}", prose)]
    expected = ["Run `a. B • c` now.", "<b>Go to x.org/A?B.</b>", "<i>Then</i> stop.", "{name} left."]
    assert sentences(prose, "en", protected) == expected


@pytest.mark.parametrize("language", ["en", "de", "zh", "el", ""])
def test_only_spaces_and_list_marks_are_left_out(language):
    draw = random.Random(0)
    list_mark = re.compile(r"(?:[-*•🦊①]|\[[x\d]+\]|[(\[]?(?:\d+|[a-zA-Z]|iv|一+)[.)\]、]+|[\d.]+)+")
    for prose in random_texts():
        edges = sorted(draw.choices(range(len(prose) + 1), k=draw.choice([0, 2, 4])))
        protected = [(start, end) for start, end in zip(edges[::2], edges[1::2], strict=True) if start < end]
        spans = split_sentences(prose, language, protected)
        assert_tidy_spans(prose, [span for span in spans if not protected])
        assert all(list_mark.fullmatch(left_out) for left_out in outside(prose, spans).split()), prose
        for start, end in protected:
            assert any(first <= start and end <= last for first, last in spans), (prose, protected)


def test_the_plain_split_keeps_list_marks():
    text = "1. Open it 2. Close it\n- Dry it. Rest."
    expected = ["1. Open it", "2. Close it", "- Dry it.", "Rest."]
    assert [text[start:end] for start, end in sentence_spans(text)] == expected


@pytest.mark.parametrize("unit", LONG_RUNS)
def test_the_work_is_linear(unit):
    assert_linear_steps(lambda prose: split_sentences(prose, "en"), unit)


def test_sentencex_never_gets_a_long_text(monkeypatch):
    lengths = []
    segment = sentencex.segment

    def measured(language, text):
        lengths.append(len(text))
        return segment(language, text)

    monkeypatch.setattr(sentencex, "segment", measured)
    assert len(list(sentence_spans(("好" * 1000 + ". 好。") * 200, "zh"))) == 400
    assert max(lengths) < 200


@pytest.mark.parametrize(("language", "name", "column"), CORPORA)
def test_no_corpus_splits_worse_than_with_sentencex_alone(shared_data, language, name, column):
    _, held_back = sample(shared_data / name, column)
    assert count_errors(our_ends, held_back, language).total <= count_errors(sentencex_ends, held_back, language).total


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("de", "Wir feiern am 24.6. (Samstag) im Park."),
        ("de", "Am 1.10. Vormittags ist zu."),
        ("ar", "وصل د. سامي إلى المدينة."),
        ("zh", "“我不去。”他回答。"),
        ("zh", "“你去吗？”妈妈笑着问。"),
        ("zh", "“我不去。”|他转身走了。"),
        ("en", "The point is . . . I forgot it."),
        ("en", "It belongs to... Tom, I think."),
        ("en", '"It fell [...]" (Lee 12).'),
        ("en", '"It fell." (Lee, p. 12). |We left.'),
        ("en", "It fell. |(We left.) |It rained."),
        ("th", "วันนี้อากาศดีมาก |ฉันจะไปตลาดกับแม่ เพราะของที่บ้านหมดแล้ว |ขอบคุณครับ |ไปกันเถอะ"),
        ("th", "ถ้าพรุ่งนี้ฝนตกหนัก เราจะอยู่บ้าน"),
    ],
)
def test_a_sentence_ends_only_at_the_bars(language, text):
    whole = text.replace("|", "")
    assert [whole[start:end] for start, end in split_sentences(whole, language)] == [
        each.strip() for each in text.split("|")
    ]


@pytest.mark.parametrize("marks", [("1.", "2."), ("a.", "b.")])
def test_a_run_in_list_is_cut_before_a_mark_that_numbers_nothing(marks):
    text = "{} Read the first page {} Read the second page".format(*marks)
    assert [text[start:end] for start, end in split_sentences(text, "en")] == [
        "Read the first page",
        "Read the second page",
    ]
