"""Beamscope's model folder: a card, safetensors weights, and the vocabulary."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from engine.files.versions import read_stored, write_stored
from engine.models.protocol import Seq2Seq, TextEncoder
from engine.store.capacity import Size
from engine.store.card import CARD_FILE, WEIGHTS_FILE, ModelCard
from engine.system.errors import ModelError
from engine.tokenizers.base import Tokenizer
from engine.tokenizers.decoder_only import PROMPTING_FILE, CausalTokenizer, Prompting
from engine.tokenizers.encoder_only import EncoderTokenizer
from engine.tokenizers.sentence_piece import load_tokenizer
from engine.tokenizers.tokenizer_json import FRAMING_FILE, JSON_TOKENIZER, Framing, JsonTokenizer, json_files


@dataclass(frozen=True)
class LoadedModel:
    """A float32 network that translates, with its vocabulary."""

    card: ModelCard
    network: Seq2Seq
    tokenizer: Tokenizer


@dataclass(frozen=True)
class LoadedEncoder:
    """A float32 network that only reads, with its vocabulary."""

    card: ModelCard
    network: TextEncoder
    tokenizer: EncoderTokenizer


def size_of(model: LoadedModel | LoadedEncoder) -> Size:
    weights = list(model.network.parameters())
    bits = 8 * max(weights, key=Tensor.numel).element_size()
    return Size(sum(map(Tensor.numel, weights)) * bits / 8e6, bits)


def write_vocabulary(folder: Path, card: ModelCard, tokenizer: Tokenizer) -> None:
    """All of a model folder but its weights."""
    write_stored(folder / CARD_FILE, card)
    for name, content in tokenizer.files.items():
        (folder / name).write_bytes(content)


def write_model(
    folder: Path, card: ModelCard, tokenizer: Tokenizer, weights: Mapping[str, Tensor], half: bool = False
) -> None:
    write_vocabulary(folder, card, tokenizer)
    write_tensors(folder / WEIGHTS_FILE, {name: halved(w) if half else w for name, w in weights.items()})


def halved(weight: Tensor) -> Tensor:
    return weight.half() if weight.abs().max() < torch.finfo(torch.float16).max else weight


def write_tensors(path: Path, tensors: Mapping[str, Tensor]) -> None:
    path.touch()
    usual_mode = path.stat().st_mode
    try:
        save_file({name: t.cpu().contiguous() for name, t in tensors.items()}, path, {"format": "pt"})
    except SafetensorError as cause:  # its word for a full disk
        raise OSError(str(cause)) from cause
    with suppress(OSError):  # some network disks have no modes
        path.chmod(usual_mode)  # safetensors leaves its file readable by the owner alone


def read_tensors(path: Path) -> dict[str, Tensor]:
    try:
        return load_file(path)
    except FileNotFoundError as cause:
        raise ModelError(f"{path} is missing.") from cause
    except (SafetensorError, OSError) as cause:
        raise ModelError(f"{path} is cut off or damaged ({cause}). Copy or download it again.") from cause


def read_tokenizer(folder: Path) -> Tokenizer:
    with reading_vocabulary(folder):
        if (folder / PROMPTING_FILE).is_file():
            prompting = read_stored(folder / PROMPTING_FILE, Prompting, ModelError)
            return CausalTokenizer.of((folder / JSON_TOKENIZER).read_bytes(), prompting)
        if (folder / FRAMING_FILE).is_file():
            return JsonTokenizer(json_files(folder, read_stored(folder / FRAMING_FILE, Framing, ModelError)))
        return load_tokenizer(folder)


@contextmanager
def reading_vocabulary(folder: Path) -> Iterator[None]:
    """Turns whatever a tokenizer raises on a damaged file into plain words."""
    try:
        yield
    except (RuntimeError, ValueError, KeyError, TypeError, IndexError, AttributeError, OSError) as cause:
        raise ModelError(f"The vocabulary in {folder} is damaged ({cause}).") from cause
