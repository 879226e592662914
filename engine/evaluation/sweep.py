"""One model's quality and time at several beam widths and alphas."""

from collections.abc import Sequence
from dataclasses import replace

from engine.corpora.spec import Pair
from engine.evaluation.mismatch import require_one_language
from engine.evaluation.scores import Scorer
from engine.evaluation.sweep_report import Sweep, SweepPoint
from engine.evaluation.test_sets import TestSet
from engine.evaluation.translators import for_test_set, only_output_tells, setup_of, translate_test_set
from engine.search.options import SearchOptions
from engine.system.progress import Progress, quietly
from engine.translation.translator import Translator


def sweep(
    translator: Translator,
    pairs: Sequence[Pair],
    beams: Sequence[int] = (1, 2, 4, 8, 16),
    alphas: Sequence[float] = (0.0, 0.6, 1.0),
    options: SearchOptions | None = None,
    tokenizer: str = "auto",
    progress: Progress = quietly,
    *,
    any_language: bool = False,
) -> Sweep:
    """Quality and time at each beam width and alpha. Languages are taken and checked as in `evaluate`."""
    test_set = TestSet.of(pairs)
    scorer = Scorer(test_set.references, tokenizer)
    translator = for_test_set(translator, test_set)
    options = translator.settled(options)
    grid = [replace(options, beam=beam, alpha=alpha, n_best=1) for alpha in alphas for beam in beams]
    setup = setup_of(translator, test_set, options, progress, any_language=any_language)
    found = Sweep(translator.name, setup, test_set.described())
    for number, each in enumerate(grid, 1):
        label = f"beam {each.beam}, alpha {each.alpha:g} ({number} of {len(grid)})"
        translated = translate_test_set(translator, test_set, each, label, progress)
        if number == 1 and not any_language and only_output_tells(translator):
            require_one_language(translator.name, translated.texts, test_set)
        scores = scorer.scores(scorer.count(translated.texts))
        found.append(SweepPoint(each.beam, each.alpha, scores.bleu, scores.chrf, translated.seconds))
        found.signatures = {"BLEU": scores.bleu_signature, "chrF": scores.chrf_signature}
    return found
