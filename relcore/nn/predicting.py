"""A model's answers for new graphs, in batches of bounded size."""

import math
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from relcore._ops import native
from relcore.graphs import EdgeLists, read_edge_lists
from relcore.graphs.molecules import are_read
from relcore.lifting import find_structure, lift
from relcore.nn.inputs import Inputs, features, is_featureless
from relcore.nn.layerwise import exact_outputs
from relcore.nn.replaying import Functions, own_functions, remaining, replay
from relcore.sampling import NeighborLoader
from relcore.sampling.planning import evaluating
from relcore.sampling.source import Source, Stored
from relcore.sampling.unlifted import LOCAL_LIFTS, Unlifted, estimated_entities
from relcore.structure import Structure

_VERTICES_LIFTED_AT_ONCE = 1 << 18
_ENTITIES_IN_A_BATCH = 1 << 15
_STATES_OF_A_LAYER = 8  # about so many for each entity, at once


def _runs(ptr: Tensor, size: int) -> list[Tensor]:
    """Consecutive graphs, which start within the same `size` rows."""
    counts = (ptr[:-1].cpu() // size).unique_consecutive(return_counts=True)[1]
    return list(torch.arange(len(ptr) - 1).split(counts.tolist())) if len(counts) else []


def _parts(graphs: EdgeLists | Structure) -> Iterator[EdgeLists | Structure]:
    runs = _runs(graphs.ptr, _VERTICES_LIFTED_AT_ONCE)
    if isinstance(graphs, Structure) or not graphs.ptr.is_cpu or len(runs) == 1:
        yield from [graphs] * bool(runs)
        return
    for run in runs:
        part, span = graphs.select(run), slice(int(run[0]), int(run[-1]) + 1)
        part.is_regrouped = graphs.is_regrouped
        part.originals = graphs.originals and graphs.originals[span]
        yield part


def _in_words(is_float: bool, shape: Any) -> str:
    count = math.prod(shape)
    return f"{count} column{'s' * (count != 1)} of {'numbers' if is_float else 'categories'}"


def _check_features(model: Any, s: Structure, has_no_x: bool) -> None:
    """Any mismatch that the layers would not notice, or would report in their own terms."""
    inputs: Inputs = model.blueprint.inputs
    if has_no_x and not inputs.is_featureless:
        raise ValueError("the model was built on vertex features, and these graphs have no x")
    if inputs.is_featureless and not is_featureless(s):
        raise ValueError("the model was built on graphs without features, and these have an x")
    if set(s.relations) != set(inputs.arities):
        raise ValueError(
            f"the model was built on the relations {list(inputs.arities)}, and got "
            f"{list(s.relations)}; prepare the structure as you did for training, and pass that"
        )
    for _, name, values in features(s):
        if form := inputs.columns.get(name):
            is_float = "int" not in form["dtype"]
            wanted = _in_words(is_float, form["shape"])
            got = _in_words("int" not in str(values.dtype), values.shape[1:])
            if got != wanted:
                raise ValueError(f"the model was built on {name} with {wanted}, and got {got}")
            if is_float and not values.isfinite().all():
                raise ValueError(f"{name} holds NaN or infinity; fill those entries in")


def _outputs(
    model: Any, s: Structure, run: Tensor, is_read: Tensor | None, device: torch.device
) -> Tensor:
    usable = run if is_read is None else run[is_read[run]]
    batch = s if len(usable) == len(s) else s[usable]
    out: Tensor = model(batch if batch.device == device else batch.to(device))
    if len(usable) == len(run) or model.readout in ("node", "edge"):
        return out
    gaps = out.new_full((len(run), out.shape[1]), torch.nan)
    return gaps.index_copy_(0, (usable - run[0]).to(device), out)


def _is_large(model: Any, entities: float) -> bool:
    """Whether the vertices' rows are wanted of a complex whose layers would not fit in memory."""
    states = 4.0 * entities * _STATES_OF_A_LAYER * model.blueprint.arguments["hidden"]
    is_local = model.readout == "node" and model.runs_layers_in_turn
    return is_local and not native.module.memory_allows(states)


def _unlifted_if_large(model: Any, given: Any) -> Source | None:
    first, *later = model.blueprint.inputs.recipe or [{}]
    is_one = isinstance(given, EdgeLists) and given.num_graphs == 1 and given.ptr.is_cpu
    if not (is_one and model.readout == "node" and first.get("kind") in LOCAL_LIFTS):
        return None
    options = {key: value for key, value in first.items() if key not in ("step", "kind")}
    if any(step["step"] != "encode" for step in later) or options.get("flows"):
        return None
    graph = lift(given, "none")
    if not _is_large(model, estimated_entities(graph, first["kind"], **options)):
        return None
    return Unlifted(replay([*graph.recipe, *later], graph, {}), first["kind"], **options)


def _exactly(model: Any, source: Source, seeds: Tensor, has_no_x: bool = False) -> Tensor:
    s = source.template
    if remaining(model.blueprint.inputs.recipe, s):
        raise ValueError("the loader's data must have gone through all the steps of the model's")
    _check_features(model, s, has_no_x)
    return model.outputs.meaning(exact_outputs(model, source, seeds))


def predict(
    model: Any, graphs: Any, functions: Functions, num_nodes: Any, progress: bool
) -> Tensor:
    from tqdm import tqdm

    first = graphs[0] if isinstance(graphs, list | tuple) and graphs else graphs
    if isinstance(first, str):
        raise TypeError("graphs must be graphs, got text; relcore.from_smiles reads molecules")
    model.outputs.check(model.out_channels)
    for name in functions.keys() - own_functions(model.blueprint.inputs.recipe):
        raise ValueError(f"{name}= is for a model whose data went through a function of your own")
    if isinstance(graphs, NeighborLoader):
        return _exactly(model, graphs.source, graphs.input_nodes)
    found = find_structure(graphs)
    given = read_edge_lists(graphs, num_nodes) if found is None else found
    weight = next(model.head.parameters())
    outputs = [weight.new_zeros(0, model.out_channels)]
    bar = tqdm(
        desc="Predicting", total=len(given.ptr) - 1, delay=1, leave=False, disable=not progress
    )
    with bar, evaluating(model):
        if (source := _unlifted_if_large(model, given)) is not None:
            return _exactly(
                model, source, torch.arange(source.num_seeds), "x" not in given.vertex_data
            )
        for part in _parts(given):
            s = replay(model.blueprint.inputs.recipe, part, functions)
            _check_features(model, s, found is None and "x" not in part.vertex_data)
            if len(s) == 1 and _is_large(model, s.num_entities):
                outputs.append(exact_outputs(model, Stored(s.cpu()), torch.arange(s.num_vertices)))
                continue
            is_read = are_read(s)
            for run in _runs(s.ptr, _ENTITIES_IN_A_BATCH):
                outputs.append(_outputs(model, s, run, is_read, weight.device))
                bar.update(len(run))
        return model.outputs.meaning(torch.cat(outputs))
