"""Checkpoint averaging (Vaswani et al., 2017): the mean of several models' weights."""

from collections.abc import Sequence
from pathlib import Path

from torch import Tensor

from engine.files.writing import new_folder
from engine.models.weights import weights_of
from engine.store.card import ModelCard
from engine.store.folder import LoadedModel, write_model
from engine.store.lineage import note_averaged
from engine.store.loading import load_translation_model
from engine.store.locate import ModelName, held
from engine.system.errors import ModelError
from engine.system.progress import Progress, quietly
from engine.tokenizers.base import Tokenizer


def average(
    models: Sequence[ModelName],
    output: Path | str,
    *,
    name: str = "",
    half: bool = False,
    progress: Progress = quietly,
) -> Path:
    """Writes the mean of `models` to the new folder `output`, reading one at a time. `half` stores float16."""
    if not models:
        raise ModelError("Choose at least one checkpoint to average.")
    output = Path(output)
    with held(*models), new_folder(output) as folder:
        card, tokenizer, totals = _first(models[0])
        names = [card.name]
        for done, model in enumerate(models[1:], 1):
            progress("Averaging", done, len(models))
            other = load_translation_model(model)
            _require_alike(card, tokenizer, other)
            for key, weight in weights_of(other.network).items():
                totals[key] += weight
            names.append(other.card.name)
        description = f"The average of {'; '.join(names)}."
        card = card.model_copy(update={"name": name or output.name, "description": description})
        means = {key: totals.pop(key).div_(len(models)).float() for key in list(totals)}
        write_model(folder, card, tokenizer, means, half)
        note_averaged(folder, models)
    return output


def _first(model: ModelName) -> tuple[ModelCard, Tokenizer, dict[str, Tensor]]:
    """Without its network, to save memory. The weights are in float64, where the mean of equal ones is exact."""
    loaded = load_translation_model(model)
    return loaded.card, loaded.tokenizer, {key: weight.double() for key, weight in weights_of(loaded.network).items()}


def _require_alike(card: ModelCard, tokenizer: Tokenizer, other: LoadedModel) -> None:
    names = f"{card.name} and {other.card.name}"
    if not tokenizer.same_vocabulary(other.tokenizer):
        raise ModelError(f"{names} have different vocabularies, so their weights can't be averaged.")
    ours = card.config.model_dump(exclude={"dropout", "max_tokens"})
    theirs = other.card.config.model_dump()
    if differing := [key for key in ours if ours[key] != theirs.get(key)]:
        raise ModelError(f"{names} differ in {', '.join(differing)}, so their weights can't be averaged.")
