"""Runs a function over many SMILES: in parts, on all cores, and only once."""

import gc
import hashlib
import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import torch

from relcore.data.molecules import cache
from relcore.data.molecules.parsing import rdkit

Arrays = dict[str, np.ndarray]
Job = Callable[[list[str]], Arrays]

_RELEASE = 1  # raise it when a job's result changes
# In characters, of which RDKit parses about 400,000 in a second.
_WORTH_CACHING, _WORTH_A_PROCESS, _LARGEST_PART = 20_000, 20_000, 150_000


def _key(job: Job, texts: list[str], lengths: np.ndarray) -> str:
    chem = rdkit().Chem
    switches = ("UseLegacyStereoPerception", "AllowNontetrahedralChirality", "UseLegacyRingFinding")
    state = [getattr(chem, f"Get{name}", bool)() for name in switches]
    digest = hashlib.sha256(
        repr((job.__name__, _RELEASE, rdkit().__version__, state, len(texts))).encode()
    )
    digest.update(lengths.tobytes())
    digest.update("".join(texts).encode(errors="surrogatepass"))
    return digest.hexdigest()


def _start_worker() -> None:
    def end_with_parent() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    gc.freeze()  # the parent's garbage may be on a GPU
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()


@contextmanager
def _results(job: Job, parts: list[list[str]], workers: int) -> Iterator[Iterator[Arrays]]:
    """RDKit holds the GIL, so this takes processes. They are forked, as a DataLoader's have been:
    any other start imports torch again, which takes longer than most tables, and runs the user's
    script again."""
    if workers < 2 or sys.platform != "linux" or multiprocessing.current_process().daemon:
        yield map(job, parts)
        return
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _start_worker)
    try:
        with warnings.catch_warnings():  # the workers use nothing that torch's threads may hold
            warnings.filterwarnings("ignore", ".*multi-threaded", DeprecationWarning)
            results = pool.map(job, parts)
        yield results
    except BrokenExecutor:
        raise ChildProcessError(
            "a process that read molecules died; memory may have run out, or RDKit crashed"
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def run_job(job: Job, texts: list[str], title: str, progress: bool) -> Arrays:
    """Each of the job's arrays, joined over the parts of one text or more."""
    from tqdm import tqdm

    rdkit()
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    ends = (lengths + 1).cumsum()
    size = int(ends[-1])
    key = _key(job, texts, lengths) if size >= _WORTH_CACHING else None
    if key and (known := cache.fetch(key)):
        return known

    workers = max(min(torch.get_num_threads(), size // _WORTH_A_PROCESS), 1)
    count = workers * -(-size // (workers * _LARGEST_PART))
    cuts = np.unique([0, *np.searchsorted(ends, np.arange(1, count) * size // count), len(texts)])
    parts, done = [texts[a:b] for a, b in pairwise(cuts)], []
    with (
        _results(job, parts, min(workers, len(parts))) as results,
        tqdm(
            desc=title, total=len(texts), unit="", delay=1, leave=False, disable=not progress
        ) as bar,
    ):
        for part, result in zip(parts, results):
            done.append(result)
            bar.update(len(part))
    arrays = {name: np.concatenate([result[name] for result in done]) for name in done[0]}
    if key:
        cache.store(key, arrays)
    return arrays
