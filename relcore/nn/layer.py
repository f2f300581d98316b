"""What all layers share."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn

from relcore import engine
from relcore.engine.trimming import NOTHING, Trimmed, trimmed
from relcore.errors import check_integer
from relcore.lifting import as_structure
from relcore.relations import Relation
from relcore.structure import Structure


def checked_input(x: Any, s: Any) -> Structure:
    s = as_structure(s)
    if type(x) is Trimmed and s.is_sample:
        return s
    if not isinstance(x, Tensor) or not x.is_floating_point():
        raise TypeError(
            "x must be a floating tensor (embed categories first), got "
            f"{getattr(x, 'dtype', type(x).__name__)}"
        )
    if x.ndim != 2 or x.shape[0] != s.num_entities:
        raise ValueError(f"x must have shape [{s.num_entities}, channels], got {list(x.shape)}")
    return s


def relation_names(relations: Any) -> list[str]:
    """From a structure or a list of names."""
    names = list(relations.relations if isinstance(relations, Structure) else relations)
    if isinstance(relations, str) or not all(isinstance(name, str) for name in names):
        raise TypeError(
            f"relations must be a structure or a list of relation names, got {relations!r}"
        )
    return names


def no_tuples(s: Structure) -> Relation:
    """Stands in for a relation that a structure lacks, so that every weight gets a gradient."""
    if s.is_sample:
        return s.relation(NOTHING)
    return s.cached(
        "no_tuples", lambda: Relation.of_tuples(s.ptr.new_zeros(2, 0), None, s.num_entities)
    )


def is_cpu_autocast() -> bool:
    return not torch.compiler.is_compiling() and torch.is_autocast_enabled("cpu")


def in_float32() -> AbstractContextManager[Any]:
    """On a CPU the engine's float32 beats autocast's products, so autocast is suspended."""
    return torch.autocast("cpu", enabled=False) if is_cpu_autocast() else nullcontext()


def widened(x: Any) -> Any:
    return (
        x.float()
        if isinstance(x, Tensor) and x.is_cpu and x.dtype.itemsize == 2 and is_cpu_autocast()
        else x
    )


def reset_parts(module: nn.Module) -> None:
    for part in module.children():
        reset = getattr(part, "reset_parameters", None)
        reset() if callable(reset) else reset_parts(part)


class Layer(nn.Module):
    """The base of a layer that is called as `layer(x, s)`, on a structure or on lifted PyG data.

    `forward(x, s)` gets a structure. If it uses only `aggregate`, `Linear`, `Dense`, `MLP`, sums,
    products with a number or a column, and relu, it runs as one native call, and a `Model` runs it
    once for each set of cells that it cannot tell apart. To find that out, it is called with a
    stand-in for `x`, so it must not count its calls. Any other layer runs as it is written.

    Example:
        >>> class Upwards(relcore.nn.Layer):
        ...     def __init__(self, a, b):
        ...         super().__init__(a, b)
        ...         self.mlp = relcore.nn.MLP(a, b)
        ...
        ...     def forward(self, x, s):
        ...         return self.mlp(x + relcore.aggregate(s.relation("boundary"), x))
        >>> s = relcore.lift(nx.wheel_graph(6), "clique")
        >>> Upwards(1, 8)(s.x, s).shape
        torch.Size([21, 8])
    """

    known_relations: frozenset[str] | None = None  # with these, it refuses to ignore any other
    takes_initial = False  # whether a Model passes its first layer's input as a third argument

    def __init__(self, in_channels: int | None = None, out_channels: int | None = None) -> None:
        super().__init__()
        self.in_channels, self.out_channels = (
            None if value is None else check_integer(name, value, 1)
            for name, value in (("in_channels", in_channels), ("out_channels", out_channels))
        )

    def listen_to(self, relations: Any) -> None:
        """A list of names is a choice; a structure's relations are all that may come later."""
        self.relations = relation_names(relations)
        if isinstance(relations, Structure):
            self.known_relations = frozenset(self.relations)

    def reset_parameters(self) -> None:
        reset_parts(self)

    def check(self, channels: int, s: Structure) -> None:
        if self.in_channels not in (None, channels):
            raise ValueError(f"x must have {self.in_channels} channels, got {channels}")
        for name in s.relations if self.known_relations is not None else ():
            if name not in self.known_relations:  # type: ignore[operator]
                raise ValueError(
                    f"this {type(self).__name__} would ignore the relation {name!r}; build it on "
                    "the structure that it will get, or leave that out with s.with_relations"
                )

    def record(self, channels: int, s: Structure, *rest: Any) -> Any:
        self.check(channels, s)
        return engine.record(self, (s.num_entities, channels), s.device, None, s, *rest)

    def __call__(self, x: Any, s: Any, *rest: Any, **options: Any) -> Any:
        if type(x) is engine.Pending:
            self.check(x.width, s)
            return self.forward(x, s, *rest, **options)
        s, x = checked_input(x, s), widened(x)
        x = trimmed(x, s.levels) if s.is_sample else x
        with in_float32():
            if engine.fuses(x) and not options and (program := self.record(x.shape[1], s, *rest)):
                return program.run(x, s)
            self.check(x.shape[1], s)
            return super().__call__(x, s, *rest, **options)
