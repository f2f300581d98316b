import csv
import gzip
import json
import subprocess
import sys
from pathlib import Path

import networkx as nx
import pytest
import torch

import relcore
from relcore.cli import main
from relcore.nn import Model, Outputs

TEXTS = ["CCO", "=1+1", "c1ccccc1O", "", "[Na+].[Cl-]", "[Xe]", "C1CC", "C12C3C4C1C5C2C3C45"]
UNREADABLE = [1, 3, 6]
VERSION_1 = Path(__file__).parent / "fixtures" / "model1.relcore"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def molecules(tmp_path):
    pytest.importorskip("rdkit")
    rows = "".join(f"{i},{text}\n" for i, text in enumerate(TEXTS))
    (tmp_path / "new.csv").write_text(f"id,structure\n{rows}")
    with pytest.warns(UserWarning, match="3 of 8"):
        return relcore.from_smiles(TEXTS)


def saved(graphs, outputs, width, **options):
    model = Model("cin", relcore.lift(graphs, "ring"), width, 8, 2, **options)
    model.outputs, model.source = outputs, {"smiles": "structure"}
    model.save("m.relcore")
    return model


def predicted(capsys, *arguments):
    assert main(["predict", "m.relcore", *arguments, "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def rows_of(path):
    with open(path, newline="") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("readout", ["mean", "root"])
def test_unreadable_molecules_keep_their_place(molecules, readout):
    model = saved(molecules, Outputs(), 2, readout=readout)
    out = model.predict(molecules)
    assert out.isnan().any(1).nonzero().view(-1).tolist() == UNREADABLE
    torch.testing.assert_close(out[2:3], model.predict(molecules[2]))
    assert model.predict(molecules[UNREADABLE]).isnan().all()


def test_a_table_gets_a_row_for_each_of_its_own(molecules, capsys):
    model = saved(molecules, Outputs("labels", ("NR-AR", "=p53")), 2)
    report = predicted(capsys, "new.csv", "-o", "out.csv")
    header, *rows = rows_of("out.csv")
    assert header == ["structure", "NR-AR", "'=p53"]
    assert [row[0] for row in rows] == [text.replace("=", "'=") for text in TEXTS]
    assert [each["row"] - 1 for each in report["unreadable"]] == UNREADABLE
    expected = model.predict(molecules).tolist()
    for i, (row, answer) in enumerate(zip(rows, report["predictions"], strict=True)):
        if i in UNREADABLE:
            assert (row[1:], answer) == (["", ""], None)
        else:
            assert [*map(float, row[1:])] == answer == pytest.approx(expected[i])


@pytest.mark.parametrize(
    ("outputs", "width", "header", "columns"),
    [
        (Outputs("numbers", ("logS",), None, (-3.0,), (2.0,)), 1, ["logS"], 0),
        (Outputs("classes", ("toxic",), ("0", "1")), 2, ["toxic"], 1),
        (Outputs("classes", None, ("no", "yes")), 2, ["y", "y=no", "y=yes"], 1),
        (Outputs("classes", ("k",), ("a", "b", "c")), 3, ["k", "k=a", "k=b", "k=c"], slice(3)),
    ],
)
def test_one_target(molecules, capsys, outputs, width, header, columns):
    first = saved(molecules, outputs, width).predict(molecules)[0]
    report = predicted(capsys, "new.csv")
    assert report["predictions"][:2] == [pytest.approx(first[columns].tolist()), None]
    assert main(["predict", "m.relcore", "new.csv"]) == 0
    out, err = capsys.readouterr()
    names, row, *rest = csv.reader(out.splitlines())
    assert (names, len(rest)) == (["structure", *header], len(TEXTS) - 1)
    assert len(header) == 1 or row[1] == outputs.classes[first.argmax()]
    assert "row 7:" in err


def test_other_columns_and_forms(molecules, capsys, tmp_path):
    saved(molecules, Outputs(), 1)
    first = predicted(capsys, "new.csv")["predictions"][0]
    (tmp_path / "other.csv").write_text("a;b\n1;CCO\n")
    (tmp_path / "list.smi").write_text("CCO ethanol\n")
    relcore.lift(molecules, "ring").save("s.relcore")
    for arguments in (["other.csv", "--smiles", "b"], ["list.smi"], ["s.relcore"]):
        report = predicted(capsys, *arguments, "-o", "out.tsv.gz")
        assert report["predictions"][0] == pytest.approx(first, abs=1e-6)
    assert gzip.decompress((tmp_path / "out.tsv.gz").read_bytes()).startswith(b"graph\ty\n0\t")


@pytest.mark.parametrize(
    ("readout", "keys"),
    [
        ("mean", [["graph"], ["0"]]),
        ("node", [["vertex"], ["ann"], ["bob"], ["'@cy"]]),
        ("edge", [["source", "target"], ["ann", "bob"], ["'@cy", "bob"]]),
    ],
)
def test_rows_are_named_as_in_the_file(readout, keys, tmp_path):
    Model("gin", relcore.lift(nx.wheel_graph(5)), 1, 8, readout=readout).save("m.relcore")
    (tmp_path / "edges.csv").write_text("source,target\nann,bob\n@cy,bob\n")
    assert main(["predict", "m.relcore", "edges.csv", "-o", "out.csv"]) == 0
    assert [row[:-1] for row in rows_of("out.csv")] == keys


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("m.relcore new.csv -o new.csv", "is the input too"),
        ("m.relcore new.csv -o ./m.relcore", "is the input too"),
        ("m.relcore new.csv --smiles mol -o out.csv", "'structure'"),
        ("m.relcore new.csv --targets id", "--targets is for training"),
        ("m.relcore new.csv --device gpu", "cpu, cuda or cuda:N"),
        ("m.relcore absent.csv", "no such file"),
        ("m.relcore m.relcore", "a saved model, not a structure"),
        ("m.relcore RingTransfer", "9 columns of categories"),
        ("new.csv m.relcore", "not a saved model"),
    ],
)
def test_mistakes_harm_no_file(arguments, message, molecules, capsys, tmp_path):
    saved(molecules, Outputs(), 1)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert main(["predict", *arguments.split()]) == 1
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_file_of_version_1_predicts_as_it_did(tmp_path):
    """A ring-lifted, encoded and rewired CIN, from `relcore run` on 499 rows of Tox21."""
    pytest.importorskip("rdkit")
    (tmp_path / "new.csv").write_text("smiles\nCCO\nCCc1ccc(N)c(Cl)c1\nC1CC\n[Na+].[Cl-]\n")
    command = [
        sys.executable,
        "-m",
        "relcore",
        "predict",
        VERSION_1,
        tmp_path / "new.csv",
        "--json",
    ]
    done = subprocess.run(command, capture_output=True, check=True)
    report = json.loads(done.stdout)
    expected = [[0.021214, 0.049523], [0.184176, 0.212124], None, [0.049455, 0.112097]]
    assert report["columns"] == ["NR-AhR", "SR-ARE"]
    assert report["predictions"] == [row and pytest.approx(row, abs=1e-5) for row in expected]


def test_a_runs_model_predicts_in_the_targets_units(capsys, tmp_path):
    pytest.importorskip("rdkit")
    chains = {"C" * n + end: 1000.0 + n for n in range(1, 5) for end in ("", "O", "N")}
    parts = ["train", "valid", "test"] * 4
    rows = [f"{text},{y},{part}\n" for (text, y), part in zip(chains.items(), parts)]
    (tmp_path / "t.csv").write_text("".join(["smiles,size,split\n", *rows]))
    options = "--smiles smiles --targets size --task regression --metric mae --hidden 8 --epochs 2"
    assert main(f"run t.csv {options} --trials 1 --save m.relcore --json".split()) == 0
    score = json.loads(capsys.readouterr().out)["test_mean"]
    answers = predicted(capsys, "t.csv")["predictions"]
    errors = [abs(a - y) for a, y, part in zip(answers, chains.values(), parts) if part == "test"]
    assert sum(errors) / 4 == pytest.approx(score, abs=1e-3)
