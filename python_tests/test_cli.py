import csv
import io
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import networkx as nx
import pytest

import relcore
from relcore.cli import main
from relcore.spreadsheet import csv_text

COMMAND = Path(sys.executable).with_name("relcore")


@pytest.fixture
def dumbbell(tmp_path):
    names = ["<script>a", "b$", "c", "007", "7", "NA", "=1+1", "h"]
    path = tmp_path / "dumbbell.csv"
    path.write_text("".join(f"{names[u]},{names[v]}\n" for u, v in nx.barbell_graph(4, 0).edges))
    return path


@pytest.fixture
def call(capsys):
    def call(*arguments):
        assert main([*map(str, arguments), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return call


def test_the_demonstration_needs_rewiring(call):
    report = call("run", "--trials", 1, "--epochs", 8)
    assert report["without_rewiring"]["test_mean"] < 35
    assert report["with_rewiring"]["test_mean"] > 90


def test_the_main_job(call, data_root, device):
    job = [
        "run",
        "MUTAG",
        "--data-dir",
        data_root,
        "--lift",
        "clique",
        "--rewire",
        "fosr",
        "--model",
        "cin++",
        "--trials",
        2,
        "--epochs",
        2,
        "--device",
        device,
    ]
    if device.type == "cuda" and "RELCORE_EMULATOR" in os.environ:  # which is slow at products
        job += ["--layers", 1, "--hidden", 4, "--epochs", 1]
    first, again = call(*job), call(*job)
    assert first["tuples"]["rewired"] == 188 * 80
    assert 0 <= first["test_sem"] < 50
    assert [t["validation_by_epoch"] for t in first["trials"]] == [
        t["validation_by_epoch"] for t in again["trials"]
    ]


@pytest.mark.parametrize("method", [*relcore.rewiring.METHODS, "prune", "prune-forman"])
def test_every_method_is_reachable(method, call):
    report = call(
        "run",
        "RingTransfer",
        "--size",
        6,
        "--rewire",
        method,
        "--num-edges",
        1,
        "--model",
        "sgc",
        "--trials",
        1,
        "--epochs",
        1,
    )
    assert report["tuples"].get("rewired") == (None if "prune" in method else 2000)


def test_run_on_an_edge_list_with_targets(call, tmp_path):
    graph = nx.karate_club_graph()
    nx.write_edgelist(graph, tmp_path / "e.txt")
    (tmp_path / "t.csv").write_text(
        "member,club\n" + "".join(f"{v},{club}\n" for v, club in graph.nodes(data="club"))
    )
    report = call(
        "run", tmp_path / "e.txt", "--targets", tmp_path / "t.csv", "--trials", 1, "--epochs", 2
    )
    assert (report["metric"], report["num_entities"]) == ("accuracy", 34 + 78 + 45)


@pytest.mark.parametrize("lift", ["none", "clique", "ring"])
def test_diagnose_names_the_bridge(lift, call, dumbbell):
    report = call(
        "diagnose", dumbbell, "--lift", lift, "--layers", 2, "--rewire", "fosr", "--num-edges", 3
    )
    assert (report["num_vertices"], report["num_edges"], report["bottlenecks"][0]) == (
        8,
        13,
        ["007", "7"],
    )
    assert report["unreachable_share"] == pytest.approx(18 / 56)
    assert {pair["distance"] for pair in report["unreachable_pairs"]} == {3}
    assert report["after_rewiring"]["spectral_gap"] > report["spectral_gap"] > 0


def test_the_page_is_self_contained_and_labels_stay_text(call, dumbbell, tmp_path):
    call(
        "diagnose",
        dumbbell,
        "--rewire",
        "prune",
        "--num-edges",
        30,
        "--report",
        tmp_path / "r.html",
    )
    page = (tmp_path / "r.html").read_text()
    assert "&lt;script&gt;a" in page
    assert "<script" not in page
    assert re.findall(r'(?:src|href)="(.{5})', page) == ["data:"] * page.count("<img") != []


@pytest.mark.parametrize(
    "graphs",
    [
        [nx.empty_graph(1)],
        [nx.empty_graph(3)],
        [nx.path_graph(2), nx.empty_graph(2), nx.wheel_graph(5)],
        [nx.path_graph(200)],
    ],
)
def test_pages_for_odd_graphs(graphs, call, tmp_path):
    relcore.lift(graphs, "ring").save(tmp_path / "s")
    report = call("diagnose", tmp_path / "s", "--rewire", "afr3", "--report", tmp_path / "r.html")
    assert report["num_edges"] == sum(g.number_of_edges() for g in graphs)
    assert (tmp_path / "r.html").read_text().partition("<details")[2].count("<img") == 3 + (
        len(graphs) > 1
    )


def test_lift_then_rewire_keep_the_labels(call, dumbbell, tmp_path):
    call("lift", dumbbell, "--lift", "ring", "-o", tmp_path / "a.relcore")
    call("rewire", tmp_path / "a.relcore", "--num-edges", 2, "-o", tmp_path / "b.relcore")
    s = relcore.load(tmp_path / "b.relcore")
    assert (s.labels[0][3:6], len(s.relations["rewired"]), s.num_entities) == (
        ["007", "7", "NA"],
        4,
        29,
    )
    assert len(call("rewire", tmp_path / "b.relcore", "--num-edges", 3)["edges"]) == 3
    edges = call("rewire", dumbbell, "--num-edges", 99, "-o", tmp_path / "new.csv")["edges"]
    assert len(edges) == 15
    assert ["007", "=1+1"] in edges
    assert "\n007,'=1+1\n" in (tmp_path / "new.csv").read_text()


def test_methods_without_a_budget(call, tmp_path):
    (path := tmp_path / "path.csv").write_text("source,target\na,b\nb,virtual\nvirtual,d\n")
    report = call("rewire", path, "--method", "virtual", "--num-edges", 3)
    assert report["edges"] == [[name, "virtual_"] for name in ("a", "b", "virtual", "d")]
    assert list(report["not_used"]) == ["num_edges"]
    call("rewire", path, "--method", "laser", "-o", tmp_path / "new.csv")
    assert (tmp_path / "new.csv").read_text().split() == [
        "source,target,distance", "a,virtual,2", "b,d,2", "a,d,3"
    ]  # fmt: skip
    report = call("rewire", path, "--method", "digl", "--digl-k", 2, "--digl-alpha", 1)
    assert (report["edges"][0], report["weights"]) == (["a", "a"], pytest.approx([1] * 4))
    few = "--size", 4, "--model", "sgc", "--trials", 1, "--epochs", 1
    assert call("run", "RingTransfer", "--rewire", "virtual", *few)["tuples"]["virtual"] == 8000


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("diagnose missing.csv --report OUT", "no such file"),
        ("diagnose DATA --lift cell --report OUT", "'clique'"),
        ("diagnose DATA --lift ksets --report OUT", "k-sets"),
        ("diagnose DATA --report nowhere/r.html", "folder does not exist"),
        ("diagnose DATA --top 0 --report OUT", "top"),
        ("lift DATA --lift ring --max-size 2 -o OUT", "max_size"),
        ("lift DATA --relations uper -o OUT", "'upper'"),
        ("rewire DATA --rewire prune -o OUT", "adds no edges"),
        ("rewire DATA --num-edges many -o OUT", "num_edges"),
        ("rewire DATA -o DATA", "is the input"),
        ("run DATA", "--targets"),
        ("run RingTransfer --trials 0", "trials"),
        ("run RingTransfer --device tpu", "'cuda'"),
        ("sweep DATA", "dumbbell.csv"),
    ],
)
def test_a_mistake_ends_in_one_line_and_harms_nothing(
    arguments, message, dumbbell, tmp_path, capsys
):
    output, before = tmp_path / "out", dumbbell.read_text()
    output.write_text("old")
    assert (
        main(
            [
                {"DATA": str(dumbbell), "OUT": str(output)}.get(word, word)
                for word in [*arguments.split(), "--quiet"]
            ]
        )
        == 1
    )
    out, error = capsys.readouterr()
    assert (out, error.count("\n")) == ("", 1)
    assert message in error
    assert (output.read_text(), dumbbell.read_text()) == ("old", before)


def test_help_does_not_import_torch():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", COMMAND, "run", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "--num-edges" in done.stdout
    assert "torch" not in done.stderr


def test_a_model_file_sees_all_of_relcore_under_the_installed_command(tmp_path):
    (tmp_path / "own.py").write_text(
        "import relcore\nfrom relcore import aggregate\n"
        "assert callable(relcore.curvature) and callable(relcore.influence)\n"
        "def layer(a, b): return relcore.nn.GCNConv(a, b)\n"
    )
    options = f"RingTransfer --size 4 --trials 1 --epochs 1 --json --model {tmp_path}/own.py:layer"
    out = subprocess.check_output([sys.executable, COMMAND, "run", *options.split()])
    assert 0 <= json.loads(out)["test_mean"] <= 100


def test_a_saved_structure_is_not_said_to_have_the_default_lift(tmp_path, capsys):
    graphs = [nx.Graph(nx.cycle_graph(4 + i % 2).edges, y=i % 2) for i in range(10)]
    relcore.lift(graphs, "ring").save(tmp_path / "a.relcore")
    assert main(["run", str(tmp_path / "a.relcore"), "--trials", "1", "--epochs", "1"]) == 0
    assert "lift      given: 100 entities" in capsys.readouterr().out


@pytest.mark.parametrize(
    "command",
    ["diagnose", "lift -o OUT", "rewire", "rewire -o OUT", "run --targets TARGETS --epochs 1"],
)
def test_every_command_says_what_it_read(command, tmp_path, capsys):
    (tmp_path / "e.csv").write_text("w,to,from\n" + "".join(f"1,{v},{v + 1}\n" for v in range(9)))
    (tmp_path / "t.csv").write_text("".join(f"{v},{v % 2}\n" for v in range(10)))
    places = {"OUT": str(tmp_path / "out"), "TARGETS": str(tmp_path / "t.csv")}
    words = [places.get(word, word) for word in command.split()]
    assert main([*words, str(tmp_path / "e.csv"), "--quiet", "--max-size", "5"]) == 0
    text = "".join(capsys.readouterr())
    assert "e.csv (edge list, columns from and to): 10 vertices, 9 edges" in text
    assert "not used  --max-size" in text


def test_one_rule_keeps_labels_text():
    cells = ["-A1", "+x", "@ann", "=1", " =1", "\tx", "-3", "+2.5", "a-b", -1]
    (row,) = csv.reader(io.StringIO(csv_text([cells])))
    assert row == [*(f"'{cell}" for cell in cells[:6]), "-3", "+2.5", "a-b", "-1"]
