import multiprocessing
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch_geometric.loader import DataLoader
from torch_geometric.utils import from_smiles as pyg_from_smiles
from torch_geometric.utils.smiles import e_map, x_map

import relcore
from relcore.data import Molecules
from relcore.data.molecules import cache, features, jobs, pickles, scaffolds

Chem = pytest.importorskip("rdkit.Chem")
pytestmark = pytest.mark.filterwarnings("ignore:.*SMILES cannot be read")

USUAL = [
    *r"""C O [He] [Na+].[Cl-] [Fe+3] [O-2] [U] [CH3] [CH2] [H][H] [H+] CC#N C1CC1 c1ccccc1
    c1cc[nH]c1 c1ccc2ccccc2c1 F/C=C/F F/C=C\F C/C=C/C=C\C C/C=C(/C)C C[C@H](N)C(=O)O C[C@H](C)O
    C[C@@H]1CC[C@H](C)CC1 C[S@](=O)CC [H]C([H])([H])O [H][C@](F)(Cl)Br [H]/N=C(/C)N CN(=O)=O
    N->[Pt] CN(C)(C)[Fe] C$C F[Co@OH1](Cl)(Br)(I)(N)O FS(F)(F)(F)(F)F C12C3C4C1C5C2C3C45
    C1=CC=CC=C1 C1CC1CCC1CC1 C%10CC%10""".split(),  # noqa: SIM905
    " CCO ",
    "[CH2]C |^1:0|",
    "C1CC1" + "C" * 252,
    "C1CC1" + "C" * 253,
    "C1CC1" + "C" * 260 + "/C=C/c1ccccc1",
]
UNUSUAL = ["[13CH4]", "[2H]O[2H]", "[CH3:5][C@H](N)O", "*c1ccccc1", "C~C", "C1" + "C" * 256 + "C1"]
UNUSUAL += ["C[C@H](N)O |&1:1|", "[#1]C"]
UNREADABLE = {
    "": "empty",
    "c1cc": "unclosed ring",
    "C(C": "parentheses",
    "xyz": "syntax",
    "C(C)(C)(C)(C)C": "valence",
    "c1cccc1": "kekulize",
    "CC O": "' '",  # RDKit alone reads these three as ethane
    "CC\nO": r"'\n'",
    "CCé": "'é'",
}


def assert_as_pyg(texts):
    molecules = relcore.from_smiles(texts)
    assert len(molecules) == len(texts)
    for data, text in zip(molecules, texts):
        expected = pyg_from_smiles(text)
        assert data.smiles == text
        for key in ("x", "edge_index", "edge_attr"):
            torch.testing.assert_close(data[key], expected[key], msg=f"{key} of {text}")


def test_features_are_pygs():
    assert_as_pyg(UNUSUAL[:3] + USUAL + UNUSUAL[3:])
    for text in ("C", "CC", "[13CH4]"):
        assert_as_pyg([text])


def test_random_texts_are_read_as_pyg_reads_them():
    parts = r"C C C N O c1ccccc1 C1CC1 ( ) = / \ . [C@H] [C@@] [N+] [O-] [H] [2H] [Zn] 2 * [CH]"
    rng = np.random.default_rng(0)
    texts = ["".join(rng.choice(parts.split(), rng.integers(1, 9))) for _ in range(800)]
    assert_as_pyg(texts)


def test_usual_molecules_take_the_bulk_path(monkeypatch):
    """This fails when RDKit changes its binary form. Results are then still right, but slow."""
    monkeypatch.setattr(features, "_one_by_one", None)
    relcore.from_smiles([*USUAL, *UNREADABLE])


@pytest.mark.parametrize("name", ["_VERSION", "_HEADER"])
def test_another_binary_form_is_not_guessed_at(monkeypatch, name):
    monkeypatch.setattr(pickles, name, {"_VERSION": b"other", "_HEADER": 32}[name])
    assert_as_pyg(USUAL)


def test_lists_of_values_are_pygs():
    kinds = {
        "chirality": Chem.ChiralType,
        "hybridization": Chem.HybridizationType,
        "bond_type": Chem.BondType,
        "stereo": Chem.BondStereo,
    }
    ours = {
        name: [str(kinds[name].values[v]) if name in kinds else v for v in values]
        for name, values in (features.ATOM_VALUES | features.BOND_VALUES).items()
    }
    assert list(ours.items()) == list((x_map | e_map).items())


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("[Mn+7]", "formal_charge"),
        ("[Fe-6]", "formal_charge"),
        ("[Pt@SP1](F)(Cl)(Br)I", "hybridization"),
        ("[U]" + "(F)" * 11, "degree"),
    ],
)
def test_a_value_that_pyg_lacks_gets_a_code_of_its_own(text, name):
    with pytest.raises(ValueError, match="not in list"):
        pyg_from_smiles(text)
    assert relcore.from_smiles([text])[0].x[0, list(x_map).index(name)] == len(x_map[name])


def test_unreadable_rows_keep_their_places(capfd):
    texts = ["CCO", *UNREADABLE, None, float("nan"), "c1ccccc1"]
    with pytest.warns(UserWarning, match="11 of 13 SMILES .* row 1: it is empty"):
        molecules = relcore.from_smiles(texts)
    assert list(molecules.unreadable) == list(range(1, 12))
    for reason, word in zip(molecules.unreadable.values(), UNREADABLE.values()):
        assert word in reason
    assert capfd.readouterr().err == ""
    s = relcore.lift(molecules, "ring")
    assert s.ptr.diff().tolist() == [5, *[0] * 11, 13]
    assert s.is_read.tolist() == [True, *[False] * 11, True]
    assert s.smiles[-1] == "c1ccccc1"
    assert list(molecules[[0, 4]].unreadable) == [1]


def test_molecules_index_as_a_list_does():
    texts = ["CCO", "C", "?", "c1ccccc1"]
    molecules = relcore.from_smiles(np.array(texts))
    molecules.y = [0.5, 1.5, 2.5, 3.5]
    assert (molecules[-1].smiles, molecules[torch.tensor(1)].y.tolist()) == (texts[-1], [1.5])
    for index, rows in [
        (slice(None, None, -2), [3, 1]),
        ([0, -1], [0, 3]),
        (torch.tensor([2]), [2]),
        (molecules.graph_data["is_read"], [0, 1, 3]),
        ([], []),
    ]:
        assert isinstance(molecules[index], Molecules)
        assert [data.smiles for data in molecules[index]] == [texts[row] for row in rows]
    with pytest.raises(IndexError):
        molecules[4]
    with pytest.raises(ValueError, match="each of 4 molecules"):
        molecules.y = [1.0]
    (batch,) = DataLoader(molecules, batch_size=4)
    packed = relcore.lift(molecules, "ring")
    for other in (list(molecules), batch, [molecules[:1], molecules[1:]]):
        s = relcore.lift(other, "ring")
        for key in ("x", "edge_attr", "y", "is_read", "ptr"):
            assert torch.equal(getattr(s, key), getattr(packed, key))


def test_what_is_no_list_of_texts():
    assert len(relcore.from_smiles([])) == len(scaffolds([])) == 0
    assert len(relcore.from_smiles("CCO")) == 1
    for wrong in ([Chem.MolFromSmiles("C")], [1], {"smiles": ["C"]}, 3):
        with pytest.raises(TypeError, match="texts must"):
            relcore.from_smiles(wrong)


def test_without_rdkit_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "rdkit.Chem", None)
    with pytest.raises(ImportError, match="extra `chem`"):
        relcore.from_smiles(["C"])


def test_scaffolds_are_moleculenets():
    from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles

    texts = ["Cc1ccccc1", "CCO", "?", "OC1=CC=CC=C1", "[Na+].[Cl-]", "O=C1CCCCC1", "OC1CCCCC1"]
    assert scaffolds(texts).tolist() == [0, 1, -1, 0, 1, 2, 3]
    texts = [*USUAL, *UNUSUAL, "C1CC[C@H]2CCCC[C@H]2C1", "C1CC[C@H]2CCCC[C@@H]2C1", "Cn1cccc1"]
    names = [MurckoScaffoldSmiles(text, includeChirality=False) for text in texts]
    assert scaffolds(texts).tolist() == list(map(list(dict.fromkeys(names)).index, names))


def same(a, b):
    return all(
        torch.equal(u, v)
        for u, v in [
            (a.edge_index, b.edge_index),
            (a.ptr, b.ptr),
            (a.vertex_data["x"], b.vertex_data["x"]),
            (a.edge_data["edge_attr"], b.edge_data["edge_attr"]),
        ]
    )


@pytest.fixture
def two_workers(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    monkeypatch.setattr(jobs, "_WORTH_A_PROCESS", 10)
    monkeypatch.setattr(jobs, "_LARGEST_PART", 100)


def test_workers_give_the_same(request):
    texts = [*USUAL, *UNREADABLE, *UNUSUAL]
    alone, groups = relcore.from_smiles(texts), scaffolds(texts)
    request.getfixturevalue("two_workers")
    assert same(relcore.from_smiles(texts), alone)
    assert torch.equal(scaffolds(texts), groups)


def _die(texts):
    assert multiprocessing.parent_process().pid == int(texts[0])
    os._exit(1)


def test_a_dead_worker_is_an_error(two_workers):
    with pytest.raises(ChildProcessError, match="died"):
        jobs.run_job(_die, [str(os.getpid())] * 20, "", False)


def test_a_script_needs_no_main_guard(tmp_path):
    (tmp_path / "script.py").write_text(
        "import relcore, torch\nprint('start')\ntorch.set_num_threads(2)\n"
        "print(relcore.from_smiles(['C' * 50] * 900).num_vertices)\n"
    )
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True)
    assert done.stdout.split() == [b"start", b"45000"], done.stderr


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("RELCORE_CACHE", str(tmp_path))
    monkeypatch.setattr(jobs, "_WORTH_CACHING", 0)
    return tmp_path / "molecules"


def test_the_cache_answers_only_for_the_same_texts(folder, monkeypatch):
    first = relcore.from_smiles(["CC", "O"])
    assert relcore.from_smiles(["C", "CO"]).ptr.tolist() == [0, 1, 3]
    assert scaffolds(["CC", "O"]).tolist() == [0, 0]
    monkeypatch.setattr(features, "parse", None)
    assert same(relcore.from_smiles(["CC", "O"]), first)
    monkeypatch.setattr("rdkit.__version__", "later")
    with pytest.raises(TypeError, match="not callable"):
        relcore.from_smiles(["CC", "O"])


def test_a_damaged_cache_is_replaced(folder):
    relcore.from_smiles(["N"])
    (other,) = folder.iterdir()
    expected = relcore.from_smiles(USUAL[:20])
    (path,) = set(folder.iterdir()) - {other}
    whole = path.read_bytes()
    flipped = [
        whole[:i] + bytes([whole[i] ^ 0x21]) + whole[i + 1 :] for i in range(0, len(whole), 197)
    ]
    for damaged in (b"", whole[:-40], other.read_bytes(), *flipped):
        path.write_bytes(damaged)
        assert same(relcore.from_smiles(USUAL[:20]), expected)
        assert cache.fetch(path.stem)


def test_the_cache_is_bounded_and_optional(folder, monkeypatch, tmp_path):
    monkeypatch.setattr(cache, "_MOST_BYTES", 1)
    for text in "CNO":
        relcore.from_smiles([text])
    (kept,) = folder.iterdir()
    monkeypatch.chdir(folder)
    for place in ("", str(kept)):  # none, and one that cannot be made
        monkeypatch.setenv("RELCORE_CACHE", place)
        assert relcore.from_smiles(["CC"]).num_vertices == 2
    assert list(folder.iterdir()) == [kept]
