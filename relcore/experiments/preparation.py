"""The stages before training, as a run's settings describe them: load, lift, rewire."""

import os
from typing import Any

import torch

from relcore._ops import progress as progress_bar
from relcore._ops.calls import refuse_cuda
from relcore._ops.native import has_cuda
from relcore.data import Dataset, TextFormat, load_dataset
from relcore.data.loading import refuse_file_options
from relcore.encoding import ENCODINGS, encode
from relcore.errors import check_choice
from relcore.experiments.metrics import METRICS
from relcore.experiments.neighbourhoods import UNLIFTED
from relcore.experiments.optimizers import OPTIMIZERS
from relcore.experiments.own_model import builder, is_own
from relcore.experiments.schedules import SCHEDULES
from relcore.experiments.splits import SPLITS
from relcore.experiments.targets import TASKS
from relcore.graphs import EdgeLists, is_instance, read_edge_lists
from relcore.graphs.masks import masks_of_dataset
from relcore.internals import chosen_graphs
from relcore.lifting import LIFTS, find_structure, lift
from relcore.nn import MODELS
from relcore.nn.readout import READOUTS
from relcore.rewiring import prune, rewire
from relcore.rewiring.methods import WITH_AUTO, WITHOUT_BUDGET, all_methods
from relcore.sampling.unlifted import can_draw
from relcore.settings import Settings, setting_of
from relcore.structure import Structure

PRUNINGS = {"prune": "balanced", "prune-forman": "forman"}


def check_names(settings: Settings) -> None:
    """So that a misspelt name is found before any work is done."""
    choices: dict[str, Any] = {
        "lift": LIFTS,
        "features": ("mean", "sum"),
        "rewire": ("none", *all_methods(), *PRUNINGS),
        "norm": ("batch", "layer", "none"),
        "optimizer": OPTIMIZERS,
        "schedule": SCHEDULES,
        "metric": (None, *METRICS),
        "readout": (None, *READOUTS),
        "task": (None, *TASKS),
        "split": (None, *SPLITS),
    }
    for name, known in choices.items():
        check_choice(name, getattr(settings, name), known)
    if is_own(settings.model):
        builder(settings.model)
    else:
        check_choice("model", settings.model, MODELS)
    for kind in settings.encode or ():
        check_choice("encode", kind, ENCODINGS)
    check_choice("device", settings.device.partition(":")[0], ("cpu", "cuda"))
    takes_auto = ("none", *WITH_AUTO, *WITHOUT_BUDGET)
    if settings.num_edges == "auto" and settings.rewire not in takes_auto:
        raise ValueError(
            f"num_edges 'auto' goes with influence, afr3 or afr4, not with {settings.rewire}"
        )


def usable_device(name: str) -> torch.device:
    kind, _, number = name.partition(":")
    if kind == "cuda":
        if not torch.cuda.is_available():
            raise ValueError(
                "device is cuda, but torch finds no GPU here (a CPU-only torch, or no driver)"
            )
        if number and not (number.isdigit() and int(number) < torch.cuda.device_count()):
            raise ValueError(f"device is {name}, but there are {torch.cuda.device_count()} GPUs")
        if not has_cuda:
            refuse_cuda()
    return torch.device(name if kind == "cuda" else "cpu")


def _add_split_of_dataset(dataset: Any, graphs: EdgeLists | Structure) -> None:
    """A split that the data set holds beside its graphs, as OGB's do."""
    is_one = len(graphs.ptr) == 2
    size = graphs.num_vertices if is_one else len(graphs.ptr) - 1
    masks = masks_of_dataset(dataset, size, "vertices" if is_one else "graphs")
    if masks and not is_one and chosen_graphs(dataset) is not None:
        raise ValueError(
            "this data set was shuffled or sliced, so its split no longer fits it; pass the "
            'whole, or split="random"'
        )
    (graphs.vertex_data if is_one else graphs.graph_data).update(masks)


def load(
    data: Any,
    settings: Settings,
    root: str | os.PathLike[str] | None = None,
    progress: bool = False,
) -> Dataset:
    form = TextFormat(*(getattr(settings, name) for name in TextFormat._fields))
    if isinstance(data, str | os.PathLike):
        names = ("size", "targets", "smiles", "split_column")
        options = {name: getattr(settings, name) for name in names}
        found = load_dataset(data, root, form=form, progress=progress, **options)
        is_lifted = isinstance(found.graphs, Structure)
        return found if is_lifted else found._replace(graphs=read_edge_lists(found.graphs))
    refuse_file_options("data that is given in Python", form, settings.targets)
    if settings.smiles is not None or settings.split_column is not None:
        raise ValueError("smiles and split_column name columns of a file; use relcore.from_smiles")
    if not isinstance(data, Dataset):
        data = Dataset(getattr(data, "name", None) or "data", data)
    s = find_structure(data.graphs)
    graphs = read_edge_lists(data.graphs) if s is None else s.shallow_copy()
    graphs.shared_data.pop(UNLIFTED, None)  # an earlier result's structure is a plain graph
    if settings.split in (None, "given") and is_instance(
        data.graphs, "torch.utils.data", "Dataset"
    ):
        _add_split_of_dataset(data.graphs, graphs)
    return data._replace(graphs=graphs)


def lifted(
    graphs: Any, settings: Settings, progress: bool = False, with_features: bool = True
) -> Structure:
    """With its encodings. A structure is lifted already."""
    s = _lifted(graphs, settings, progress, with_features)
    options: dict[str, Any] = {
        "rwse": {"steps": settings.rwse_steps},
        "laplacian": {"k": settings.laplacian_k},
    }
    for kind in dict.fromkeys(settings.encode or ()) if with_features else ():
        s = encode(s, kind, progress=progress, **options[kind])
    return s


def _lifted(graphs: Any, settings: Settings, progress: bool, with_features: bool) -> Structure:
    s = find_structure(graphs)
    if s is not None:
        return s if settings.relations is None else s.with_relations(settings.relations)
    if settings.lifts_each_batch and all(
        can_draw(name, settings.lift) for name in settings.relations or ()
    ):
        s = lift(graphs, "none")
        s.shared_data[UNLIFTED] = True
        return s
    options = {
        name: getattr(settings, name)
        for name in LIFTS[settings.lift].__kwdefaults__ or ()
        if hasattr(settings, name)
    }
    features = settings.features if with_features else None
    with progress_bar("Lifting", progress):
        return lift(
            graphs, settings.lift, relations=settings.relations, features=features, **options
        )


def rewired(s: Structure, settings: Settings, progress: bool = False) -> Structure:
    if settings.rewire == "none" or settings.num_edges == 0:
        return s
    if settings.rewire in PRUNINGS:
        return prune(s, int(settings.num_edges), PRUNINGS[settings.rewire], progress=progress)
    method = all_methods()[settings.rewire]
    names = {setting_of(name): name for name in method.__kwdefaults__ or ()}
    options = {
        name: value
        for key, name in names.items()
        if (value := getattr(settings, key, None)) is not None
    }
    if "depth" in names:
        options["depth"] = settings.depth or max(settings.layers, 1)
    budget = None if settings.rewire in WITHOUT_BUDGET else settings.num_edges
    return rewire(s, settings.rewire, budget, settings.seed, progress=progress, **options)
