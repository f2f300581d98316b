"""Iterates over one large complex in batches of sampled neighbourhoods."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import torch
from torch import Tensor

from relcore import lifting
from relcore.errors import as_indices, as_tensor, check_integer, check_range
from relcore.graphs import is_pyg_data
from relcore.sampling.drawing import draw
from relcore.sampling.order import Order
from relcore.sampling.planning import hops_of, plan_of_model, plan_of_relations
from relcore.sampling.source import ALL, Source, Stored
from relcore.sampling.unlifted import LOCAL_LIFTS, Unlifted
from relcore.structure import Structure


def _is_plain_graph(s: Structure) -> bool:
    steps = [step["step"] for step in s.recipe]
    is_none = steps[:1] == ["lift"] and s.recipe[0]["kind"] == "none"
    return is_none and list(s.relations) == ["upper"] and set(steps[1:]) <= {"encode"}


def source_of(data: Any, lift: Any = None, **options: Any) -> Source:
    # A plain graph that was rewired or pruned is lifted with its edges as they now are.
    is_to_lift = lift and is_pyg_data(data) and not lifting.is_lifted(data)
    s = None if is_to_lift else lifting.find_structure(data)
    if s is not None and s.is_sample:
        raise TypeError("data must be the whole graph or structure, and this is a sampled batch")
    if s is not None and (options or lift) and not (lift in LOCAL_LIFTS and _is_plain_graph(s)):
        raise TypeError(
            f"data is lifted already, so {'lift' if lift else next(iter(options))}= cannot be used"
        )
    if s is None and lift in LOCAL_LIFTS:
        s = lifting.lift(data, "none", num_nodes=options.pop("num_nodes", None))
    elif s is None:
        s, lift = lifting.lift(data, lift or "none", **options), None
    s = s if s.device.type == "cpu" else s.cpu()
    return Unlifted(s, lift, **options) if lift else Stored(s)


def _checked_fanouts(num_neighbors: Any) -> tuple[int, ...]:
    given = num_neighbors.tolist() if hasattr(num_neighbors, "tolist") else num_neighbors
    if not isinstance(given, Sequence) or isinstance(given, str):
        raise TypeError(
            f"num_neighbors must be a list with a fan-out for each layer, got {num_neighbors!r}"
        )
    fanouts = tuple(check_integer("each of num_neighbors", each, ALL) for each in given)
    if 0 in fanouts:
        raise ValueError("no sum can be estimated from 0 neighbours; use 1 or more, or -1 for all")
    return fanouts


def _checked_seeds(input_nodes: Any, count: int) -> Tensor:
    if input_nodes is None:
        return torch.arange(count)
    given = as_tensor("input_nodes", input_nodes).cpu()
    if given.ndim != 1 or (given.dtype == torch.bool and len(given) != count):
        raise ValueError(
            f"input_nodes must be a list of vertices, or a mask of all {count}; got shape "
            f"{list(given.shape)}"
        )
    if given.dtype == torch.bool:
        return given.nonzero().view(-1)
    seeds = as_indices("input_nodes", given).clone()
    check_range("input_nodes", seeds, count)
    if int(torch.zeros(count, dtype=torch.bool).index_fill_(0, seeds, True).sum()) < len(seeds):
        raise ValueError("input_nodes must not name a vertex twice")
    return seeds


def _one_ahead[T](jobs: Iterator[Callable[[], T]]) -> Iterator[T]:
    """Each job's result, while a thread is at the next job."""
    with ThreadPoolExecutor(1, "relcore-sampler") as thread:
        waiting = thread.submit(next(jobs))
        for job in jobs:
            result, waiting = waiting.result(), thread.submit(job)
            yield result
        yield waiting.result()


class NeighborLoader:
    """Yields the neighbourhoods of `batch_size` vertices at a time, as structures.

    The first `batch.batch_size` vertices of a batch are its seeds, and `batch.n_id` numbers its
    vertices in the whole. A `Model` with `readout="node"` gives `[batch.batch_size, out_channels]`.

    Args:
        data: a structure, or anything that `relcore.lift` takes.
        num_neighbors: for each layer, from the last to the first, how many tuples a cell gets in
            each relation; -1 for all. Sums over them are rescaled to have no bias.
        input_nodes: the seeds, as numbers or a mask; by default all vertices.
        seed: makes the batches repeat, at any thread count. Without it they follow
            `torch.manual_seed`.
        lift: with "clique" or "ring", cells are found around each batch, and the graph is never
            lifted whole. Any other lift is made whole first. `options` are the lift's.
        model: a `Model`, so that just the cells that it needs are drawn.
        shard: gives each process of `torch.distributed` its own share, as in `Loader`.
        prefetch: draws each batch in a thread while the one before it is in use.

    Example:
        >>> loader = relcore.NeighborLoader(nx.karate_club_graph(), [5, 5], [33, 0], lift="clique")
        >>> model = relcore.nn.Model("cin", loader, out_channels=3, layers=2, readout="node")
        >>> batch = next(iter(loader))
        >>> batch.n_id[:2].tolist(), model(batch).shape
        ([33, 0], torch.Size([2, 3]))
    """

    def __init__(
        self,
        data: Any,
        num_neighbors: Sequence[int],
        input_nodes: Any = None,
        batch_size: int = 1024,
        shuffle: bool = False,
        seed: int | None = None,
        lift: Any = None,
        *,
        model: Any = None,
        drop_last: bool = False,
        shard: bool = False,
        prefetch: bool = True,
        **options: Any,
    ) -> None:
        if "num_workers" in options:
            raise TypeError("batches are drawn on torch's threads, so leave num_workers out")
        self.num_neighbors = _checked_fanouts(num_neighbors)
        if isinstance(data, NeighborLoader | Source) and (lift or options):
            raise TypeError("a loader that is given as data keeps its own lift")
        data = data.source if isinstance(data, NeighborLoader) else data
        self.source: Source = data if isinstance(data, Source) else source_of(data, lift, **options)
        seeds = _checked_seeds(input_nodes, self.source.num_seeds)
        self._order = Order(seeds, batch_size, shuffle, drop_last, seed, shard)
        self.prefetch = prefetch
        self._plan = plan_of_relations(self.source.template.relations, len(self.num_neighbors))
        if model is not None:
            self.draw_for(model)

    @property
    def input_nodes(self) -> Tensor:
        return self._order.examples

    def draw_for(self, model: Any) -> None:
        """As `model=` does, for a model that was built on this loader."""
        if not hasattr(model, "convs") or not hasattr(model, "encoder"):
            raise TypeError(f"model must be a relcore.nn.Model, got {type(model).__name__}")
        plan = plan_of_model(self.source, model)
        if hops_of(plan) != len(self.num_neighbors):
            raise ValueError(
                f"the model has {hops_of(plan)} layers that aggregate, so num_neighbors needs as "
                f"many fan-outs; got {list(self.num_neighbors)}"
            )
        self._plan = plan

    def __len__(self) -> int:
        return len(self._order)

    def _draw(self, seeds: Tensor, key: int) -> Structure:
        return draw(self.source, self.source.cells_of(seeds), self.num_neighbors, key, self._plan)

    def __iter__(self) -> Iterator[Structure]:
        order, s = self._order, self.source.data
        batches = order.epoch()
        keys = torch.randint(2**62, (len(batches),), generator=order.generator) + order.rank
        jobs = (partial(self._draw, seeds, int(keys[i])) for i, seeds in enumerate(batches))
        # What is learnt must be read after the step before it.
        data = [*s.cell_data.values(), *s.vertex_data.values(), *s.edge_data.values()]
        learns = any(t.requires_grad for t in data) or any(r.learns for r in s.relations.values())
        if self.prefetch and len(batches) > 1 and not learns:
            return _one_ahead(jobs)
        return (job() for job in jobs)
