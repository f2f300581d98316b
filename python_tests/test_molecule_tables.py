import gzip
import math

import pytest
import torch

import relcore
from relcore.data import TextFormat, load_dataset
from relcore.data.description import describe, in_words
from relcore.data.molecules import read_smiles

pytest.importorskip("rdkit")
NAN = math.nan
TEXTS = ["CCO", "", "C#N", "c1cc"]


@pytest.fixture
def write(tmp_path):
    def write(text, name="table.csv"):
        path = tmp_path / name
        path.write_bytes((gzip.compress if name.endswith(".gz") else bytes)(text.encode()))
        return path

    return write


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "smiles,y\nCCO,1.5\n,2\nC#N,\nc1cc,-1\n"),
        ("a.csv.gz", "\ufeffy,SMILES\r\n1.5,CCO \r\n2,\r\n\r\nNA, C#N\r\n-1,c1cc\r\n\r\n"),
        ("a.tsv", "name\tsmiles\ty\n1,2 a\tCCO\t1.5\n#2\t\t2\n5'-b\tC#N\nc; d\tc1cc\t-1"),
        ("excel.csv", "sep=;\nsmiles;y;\nCCO;1,5;\n;2;\nC#N;#N/A;\nc1cc;-1;\n"),
        ("pandas.csv", ',smiles,y,note\n0,CCO,1.5,"a,\n""b"""\n1,,2.0,\n2,C#N,,\n3,c1cc,-1.0,\n'),
        ("r.txt", '"smiles" "y"\n"1" "CCO" 1.5\n"2" "" 2\n"3" "C#N" NA\n"4" "c1cc" -1\n'),
        ("numpy.csv", "# a title\n# smiles,y\nCCO,1.5\n,2\nC#N,nan\nc1cc,-1\n"),
        ("a.csv", "# smiles from a paper\nsmiles,y\nCCO,1.5\n,2\nC#N,\nc1cc,-1\n"),
    ],
)
def test_tables_as_programs_save_them(write, name, text):
    path = write(text, name)
    dataset = load_dataset(path, smiles="smiles", targets="y")
    assert dataset.format == "table of molecules"
    assert dataset.graphs.graph_data["smiles"] == read_smiles(path) == TEXTS
    assert list(dataset.graphs.unreadable) == [1, 3]
    expected = torch.tensor([[1.5], [2], [NAN], [-1]], dtype=torch.float64)
    torch.testing.assert_close(dataset.graphs.y, expected, equal_nan=True)


def test_parquet(tmp_path):
    import pyarrow as pa
    from pyarrow import parquet

    path = tmp_path / "a.parquet"
    parquet.write_table(pa.table({"smiles": ["CCO", None], "y": [True, None]}), path)
    molecules = load_dataset(path, smiles="smiles", targets="y").graphs
    assert molecules.graph_data["smiles"] == ["CCO", ""]
    assert molecules.y.nan_to_num(9).tolist() == [[1], [9]]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", 'smiles\nCCO\n""\nC#N\nc1cc\n'),
        ("a.csv", "smiles\nCCO\n\nC#N\nc1cc\n\n"),
        ("a.csv", "smiles,id\nCCO,1\n,\nC#N,3\nc1cc,4\n"),
        ("a.txt", "CCO\n\nC#N\nc1cc\n"),
        ("a.smi", "# mine\nCCO ethanol, pure\n\nC#N  hydrogen cyanide\nc1cc\n"),
        ("a.smi", "CCO\n\nC#N hydrogen cyanide\nc1cc\tbroken\n"),
        ("a.smi.gz", "SMILES\tName\nCCO\tethyl alcohol\n\nC#N\tb\nc1cc\tc\n"),
    ],
)
def test_every_row_of_a_list_keeps_its_place(write, name, text):
    assert read_smiles(write(text, name), "smiles", TextFormat()) == TEXTS


def test_extensions_and_bad_rows_do_not_move_the_delimiter(write):
    texts = ["C[C@H](N)O |&1:1,r|", "not a molecule"]
    assert read_smiles(write("\n".join(["smiles", *texts]))) == texts
    assert read_smiles(write(f"{texts[0]} name\nC\n", "a.smi")) == [texts[0], "C"]


def test_columns_by_number(write):
    dataset = load_dataset(write("1.5,CCO\n2,CC\n"), smiles="2", targets="1")
    assert dataset.graphs.y.tolist() == [[1.5], [2]]
    path = write("y,mol\n1,CCO\n")
    with pytest.raises(ValueError, match="--header or --no-header"):
        read_smiles(path, "2")
    assert read_smiles(path, "2", TextFormat(header=True)) == ["CCO"]


TABLE = """smiles,a,"b, c",kind,part
CCO,1,0.25,acid,train
?,0,,base,Valid
C1CC1,,3,,test
N,1,4,acid,
"""


def test_targets_and_split_reach_the_structure(write, tmp_path):
    dataset = load_dataset(write(TABLE), smiles="smiles", targets='"b, c", a', split_column="part")
    relcore.lift(dataset.graphs, "ring").save(tmp_path / "s.relcore")
    s = relcore.load(tmp_path / "s.relcore")
    assert tuple(s.shared_data["target_names"]) == ("b, c", "a")
    assert s.y.nan_to_num(9).tolist() == [[0.25, 1], [9, 0], [3, 9], [4, 1]]
    masks = torch.stack([s.train_mask, s.val_mask, s.test_mask])
    assert torch.equal(masks, torch.eye(3, 4, dtype=torch.bool))
    read = describe(dataset)
    assert read["unreadable"] == [{"row": 2, "smiles": "?", "reason": "syntax error"}]
    assert in_words(read).endswith("'b, c', 'a'; 1 row cannot be read: row 2 (syntax error)")


def test_words_are_classes_and_a_split_is_noticed(write):
    molecules = load_dataset(write(TABLE), smiles="smiles", targets="kind").graphs
    assert molecules[1:].class_names == ("acid", "base")
    assert molecules.y.tolist() == [0, 1, -1, 0]
    assert molecules.graph_data["test_mask"].tolist() == [False, False, True, False]
    assert load_dataset(write(TABLE), smiles="smiles", targets="b, c").graphs.y.shape == (4, 1)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (TABLE, {"smiles": None}, "Pass --smiles smiles"),
        (TABLE, {"smiles": None, "targets": "a"}, "Pass --smiles smiles"),
        ("mol,y\nCC(C)O,1\nc1ccccc1,0\n", {"smiles": None}, "Pass --smiles mol"),
        (TABLE, {"smiles": None, "split_column": "part"}, "--smiles"),
        (TABLE, {"smiles": "smile"}, "no single column is 'smile'; there are 'smiles', 'a'"),
        (TABLE, {"smiles": "kind"}, "no row of the column 'kind'"),
        (TABLE, {"targets": "a,d"}, "no single column is 'd'"),
        (TABLE, {"targets": "a,a"}, "twice"),
        (TABLE, {"targets": "a,kind"}, "line 2: the target 'acid' in 'kind' is not a number"),
        (TABLE, {"split_column": "kind"}, "must say train, val or test"),
        (TABLE, {"form": TextFormat(columns=("1", "2"))}, "--columns is not for"),
        ("smiles,y\nC,\n", {"targets": "y"}, "every target in 'y' is empty"),
        ("name,smiles\n2,4-D,C\n", {}, "line 2: expected 2 fields"),
        ('smiles,y\nC,1\n"CC,2\nN,3\n', {}, "line 3: check the quotation marks"),
        ("smiles,y\n", {}, "holds no molecules"),
        ("", {}, "holds no molecules"),
    ],
)
def test_mistakes_are_named(write, text, options, message):
    with pytest.raises(ValueError, match=message):
        load_dataset(write(text), **{"smiles": "smiles"} | options)


def test_molecules_may_still_label_the_vertices_of_an_edge_list(write):
    rows = "CC(C)O,CC(C)N\nCC(C)N,c1ccccc1\n"
    assert load_dataset(write(f"source,target\n{rows}")).graphs.num_vertices == 3
    form = TextFormat(format="edges", header=False)
    assert load_dataset(write(rows), form=form).graphs.num_vertices == 3
