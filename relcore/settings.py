"""Every setting of a run. The command line and sweep files take their keys from here.

The defaults are the paper's protocol (its Tables 12 and 13). This module does not import torch.
"""

import difflib
import math
import types
import typing
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from relcore.molecule_defaults import defaults_for

# The stages of a run. Runs that agree up to a stage share its result.
DATA, LIFT, REWIRE, TRAIN = "data", "lift", "rewiring", "training"
OWN_MODULE_PREFIX = "relcore_own_"  # of the module that a model's file is loaded as
SEEDS_IN_BATCH = 512
SHORT_EPOCHS = 40  # of the trials that test a diagnosis's advice


def _setting(stage: str, default: Any, text: str, least: float | None = None) -> Any:
    return field(default=default, metadata={"stage": stage, "help": text, "least": least})


def _later(stage: str, default: Any, text: str, least: float | None = None) -> Any:
    """A setting that trial records once lacked. Its default must do what was done without it."""
    metadata = {"stage": stage, "help": text, "least": least, "is_later": True}
    return field(default=default, metadata=metadata)


@dataclass(frozen=True)
class Settings:
    size: int | None = _setting(
        DATA, None, "a synthetic task's ring size, clique size or tree depth", 1
    )
    format: str | None = _setting(
        DATA,
        None,
        "edges, bipartite, matrix, adjlist, gml, graph6, graphml, gexf, xgmml, metis, mtx, pajek "
        "or sif; by default the file's ending decides",
    )
    columns: tuple[str, ...] | None = _setting(
        DATA, None, "the two columns with an edge's ends, by name or by number from 1: A,B"
    )
    header: bool | None = _setting(
        DATA, None, "whether an edge list starts with a header; needed only if unclear"
    )
    delimiter: str | None = _setting(DATA, None, "an edge list's delimiter; needed only if unclear")
    comment: str | None = _setting(
        DATA, None, "what starts a comment line in an edge list; '' for nothing"
    )
    encoding: str = _setting(DATA, "utf-8-sig", "a text file's encoding")
    targets: str | None = _setting(
        DATA,
        None,
        "what to learn: a table of vertex,target rows, a node attribute in the file, or "
        "columns of a table of molecules: A,B",
    )
    target_columns: tuple[str, ...] | None = _setting(
        DATA, None, "that table's TARGET column, or KEY,TARGET; needed only if unclear"
    )
    smiles: str | None = _later(DATA, None, "the column of SMILES in a table of molecules")
    split_column: str | None = _later(
        DATA, None, "a column of that table which says train, valid or test"
    )

    lift: str = _setting(LIFT, "clique", "none, clique, ring, ksets, khop, hypergraph or mesh")
    max_dim: int = _setting(LIFT, 2, "the clique lift's highest dimension", 0)
    max_size: int = _setting(LIFT, 7, "the ring lift's largest ring", 3)
    k: int = _setting(LIFT, 2, "the size of the k-sets", 1)
    hops: int = _setting(LIFT, 1, "the radius of the k-hop lift's balls", 1)
    relations: tuple[str, ...] | None = _setting(
        LIFT, None, "the relations to keep or derive, separated by commas; by default the lift's"
    )
    features: str = _setting(LIFT, "mean", "a cell gets the mean or the sum over its vertices")
    encode: tuple[str, ...] | None = _later(
        LIFT,
        None,
        "the vertices' encodings: rwse, laplacian, both with a comma, or none",
    )
    rwse_steps: int = _later(LIFT, 20, "the length of rwse's walks", 1)
    laplacian_k: int = _later(LIFT, 8, "the Laplacian encoding's eigenvectors", 1)

    rewire: str = _setting(
        REWIRE,
        "none",
        "none, fosr, sdrf, afr3, afr4, borf, gtr, influence, virtual, digl, laser, prune or "
        "prune-forman",
    )
    num_edges: int | str = _setting(
        REWIRE, 40, "pairs to add or prune in each graph; with 'auto', influence or AFR decides", 0
    )
    tau: float = _setting(REWIRE, 200.0, "SDRF's inverse temperature; inf is greedy", 0)
    depth: int | None = _setting(
        REWIRE, None, "the depth that influence is measured at; by default the layers", 1
    )
    receivers: str | None = _later(
        REWIRE, None, "the vertices that influence aims at: root, labelled, or a mask's name"
    )
    senders: str | None = _later(REWIRE, None, "those that they should hear; by default all")
    digl_k: int = _later(REWIRE, 64, "the senders that DIGL keeps for each vertex", 1)
    digl_alpha: float = _later(REWIRE, 0.15, "DIGL's chance of going back to the start", 0)
    digl_eps: float = _later(REWIRE, 1e-4, "the residual at which DIGL stops, for each edge", 0)
    laser_radius: int = _later(REWIRE, 3, "the largest distance at which LASER joins vertices", 2)
    laser_rho: float = _later(REWIRE, 0.5, "the share of those at each distance that it joins", 0)
    seed: int = _setting(
        REWIRE, 0, "seeds the rewiring; trial i uses seed + i for its split and weights", 0
    )

    model: str | Callable[..., Any] = _setting(  # noqa: RUF009
        TRAIN,
        "rgin",
        "sgc, gcn, gin, rgcn, rgin, sin, cin, cin++, published-cin, published-cin++, "
        "boundary, kgnn, scnn, attention, hgnn, unigcnii, allset, edhnn, or your own as "
        "FILE.py:NAME",
    )
    layers: int = _setting(TRAIN, 4, "message-passing layers", 0)
    hidden: int = _setting(TRAIN, 64, "their width", 1)
    dropout: float | None = _setting(
        TRAIN, None, "in the head; by default 0.5, or 0 for the published models", 0
    )
    readout: str | None = _setting(
        TRAIN, None, "mean, sum, logsum, root, node or edge; by default what the task needs"
    )
    per_dimension: bool | None = _setting(TRAIN, None, "separate weights for each cell dimension")
    norm: str = _later(TRAIN, "batch", "batch, layer or none")
    residual: bool = _later(TRAIN, False, "add each layer's input to its output")
    feed_forward: bool = _later(TRAIN, False, "follow each layer by a block of two linear maps")
    layer_dropout: float = _later(TRAIN, 0.0, "on each layer's output", 0)
    input_dropout: float = _later(TRAIN, 0.0, "on the floating features", 0)
    linear_head: bool = _later(TRAIN, False, "end in one linear map, not in two")
    head_width: int = _later(
        TRAIN, 0, "if not 0, end in two hidden layers of this width, with batch norms", 0
    )
    edge_features: bool = _setting(TRAIN, False, "feed edge features to the model")
    task: str | None = _setting(
        TRAIN, None, "classification, multilabel or regression; by default the targets decide"
    )
    metric: str | None = _later(
        TRAIN, None, "accuracy, auc, ap, mae or rmse; by default what suits the task"
    )
    scale_targets: bool = _later(
        TRAIN, False, "learn numbers in standard deviations of the training targets"
    )
    unlabelled: str | None = _setting(
        TRAIN, None, "the target that marks a missing one, such as -999; 'none' if -1 is a class"
    )
    split: str | None = _setting(
        TRAIN,
        None,
        "random, stratified, scaffold or given; by default the data's own, if it has one",
    )
    validation_share: float = _later(TRAIN, 0.1, "of the examples, in a split that is not given", 0)
    test_share: float = _later(TRAIN, 0.1, "the same for the test", 0)
    folds: int | None = _later(
        TRAIN, None, "cross-validate: each trial tests on the next of so many folds", 2
    )
    epochs: int = _setting(TRAIN, 500, "the most epochs", 1)
    batch_size: int = _setting(
        TRAIN, 64, "graphs in a batch; with neighbors, seeds, by default 512", 1
    )
    neighbors: tuple[int, ...] | None = _later(
        TRAIN,
        None,
        "train on samples of one large graph, with a fan-out for each layer (10,10) or one for "
        "all; -1 takes all neighbours. By default only if the whole would not fit; none for never",
    )
    exact_test: bool = _later(TRAIN, False, "with neighbors, test on all of them, however many")
    lr: float = _setting(TRAIN, 1e-3, "Adam's learning rate", 0)
    weight_decay: float = _setting(TRAIN, 0.0, "Adam's weight decay", 0)
    optimizer: str = _later(TRAIN, "adam", "adam; adamw, with decoupled weight decay; or muon")
    clip: float | None = _later(TRAIN, None, "the largest norm of a step's gradient", 0)
    schedule: str = _later(
        TRAIN, "plateau", "the rate falls on a plateau, or along a cosine to 0 at the last epoch"
    )
    warmup: int = _later(TRAIN, 0, "epochs over which the rate first rises", 0)
    frozen_epochs: int = _later(
        TRAIN, 0, "in so many last epochs, batch norms use their stored statistics", 0
    )
    lr_patience: int = _setting(
        TRAIN, 10, "epochs without a better validation score before the rate falls", 0
    )
    lr_watches_loss: bool = _setting(TRAIN, True, "a lower validation loss counts as better too")
    lr_factor: float = _setting(TRAIN, 0.5, "what the rate is then multiplied by", 0)
    min_lr: float = _setting(TRAIN, 0.0, "stop once the rate is under this", 0)
    patience: int = _setting(
        TRAIN, 100, "stop after this many epochs without a gain of the stop factor", 1
    )
    stop_factor: float = _setting(
        TRAIN, 1.01, "the ratio of validation scores that counts as a gain", 1
    )
    device: str = _setting(TRAIN, "cpu", "cpu, cuda or cuda:N")

    def __post_init__(self) -> None:
        for each in fields(self):
            value = _typed(each.name, getattr(self, each.name), each.type)
            least = each.metadata["least"]
            if least is not None and isinstance(value, int | float) and not value >= least:
                raise ValueError(f"{each.name} must be at least {least}, got {value}")
            if isinstance(value, float) and math.isinf(value) and each.name != "tau":
                raise ValueError(f"{each.name} must be finite")
            object.__setattr__(self, each.name, value)
        if isinstance(self.num_edges, str) and self.num_edges != "auto":
            raise ValueError(f"num_edges must be a number or 'auto', got {self.num_edges!r}")
        if self.encode in ((), ("none",)):
            object.__setattr__(self, "encode", None)
        for name in ("warmup", "frozen_epochs"):
            if (value := getattr(self, name)) >= self.epochs:
                raise ValueError(f"{name} must be under the {self.epochs} epochs, got {value}")
        if self.frozen_epochs and (self.patience < self.epochs or self.min_lr):
            raise ValueError(
                "an early stop could come before the frozen_epochs; set patience to the "
                f"{self.epochs} epochs, and leave min_lr out"
            )
        if self.neighbors and len(self.neighbors) not in (1, self.layers):
            raise ValueError(
                f"neighbors must have a fan-out for each of the {self.layers} layers, or one for "
                f"all; got {len(self.neighbors)}"
            )
        if self.clip == 0:
            raise ValueError("clip must be positive; leave it out for no clipping")
        if max(self.lr_factor, self.dropout or 0, self.layer_dropout, self.input_dropout) > 1:
            raise ValueError("lr_factor and each dropout must be at most 1")

    @staticmethod
    def of(values: Mapping[str, Any], are_molecules: bool = False) -> "Settings":
        """Molecules have defaults of their own."""
        check_keys(values, [each.name for each in fields(Settings)])
        if are_molecules or values.get("smiles") is not None:
            values = defaults_for(values) | dict(values)
        if fanouts := _fanouts(values.get("neighbors")):
            layers = {"layers": len(fanouts)} if len(fanouts) > 1 else {}
            values = {"batch_size": SEEDS_IN_BATCH, **layers, **values}
        return Settings(**values)

    @property
    def lifts_each_batch(self) -> bool:
        """Rewiring needs the whole complex."""
        return bool(self.neighbors) and self.lift in ("clique", "ring") and self.rewire == "none"

    def up_to(self, stage: str) -> dict[str, Any]:
        """The settings that decide the result of this stage."""
        stages = [DATA, LIFT, REWIRE, TRAIN]
        wanted = stages[: stages.index(stage) + 1]
        values = {
            f.name: getattr(self, f.name)
            for f in fields(self)
            if f.metadata["stage"] in wanted
            and not (f.metadata.get("is_later") and getattr(self, f.name) == f.default)
        }
        if self.lift != "khop":  # so that trials recorded before this setting keep their names
            values.pop("hops", None)
        if stage in (LIFT, REWIRE) and self.lifts_each_batch:
            values["lifts_each_batch"] = True
        if REWIRE in wanted:
            is_idle = self.rewire == "none" or self.num_edges == 0
            depth = (
                (self.depth or self.layers) if self.rewire == "influence" and not is_idle else None
            )
            values |= {"depth": depth} | ({"rewire": "none", "num_edges": 0} if is_idle else {})
            if depth is not None:  # trials of the method before it could aim are others
                values["receivers"] = self.receivers
        return values


def setting_of(option: str) -> str:
    """The setting that holds an option of a rewiring method."""
    owner = {"k": "digl", "alpha": "digl", "eps": "digl", "radius": "laser", "rho": "laser"}
    return f"{owner[option]}_{option}" if option in owner else option


def kinds_of(annotation: Any) -> list[type]:
    options = (
        typing.get_args(annotation) if isinstance(annotation, types.UnionType) else [annotation]
    )
    return [typing.get_origin(option) or option for option in options]


def _fanouts(value: Any) -> tuple[int, ...] | None:
    if value is None:
        return None
    listed = value.split(",") if isinstance(value, str) else value
    words = [str(each).strip() for each in (listed if hasattr(listed, "__iter__") else [listed])]
    if words in ([], ["none"]):
        return ()
    if not all(word == "-1" or (word.isdecimal() and int(word) > 0) for word in words):
        raise ValueError(f"neighbors must be positive integers or -1, or 'none'; got {words}")
    return tuple(map(int, words))


def _typed(name: str, value: Any, annotation: Any) -> Any:
    kinds = kinds_of(annotation)
    if name == "model" and callable(value):
        return value
    if name == "neighbors":
        return _fanouts(value)
    if hasattr(value, "item"):  # a NumPy scalar
        value = value.item()
    if (name.endswith("columns") or name == "encode") and value is not None:
        listed = value.split(",") if isinstance(value, str) else value
        return tuple(
            str(part).strip() for part in (listed if isinstance(listed, list | tuple) else [listed])
        )
    if (
        tuple in kinds
        and isinstance(value, list | tuple)
        and all(isinstance(part, str) for part in value)
    ):
        return tuple(value)
    if name == "targets" and isinstance(value, list | tuple):
        return ",".join(map(str, value))
    if name == "unlabelled" and type(value) in (int, float):
        return str(value)
    if type(value) is int and float in kinds:
        return float(value)
    if type(value) not in kinds or isinstance(value, tuple):
        expected = " or ".join(
            "a list of names" if kind is tuple else kind.__name__
            for kind in kinds
            if kind is not type(None)
        )
        raise TypeError(f"{name} must be {expected}, got {value!r}")
    return value


def check_keys(given: Iterable[str], known: list[str]) -> None:
    for key in given:
        if key not in known:
            close = difflib.get_close_matches(key, known, 1)
            hint = f"did you mean {close[0]!r}?" if close else f"the keys are {', '.join(known)}"
            raise ValueError(f"unknown key {key!r}; {hint}")
