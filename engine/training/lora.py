"""LoRA (Hu et al., 2021): the weights stay frozen, and each matrix of the layers learns an update of low rank."""

import json
from collections.abc import Iterator
from pathlib import Path

import torch
from torch import Tensor, nn

from engine.models.families import families
from engine.models.huggingface import CausalImporter
from engine.models.layers import dropout
from engine.models.protocol import Seq2Seq
from engine.store.folder import halved, write_tensors

_SCALE = 2  # alpha / rank


class _Update(nn.Module):
    """B A x for one of our linear layers. That may join several of Hugging Face's, and each has its own A and B."""

    def __init__(self, linear: nn.Linear, widths: list[int], rank: int, dropout_rate: float) -> None:
        super().__init__()
        bound = linear.in_features**-0.5
        self.down = nn.ParameterList(torch.empty(rank, linear.in_features).uniform_(-bound, bound) for _ in widths)
        self.up = nn.ParameterList(torch.zeros(width, rank) for width in widths)
        self._dropout_rate = dropout_rate
        linear.register_forward_hook(self._add)

    def _add(self, linear: nn.Module, inputs: tuple[Tensor], output: Tensor) -> Tensor:
        x = dropout(inputs[0], self._dropout_rate, linear.training)
        return output + _SCALE * torch.cat([x @ down.T @ up.T for down, up in zip(self.down, self.up, strict=True)], -1)

    def matrix(self) -> Tensor:
        return _SCALE * torch.cat([up @ down for down, up in zip(self.down, self.up, strict=True)])


class Lora(nn.Module):
    """It freezes a decoder-only `model` and hooks onto it. Draws from torch's global generator."""

    def __init__(self, model: Seq2Seq, rank: int, dropout_rate: float) -> None:
        super().__init__()
        importer = families()[model.config.family].importer
        assert isinstance(importer, CausalImporter)
        self._importer = importer
        self._rank = rank
        self._dropout_rate = dropout_rate
        self._their_names: dict[str, tuple[str, ...]] = {}
        self.updates = nn.ModuleList()
        model.requires_grad_(False)
        names = importer.weight_names(model.config)
        for name, linear in model.named_modules():
            if isinstance(linear, nn.Linear) and linear is not model.output:
                self._their_names[name] = names[name]
                self.updates.append(_Update(linear, _widths(model, linear, len(names[name])), rank, dropout_rate))

    def _named_updates(self) -> Iterator[tuple[str, _Update]]:
        return zip(self._their_names, self.updates, strict=True)  # type: ignore[arg-type]

    @torch.no_grad()
    def merged(self, weights: dict[str, Tensor]) -> dict[str, Tensor]:
        """The model's `weights` with the updates added: in float16 and on the CPU, so they fit beside it."""
        updates = {f"{name}.weight": update for name, update in self._named_updates()}
        return {
            name: halved(weight + updates[name].matrix() if name in updates else weight).cpu()
            for name, weight in weights.items()
        }

    def write_adapter(self, folder: Path, base_model: str) -> None:
        """As the `peft` library saves one."""
        tensors: dict[str, Tensor] = {}
        for name, update in self._named_updates():
            for theirs, down, up in zip(self._their_names[name], update.down, update.up, strict=True):
                stem = f"base_model.model.{self._importer.body}.{theirs}"
                tensors |= {f"{stem}.lora_A.weight": down.detach(), f"{stem}.lora_B.weight": up.detach()}
        config = {
            "peft_type": "LORA",
            "task_type": "CAUSAL_LM",
            "base_model_name_or_path": base_model,
            "r": self._rank,
            "lora_alpha": _SCALE * self._rank,
            "lora_dropout": self._dropout_rate,
            "target_modules": sorted({each.rpartition(".")[2] for own in self._their_names.values() for each in own}),
        }
        folder.mkdir()
        write_tensors(folder / "adapter_model.safetensors", tensors)
        (folder / "adapter_config.json").write_text(json.dumps(config, indent=2) + "\n", encoding="utf-8")


def _widths(model: Seq2Seq, linear: nn.Linear, parts: int) -> list[int]:
    """Of the matrices that it joins: queries, keys and values; or equal ones, as a gate and its value are."""
    if parts != 3:
        return [linear.out_features // parts] * parts
    layer = model.config.layer_config()  # type: ignore[attr-defined]
    return [heads * layer.d_head for heads in (layer.heads, layer.key_heads, layer.key_heads)]
