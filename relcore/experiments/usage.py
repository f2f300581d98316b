"""Which of a run's settings had no effect, so that none of them is reported as used."""

import inspect
from collections.abc import Iterable
from dataclasses import fields
from typing import Any

from relcore.data import Dataset
from relcore.experiments.own_model import is_own, settings_not_taken
from relcore.graphs import read_edge_lists
from relcore.lifting import LIFTS
from relcore.lifting.finding import is_added
from relcore.nn.model import MODELS, ON_HYPEREDGES, ON_ORIENTED_CELLS
from relcore.rewiring.methods import WITHOUT_BUDGET, all_methods
from relcore.settings import REWIRE, Settings, setting_of
from relcore.structure import Structure

_DEAF = (*ON_ORIENTED_CELLS, *ON_HYPEREDGES)  # to a structure's relations
_NOT_FILES = ("generated", "PyG data set", "saved structure", "given in Python")


def _of_data(dataset: Dataset) -> dict[str, str]:
    names = [] if dataset.format == "generated" else ["size"]
    if not dataset.format.endswith(("list", "matrix", "molecules")):
        names += ["header", "delimiter"]
        names += [] if dataset.targets or dataset.format == "SIF" else ["comment"]
    if dataset.format in _NOT_FILES:
        names.append("encoding")
    return dict.fromkeys(names, f"the data is no table of text ({dataset.format})")


def _of_lift(settings: Settings, dataset: Dataset) -> dict[str, str]:
    options = ["max_dim", "max_size", "k", "hops"]
    if isinstance(dataset.graphs, Structure):
        return dict.fromkeys(["lift", "features", *options], "a structure keeps its own lift")
    idle = [name for name in options if name not in (LIFTS[settings.lift].__kwdefaults__ or ())]
    idle += ["features"] * (settings.lift == "none")
    return dict.fromkeys(idle, f"the lift is {settings.lift}")


def _rewiring_options() -> list[str]:
    own = ("rewire", "num_edges", "seed")
    return [f.name for f in fields(Settings) if f.metadata["stage"] == REWIRE and f.name not in own]


def _of_rewiring(settings: Settings) -> dict[str, str]:
    method = all_methods().get(settings.rewire)
    taken = [*map(setting_of, (method and method.__kwdefaults__) or ())]
    idle = [name for name in _rewiring_options() if name not in taken]
    idle += ["num_edges"] * (settings.rewire in ("none", *WITHOUT_BUDGET))
    return dict.fromkeys(idle, f"the rewiring is {settings.rewire}")


def _of_encodings(settings: Settings) -> dict[str, str]:
    options = {"rwse": "rwse_steps", "laplacian": "laplacian_k"}
    asked = settings.encode or ()
    return {
        name: f"there is no {kind} encoding" for kind, name in options.items() if kind not in asked
    }


def unused_before_training(settings: Settings, dataset: Dataset) -> dict[str, str]:
    """Each such setting, with the reason."""
    return (
        _of_data(dataset)
        | _of_lift(settings, dataset)
        | _of_encodings(settings)
        | _of_rewiring(settings)
    )


def _has_edge_features(settings: Settings, graphs: Any) -> bool:
    if isinstance(graphs, Structure):
        return graphs.edge_attr is not None
    given = read_edge_lists(graphs)
    if settings.lift == "hypergraph":
        return "hyperedge_attr" in given.other_data
    has_edges = settings.lift in ("ring", "mesh") or (
        settings.lift == "clique" and settings.max_dim > 0
    )
    return has_edges and "edge_attr" in given.edge_data


def _of_norms(settings: Settings, s: Structure) -> dict[str, str]:
    if is_own(settings.model):
        return {}
    has_own = "norm" in inspect.signature(MODELS[str(settings.model)]).parameters
    takes_batch_norm = has_own or (
        settings.feed_forward and settings.model not in ON_ORIENTED_CELLS
    )
    idle = {}
    if not takes_batch_norm and settings.norm != "layer":
        idle["norm"] = "these layers have no batch norm"
    has_rwse = "rwse" in (*(settings.encode or ()), *s.vertex_data)
    if not ((takes_batch_norm and settings.norm == "batch") or settings.head_width or has_rwse):
        idle["frozen_epochs"] = "there is no batch norm"
    return idle


def unused(settings: Settings, dataset: Dataset, s: Structure) -> dict[str, str]:
    """The same for a whole run. `s` is the data under any lift."""
    unused = unused_before_training(settings, dataset)
    if settings.layers == 0:
        of_rewiring = ["rewire", "num_edges", *_rewiring_options()] * (settings.rewire != "none")
        unused |= dict.fromkeys([*of_rewiring, "layer_dropout"], "there are no layers")
    if settings.layers == 0 or settings.model in _DEAF:
        unused["relations"] = "the model hears none of them"
    if settings.edge_features and not _has_edge_features(settings, dataset.graphs):
        unused["edge_features"] = "the structure has none"
    is_flat = not s.max_dim if "lift" in unused else settings.lift == "none"
    if settings.model == "sgc" or is_flat:
        unused["per_dimension"] = "no weights depend on a cell's dimension"
    is_at_root = settings.readout == "root" or (not settings.readout and "root" in s.graph_data)
    if (settings.model == "sgc" or is_at_root or settings.linear_head) and not settings.head_width:
        unused["dropout"] = "the head is one linear map"
    unused |= dict.fromkeys(settings_not_taken(settings.model), "your model has no such parameter")
    if settings.split not in (None, "given"):
        unused["split_column"] = f"the split is {settings.split}"
    if settings.schedule != "plateau":
        of_plateau = ("lr_patience", "lr_watches_loss", "lr_factor", "min_lr")
        unused |= dict.fromkeys(of_plateau, f"the schedule is {settings.schedule}")
    unused |= _of_norms(settings, s)
    if not settings.neighbors:
        unused["exact_test"] = "no neighbours are sampled"
    if len(s) == 1 and not settings.neighbors:
        unused["batch_size"] = "there is one graph"
    return unused


def check_heard(settings: Settings, s: Structure) -> None:
    is_rewired = settings.rewire != "none" and settings.num_edges != 0
    is_rewired |= any(map(is_added, s.relations))
    if settings.model in _DEAF and is_rewired:
        raise ValueError(
            f"the {settings.model} model hears only the cells' incidences, so rewiring would "
            "change nothing; choose another model, or leave the rewiring out"
        )


def check_is_diagnosable(model: Any) -> None:
    if model in _DEAF:
        raise ValueError(
            f"a diagnosis follows the structure's relations, and the {model} model hears only the "
            "cells' incidences; choose another model"
        )


def only(unused: dict[str, str], names: Iterable[str]) -> dict[str, str]:
    return {name: unused[name] for name in names if name in unused}
