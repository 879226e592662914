"""Validation loss and greedy BLEU, of a checkpoint or of an average of checkpoints."""

import hashlib
import math
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch

from engine.evaluation.scores import bleu_metric
from engine.files.versions import write_stored
from engine.inspection.teacher_forcing import token_log_probs
from engine.models.protocol import Seq2Seq
from engine.runs.events import Sample
from engine.runs.run import AVERAGED, PROGRESS_FILE, Position, Run, Validation, step_folders
from engine.runs.settings import Settings
from engine.search.decoder import search
from engine.search.inputs import Input
from engine.search.options import SearchOptions
from engine.store.average import average
from engine.store.loading import load_translation_model
from engine.system.hardware import choose_device
from engine.system.progress import Progress, quietly
from engine.tokenizers.base import Tokenizer
from engine.training.dataset import Pairs

_SAMPLES = 4
_GREEDY_BATCH = 128


def validate(
    model: Seq2Seq,
    tokenizer: Tokenizer,
    run: Run,
    settings: Settings,
    on_step: Callable[[], None] = lambda: None,
) -> tuple[Validation, list[Sample]]:
    """The unsmoothed loss a token and greedy BLEU, with a few translations to read."""
    pairs = Pairs(run.data_folder / "valid", model.source_pad_id, model.config.pad_id)
    text = run.validation_pairs()[: settings.bleu_pairs]
    was_training = model.training
    model.eval()
    try:
        loss = _loss(model, pairs, min(settings.device_tokens, 1024), on_step)
        translations = [""] * len(text)
        if math.isfinite(loss):  # or the search would refuse the model
            translations = _translate(model, tokenizer, pairs, len(text), on_step)
    finally:
        model.train(was_training)
    references = [reference for _, reference in text]
    bleu = bleu_metric(references, settings.bleu_tokenizer).corpus_score(translations, [references]).score
    samples = [
        Sample(source=source, reference=reference, translation=translation)
        for (source, reference), translation in zip(text[:_SAMPLES], translations, strict=False)
    ]
    perplexity = math.exp(min(loss, 50))  # a diverged model's would overflow
    return Validation(loss=loss, perplexity=perplexity, bleu=bleu), samples


@torch.no_grad()
def _loss(model: Seq2Seq, pairs: Pairs, tokens: int, on_step: Callable[[], None]) -> float:
    total = torch.zeros((), device=model.device)
    for rows in pairs.batches(tokens, [0]):
        on_step()
        source, target = (side.to(model.device) for side in pairs.tensors(rows))
        total -= token_log_probs(model.forward(source, target), target).where(target != model.config.pad_id, 0).sum()
    return total.item() / int(pairs.lengths[:, 1].sum())


def _translate(
    model: Seq2Seq, tokenizer: Tokenizer, pairs: Pairs, count: int, on_step: Callable[[], None]
) -> list[str]:
    translations = [""] * count
    opening = tokenizer.frame.forced_opening
    order = np.argsort(pairs.lengths[:count, 0], kind="stable")
    for rows in np.array_split(order, math.ceil(count / _GREEDY_BATCH)):
        padded = pairs.tensors(rows)[0].tolist()
        lengths, gold_lengths = pairs.lengths[rows].T
        sources = [Input(ids[:length], opening) for ids, length in zip(padded, lengths, strict=True)]
        # An early model rambles up to the limit; a little past the references is enough.
        most_growth = max(0, int((gold_lengths - lengths).max()))
        options = SearchOptions(beam=1, extra_length=most_growth + 5)
        for row, result in zip(rows, search(model, sources, options, on_step=on_step), strict=True):
            translations[row] = tokenizer.decode(result.hypotheses[0].ids).text
    return translations


def average_in_run(run: Run, checkpoints: Sequence[Path], device: str = "auto", progress: Progress = quietly) -> Path:
    """The folder of their average, which is made and validated unless the run has it already.

    With no `checkpoints`, it is of those that are the last now.
    """
    with run.held():
        checkpoints = checkpoints or run.last_checkpoints(AVERAGED)
        steps = sorted(int(folder.name.removeprefix("step-")) for folder in checkpoints)
        folder = run.averages_folder / _name(run, steps)
        if not folder.exists():
            average(checkpoints, folder, progress=progress, name=f"{run.name}, {folder.name}")
    if not (folder / PROGRESS_FILE).exists():
        model = load_translation_model(folder)
        network = model.network.to(choose_device(device))
        settings = run.read_config().settings
        tokenizer = model.card.framed(model.tokenizer)
        validation, _ = validate(network, tokenizer, run, settings, lambda: progress("Validating the average", 0, 0))
        write_stored(folder / PROGRESS_FILE, Position(step=steps[-1], validation=validation))
    return folder


def _name(run: Run, steps: list[int]) -> str:
    name = f"average of {len(steps)}, steps {steps[0]}-{steps[-1]}"
    if steps == [step for step in step_folders(run.checkpoints_folder) if steps[0] <= step <= steps[-1]]:
        return name
    # Some checkpoints in between were left out, so another choice could have the same first and last step.
    digest = hashlib.sha256(str(steps).encode()).hexdigest()
    return f"{name} ({digest[:4]})"
