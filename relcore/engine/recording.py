"""The stand-in for a tensor on which a layer's `forward` is recorded.

It holds an expression, relu(map + Σ entries), and writes a step only when a value is needed. So
sums merge into one kernel, and a linear map takes in the additions, relu and norm around it.
"""

import sys
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from relcore.engine.program import INPUT, Use
from relcore.engine.steps import Entry, Map, Source, Steps, Unrecordable
from relcore.engine.wide import WIDE
from relcore.relations import Relation

_ACTIVATIONS = ("tanh", "sigmoid", "gelu", "elu", "silu", "leaky_relu", "softplus")


class Recorder(Steps):
    def __init__(self, rows: int, width: int, device: torch.device) -> None:
        super().__init__(rows, device)
        self.width, self.has_gradients = width, torch.is_grad_enabled()
        self.was_asked_its_type = False

    def start(self) -> "Pending":
        wide = (_Wide(None, None, None),) if self.width > WIDE else None
        return Pending(self, self.width, (Entry(Source(INPUT)),), wide=wide)

    def value(self, x: Any) -> "Pending":
        """A tensor with a row for each entity becomes one more input."""
        if type(x) is Pending and x.recorder is self and x.afterwards is None:
            return x
        if not isinstance(x, Tensor) or x.ndim != 2 or x.shape[0] != self.rows:
            raise Unrecordable
        self.program.is_mergeable = False
        return Pending(self, x.shape[1], (Entry(Source(self.tensor(x))),))


class _Wide(NamedTuple):
    """A summand of a wide input, on which linear maps act first: use · (input · weightᵀ) · factor.
    With a weight of one dimension it is a bias, once for each tuple of the use if there is one."""

    use: Use | None
    factor: Tensor | None
    weight: Tensor | None


@lru_cache(maxsize=256)
def _kept_constant(number: float, device: torch.device) -> Tensor:
    with torch.inference_mode(False):
        return torch.full((), number, dtype=torch.float32, device=device)


def _constant(number: float, device: torch.device) -> Tensor:
    """A CUDA graph must own what it reads, and fills nothing until it is replayed."""
    is_captured = device.type == "cuda" and torch.cuda.is_current_stream_capturing()
    return (_kept_constant.__wrapped__ if is_captured else _kept_constant)(number, device)


def _times(a: Tensor | None, b: Tensor) -> Tensor:
    return b if a is None else a * b


class Pending:
    __slots__ = (
        "_source",
        "afterwards",
        "entries",
        "has_relu",
        "mapped",
        "recorder",
        "wide",
        "width",
    )

    def __init__(
        self,
        recorder: Recorder,
        width: int,
        entries: Sequence[Entry] = (),
        mapped: Map | None = None,
        has_relu: bool = False,
        wide: Sequence[_Wide] | None = None,
    ) -> None:
        if torch.is_grad_enabled() != recorder.has_gradients:
            raise Unrecordable
        self.recorder, self.width, self.entries, self.mapped = recorder, width, entries, mapped
        self.has_relu, self.wide = has_relu, wide  # the same value, if a wide input is all it needs
        self._source: Source | None = None
        self.afterwards: Callable[[Tensor], Tensor] | None = None

    # Writing steps.

    def _summands(self) -> Sequence[Entry]:
        """Beside the map. Those of a wide value are made only now."""
        if self.afterwards is not None:
            raise Unrecordable
        if self.wide and not self.entries:
            self.entries = [self._mapped_first(each) for each in self.wide]
        return self.entries

    def _mapped_first(self, summand: _Wide) -> Entry:
        (use, factor, weight), recorder = summand, self.recorder
        program, slot = recorder.program, INPUT
        if weight is not None and weight.ndim == 1:
            counts = (
                None
                if use is None or use.relation is None
                else use.relation.strength(torch.float32)
            )
            rows = weight.expand(recorder.rows, -1) if counts is None else counts[:, None] * weight
            return recorder.value(rows).entries[0]
        if weight is not None:
            slot = next((slot for slot, known in program.wide.items() if known is weight), INPUT)
            if slot == INPUT:
                program.wide[slot := recorder.reserve()] = weight
                program.learnt.append(slot)
                program.is_mergeable = False
        return Entry(Source(slot), use, factor)

    def _stage(self, norms: Sequence[Any] = (), live_rows: Any = None) -> Source:
        recorder, mapped, entries = self.recorder, self.mapped, self._summands()
        groups = (
            mapped.groups
            if mapped
            else len(norms) or next((e.source.groups for e in entries if e.source.groups), 1)
        )
        if norms and len(norms) != groups:
            return self._of(self.source())._stage(norms)
        added = [
            Entry(self._readable(e.source, groups, self.width), None, e.factor)
            for e in entries
            if e.use is None
        ]
        if len(added) < len(entries):
            added.append(Entry(recorder.sum([e for e in entries if e.use is not None], self.width)))
        if mapped and live_rows:
            mapped = mapped._replace(
                sources=[s._replace(live_rows=s.live_rows or live_rows) for s in mapped.sources]
            )
        return recorder.stage(self.width, groups, mapped, added, self.has_relu, norms)

    def _readable(self, source: Source, groups: int, width: int) -> Source:
        if source.groups in (0, groups):
            return source
        return self.recorder.stage(width, source.groups, None, [Entry(source)])

    def source(self) -> Source:
        if self._source is None:
            entries = self._summands()
            if self.mapped or self.has_relu:
                self._source = self._stage()
            elif len(entries) == 1 and entries[0].use is None and entries[0].factor is None:
                self._source = entries[0].source
            elif any(e.source.groups or e.source.relu for e in entries):
                self._source = self._stage()
            else:
                self._source = self.recorder.sum(entries, self.width)
        return self._source

    def stored(self, live_rows: Any = None) -> Source:
        """With nothing left to apply. With `live_rows`, other rows may hold anything."""
        if live_rows and self._source is None and self.mapped and not self._summands():
            return self._stage(live_rows=live_rows)
        source = self.source()
        if source.groups or source.relu:
            self._source = source = self._of(source)._stage()
        return source

    def finish(self) -> None:
        afterwards, self.afterwards, recorder = self.afterwards, None, self.recorder
        source = self.stored()
        if recorder.was_asked_its_type:
            raise Unrecordable
        if source.slot != recorder.last:
            recorder.sum([Entry(source)], self.width)
        recorder.program.code[1], recorder.program.afterwards = self.width, afterwards

    def _of(self, source: Source) -> "Pending":
        return Pending(self.recorder, self.width, (Entry(source),))

    # The public pieces.

    def aggregated(self, relation: Relation, position: int, is_mean: bool) -> "Pending":
        use, recorder = Use(self._checked(relation), position, is_mean), self.recorder
        recorder.program.is_mergeable &= position > 0
        if self.wide and len(self.wide) == 1 and self.afterwards is None:
            own, factor, weight = self.wide[0]
            if factor is None and (own is None or own.relation is None):
                use = use._replace(column_scale=own and own.row_scale)
                return Pending(recorder, self.width, wide=(_Wide(use, None, weight),))
        entries = self._summands()
        if self._source is None and len(entries) == 1 and not (self.mapped or self.has_relu):
            source, own, _ = entries[0]
            if own is not None and own.relation is None:
                return Pending(
                    recorder, self.width, (Entry(source, use._replace(column_scale=own.row_scale)),)
                )
        return Pending(recorder, self.width, (Entry(self.stored(), use),))

    def shared_relu(self, relation: Relation, shared: Any) -> "Pending":
        """Σ relu(self[row 1] + shared[row 2])."""
        relation, recorder = self._checked(relation), self.recorder
        other = None if shared is None else recorder.value(shared)
        if relation.is_weighted or (other is not None and other.width != self.width):
            raise Unrecordable
        sources = self.stored((relation, 1)), None if other is None else other.stored((relation, 2))
        return self._of(recorder.shared_relu(relation, *sources, self.width))

    def _checked(self, relation: Relation) -> Relation:
        rows = self.recorder.rows
        relation = relation.sized(rows)
        if relation.shape != (rows, rows) or relation.learns or not relation.is_square:
            raise Unrecordable
        self.recorder.program.is_mergeable &= relation.plain_rows() is not None
        return relation

    def linear(
        self, parts: Sequence[Any], weight: Tensor, bias: Tensor | None, bias_over: Any = None
    ) -> "Pending":
        """Of the parts side by side. A weight of three dimensions has a matrix for each group."""
        recorder, groups = self.recorder, 1 if weight.ndim == 2 else weight.shape[0]
        values, width = [recorder.value(part) for part in parts], weight.shape[-2]
        if (given := sum([value.width for value in values])) != weight.shape[-1]:
            raise ValueError(f"this layer takes {weight.shape[-1]} input channels, got {given}")
        bias_over = None if bias_over is None or bias is None else self._checked(bias_over)
        if weight.ndim == 2 and all(value.wide for value in values):
            summands = (
                []
                if bias is None
                else [_Wide(None if bias_over is None else Use(bias_over), None, bias)]
            )
            for value, block in zip(values, weight.split([value.width for value in values], dim=1)):
                before = {id(each.weight): each.weight for each in value.wide or ()}
                after = {key: block if old is None else block @ old for key, old in before.items()}
                summands += [
                    each._replace(weight=after[id(each.weight)]) for each in value.wide or ()
                ]
            return Pending(recorder, width, wide=summands)
        sources = [self._readable(value.source(), groups, value.width) for value in values]
        return Pending(recorder, width, (), Map(sources, weight, bias, bias_over, groups))

    def normalised(self, norms: Sequence[Any]) -> "Pending":
        """By one batch norm for each group."""
        for norm in norms:
            if type(norm) is not nn.BatchNorm1d or not norm.affine or not norm.track_running_stats:
                raise Unrecordable
        return self._of(self._stage(norms))

    # What torch's tensors offer.

    @property
    def shape(self) -> torch.Size:
        return torch.Size((self.recorder.rows, self.width))

    def size(self, dim: int | None = None) -> Any:
        return self.shape if dim is None else self.shape[dim]

    def relu(self) -> "Pending":
        entries = self._summands()
        if not (self.mapped or self.has_relu) and len(entries) == 1:
            source, use, factor = entries[0]
            if use is None and factor is None:
                return self._of(source._replace(relu=True))
        return Pending(self.recorder, self.width, entries, self.mapped, True)

    def _open(self, may_map: bool) -> tuple[Sequence[Entry], Map | None]:
        """As a sum to which more can be added."""
        if self._source is not None or self.has_relu or (self.mapped and not may_map):
            return (Entry(self.source()),), None
        return self._summands(), self.mapped

    def __add__(self, other: Any) -> "Pending":
        if type(other) in (int, float) and other == 0:
            return self
        other = self.recorder.value(other)
        if other.width != self.width or self.afterwards is not None:
            raise Unrecordable
        if self.wide and other.wide:
            return Pending(self.recorder, self.width, wide=(*self.wide, *other.wide))
        own, mapped = self._open(True)
        others, second = other._open(mapped is None)
        return Pending(self.recorder, self.width, (*own, *others), mapped or second)

    def __mul__(self, other: Any) -> "Pending":
        factor = _constant(other, self.recorder.device) if type(other) in (int, float) else other
        if not isinstance(factor, Tensor) or factor.ndim > 2 or self.afterwards is not None:
            raise Unrecordable
        if factor.numel() > 1 or factor.ndim == 2:
            return self._by_rows(factor)
        if self.wide and all(
            e.use is None and (e.weight is None or e.weight.ndim == 2) for e in self.wide
        ):
            wide = [each._replace(factor=_times(each.factor, factor)) for each in self.wide]
            return Pending(self.recorder, self.width, wide=wide)
        return Pending(self.recorder, self.width, (Entry(self.source(), None, factor),))

    def _by_rows(self, column: Tensor) -> "Pending":
        recorder = self.recorder
        if (
            column.shape != (recorder.rows, 1)
            or column.requires_grad
            or column.dtype != torch.float32
        ):
            raise Unrecordable
        recorder.program.is_mergeable, scale = False, column.detach().view(-1)

        def scaled(use: Use | None) -> Use:
            return (use or Use(None))._replace(row_scale=_times(use and use.row_scale, scale))

        if self.wide and all(
            e.factor is None and (e.weight is None or e.weight.ndim == 2) for e in self.wide
        ):
            return Pending(
                recorder, self.width, wide=[e._replace(use=scaled(e.use)) for e in self.wide]
            )
        entries, _ = self._open(False)
        if any(e.factor is not None or e.source.groups or e.source.relu for e in entries):
            entries = (Entry(self.stored()),)
        return Pending(recorder, self.width, [Entry(e.source, scaled(e.use)) for e in entries])

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> "Pending":
        return self * -1

    def __sub__(self, other: Any) -> "Pending":
        return self + -other

    def __rsub__(self, other: Any) -> "Pending":
        return -self + other

    def __truediv__(self, other: Any) -> "Pending":
        return self * (1 / other)

    def _then(self, activation: Callable[[Tensor], Tensor]) -> "Pending":
        """One of torch's activations, as the layer's last word."""
        out = self._of(self.source())
        out.afterwards = activation
        return out

    def _refuse(self, *_: Any) -> Any:
        raise Unrecordable

    __bool__ = __eq__ = __iadd__ = __isub__ = __imul__ = __itruediv__ = _refuse
    __hash__ = object.__hash__

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """Read by isinstance, whose answer may lead a layer where a tensor would not."""
        caller = sys._getframe(1)
        if "isinstance" in caller.f_code.co_names:
            is_ours = caller.f_globals.get("__name__", "").startswith("relcore.")
            self.recorder.was_asked_its_type |= not is_ours
        return Pending

    def __getattr__(self, name: str) -> Any:
        if name in ("tanh", "sigmoid"):
            return partial(self._then, getattr(torch, name))
        raise AttributeError(name) if name.startswith("__") else Unrecordable

    @classmethod
    def __torch_function__(cls, function: Any, _: Any, given: Any = (), options: Any = None) -> Any:
        name, options = function.__name__.strip("_"), options or {}
        if function.__name__[-2:-1] != "_" == function.__name__[-1] or options.get("inplace"):
            raise Unrecordable
        first, *rest = given
        if name in ("add", "mul", "sub") and len(rest) == 1 and not options:
            if type(first) is Pending:
                return getattr(first, f"__{name}__")(*rest)
            return getattr(rest[0], f"__r{name}__")(first)
        if type(first) is not Pending or any(type(each) is Pending for each in rest):
            raise Unrecordable
        if name == "relu":
            return first.relu()
        if name == "linear" and not options and rest[0].ndim == 2:
            return first.linear([first], rest[0], rest[1] if len(rest) > 1 else None)
        if (
            name == "dropout"
            and not rest
            and not (options.get("training", True) and options.get("p", 1))
        ):
            return first
        if name in _ACTIVATIONS:
            return first._then(lambda x: function(x, *rest, **options))
        raise Unrecordable
