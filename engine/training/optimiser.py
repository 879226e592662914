"""Gradients to updates: Adam, Muon and the rest, clipping and loss scaling, with a state that can be saved."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, cast

import torch
from torch import Tensor, nn, optim

from engine.models.protocol import Seq2Seq
from engine.runs.settings import Settings
from engine.system.hardware import has_bfloat16

_SCALER = ""  # stands for a parameter's name in the saved state
_VALUE = "value"
_DISCRIMINATOR_RATE = 1e-3
_MOMENTUM = 0.95
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)  # the coefficients of the polynomial in `_orthogonalise`


class _OptimiserGroup:
    """Several optimisers as one, to the loss scaler, so that an overflow in any makes all skip the update.

    Judged one by one, only the one that overflowed would skip, though clipping spreads a NaN to every gradient.
    """

    def __init__(self, parts: list[optim.Optimizer]) -> None:
        self._parts = parts

    @property
    def param_groups(self) -> list[dict[str, Any]]:
        return [group for part in self._parts for group in part.param_groups]

    def step(self) -> None:
        for part in self._parts:
            part.step()


class Optimiser:
    """It trains the model, or else an `adapter` on it. A `discriminator` learns beside them, at a steady rate.

    The weights of those two are saved with its state. If `capturable`, the rate is a tensor on the device.
    """

    def __init__(
        self,
        model: Seq2Seq,
        settings: Settings,
        scale_loss: bool = False,
        discriminator: nn.Module | None = None,
        adapter: nn.Module | None = None,
        capturable: bool = False,
    ) -> None:
        self._own = dict((adapter or model).named_parameters())
        self._discriminating = dict(discriminator.named_parameters()) if discriminator else {}
        self._parameters = self._own | self._discriminating
        self._outside_the_model = self._parameters if adapter else self._discriminating
        self._clip = settings.clip
        self._scheduled = _optimisers(model, self._own.values(), settings)
        steady = [optim.Adam(self._discriminating.values(), _DISCRIMINATOR_RATE)] if discriminator else []
        self._parts = self._scheduled + steady
        # A single one stays as it is: a fused optimiser can skip an update without waiting for the GPU.
        self._whole = self._parts[0] if len(self._parts) == 1 else cast(optim.Optimizer, _OptimiserGroup(self._parts))
        self.scaler = torch.amp.GradScaler(model.device.type, enabled=scale_loss)
        # torch's other optimisers read the rate on the host, and the loss scaler whether there was an overflow.
        self.is_capturable = capturable and settings.optimiser in ("adam", "adamw", "muon") and not scale_loss
        self._rate = torch.zeros((), device=model.device) if self.is_capturable else None

    @property
    def parameters(self) -> list[nn.Parameter]:
        return list(self._parameters.values())

    def zero_grad(self) -> None:
        for part in self._parts:
            part.zero_grad()

    def set_rate(self, rate: float) -> None:
        held = rate if self._rate is None else self._rate.fill_(rate)
        for part in self._scheduled:
            for group in part.param_groups:
                group["lr"] = held

    def allow_capture(self, is_allowed: bool) -> None:
        """A fused Adam computes the same either way. But it refuses capture without this, and warns with it."""
        for group in self._whole.param_groups:
            group["capturable"] = is_allowed

    def step(self) -> Tensor:
        """Returns the norm of the gradient, before it was clipped."""
        self.scaler.unscale_(self._whole)
        norm = nn.utils.get_total_norm([each.grad for each in self._own.values() if each.grad is not None])
        if self._clip:
            nn.utils.clip_grads_with_norm_(self._own.values(), self._clip, norm)
            if self._discriminating:
                nn.utils.clip_grad_norm_(self._discriminating.values(), self._clip)
        self.scaler.step(self._whole)
        self.scaler.update()
        return norm

    def state(self) -> dict[str, Tensor]:
        """Each tensor under `parameter/key`."""
        tensors = {f"{name}/{_VALUE}": parameter.detach() for name, parameter in self._outside_the_model.items()}
        for name, parameter in self._parameters.items():
            for part in self._parts:
                own = part.state.get(parameter, {})
                tensors |= {f"{name}/{key}": value for key, value in own.items() if value is not None}
        for key, number in self.scaler.state_dict().items():
            tensors[f"{_SCALER}/{key}"] = torch.tensor(number, dtype=torch.float64)
        return tensors

    def restore(self, tensors: Mapping[str, Tensor]) -> None:
        by_name: dict[str, dict[str, Tensor]] = {}
        for path, tensor in tensors.items():
            name, _, key = path.partition("/")
            by_name.setdefault(name, {})[key] = tensor.clone()  # the file behind it will be pruned
        for name, parameter in self._outside_the_model.items():
            parameter.detach().copy_(by_name[name].pop(_VALUE))
        names = {parameter: name for name, parameter in self._parameters.items()}
        for part in self._parts:
            # torch knows an optimiser's parameters by their places in its groups.
            own = (names[parameter] for group in part.param_groups for parameter in group["params"])
            state = {place: by_name[name] for place, name in enumerate(own) if name in by_name}
            part.load_state_dict(part.state_dict() | {"state": state})
        if self.scaler.is_enabled() and _SCALER in by_name:
            # All were saved as floats, and its counters must be integers again.
            types = {key: type(number) for key, number in self.scaler.state_dict().items()}
            self.scaler.load_state_dict({key: types[key](by_name[_SCALER][key]) for key in types})


def _optimisers(model: Seq2Seq, parameters: Iterable[nn.Parameter], settings: Settings) -> list[optim.Optimizer]:
    name = settings.optimiser
    decay = settings.weight_decay
    # Muon is for the matrices between layers, not for those with a row for each token.
    tables = {id(module.weight) for module in model.modules() if isinstance(module, nn.Embedding)}
    tables |= set(map(id, model.output.parameters()))
    for_muon = []
    decayed = []
    plain = []
    for parameter in parameters:
        if name == "muon" and parameter.ndim == 2 and id(parameter) not in tables:
            for_muon.append(parameter)
        elif parameter.ndim == 2:
            decayed.append(parameter)
        else:
            plain.append(parameter)
    groups: list[dict[str, Any]] = [
        {"params": decayed, "weight_decay": decay},
        {"params": plain, "weight_decay": 0},
    ]
    adam: dict[str, Any] = {"betas": (0.9, 0.98), "eps": 1e-9, "fused": True}
    match name:
        case "adam":
            return [optim.Adam(groups, **adam)]
        case "adamw":
            return [optim.AdamW(groups, **adam)]
        case "muon":
            return [optim.AdamW(groups, **adam), Muon(for_muon, 0, decay)]
        case "sgd":
            return [optim.SGD(groups)]
        case "nesterov":
            return [optim.SGD(groups, momentum=0.9, nesterov=True)]
        case "adagrad":
            return [optim.Adagrad(groups)]
        case "rmsprop":
            return [optim.RMSprop(groups)]


class Muon(torch.optim.Optimizer):
    """Muon (Jordan et al., 2024): momentum, with each matrix's update made nearly orthogonal.

    torch's own works in bfloat16, one matrix at a time, which takes longer than a small model's whole
    step on a CPU without that type. This one stacks matrices of one shape and picks the type.
    """

    def __init__(self, matrices: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(matrices, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            by_shape = defaultdict(list)
            for matrix in group["params"]:
                if matrix.grad is not None:
                    by_shape[matrix.shape].append(matrix)
            for shape, matrices in by_shape.items():
                gradients = [matrix.grad for matrix in matrices]
                momenta = [self._momentum(matrix) for matrix in matrices]
                torch._foreach_lerp_(momenta, gradients, 1 - _MOMENTUM)
                nesterov = torch.stack(gradients).lerp_(torch.stack(momenta), _MOMENTUM)
                # This size matches AdamW's updates, so that both can share one rate, which may be a tensor.
                updates = _orthogonalise(nesterov).float().contiguous().mul_(group["lr"] * 0.2 * max(shape) ** 0.5)
                torch._foreach_mul_(matrices, 1 - group["lr"] * group["weight_decay"])
                torch._foreach_sub_(matrices, updates.unbind())

    def _momentum(self, matrix: Tensor) -> Tensor:
        state = self.state[matrix]
        if not state:
            state["momentum"] = torch.zeros_like(matrix)
        return state["momentum"]


def _orthogonalise(x: Tensor) -> Tensor:
    """Pushes the singular values of each of `x` [matrix, row, column] towards 1."""
    if x.shape[1] > x.shape[2]:
        return _orthogonalise(x.mT).mT
    x = x / x.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    if has_bfloat16(x.device):
        x = x.bfloat16()
    a, b, c = _NEWTON_SCHULZ
    for _ in range(5):
        gram = x @ x.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)  # b G + c G²
        x = torch.baddbmm(x, polynomial, x, beta=a)  # a X + (b G + c G²) X
    return x
