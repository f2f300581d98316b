"""One model, built from any of the layers."""

import inspect
import math
import os
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from relcore import engine
from relcore.engine.merging import Merged, run_programs
from relcore.engine.trimming import trimmed
from relcore.errors import check_choice, check_integer
from relcore.internals import is_watched
from relcore.lifting import as_structure, find_structure
from relcore.nn import predicting, saving
from relcore.nn.attending import AttentionConv
from relcore.nn.block import Block
from relcore.nn.cellular import CINConv, CINPPConv, SINConv
from relcore.nn.convolutions import GCNConv, RGCNConv, SGCConv
from relcore.nn.encoder import Encoder, rows_of
from relcore.nn.gin import GINConv, RGINConv
from relcore.nn.hodge import BoundaryConv, SCNNConv
from relcore.nn.hypergraph import AllSetConv, EDHNNConv, HGNNConv, UniGCNIIConv
from relcore.nn.inputs import Inputs
from relcore.nn.layer import Layer, in_float32, is_cpu_autocast, reset_parts
from relcore.nn.norms import NORMS, NormChoice
from relcore.nn.outputs import Outputs
from relcore.nn.published import PublishedCINConv, PublishedCINPPConv
from relcore.nn.readout import (
    POOLINGS,
    READOUTS,
    DimensionHead,
    Head,
    check_fits_sample,
    pools_by_itself,
)
from relcore.nn.written import as_written
from relcore.relations import COMPLEX_RELATIONS
from relcore.sampling import NeighborLoader
from relcore.sampling.batch import Origin, Sample
from relcore.sampling.planning import fitted
from relcore.structure import Structure
from relcore.structure.values import CODE

# To add a layer, list a function of its two widths. It also gets those of `relations`, `num_dims`,
# `norm` and `depth` that it has parameters for.
MODELS: dict[str, Callable[..., nn.Module]] = {
    "sgc": lambda a, b: SGCConv(),
    "gcn": GCNConv,
    "gin": GINConv,
    "rgcn": RGCNConv,
    "rgin": RGINConv,
    "sin": SINConv,
    "cin": CINConv,
    "cin++": CINPPConv,
    "published-cin": PublishedCINConv,
    "published-cin++": PublishedCINPPConv,
    "boundary": BoundaryConv,
    "kgnn": RGCNConv,
    "scnn": SCNNConv,
    "attention": AttentionConv,
    "hgnn": HGNNConv,
    "unigcnii": lambda a, b, depth: UniGCNIIConv(b, beta=math.log1p(0.5 / depth)),
    "allset": AllSetConv,
    "edhnn": lambda a, b, norm: EDHNNConv(b, norm=norm),
}
_HEAR_ALL_RELATIONS = ("sgc", "gcn", "gin")
ON_ORIENTED_CELLS = ("boundary", "scnn")
ON_HYPEREDGES = ("hgnn", "unigcnii", "allset", "edhnn")


def _lift_of(s: Structure) -> dict[str, Any] | None:
    first = s.recipe[0] if s.recipe else {}
    is_lift = first.get("step") == "lift"
    return (
        {k: v for k, v in first.items() if k not in ("step", "relations", "features", CODE)}
        if is_lift
        else None
    )


class Model(nn.Module):
    """An encoder, layers of one kind, and a head: `model(s)` gives `[graphs, out_channels]`.

    Args:
        name: a key of `MODELS`, or a function that builds a layer from its two widths. That also
            gets those of `relations`, `num_dims`, `norm` and `depth` that it has parameters for.
        s: the data or a `NeighborLoader`, from which the input width, the categories and the
            relations are read.
        dropout: in the head.
        readout: a kind of `relcore.nn.readout`: "mean", "sum", "logsum" or "root" for a row for
            each graph, "node" or "edge". By default "logsum" with `head_width`, else "sum" for
            the published models and "mean" for the others.
        per_dimension: gives each cell dimension its own weights. The published models do.
        norm: "batch", "layer", None, or a function from a width to a module. A layer that has no
            norm of its own is followed by any but the first.
        residual: adds each layer's input to its output.
        feed_forward: follows each layer by a residual block of two linear maps.
        layer_dropout: on each layer's output, before its input is added.
        input_dropout: on the floating features, before anything else.
        linear_head: one linear map after the readout, where there would be two.
        head_width: if not 0, a deeper head, of two hidden layers of this width, with batch norms.

    Example:
        >>> s = relcore.lift([nx.wheel_graph(6), nx.ladder_graph(4)], "ring")
        >>> relcore.nn.Model("cin++", s, out_channels=3, hidden=16, layers=2)(s).shape
        torch.Size([2, 3])
    """

    outputs = Outputs()  # what they stand for; `predict` goes by it
    source: dict[str, str] | None = None  # how the training table was read: {"smiles": column}

    def __init__(
        self,
        name: str | Callable[..., nn.Module],
        s: Any,
        out_channels: int,
        hidden: int = 64,
        layers: int = 4,
        *,
        dropout: float | None = None,
        readout: str | None = None,
        per_dimension: bool | None = None,
        norm: NormChoice = "batch",
        residual: bool = False,
        feed_forward: bool = False,
        layer_dropout: float = 0.0,
        input_dropout: float = 0.0,
        linear_head: bool = False,
        head_width: int = 0,
    ) -> None:
        super().__init__()
        for key, value, known in (("name", name, MODELS), ("norm", norm, NORMS)):
            if not callable(value):
                check_choice(key, value, known)
        build, self.name = (
            (name, getattr(name, "__name__", "own")) if callable(name) else (MODELS[name], name)
        )
        s = s.origin if isinstance(s, Sample) else s  # a batch may lack some categories
        found = s.source.template if isinstance(s, Origin | NeighborLoader) else find_structure(s)
        s = as_structure(s) if found is None else found
        if name == "kgnn" and "local" not in s.relations:
            raise ValueError(
                '"kgnn" needs the k-sets lift: relcore.lift(graphs, "ksets"), or --lift ksets'
            )
        out_channels = check_integer("out_channels", out_channels, 1)
        hidden, is_published = (
            check_integer("hidden", hidden, 1),
            name in ("published-cin", "published-cin++"),
        )
        usual = "logsum" if head_width else "sum" if is_published else "mean"
        self.readout = readout = readout or usual
        check_choice("readout", readout, READOUTS)
        dropout = (0.0 if is_published else 0.5) if dropout is None else dropout
        if (head_width := check_integer("head_width", head_width)) and linear_head:
            raise ValueError("a linear_head has no head_width; give one of the two")
        arguments = {
            "name": name,
            "out_channels": out_channels,
            "hidden": hidden,
            "layers": check_integer("layers", layers),
            "dropout": float(dropout),
            "readout": readout,
            "per_dimension": bool(is_published if per_dimension is None else per_dimension),
            "norm": norm,
            "residual": bool(residual),
            "feed_forward": bool(feed_forward),
            "layer_dropout": float(layer_dropout),
            "input_dropout": float(input_dropout),
            "linear_head": bool(linear_head),
            "head_width": head_width,
        }
        num_dims = s.max_dim + 1 if arguments["per_dimension"] else 1
        takes, is_odd = inspect.signature(build).parameters, name in ON_ORIENTED_CELLS
        if num_dims > 1 and "num_dims" not in takes and name != "sgc":
            raise ValueError(f"per_dimension needs a layer that takes num_dims, unlike {self.name}")

        self.lift = _lift_of(s)
        self.relations: list[str] | None = (
            None if name in _HEAR_ALL_RELATIONS else list(s.relations)
        )
        if is_odd or name in ON_HYPEREDGES:
            s.complex()
            self.relations = list(COMPLEX_RELATIONS)
        self._check(s)
        is_embedded = is_published or residual or feed_forward or name in ("unigcnii", "edhnn")
        cells = (
            "oriented"
            if is_odd
            else "folded"
            if name in ON_HYPEREDGES
            else "published"
            if is_published
            else "pooled"
        )
        self.encoder = Encoder(s, hidden, is_embedded, cells, input_dropout)
        width, self.convs = self.encoder.out_channels, nn.ModuleList()
        if is_odd and not callable(norm):  # the one of torch's norms that commutes with a sign
            norm = partial(nn.LayerNorm, bias=False) if norm == "layer" else None
        after = None if "norm" in takes or norm in ("batch", "none") else norm
        for depth in range(1, layers + 1):
            offered = {
                "relations": list(s.relations),
                "num_dims": num_dims,
                "norm": norm,
                "depth": depth,
            }
            layer = build(width, hidden, **{k: v for k, v in offered.items() if k in takes})
            if not isinstance(layer, nn.Module):
                raise TypeError(f"name must build a torch.nn.Module, got {type(layer).__name__}")
            width = width if name == "sgc" else hidden
            is_plain = after is None and not (residual or feed_forward or layer_dropout)
            self.convs.append(
                layer
                if is_plain
                else Block(layer, width, after, residual, feed_forward, norm, is_odd, layer_dropout)
            )
        self.head: nn.Module
        if is_published and readout in POOLINGS and not (linear_head or head_width):
            self.head = DimensionHead(readout, width, out_channels, dropout, s.max_dim + 1)
        else:
            inner = None if linear_head or name == "sgc" or readout == "root" else hidden
            is_flow = readout == "edge" and "y" in s.flows
            self.head = Head(
                readout,
                width,
                head_width or inner,
                out_channels,
                dropout,
                is_odd,
                is_flow,
                bool(head_width),
            )
        self.out_channels = out_channels
        self.functions: dict[str, Callable[..., Any]] = {}  # the lift and rewiring that load got
        self.blueprint = saving.Blueprint.of(self, arguments, Inputs.of(s))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a file for `relcore.nn.load`. An existing file is replaced whole or not at all."""
        if type(self) is not Model:
            raise TypeError(
                f"a file holds no code, so not the class {type(self).__name__}; keep its "
                "state_dict() instead"
            )
        saving.save(self, path)

    def predict(
        self,
        graphs: Any,
        *,
        num_nodes: Any = None,
        lift: Callable[..., Any] | None = None,
        rewire: Callable[..., Any] | None = None,
        progress: bool = False,
    ) -> Tensor:
        """Lifts, encodes and rewires as the model's data was, and gives what `outputs` says:
        probabilities, or numbers in the targets' units. An unreadable molecule gets NaN.

        Args:
            graphs: anything that `relcore.lift` takes, or a structure made by the first steps. A
                `NeighborLoader` gets the exact rows of its `input_nodes`, in bounded memory.
            num_nodes: the number of vertices of an edge tensor or array.
            lift, rewire: your own functions, if the data went through any.
            progress: shows a bar on standard error if the work takes over a second.
        """
        given = {name: f for name, f in (("lift", lift), ("rewire", rewire)) if f is not None}
        return predicting.predict(self, graphs, self.functions | given, num_nodes, progress)

    def reset_parameters(self) -> None:
        reset_parts(self)

    @property
    def runs_layers_in_turn(self) -> bool:
        return type(self).propagate is Model.propagate and type(self).forward is Model.forward

    def _check(self, s: Structure) -> None:
        if self.lift is not None and (lift := _lift_of(s)) is not None and lift != self.lift:
            raise ValueError(f"this model was built on the lift {self.lift}, and got {lift}")
        for name in s.relations if self.relations is not None else ():
            if name not in self.relations:  # type: ignore[operator]
                raise ValueError(
                    f"this {self.name} model would ignore the relation {name!r}. Build one that "
                    "hears it, or leave it out with s.with_relations"
                )

    def propagate(self, x: Tensor, s: Structure) -> Tensor:
        """Each entity's state after the last layer, from encoded features."""
        return self._through(list(self.convs), x, x, s)

    def _through(self, convs: list[Any], x: Tensor, initial: Tensor, s: Structure) -> Tensor:
        for conv in convs:
            x = conv(x, s, initial) if getattr(conv, "takes_initial", False) else conv(x, s)
        return x

    def forward(self, s: Any) -> Tensor:
        # PyG data has a node for every entity, and its masks and targets are padded to match.
        keeps_entities = self.readout == "node" and not isinstance(s, Structure)
        s = as_structure(s)
        self._check(s)
        if isinstance(s, Sample):
            check_fits_sample(self.readout)
            s = fitted(s, self)
        with in_float32():
            rows, row_of_entity = states = self._states(s)
            if row_of_entity is not None and pools_by_itself(self.head):
                out = self.head(rows, s, row_of_entity=row_of_entity)
            else:
                out = self.head(states.whole(), s, keeps_entities)
        return out.to(torch.get_autocast_dtype("cpu")) if out.is_cpu and is_cpu_autocast() else out

    def _states(self, s: Structure) -> Merged:
        if s.is_sample:
            return Merged(self.propagate(trimmed(self.encoder(s), s.levels), s))  # type: ignore[arg-type]
        if type(self).propagate is not Model.propagate or torch.compiler.is_compiling():
            return Merged(self.propagate(self.encoder(s), s))
        encoder, convs = self.encoder, list(self.convs)
        # No entities are alike where each has a gradient of its own, or a hook may change them.
        is_apart = any(t is not None and t.requires_grad for t in (s.x, s.edge_attr))
        is_known = type(encoder) is Encoder and encoder.is_local and not is_watched(encoder)
        colouring = partial(encoder.colouring, s) if is_known and not is_apart else None
        needs_all = any(getattr(conv, "takes_initial", False) for conv in convs)
        if colouring and encoder.vertices is not None and s.ptr.is_cpu and not needs_all:
            x: Any = encoder.dtype_probe.new_empty(0, encoder.out_channels)  # its kind of rows
            start = partial(encoder, s)
        else:
            x = encoder(s)
            start = partial(rows_of, x)
        programs = _programs(convs, x.shape[1], s) if engine.fuses(x) else []
        states = run_programs(programs, start, s, colouring)
        rest = convs[len(programs) :]
        return Merged(self._through(rest, states.whole(), x, s)) if rest else states


def _programs(convs: list[Any], width: int, s: Structure) -> list[Any]:
    """Those of the first layers, for as long as each has one."""
    programs = []
    for conv in convs:
        is_recordable = isinstance(conv, Layer) and not conv.takes_initial
        program = conv.record(width, s) or as_written(conv, s) if is_recordable else None
        if program is None:
            break
        programs.append(program)
        width = program.width
    return programs


def load(
    path: str | os.PathLike[str],
    *,
    layer: Callable[..., nn.Module] | None = None,
    norm: Callable[[int], nn.Module] | None = None,
    lift: Callable[..., Any] | None = None,
    rewire: Callable[..., Any] | None = None,
) -> Model:
    """Reads a model that `Model.save` wrote, onto the CPU and in eval mode.

    A file holds no code, so a layer, norm, lift or rewiring of your own is passed again.

    Example:
        >>> s = relcore.lift(nx.wheel_graph(6), "ring")
        >>> relcore.nn.Model("cin", s, out_channels=3).save("model.relcore")
        >>> relcore.nn.load("model.relcore").predict([nx.cycle_graph(5)]).shape
        torch.Size([1, 3])
    """
    functions = {"layer": layer, "norm": norm, "lift": lift, "rewire": rewire}
    return saving.load(Model, path, functions)
