"""Times the neighbour samplers that this Python has. It needs no relcore, since they are built for
older releases of torch: python samplers.py GRAPH.npz THREADS BATCH_SIZE FANOUTS."""

import itertools
import json
import statistics
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import torch


def median_time(batches: Iterable[Any], count: int = 30) -> float:
    """Of drawing one batch with its features, after three that warm up."""
    endless, times = itertools.chain.from_iterable(itertools.repeat(batches)), []
    for _ in range(count + 3):
        start = time.perf_counter()
        next(endless)
        times.append(time.perf_counter() - start)
    return statistics.median(times[3:])


def _pyg(index: Any, x: Any, fanouts: list[int], size: int) -> Iterator[tuple[str, float]]:
    from torch_geometric import typing
    from torch_geometric.data import Data
    from torch_geometric.loader import NeighborLoader

    for name, is_there in (
        ("pyg-lib", typing.WITH_PYG_LIB),
        ("torch-sparse", typing.WITH_TORCH_SPARSE),
    ):
        if is_there:
            typing.WITH_PYG_LIB = name == "pyg-lib"
            options = {"batch_size": size, "shuffle": True, "drop_last": True}
            yield name, median_time(NeighborLoader(Data(x, index), fanouts, **options))


def _dgl(index: Any, x: Any, fanouts: list[int], size: int) -> Iterator[tuple[str, float]]:
    import dgl

    graph = dgl.graph(tuple(index), num_nodes=len(x)).formats("csc")
    sampler = dgl.dataloading.NeighborSampler(fanouts[::-1])

    def batches() -> Iterator[Any]:
        while True:
            for seeds in torch.randperm(len(x)).split(size)[:-1]:
                yield x.index_select(0, sampler.sample_blocks(graph, seeds)[0])

    yield "DGL", median_time(batches())


def main(path: str, threads: str, size: str, fanouts: str) -> None:
    torch.set_num_threads(int(threads))
    arrays, times = np.load(path), {}
    given = *(torch.from_numpy(arrays[key]) for key in ("index", "x")), json.loads(fanouts)
    for peer in (_pyg, _dgl):
        with suppress(ImportError):
            times.update(peer(*given, int(size)))
    print(json.dumps(times))


if __name__ == "__main__":
    main(*sys.argv[1:])
