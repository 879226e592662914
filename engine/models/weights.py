"""A network's weights: drawn afresh, or restored from a file.

To translate and to inspect, they are held once: each large matrix stays memory-mapped from its file, in the type that
it has there, and is widened to float32 a slice at a time. The system can drop those pages whenever it needs the room.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pkgutil import resolve_name
from typing import Any, Self, overload

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from engine.models.config import EncoderConfig, ModelConfig, Seq2SeqConfig
from engine.models.families import families
from engine.models.protocol import Network, Seq2Seq, TextEncoder
from engine.system.errors import ModelError

StoredWeights = Mapping[str, Tensor | Sequence[Tensor]]  # several are to be stacked
_SLICE = 2**20  # so many weights are widened at once. A matrix of no more is simply copied
_LEAST_FOR_ONEDNN = 2**20  # multiplications: below this, its call costs more than it saves
_HAS_ONEDNN = hasattr(torch.ops.mkldnn, "_linear_pointwise") and "AVX" in torch.backends.cpu.get_cpu_capability()


@overload
def new_model(config: Seq2SeqConfig) -> Seq2Seq: ...
@overload
def new_model(config: EncoderConfig) -> TextEncoder: ...
def new_model(config: ModelConfig) -> Network:
    """A model with fresh weights, drawn from torch's global generator."""
    model = _network_class(config)(config)
    for module in model.modules():
        if isinstance(module, nn.Linear):
            nn.init.xavier_uniform_(module.weight)
            if module.bias is not None:
                nn.init.zeros_(module.bias)
    for module in model.modules():  # after the linear layers, since one of them is tied to it
        if isinstance(module, nn.Embedding):
            nn.init.normal_(module.weight, std=config.d_model**-0.5)
            if module.padding_idx is not None:
                nn.init.zeros_(module.weight[module.padding_idx])
    return model


def _network_class(config: ModelConfig) -> type[Network]:
    return resolve_name(families()[config.family].network)


def weights_of(model: nn.Module) -> dict[str, Tensor]:
    """Each parameter once: a tied one goes under its first name."""
    return {name: parameter.detach() for name, parameter in model.named_parameters()}


class _SkipInitialisation(TorchFunctionMode):
    """Random numbers on the meta device would import torch's compiler, which takes seconds."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__module__", None) == "torch.nn.init":
            return args[0] if args else kwargs["tensor"]
        return func(*args, **(kwargs or {}))


def empty_model(config: ModelConfig) -> Network:
    """The shape alone: its parameters hold no memory."""
    network_class = _network_class(config)  # first, so that its module isn't imported onto the meta device
    with torch.device("meta"), _SkipInitialisation():
        return network_class(config)


@overload
def restore_model(config: Seq2SeqConfig, weights: StoredWeights, mapped: bool = False) -> Seq2Seq: ...
@overload
def restore_model(config: ModelConfig, weights: StoredWeights, mapped: bool = False) -> Network: ...
def restore_model(config: ModelConfig, weights: StoredWeights, mapped: bool = False) -> Network:
    """A model that computes in float32. Unless it is `mapped`, all its weights are float32 and it can be trained."""
    model = empty_model(config)
    stored: dict[int, list[Tensor]] = {}
    for name, empty in model.named_parameters():
        if name not in weights:
            raise ModelError(f"its weights lack {name}")
        weight = weights[name]
        parts = stored[id(empty)] = [weight] if isinstance(weight, Tensor) else list(weight)
        found = [sum(map(len, parts)), *parts[0].shape[1:]] if parts[0].dim() else []
        if found != list(empty.shape):
            raise ModelError(f"{name} has the shape {found}, but the config calls for {list(empty.shape)}")
    if extra := weights.keys() - model.state_dict().keys():
        raise ModelError(f"its config has no place for {min(extra)}")
    if mapped:
        _map_matrices(model, stored)
    empties = {name: empty for name, empty in model.named_parameters(remove_duplicate=False) if empty.is_meta}
    restored = {key: nn.Parameter(_joined(stored[key], torch.float32)) for key in set(map(id, empties.values()))}
    model.load_state_dict({name: restored[id(empty)] for name, empty in empties.items()}, strict=False, assign=True)
    return model.eval()


def _map_matrices(model: Network, stored: dict[int, list[Tensor]]) -> None:
    """Freezes the linear layers, and maps each large one that would need a copy. `stored` is by the weight's id."""
    held: dict[int, list[nn.Parameter]] = {}
    embedding = model.embedding
    for name, module in list(model.named_modules(remove_duplicate=False)):
        if isinstance(module, nn.Linear):
            module.__class__ = FrozenLinear  # in place, so that a tied weight stays tied
        if not (isinstance(module, nn.Linear) or module is embedding) or module.weight.numel() <= _SLICE:
            continue
        key = id(module.weight)
        if len(stored[key]) > 1 or stored[key][0].dtype != torch.float32:
            parts = held.setdefault(key, [nn.Parameter(part, requires_grad=False) for part in stored[key]])
            layer = MappedLinear(parts, module.bias) if isinstance(module, nn.Linear) else MappedEmbedding(parts[0])
            model.set_submodule(name, layer)


class MappedEmbedding(nn.Embedding):
    def __init__(self, weight: nn.Parameter) -> None:
        super().__init__(len(weight), weight.shape[1], _weight=weight, _freeze=True)
        self.weight = weight  # the very same as a tied output layer's, so that both move to a GPU as one

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input).float()


class FrozenLinear(nn.Linear):
    """Gradients pass through it, but its weight gets none."""

    def forward(self, input: Tensor) -> Tensor:
        if not _suits_onednn(input, self.weight):
            return super().forward(input)
        return _linear(input, [self.weight], self.bias)


class MappedLinear(nn.Linear):
    """Its weight is `parts`, one under the other, as a file has a layer's queries, keys and values apart."""

    def __init__(self, parts: list[nn.Parameter], bias: nn.Parameter | None) -> None:
        nn.Module.__init__(self)
        self.parts = nn.ParameterList(parts)
        self.in_features = parts[0].shape[1]
        self.out_features = sum(map(len, parts))
        self.register_parameter("bias", bias)

    @property
    def weight(self) -> Tensor:  # type: ignore[override]
        """A copy, which is as large as the layer. Don't keep it."""
        return weight_in(self, torch.float32)

    def forward(self, input: Tensor) -> Tensor:
        return _linear(input, list(self.parts), self.bias)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """A move to a GPU copies the parts anyway, so there they are joined, and a back end can share them."""
        super()._apply(fn, recurse)
        if len(self.parts) > 1 and not self.parts[0].is_cpu:
            self.parts = nn.ParameterList([nn.Parameter(torch.cat(list(self.parts)), requires_grad=False)])
        return self


def _linear(x: Tensor, parts: list[Tensor], bias: Tensor | None) -> Tensor:
    product = _SlicedProduct.apply(x, parts)
    return product if bias is None else product + bias


class _SlicedProduct(torch.autograd.Function):
    """x @ weight.T. Autograd itself would keep each widened slice for the backward pass, and so the whole model."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, parts: list[Tensor]) -> Tensor:
        ctx.parts = parts
        return _joined([_product(x, rows) for rows in _slices(parts, x.dtype)], x.dtype, -1)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        total = gradient.new_zeros(*gradient.shape[:-1], ctx.parts[0].shape[1])
        start = 0
        for rows in _slices(ctx.parts, gradient.dtype):
            total += _product(gradient[..., start : start + len(rows)], rows.T)
            start += len(rows)
        return total, None


def _product(x: Tensor, weight: Tensor) -> Tensor:
    """x @ weight.T. torch's own goes through MKL, which runs at half of oneDNN's speed on AMD's processors."""
    if _suits_onednn(x, weight):
        return torch.ops.mkldnn._linear_pointwise.default(x, weight, None, "none", [], "")
    return x @ weight.T


def _suits_onednn(x: Tensor, weight: Tensor) -> bool:
    is_large = x.numel() * len(weight) >= _LEAST_FOR_ONEDNN
    return is_large and x.is_cpu and x.dtype == torch.float32 and _HAS_ONEDNN and bool(torch.backends.mkldnn.enabled)


def weight_parts(linear: nn.Linear) -> list[Tensor]:
    """Its weight as it is held, with no copy: tensors [column, input], one under the other."""
    return [part.detach() for part in (linear.parts if isinstance(linear, MappedLinear) else [linear.weight])]


def weight_in(linear: nn.Linear, dtype: torch.dtype) -> Tensor:
    """With no copy, if it is held whole in that type."""
    return _joined(weight_parts(linear), dtype)


def mean_embedding(embedding: nn.Embedding) -> Tensor:
    sums = [rows.sum(0) for rows in _slices([embedding.weight], torch.float32)]
    return torch.stack(sums).sum(0) / embedding.num_embeddings


def _joined(parts: Sequence[Tensor], dtype: torch.dtype, axis: int = 0) -> Tensor:
    return (torch.cat(list(parts), axis) if len(parts) > 1 else parts[0]).to(dtype)


def _slices(parts: Sequence[Tensor], dtype: torch.dtype) -> Iterator[Tensor]:
    for part in parts:
        at_once = _SLICE * (1 if part.is_cpu else 32)  # a GPU wants few launches
        count = len(part) if part.dtype == dtype else max(at_once // part.shape[1], 1)
        yield from (rows.to(dtype) for rows in part.split(count))
