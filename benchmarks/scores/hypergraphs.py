"""Saves the two co-citation hypergraphs as structures, which the sweep `cocitation` reads."""

import gzip
import json

import torch

import relcore
from relcore.data.named import data_root


def cocitation(name: str) -> relcore.Structure:
    with gzip.open(data_root(None) / "hypergraphs" / f"cocitation-{name}.json.gz") as file:
        found = json.load(file)
    x = torch.zeros(len(found["classes"]), found["num_words"])
    for vertex, words in enumerate(found["words"]):
        x[vertex, words] = 1
    y = torch.tensor(found["classes"])
    return relcore.from_hyperedges(found["hyperedges"], x, y, vertices=range(len(y)))


if __name__ == "__main__":
    for name in ("cora", "citeseer"):
        cocitation(name).save(data_root(None) / "hypergraphs" / f"cocitation-{name}.relcore")
