"""Each study against brute force: plain passes through the model, one at a time."""

import csv
import gc
import json
import shutil
import statistics
import sys
import tracemalloc

import numpy as np
import pytest
import torch
from sacrebleu import corpus_bleu

from engine import BeamscopeError, CorpusSpec, Glossary, Head, Run, SearchOptions, Study, Translator, inspect, run_study
from engine.models.tap import HeadAblation, Site, Tap
from engine.studies.cases import CaseFile
from engine.studies.probes import question_of
from engine.system.errors import Cancelled
from resources import EXAMPLE_STUDY
from tests.builders import llama_config, recurrent_config, t5_config, transformer_config, write_random_model
from tests.engine.small_peers import write_encoder
from tests.engine.training.small_runs import ROOT

CONFIGS = {
    "marian": transformer_config(),
    "t5": t5_config(),
    "llama": llama_config(),
    "bahdanau": recurrent_config(attention="bahdanau"),
}
ROWS = [
    ("The man has a car.", "Der Mann hat ein Auto.", "Die Frau hat ein Auto.", "The woman has a car.", "a"),
    ("A dog runs.", "Ein Hund rennt.", "Ein Hund schläft im Park.", "A cat runs.", "b"),
    ("The car is red.", "Das Auto ist rot.", "Das Haus ist rot.", "The car is blue.", "a"),
    ("Two girls sing.", "Zwei Mädchen singen.", "Zwei Mädchen sitzen.", "Two girls sit.", "b"),
]
EXACT = {"device": "cpu", "precision": "float32", "raw": True}
T_OF_FOUR = 3.1824


def write_table(path, header, rows):
    path.write_text("".join("\t".join(row) + "\n" for row in (header.split(), *rows)), encoding="utf-8")
    return path


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    return write_table(tmp_path_factory.mktemp("study") / "pairs.tsv", "source target rival other group", ROWS)


@pytest.fixture(scope="module", params=CONFIGS)
def model(request, tmp_path_factory):
    return Translator(write_random_model(tmp_path_factory.mktemp("m") / "m", CONFIGS[request.param]), **EXACT)


@pytest.fixture(scope="module")
def tiny(tiny_model):
    return Translator(tiny_model, **EXACT)


@pytest.fixture(scope="module")
def starter():
    return Translator(**EXACT)


@torch.inference_mode()
def log_p(model, source, target, tap=None):
    ids = torch.tensor([model.direction.tokenizer.encode_target(target).ids])
    logits = model.decoding.exact.forward(torch.tensor([model.direction.encode_source(source).ids]), ids, tap)
    return logits.log_softmax(-1).gather(2, ids[..., None]).sum().item()


def margins(model, *off):
    tap = HeadAblation(model.decoding.exact.config, model.model.device, off)
    return np.array(
        [log_p(model, source, good, tap) - log_p(model, source, bad, tap) for source, good, bad, *_ in ROWS]
    )


def assert_mean(estimate, values):
    mean = statistics.mean(values)
    reach = T_OF_FOUR * statistics.stdev(values) / 2
    assert estimate == pytest.approx((mean, mean - reach, mean + reach, 4), abs=1e-3)


def values_behind(found, name):
    return [each.value for each in found.behind(name, "line")]


def test_a_contrast(model, pairs):
    found = run_study(model, Study("contrast", pairs))
    expected = margins(model)
    assert_mean(found.estimates["margin"], expected)
    assert found.estimates["accuracy"].mean == (expected > 0).mean()
    assert found.estimates["accuracy: b"].mean == (expected[1::2] > 0).mean()
    assert values_behind(found, "margin: a") == pytest.approx(expected[::2], abs=1e-3)
    assert [each.case.line for each in found.behind("accuracy", "lowest", 3)] == list(expected.argsort()[:3] + 2)


def test_a_head_ranking(model, pairs):
    found = run_study(model, Study("heads", pairs))
    cells = [measure for measure in found.at().measures.values() if measure.place]
    whole = margins(model)
    for measure in cells[::3]:
        assert_mean(found.estimates[measure.name], whole - margins(model, *measure.heads))
    means = [found.estimates[measure.name].mean for measure in cells]
    assert means == sorted(means, reverse=True) and found.lead == cells[0].name


def test_heads_stay_off_during_a_study(tiny, pairs):
    off = Head("cross", 1, 2)
    found = run_study(tiny, Study("contrast", pairs), SearchOptions(heads_off=frozenset([off])))
    assert_mean(found.estimates["margin"], margins(tiny, off))
    assert found.origin["heads_off"] == "cross:1:2"


def test_a_pattern_on_the_models_own_translations(tiny, tmp_path):
    (tmp_path / "a.txt").write_text("".join(row[0] + "\n" for row in ROWS))
    options = SearchOptions(beam=1, extra_length=2)
    found = run_study(tiny, Study("pattern", tmp_path / "a.txt"), options)
    passes = [inspect(tiny, row[0], None, options) for row in ROWS]
    for kind in ("encoder", "decoder"):
        assert_mean(found.estimates[f"{kind}:1:3"], [float(np.diag(p.weights[kind][1, 3], -1).mean()) for p in passes])
    assert [each.translation for each in found.behind("cross:0:0", "line")] == [each.target.text for each in passes]


class Swap(Tap):
    """Keeps one tensor in its first pass, and puts a part of it into the second."""

    def __init__(self, site, layer, part):
        self.place = site, layer
        self.part = part
        self.kept = None

    def __call__(self, site, layer, x):
        if (site, layer) != self.place:
            return x
        if self.kept is None:
            self.kept = x
            return x
        patched = x.clone()
        patched[:, self.part] = self.kept[:, self.part]
        return patched


def test_a_patch(tiny, tmp_path):
    letters = "abcdefghilmnoprstu"
    rows = []
    for source, good, bad, *_ in ROWS:  # each with a second source of as many tokens
        own = tiny.direction.encode_source(source).ids
        others = (source[:place] + letter + source[place + 1 :] for place in range(4, 10) for letter in letters)
        other = next(each for each in others if each != source and len(tiny.direction.encode_source(each)) == len(own))
        rows.append((source, good, bad, other))
    file = write_table(tmp_path / "a.tsv", "source target rival other", rows)

    def shares(site, layer, part_of):
        changes, differences = [], []
        for source, good, bad, other in rows:
            change = difference = 0
            for target, sign in ((good, 1), (bad, -1)):
                swap = Swap(site, layer, part_of(source, good, bad, other))
                own = log_p(tiny, source, target)
                difference += sign * (log_p(tiny, other, target, swap) - own)
                change += sign * (log_p(tiny, source, target, swap) - own)
            changes.append(change * np.sign(difference))
            differences.append(abs(difference))
        return pytest.approx(sum(changes) / sum(differences), abs=2e-3)

    def changed(source, good, bad, other):
        unlike = np.flatnonzero(np.not_equal(*(tiny.direction.encode_source(each).ids for each in (source, other))))
        return slice(unlike[0], unlike[-1] + 1)

    def after_parting(source, good, bad, other):
        both = zip(*(tiny.direction.tokenizer.encode_target(each).ids for each in (good, bad)), strict=False)
        return slice([first == second for first, second in both].index(False) + 1, None)

    by_head = run_study(tiny, Study("patch", file)).estimates
    assert by_head["cross:1:2"].mean == shares(Site("cross", "heads"), 1, lambda *_: 2)
    assert by_head["encoder:0:1"].mean == shares(Site("encoder", "heads"), 0, lambda *_: 1)
    by_token = run_study(tiny, Study("patch", file, by="token")).estimates
    assert by_token["encoder:0:at"].mean == shares(Site("encoder", "residual"), 0, changed)
    assert by_token["decoder:0:after"].mean == shares(Site("decoder", "residual"), 0, after_parting)


@pytest.mark.parametrize("by", ["head", "token"])
def test_every_family_can_be_patched(model, pairs, by):
    found = run_study(model, Study("patch", pairs, by=by, most_rows=2))
    others = [log_p(model, other, good) - log_p(model, other, bad) for _, good, bad, other, _ in ROWS[:2]]
    assert values_behind(found, "difference") == pytest.approx(margins(model)[:2] - others, abs=1e-3)
    assert np.isfinite(found.estimates[found.lead].mean)


def test_a_word_and_its_rival_are_those_of_the_why_tab(starter):
    found = run_study(starter, Study("contrast", EXAMPLE_STUDY, most_rows=3))
    for case, value, _ in found.behind("margin"):
        word, rival = starter.why(case.source, case.target, word=case.word, rival=case.rival).log_probs()
        assert value == pytest.approx(word - rival)


def test_a_word_that_starts_its_rival_would_win_whatever_the_source(starter, tmp_path):
    rows = [("He is here.", "Er ist hier.", *pair) for pair in (("Er", "Er war"), ("Er ist", "Er war"))]
    found = run_study(starter, Study("contrast", write_table(tmp_path / "a.tsv", "source target word rival", rows)))
    ((line, reason),) = found.problems
    assert line == 2 and "would always win" in reason


def test_a_word_is_found_whatever_its_spaces_but_never_guessed_among_two(starter, tmp_path):
    source, target = "She says that she sings.", "Sie sagt, dass sie singt und sie isst."
    rows = [
        (source, target, "dass sie", "dass er"),
        (source, target.replace("dass sie", "dass\xa0sie"), "dass sie", "dass er"),
        (source, target, "dass\xa0sie", "dass er"),
        (source, target, "sie", "er"),
    ]
    file = write_table(tmp_path / "a.tsv", "source target word rival", rows)
    found = run_study(starter.into("de", raw=False), Study("contrast", file))
    first, *others = values_behind(found, "margin")
    assert others == pytest.approx([first, first])
    ((line, reason),) = found.problems
    assert line == 5 and "more than once" in reason


def bleu_without(model, rows, heads):
    options = SearchOptions(beam=1, extra_length=3, heads_off=frozenset(heads))
    texts = [model.translate(row[0], options, split=False).text for row in rows]
    return corpus_bleu(texts, [[row[1] for row in rows]]).score, texts


def test_bleu_with_heads_off(starter, pairs, monkeypatch):
    monkeypatch.setattr("engine.studies.bleu._ROWS_AT_ONCE", 3)
    off = [Head("cross", layer, head) for layer in (1, 2) for head in range(3)]
    with_terms = starter.into("de", raw=False, glossary=Glossary([("dog", "Köter")], ("en", "de")))
    found = run_study(with_terms, Study("bleu", pairs), SearchOptions(1, extra_length=3, heads_off=frozenset(off)))
    prepared = starter.into("de", raw=False)
    whole, _ = bleu_without(prepared, ROWS, [])
    without, texts = bleu_without(prepared, ROWS, off)
    assert whole > without + 5
    assert [each.mean for each in found.estimates.values()] == pytest.approx([whole, without, without - whole])
    assert [each.translation for each in found.behind("change", "line")] == texts


def test_pruning_ranks_on_some_rows_and_scores_the_others(starter, pairs):
    found = run_study(starter, Study("pruning", pairs, prune="cross"), SearchOptions(1, extra_length=3))

    def need(head):
        switch = HeadAblation(starter.decoding.exact.config, starter.decoding.exact.device, [head])
        return sum(abs(log_p(starter, *row[:2]) - log_p(starter, *row[:2], switch)) for row in ROWS[::2])

    order = sorted((Head("cross", layer, head) for layer in range(3) for head in range(4)), key=need)
    points = list(found.at().measures.values())
    assert [list(point.heads) for point in points] == [order[:size] for size in (0, 1, 2, 4, 5, 6, 7, 8, 10, 11)]
    for point in points[::3]:
        assert found.estimates[point.name].mean == pytest.approx(bleu_without(starter, ROWS[1::2], point.heads)[0])


@pytest.fixture
def run(tmp_path):
    run = Run(tmp_path / "run")
    for step in (0, 10, 20, 30, 40):
        write_random_model(run.snapshots_folder / f"step-{step:07d}", seed=step)
    shutil.copy(ROOT / "tests/fixtures/format-1/run/run.json", run.config_file)
    return run


def test_over_a_runs_checkpoints(tiny, pairs, run):
    found = run_study(tiny, Study("contrast", pairs, most_checkpoints=3), run=run.folder)
    curve = found.over_steps("margin")
    assert list(curve) == [0, 20, 40] and found.origin["model"] == "run"
    for step, estimate in curve.items():
        expected = margins(Translator(run.history()[step], **EXACT))
        assert_mean(estimate, expected)
        assert values_behind(found.at(step), "margin") == pytest.approx(expected, abs=1e-3)


def test_a_checkpoint_that_is_deleted_meanwhile_is_passed_over(tiny, pairs, run):
    def delete(activity, *_):
        if activity == "Step 0":
            shutil.rmtree(run.snapshots_folder / "step-0000020", ignore_errors=True)

    found = run_study(tiny, Study("contrast", pairs, most_checkpoints=3), run=run, progress=delete)
    assert list(found.over_steps("margin")) == [0, 40] and "step 20" in found.notes[0]


def test_bad_rows_are_named_by_their_lines(tiny, tmp_path):
    source, good, bad = ROWS[0][:3]
    rows = [
        (source, good, bad),
        (source, good, ""),
        ("", "", ""),
        (source, good, good),
        (source, good, bad, "stray"),
        ("a dog " * 400, good, bad),
        (source, good, "Frau"),
        (source,),
    ]
    found = run_study(tiny, Study("contrast", write_table(tmp_path / "a.tsv", "source target rival", rows)))
    said = {3: "no rival", 5: "just as", 6: "Too many columns", 7: "at most", 8: "single word", 9: "Too few columns"}
    assert [line for line, _ in found.problems] == list(said)
    assert all(said[line] in reason for line, reason in found.problems)
    assert (found.left_out, found.estimates["accuracy"].sentences) == (6, 1)


def test_a_word_that_the_model_cant_spell_is_left_out(t5_small, tmp_path):
    rows = [
        ("The doctor said that she was ill.", "Die Ärztin war krank.", "Die Ärztin", "Der Arzt"),
        ("The doctor said that he was ill.", "Der Arzt war krank.", "Der Arzt", "Die Ärztin"),
    ]
    model = Translator(t5_small, "de", **EXACT)
    with pytest.raises(BeamscopeError, match=r"Line 2: .* can't spell “Die Ärztin”.* Line 3: "):
        run_study(model, Study("contrast", write_table(tmp_path / "a.tsv", "source target word rival", rows)))
    whole = [(rows[0][0], rows[0][1], rows[1][1])]
    with pytest.raises(BeamscopeError, match=r"Line 2: .* can't spell"):
        run_study(model, Study("contrast", write_table(tmp_path / "b.tsv", "source target rival", whole)))
    example = list(CaseFile(CorpusSpec(files=[EXAMPLE_STUDY])))
    assert len([question_of(case, model, SearchOptions()) for case in example]) == 40


def test_an_encoder_has_patterns_and_nothing_else(pairs, tmp_path):
    encoder = Translator(write_encoder(tmp_path, "bert"), device="cpu")
    found = run_study(encoder, Study("pattern", pairs, pattern="diagonal"))
    diagonals = [np.diag(inspect(encoder, row[0]).weights["encoder"][0, 1]) for row in ROWS]
    assert_mean(found.estimates["encoder:0:1"], [float(each.mean()) for each in diagonals])
    with pytest.raises(BeamscopeError, match="translate"):
        run_study(encoder, Study("heads", pairs))


def test_a_file_in_other_languages_is_noted(tiny, tmp_path):
    file = write_table(tmp_path / "a.tsv", "English French rival", [("Yes.", "Oui.", "Non.")])
    assert run_study(tiny, Study("contrast", file)).notes[0].startswith("The file is from en to fr, but")


@pytest.mark.parametrize(("kind", "column"), [("contrast", "target"), ("patch", "other"), ("bleu", "target")])
def test_a_missing_column_is_named(tiny, tmp_path, kind, column):
    (tmp_path / "a.txt").write_text("We eat.\n")
    with pytest.raises(BeamscopeError, match=f"no column for the {column}"):
        run_study(tiny, Study(kind, tmp_path / "a.txt"))


@pytest.mark.parametrize("kind", ["contrast", "heads", "pattern", "patch", "bleu", "pruning"])
def test_progress_rises_and_cancels(tiny, pairs, kind):
    shares = []

    def watch(activity, done, total):
        shares.append(done / (total or 1))
        if len(shares) > 20 if kind == "bleu" else shares[-1] > 0.4:
            raise Cancelled

    with pytest.raises(Cancelled):
        run_study(tiny, Study(kind, pairs), SearchOptions(beam=1), progress=watch)
    assert shares == sorted(shares) and shares[-1] < 1


def test_memory_is_flat(tiny, tmp_path):
    rows = [(f"A dog runs {number}.", "Ein Hund rennt.") for number in range(60)]
    held = {}

    def watch(activity, done, total):
        if activity in ("Line 20", "Line 60"):
            sys._clear_type_cache()  # torch's look-ups leave their names there, up to its fixed size
            gc.collect()
            held[activity] = tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        run_study(tiny, Study("pattern", write_table(tmp_path / "a.tsv", "source target", rows)), progress=watch)
    finally:
        tracemalloc.stop()
    assert held["Line 60"] - held["Line 20"] < 40 * 24 * 8  # less than a bare array of these rows' readings


def test_exports_carry_their_settings_and_keep_text_as_text(tiny, tmp_path):
    rows = [("=1+1", *ROWS[0][1:3]), ROWS[1][:3]]
    found = run_study(tiny, Study("heads", write_table(tmp_path / "a.tsv", "source target rival", rows)))
    found.save(tmp_path / "figures.csv")
    found.save_sentences(tmp_path / "sentences.csv")
    figures, sentences = (
        list(csv.DictReader((tmp_path / name).read_text("utf-8-sig").splitlines()))
        for name in ("figures.csv", "sentences.csv")
    )
    assert len(figures) == 2 + 24 and len(sentences) == 2 * len(figures)
    for row in figures[1:]:
        own = [float(each["value"]) for each in sentences if each["measure"] == row["measure"]]
        assert float(row["mean"]) == pytest.approx(np.mean(own))
    assert sentences[0]["source"] == "'=1+1"
    settings = json.loads((tmp_path / "figures.csv.json").read_text("utf-8"))
    assert settings.items() >= {"model": "tiny", "study": "heads", "file": "a.tsv", "rows": "2"}.items()
