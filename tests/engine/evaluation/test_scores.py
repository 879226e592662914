import json
import random
import subprocess
import sys

import pytest
from sacrebleu.metrics import BLEU, CHRF
from sacrebleu.significance import PairedTest

from engine import Output, evaluate, read_test_set
from engine.evaluation.scores import TOKENIZERS, Scorer, bleu_by_length, chrf_from, sentence_counts
from tests.engine.evaluation.texts import ENGLISH, garbled


def score_corpus(hypotheses, references):
    scorer = Scorer([references], "auto")
    return scorer.scores(scorer.count(hypotheses))


CASES = {
    "13a": (["A cat sleeps on a red chair.", "", "Two girls sing in the park!"], ENGLISH[:3]),
    "zh": (["猫在椅子上睡觉。", "我有 2 只狗。"], ["猫在红椅子上睡觉。", "我有两只狗。"]),
    "char": (["แมวนอนบนโต๊ะ", "หมาวิ่ง"], ["แมวนอนบนเก้าอี้", "หมาวิ่งเร็ว"]),
}


@pytest.mark.parametrize("tokenizer", CASES)
def test_scores_equal_sacrebleus_own_command(tokenizer, tmp_path):
    for name, lines in zip(("output", "reference"), CASES[tokenizer], strict=True):
        (tmp_path / name).write_text("\n".join(lines) + "\n", encoding="utf-8")
    command = ["reference", "-i", "output", "-m", "bleu", "chrf", "-w", "4", "-tok", tokenizer]
    printed = subprocess.run([sys.executable, "-m", "sacrebleu", *command], cwd=tmp_path, capture_output=True)
    (bleu, chrf) = json.loads(printed.stdout)
    ours = score_corpus(*CASES[tokenizer])
    assert (ours.bleu, ours.chrf) == pytest.approx((bleu["score"], chrf["score"]), abs=1e-4)
    assert (ours.bleu_signature, ours.chrf_signature) == (bleu["signature"], chrf["signature"])


def test_short_and_blank_lines_with_several_references_score_as_in_sacrebleu():
    chance = random.Random(0)
    output, *references = (["".join(chance.choices("ab c", k=chance.randrange(12))) for _ in range(200)] for _ in "123")
    scorer = Scorer(references, "13a")
    ours = scorer.scores(scorer.count(output))
    bleu, chrf = BLEU(), CHRF()
    assert (ours.bleu, ours.chrf) == pytest.approx(
        [each.corpus_score(output, references).score for each in (bleu, chrf)]
    )
    assert (ours.bleu_signature, ours.chrf_signature) == (str(bleu.get_signature()), str(chrf.get_signature()))


def test_a_perfect_thai_sentence_scores_100():
    scores = score_corpus(["แมวนอนบนเก้าอี้"], ["แมวนอนบนเก้าอี้"])
    assert scores.bleu == pytest.approx(100)
    assert "tok:char" in scores.bleu_signature


@pytest.mark.parametrize("share", [0.2, 0.25, 0.5])
def test_p_values_and_intervals_equal_sacrebleus(share, write):
    references = [ENGLISH * 8, garbled(ENGLISH * 8, 0.3, 2)]
    systems = [("a", garbled(ENGLISH * 8, 0.2, 0)), ("b", garbled(ENGLISH * 8, share, 1))]
    metrics = {"BLEU": BLEU(references=references), "chrF": CHRF(references=references)}
    _, theirs = PairedTest(systems, metrics, None, "bs", 1000)()
    test_set = read_test_set(None, write("one", references[0]), write("two", references[1]))
    ours = evaluate([Output(*each) for each in systems], test_set).systems[1]
    assert ours.p_value == pytest.approx(theirs["BLEU"][1].p_value, abs=0.002)
    for (low, high), name in ((ours.bleu_interval, "BLEU"), (ours.chrf_interval, "chrF2")):
        assert (high - low) / 2 == pytest.approx(theirs[name][1].ci, abs=1e-3)
    each = zip(systems[1][1], *references, strict=True)
    assert ours.sentence_chrf == tuple(CHRF().sentence_score(text, own).score for text, *own in each)


def test_each_length_band_has_the_bleu_of_its_sentences():
    output = garbled(ENGLISH, 0.15, 0)
    lengths = [len(line.split()) for line in ENGLISH]
    bands = bleu_by_length(sentence_counts(output, ENGLISH, "auto"), lengths)
    assert sum(band.sentences for band in bands) == len(ENGLISH)
    for band in bands:
        rows = [i for i, length in enumerate(lengths) if band.shortest <= length <= band.longest]
        assert band.bleu == pytest.approx(score_corpus([output[i] for i in rows], [ENGLISH[i] for i in rows]).bleu)


@pytest.mark.parametrize("tokenizer", TOKENIZERS)
@pytest.mark.parametrize("longest", [1, 4, 60])
def test_each_sentences_counts_are_sacrebleus(tokenizer, longest):
    chance = random.Random(longest)
    letters = ["a", "b", " ", " ", "\u00a0", ".", "1", "猫", "🦊", "&amp;"]
    output, *references = (
        ["".join(chance.choices(letters, k=chance.randrange(longest))) for _ in range(130)] for _ in "1234"
    )
    scorer = Scorer(references, tokenizer)
    counts = scorer.count(output)
    bleu = BLEU(tokenize=tokenizer, force=True)
    for row, (text, *own) in enumerate(zip(output, *references, strict=True)):
        theirs = bleu.corpus_score([text], [[each] for each in own])
        assert counts.bleu[row].tolist() == [theirs.sys_len, theirs.ref_len, *theirs.counts, *theirs.totals]
        assert chrf_from(counts.chrf[row].tolist()) == CHRF().sentence_score(text, own).score
    assert scorer.scores(counts).bleu_signature == str(bleu.get_signature())
