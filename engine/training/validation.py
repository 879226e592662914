"""Validation loss and greedy BLEU, of a checkpoint or of an average of checkpoints."""

import hashlib
import math
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch

from engine.backends.choice import accelerate
from engine.evaluation.scores import bleu_by_length, bleu_metric, bleu_of, lengths_of, sentence_counts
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
from engine.store.folder import LoadedModel
from engine.store.loading import load_translation_model
from engine.system.hardware import choose_device
from engine.system.progress import Progress, quietly
from engine.training.dataset import Pairs
from engine.translation.tasks import as_trained, under_rules

_SAMPLES = 4
_GPU_SHARE = 8  # a GPU's batches are so many times larger, since it waits on each launch


def validate(
    model: LoadedModel,
    run: Run,
    settings: Settings,
    own: Sequence[str] = (),
    on_step: Callable[[], None] = lambda: None,
) -> tuple[Validation, list[Sample]]:
    """The unsmoothed loss a token and greedy BLEU, with a few translations to read: the user's `own` come first."""
    network = model.network
    pairs = Pairs(run.data_folder / "valid", network.source_pad_id, network.config.pad_id)
    texts, references = zip(*run.validation_pairs()[: settings.bleu_pairs], strict=True)
    lengths = pairs.lengths[: len(texts)].tolist()
    sources = [pairs.ids(np.array(row), 0, np.arange(length)).tolist() for row, (length, _) in enumerate(lengths)]
    translations, samples = [""] * len(texts), []
    was_training = network.training
    network.eval()
    try:
        loss = _loss(network, pairs, _scale(network) * min(settings.device_tokens, 1024), on_step)
        if math.isfinite(loss):  # or the search would refuse the model
            translations = _translate(model, sources, [target - source for source, target in lengths], on_step)
            samples = translate_samples(model, own, on_step)
    finally:
        network.train(was_training)
    for source, reference, translation in zip(texts[:_SAMPLES], references, translations, strict=False):
        samples.append(Sample(source=source, reference=reference, translation=translation))
    counts = sentence_counts(translations, references, settings.bleu_tokenizer)
    tokenizer = bleu_metric(references, settings.bleu_tokenizer).tokenizer_signature
    bands = bleu_by_length(counts, lengths_of(texts)[1])
    validation = Validation(
        loss=loss,
        perplexity=math.exp(min(loss, 50)),  # a diverged model's would overflow
        bleu=bleu_of(counts),
        bleu_method=f"greedy, on {len(texts):,} pairs, tokenizer {tokenizer}",
        by_length=[[(band.shortest + band.longest) / 2, round(band.bleu, 2)] for band in bands],
    )
    return validation, samples


def translate_samples(model: LoadedModel, sentences: Sequence[str], on_step: Callable[[], None]) -> list[Sample]:
    """Without any that is too long for the model."""
    tokenizer, prompt = as_trained(model.card, model.tokenizer), next(iter(model.card.prompts.values()))
    encoded = {text: tokenizer.encode_source(text, prompt).ids for text in sentences}
    encoded = {text: ids for text, ids in encoded.items() if model.network.config.fits(len(ids), 1)}
    written = _translate(model, list(encoded.values()), list(map(len, encoded.values())), on_step) if encoded else []
    return [Sample(source=text, reference="", translation=each) for text, each in zip(encoded, written, strict=True)]


def _scale(network: Seq2Seq) -> int:
    return 1 if network.device.type == "cpu" or network.config.decoder_only else _GPU_SHARE


@torch.no_grad()
def _loss(model: Seq2Seq, pairs: Pairs, tokens: int, on_step: Callable[[], None]) -> float:
    total = torch.zeros((), device=model.device)
    for rows in pairs.batches(tokens, [0]):
        on_step()
        source, target, lengths = (each.to(model.device) for each in pairs.batch(rows))
        is_real = torch.arange(target.shape[1], device=model.device) < lengths[:, None]
        total -= token_log_probs(model.forward(source, target), target).where(is_real, 0).sum()
    return total.item() / int(pairs.lengths[:, 1].sum())


def _translate(
    model: LoadedModel,
    sources: Sequence[Sequence[int]],
    growths: Sequence[int],  # how much longer than its source each translation should be
    on_step: Callable[[], None],
) -> list[str]:
    tokenizer = as_trained(model.card, model.tokenizer)
    translations = [""] * len(sources)
    network = accelerate(model.network).model if model.network.device.type == "cuda" else model.network
    order = np.argsort(list(map(len, sources)), kind="stable")
    for rows in np.array_split(order, math.ceil(len(order) / (128 * _scale(model.network)))):
        inputs = [Input(sources[row], tokenizer.frame.forced_opening) for row in rows]
        # An early model rambles up to the limit; a little past the references is enough.
        extra = max(0, *(growths[row] for row in rows)) + 5
        options = under_rules(SearchOptions(beam=1, extra_length=extra), "translate", model.card, tokenizer)
        for row, result in zip(rows, search(network, inputs, options, on_step=on_step), strict=True):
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
        model.network.to(choose_device(device))
        settings = run.read_config().settings
        validation, _ = validate(model, run, settings, on_step=lambda: progress("Validating the average", 0, 0))
        write_stored(folder / PROGRESS_FILE, Position(step=steps[-1], validation=validation))
    return folder


def _name(run: Run, steps: list[int]) -> str:
    name = f"average of {len(steps)}, steps {steps[0]}-{steps[-1]}"
    if steps == [step for step in step_folders(run.checkpoints_folder) if steps[0] <= step <= steps[-1]]:
        return name
    # Some checkpoints in between were left out, so another choice could have the same first and last step.
    digest = hashlib.sha256(str(steps).encode()).hexdigest()
    return f"{name} ({digest[:4]})"
