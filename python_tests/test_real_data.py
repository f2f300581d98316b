"""Totals that were counted with networkx on the paper's data sets."""

import subprocess
import sys
from itertools import combinations

import networkx as nx
import pytest
import torch
from samples import shuffled

import relcore
from relcore.data import load_dataset

# Vertices and edges, then the 2-cells and the boundary, lower and upper tuples of each lift.
TOTALS = {
    "MUTAG": (3371, 3721, (0, 7442, 10856, 7442), (538, 10602, 11718, 22902)),
    "ENZYMES": (19580, 37282, (15306, 120482, 279232, 166400), (33111, 210014, 925874, 547632)),
    "PROTEINS": (43471, 81044, (30501, 253591, 583748, 345094), (68215, 448211, 2131878, 1203228)),
    "NCI1": (122747, 132753, (186, 266064, 383116, 266622), (14812, 350889, 399788, 677274)),
    "ZINC": (277864, 298985, (769, 600277, 830946, 602584), (33242, 784933, 843152, 1476184)),
    "texas": (183, 279, (67, 759, 12658, 960), (230, 1613, 24784, 4790)),
    "wisconsin": (251, 450, (118, 1254, 18572, 1608), (699, 3985, 62330, 12322)),
    "cornell": (183, 277, (59, 731, 10336, 908), (318, 2207, 36512, 8176)),
    "Cora": (2708, 5278, (1630, 15446, 112178, 20336), (20194, 132353, 15232422, 656428)),
    "CiteSeer": (3327, 4552, (1167, 12605, 61298, 16106), (35677, 231082, 107860502, 1213274)),
    "IMDB-BINARY": (
        19773,
        96531,
        (391991, 1369035, 23444944, 2545008),
        (394356, 1380976, 24232472, 2596406),
    ),
}


@pytest.mark.parametrize("name", TOTALS)
def test_totals(name, data_root):
    vertices, edges, *lifted = TOTALS[name]
    graphs = load_dataset(name, data_root).graphs
    for kind, (cells, boundary, lower, upper) in zip(["clique", "ring"], lifted):
        s = relcore.lift(graphs, kind, features=None)
        assert s.dim.bincount(minlength=3).tolist() == [vertices, edges, cells]
        assert [len(r) for r in s.relations.values()] == [boundary, boundary, lower, upper]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_citeseer_rings_fit_in_a_gigabyte(data_root):
    code = (
        "import relcore, sys\n"
        "s = relcore.lift(relcore.data.load_dataset('CiteSeer', sys.argv[1]).graphs, 'ring', "
        "features=None)\n"
        "print(len(s.relations['lower']), "
        "open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    tuples, kilobytes = subprocess.check_output([sys.executable, "-c", code, data_root]).split()
    assert int(tuples) == 107860502
    assert int(kilobytes) < 1_000_000


@pytest.fixture(scope="module")
def families(data_root):
    return [nx.read_graph6(path) for path in sorted((data_root / "sr").glob("*.g6"))]


@pytest.mark.parametrize("max_size", [3, 4, 5, 6])
def test_refinement_on_strongly_regular_graphs(families, max_size):
    assert len(families) == 5
    for family in families:
        s = relcore.lift(family, "ring", max_size=max_size, features=None)
        colours = relcore.colour_refinement(s, 3, ["boundary", "upper"]).graphs.tolist()
        alike = sum(a == b for a, b in combinations(colours, 2))
        every_pair = len(family) * (len(family) - 1) // 2
        assert alike == {3: every_pair, 4: int(len(family[0]) == 26)}.get(max_size, 0)


def test_untrained_cin_separates_strongly_regular_graphs(families):
    for family in families:
        s = relcore.lift(
            family + [shuffled(g, 1)[0] for g in family], "ring", max_size=6, features="sum"
        )
        model = relcore.nn.Model("published-cin", s, 16, hidden=16, layers=3).double().eval()
        with torch.no_grad():
            original, copy = torch.cat([model(batch) for batch in relcore.Loader(s, 8)]).chunk(2)
        noise = (original - copy).norm(dim=1).max()
        assert noise < 1e-12 * original.norm(dim=1).max()
        assert torch.pdist(original).min() > 1000 * noise + 1e-10 * original.norm(dim=1).max()
