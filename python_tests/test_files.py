import random

import networkx as nx
import pyarrow.parquet
import pytest
from samples import write

import relcore
from relcore.data import TextFormat, load_dataset
from relcore.data.description import describe

NUMBERS = [("10", "7"), ("7", "007"), ("007", "10"), ("10", "500")]
NAMES = [("NA", "Smith, J"), ("Smith, J", "é"), ("é", "NA"), ("NA", "New York")]


def edges_in(path, **form):
    s = relcore.lift(load_dataset(path, form=TextFormat(**form)).graphs, "none")
    labels = [str(label) for label in s.labels[0]]
    return {frozenset((labels[u], labels[v])) for u, v in s.relations["upper"].index.T.tolist()}


@pytest.mark.parametrize(
    ("edges", "start", "row", "name"),
    [
        (NUMBERS, "", "{} {}\n", "e.txt"),
        (NUMBERS, "# Nodes: 4 Edges: 4\n# FromNodeId\tToNodeId\n", "{}\t{}\n", "e.txt.gz"),
        (NUMBERS, "% sym unweighted\n\n", "  {}   {}  1.5 \n\n", "out.konect"),
        (NUMBERS, "", "{} {} {{'weight': 1, 'a': 2}}\n", "e.edgelist"),
        (NUMBERS, "", "{} {} 0,5\n", "e.txt"),
        (NUMBERS, "\ufeff", "{},{}\r\n", "e.csv"),
        (NUMBERS, "\ufeffvon;nach;Gewicht\r\n", "{};{};0,5\r\n;;\r\n", "e.csv"),
        (NUMBERS, "sep=;\na;b\n", "{};{}\r", "e.csv"),
        (NUMBERS, "#source,target\n", '"{}", "{}",,\n', "e.csv"),
        (NUMBERS, ",u,v\n", "3,{},{}\n", "e.csv"),
        (NUMBERS, "id,weight,Target,Source\n", "1,2,{},{}\n", "e.csv"),
        (NAMES, "", '"{}","{}"\n', "e.csv"),
        (NAMES, "", '"{}" "{}"\n', "e.txt"),
        (NAMES, "Source\tTarget\tType\n", "{}\t{}\tUndirected\n", "e.tsv"),
        (NAMES, "person;friend;years\n", "{};{};3\n", "e.csv"),
    ],
)
def test_edge_lists_as_people_save_them(edges, start, row, name, tmp_path):
    path = write(tmp_path, start + "".join(row.format(*edge) for edge in edges), name)
    assert edges_in(path) == set(map(frozenset, edges))


@pytest.mark.parametrize(
    ("text", "message", "option", "count"),
    [
        (
            "person,friend\nann,bob\nbob,cy\n",
            "line 1.*--header or --no-header",
            {"header": True},
            2,
        ),
        ("ann,bob\ncy,dee\n", "line 1.*--header or --no-header", {"header": False}, 2),
        ("source,target\nsource,a\n", "line 1.*--header or --no-header", {"header": False}, 2),
        ("a,b\nb,c\n#tag,c\n", "line 3.*--comment", {"comment": ""}, 3),
    ],
)
def test_what_cannot_be_told_names_its_option(text, message, option, count, tmp_path):
    path = write(tmp_path, text)
    with pytest.raises(ValueError, match=message):
        edges_in(path)
    assert len(edges_in(path, **option)) == count


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_other_encodings_are_named_not_guessed(encoding, tmp_path):
    path = write(tmp_path, "é,b\nb,c\n", encoding=encoding)
    with pytest.raises(ValueError, match="--encoding"):
        edges_in(path)
    assert frozenset("éb") in edges_in(path, encoding=encoding)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no edges"),
        ("source,target\n", "no edges"),
        ("1,2\n3\n4,5\n", "line 2"),
        ("1,2\n3,\n4,5\n", "line 2"),
        ("My graph\n1,2\n2,3\n", "line 1"),
        ("Friends,\n1,2\n2,3\n", "line 1.*title"),
        ("1,2.0\n2,3.0\n", "both columns as integers"),
        ("".join(f"{v},{v + 1}\n" for v in range(30)) + "3,NA\n", "except for 'NA'"),
        ("a b\nb New York\nb c\n", "line 2"),
        ('a,b\n"b,c\nc,d\n', "line 2.*quotation"),
        ("source,target\n1,2\nsource,target\n2,3\n", "line 3"),
    ],
)
def test_broken_lists_name_the_line(text, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        edges_in(write(tmp_path, text))


def test_two_encodings_of_one_accent_are_one_vertex(tmp_path):
    assert edges_in(write(tmp_path, "\u00e9,a\ne\u0301,b\na,b\n")) == {
        frozenset(pair) for pair in ("éa", "éb", "ab")
    }


def test_graphml_with_targets(tmp_path):
    graph = nx.Graph(NAMES)
    nx.set_node_attributes(graph, {"NA": "left", "é": "right"}, "club")
    nx.set_node_attributes(graph, 0.5, "y")
    nx.write_graphml(graph, tmp_path / "g.graphml")
    assert edges_in(tmp_path / "g.graphml") == set(map(frozenset, NAMES))
    assert relcore.lift(load_dataset(tmp_path / "g.graphml", targets="club").graphs).y.tolist() == [
        0,
        -1,
        1,
        -1,
    ]
    with pytest.raises(ValueError, match="as GraphML"):
        load_dataset(write(tmp_path, "<graphml>", "bad.graphml"))


def test_graph6_with_targets(tmp_path):
    text = "".join(
        nx.to_graph6_bytes(g, header=False).decode() for g in (nx.path_graph(3), nx.cycle_graph(4))
    )
    path, targets = (
        write(tmp_path, text.replace("\n", "\r\n"), "g.g6"),
        write(tmp_path, "graph,class\n1,a\n0,b\n"),
    )
    s = relcore.lift(load_dataset(path, targets=str(targets)).graphs, "ring")
    assert (s.ptr.tolist(), s.y.tolist()) == ([0, 5, 14], [1, 0])


def test_a_tu_folder_is_read_and_left_alone(tmp_path):
    files = {
        "A": "1, 2\n2, 1\n3, 4\n4, 3\n",
        "graph_indicator": "1\n1\n2\n2\n3\n",
        "graph_labels": "-1\n1\n1\n",
        "node_labels": "0\n1\n0\n0\n1\n",
    }
    for name, text in files.items():
        write(tmp_path, text, f"T_{name}.txt")
    s = relcore.lift(load_dataset(tmp_path).graphs, "clique")
    assert (s.ptr.tolist(), s.y.tolist(), list(s.labels[1])) == ([0, 3, 6, 7], [0, 1, 1], [3, 4])
    assert len(list(tmp_path.iterdir())) == 4


def test_a_failed_download_says_where_the_files_go(tmp_path, monkeypatch):
    def offline(self):
        raise OSError("no network")

    monkeypatch.setattr("torch_geometric.datasets.TUDataset.download", offline)
    with pytest.raises(FileNotFoundError, match=f"MUTAG.zip in {tmp_path}/MUTAG/raw"):
        load_dataset("mutag", tmp_path)
    with pytest.raises(FileNotFoundError, match="Did you mean PROTEINS"):
        load_dataset("PROTEIN", tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("delimiter", " \t,")
@pytest.mark.parametrize("last", ["7", "007", "9" * 30, "-3", "٣"])
def test_whole_numbers_are_still_text(tmp_path, delimiter, last):
    rows = [("12", "0"), ("0", "7"), ("12", last)]
    path = tmp_path / "edges.txt"
    path.write_text("# Nodes: 4\n" + "\n\n".join(map(delimiter.join, rows)), encoding="utf-8")
    graph = load_dataset(path).graphs
    assert graph.labels == [list(dict.fromkeys(["12", "0", "7", last]))]
    assert [tuple(graph.labels[0][v] for v in edge) for edge in graph.edge_index.T] == rows


def sizes(path, **form):
    read = describe(load_dataset(path, form=TextFormat(**form)))
    return read["num_vertices"], read["num_edges"]


GENES = "#Interaction ID\tGene A\tGene B\n901\t11\t12\n902\t12\t13\n903\t13\t11\n904\t13\t14\n"
NEIGHBOURS = "0 1 2 3\n1 2\n2 3\n3 4\n4 0\n"
BANNER = "%%MatrixMarket matrix coordinate"
GRAPHML = '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">{}</graphml>'


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("e.csv", "ann,bob,N/A\nbob,cy,3\ncy,ann,2\n", (3, 3)),
        ("e.txt", "A pp B\nB pp C\nC pd D\n", (4, 3)),
        ("e.tsv", "head\trelation\ttail\nA\tin\tB\nC\tof\tD\n", (4, 2)),
        ("e.csv", "user1,user2,start,end\na,b,1,2\nb,c,3,4\n", (3, 2)),
        ("e.csv", "# weight, source, target\n9,a,b\n8,b,c\n", (3, 2)),
        ("e.csv", '"from","to"\n"1","a","b"\n"2","b","c"\n', (3, 2)),
        ("e.csv", 'C#,a 5" disk\nC#,F#\n', (3, 2)),
        ("e.txt", "1 2 0.5\n2 3\n3 1 1.5\n", (3, 3)),
        ("e.txt", "a b {}\nb c {'weight': 2, 'kind': 'x; y'}\n", (3, 2)),
        ("e.txt", f"{'1' * 20} {'1' * 19}2\n{'1' * 19}2 {'1' * 19}3\n", (3, 2)),
        ("e.csv", ";A;B;C\nA;0;1;0\nB;1;0;0,5\nC;0;0;0\n", (3, 2)),
        ("out.x", "% bip unweighted\n% 4 3 2\n1 1\n1 2\n2 2\n3 1\n", (5, 4)),
        ("out.x", "% asym positive\n1 2 1\t1082040961\n3 4 2\t1082155839\n", (4, 2)),
        ("e.csv", "0,1,2,3\n0,1,0,0\n1,0,1,0\n0,1,0,1\n0,0,1,0\n", (4, 3)),
        ("e.txt", "0\t1\n1 2\n2\t3\n", (4, 3)),
        ("e.txt", "0 1 2\n0 2 1\n0 3 3\n0 4 1\n", (5, 4)),
        ("e.csv", "character1,character2,book\nann,bob,1\nann,cy,1\n", (3, 2)),
        ("e.adjlist", "0 1\n1 2 # a note\n2 0\n", (3, 3)),
        ("e.sif", "A pp B\nB pp C\nC pd D\n", (4, 3)),
        ("e.sif", "A 1\tbinds to\tB\tC\tD\nE\n", (5, 3)),
        ("e.adjlist", "# by networkx\n" + NEIGHBOURS + "5\n", (6, 7)),
        ("e.adjlist", "a 2\nb {}\nc {'weight': 1}\nb 0\nc 0\n", (3, 2)),
        ("e.graph", "% a note\n5 3\n2 3\n1 3\n1 2\n\n\n", (5, 3)),
        ("e.metis", "3 2 011\n7 2 5\n7 1 5 3 6\n7 2 6\n", (3, 2)),
        ("e.mtx", f"{BANNER} pattern symmetric\n% 4 4 2\n2 1\n3 2\n", (4, 2)),
        ("e.mtx", f"{BANNER} integer general\n%4 4 2\n2 1 5\n3 2 5\n", (4, 2)),
        ("e.mtx", f"{BANNER[1:]} pattern symmetric\n3 3 2\n2 1\n3 2", (3, 2)),
        ("e.mtx.xz", f"{BANNER} real general\n2 3 3\n1 1 1\n2 2 1\n2 3 0\n", (5, 2)),
        ("e.txt", f"{BANNER} pattern general\n9 9 1\n1 2\n", (9, 1)),
        (
            "e.net",
            '*Vertices 5\n1 "a b"\n2 "a b"\n*Arcslist\n1 2 3\n*Edges\n% x\n3 4 0.5\n',
            (5, 3),
        ),
        ("e.net", "*Network n\r\n*vertices 3 1\r\n*Matrix\r\n1 1\r\n", (3, 2)),
        (
            "e.gml",
            'Creator "é"\ngraph\n[ node [ id 1 _pos "1,\n2" label "a" ] node [ id 2 label "a" ]\n'
            "edge [ source 1 target 2 ] edge [ source 2 target 1 ] ]",
            (2, 1),
        ),
        (
            "e.graphml",
            GRAPHML.format(
                '<key id="k" for="node" attr.name="n" attr.type="int"/><graph>'
                '<node id="a"><data key="k">NA</data></node>'
                '<node id="g" yfiles.foldertype="folder">'
                '<graph><node id="b"/><node id="c"/><node id="d"/><edge source="b" target="c"/>'
                '</graph></node><edge source="a" target="b"/></graph>'
            ),
            (5, 2),
        ),
        (
            "e.xgmml",
            '<graph xmlns="http://www.cs.rpi.edu/XGMML"><node id="1"/><node id="2"/>'
            '<edge source="1" target="2"/></graph>',
            (2, 1),
        ),
    ],
)
def test_files_as_the_field_writes_them(name, text, expected, tmp_path):
    assert sizes(write(tmp_path, text, name)) == expected


@pytest.mark.parametrize(
    ("text", "message", "options", "expected"),
    [
        (GENES, "--columns", {"columns": ("Gene A", "Gene B")}, (4, 4)),
        (GENES, "--columns", {"columns": ("2", "3")}, (4, 4)),
        (GENES[1:], "--columns", {"columns": ("Gene A", "Gene B")}, (4, 4)),
        ("0,0,1\n1,1,2\n2,2,0\n3,2,3\n", "--columns", {"columns": ("2", "3")}, (4, 4)),
        ("20 1 2\n40 2 3\n40 3 1\n", "--columns", {"columns": ("2", "3")}, (3, 3)),
        ("1 pp 2\n2 pp 3\n3 pd 1\n", "--columns", {"columns": ("1", "3")}, (3, 3)),
        ("Id,Label,class\n1,ann,0\n2,bob,1\n", "--columns", {"columns": ("1", "2")}, (4, 2)),
        (NEIGHBOURS, "--format adjlist", {"format": "adjlist"}, (5, 7)),
        ("a;b\nb;c;d\n", "--format adjlist", {"format": "adjlist"}, (4, 3)),
        ("0 1 3\n1 0 2\n2 1 3\n3 0 2\n", "--format adjlist", {"format": "adjlist"}, (4, 4)),
        ("4 3\n2 3 4\n1\n1\n1\n", "metis", {"format": "metis"}, (4, 3)),
        ("0 1 1\n1 0 0\n1 0 0\n", "matrix", {"format": "matrix"}, (3, 2)),
        ("0,1,0,0\n1,0,1,0\n0,1,0,1\n0,0,1,0\n", "matrix", {"format": "matrix"}, (4, 3)),
        (",E1,E2,E3\nAnn,1,0,1\nBob,0,1,1\nCy,1,1,0\n", "matrix", {"format": "matrix"}, (6, 6)),
        ("userId,movieId\n1,1\n1,2\n2,1\n3,2\n", "bipartite", {"format": "bipartite"}, (5, 4)),
        ("4 3\n0 1\n1 2\n2 3\n", "line 1.*--header", {"header": True}, (4, 3)),
        ("0,1\na,b\nb,c\n", "line 1.*--header", {"header": True}, (3, 2)),
    ],
)
def test_other_tables_are_not_taken_for_edge_lists(text, message, options, expected, tmp_path):
    path = write(tmp_path, text, "e.txt")
    with pytest.raises(ValueError, match=message):
        sizes(path)
    assert sizes(path, **options) == expected


WRITERS = {
    "g.gml": nx.write_gml,
    "g.gexf": nx.write_gexf,
    "g.graphml.bz2": nx.write_graphml,
    "g.net": nx.write_pajek,
    "g.adjlist": nx.write_adjlist,
    "g.edgelist": nx.write_edgelist,
    "g.txt": nx.write_weighted_edgelist,
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("graph", [nx.karate_club_graph(), nx.les_miserables_graph()])
def test_what_networkx_writes(graph, name, tmp_path):
    WRITERS[name](graph, str(tmp_path / name))
    assert edges_in(tmp_path / name) == {frozenset(map(str, edge)) for edge in graph.edges}


def test_parquet(tmp_path):
    table = pyarrow.table({"weight": [0.5, 1], "dst": [2, 3], "src": [1, 2]})
    pyarrow.parquet.write_table(table, tmp_path / "e.parquet")
    assert edges_in(tmp_path / "e.parquet") == {frozenset("12"), frozenset("23")}


def test_sparse6_with_a_bar_among_its_bytes(tmp_path):
    graphs = [nx.gnm_random_graph(200, 300, seed) for seed in range(4)]
    text = b"".join(map(nx.to_sparse6_bytes, graphs)).decode()
    assert "|" in text
    assert sizes(write(tmp_path, text, "g.s6")) == (800, 1200)


@pytest.mark.parametrize("name", ["T", "MUTAG"])
def test_tu_files_keep_their_last_lines(name, tmp_path):
    (raw := tmp_path / name / "raw").mkdir(parents=True)
    files = {"A": "1, 2\n3, 4", "graph_indicator": "1\n1\n2\n2", "graph_labels": "0\n1"}
    for part, text in files.items():
        write(raw, text, f"{name}_{part}.txt")
    dataset = load_dataset(raw.parent if name == "T" else name, tmp_path)
    s = relcore.lift(dataset.graphs, "clique")
    assert (s.ptr.tolist(), s.y.tolist()) == ([0, 3, 6], [0, 1])
    write(raw, "0", f"{name}_graph_labels.txt")
    with pytest.raises(ValueError, match="has 1 lines, and needs 2"):
        load_dataset(raw.parent)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("e.mtx", f"{BANNER} pattern general\n3 3 3\n1 2\n", "as Matrix Market"),
        ("e.graph", "1 2\n2 3\n", "--format edges"),
        ("e.net", "*Vertices 2\n*Edges\n1 3\n", "line 3.*no vertex 3"),
        ("e.net", "*Vertices 99999999999\n", "over the limit"),
        ("e.graphml", GRAPHML.format("<graph><hyperedge/></graph>"), "hyperedges"),
        ("e.tgf", "1 a\n2 b\n#\n1 2\n", "does not read"),
        ("e.txt", "(0, 1)\n(1, 2)\n", "brackets"),
        ("e.tar.gz", "", "unpack"),
        ("e.txt", "0 1 2 3 4 5\n1 2 3 4 5 0\n", "--columns"),
    ],
)
def test_what_is_not_read_is_refused(name, text, message, tmp_path):
    with pytest.raises((ValueError, MemoryError), match=message):
        sizes(write(tmp_path, text, name))


@pytest.mark.parametrize("seed", range(20))
def test_plain_numbers_are_read_as_any_table_is(seed, tmp_path):
    rng = random.Random(seed)
    labels = [*map(str, range(12)), *rng.sample(["07", "4294967297", "1" * 20, "5", "6", "7"], 1)]
    rows = (" \t,"[seed % 3].join(rng.sample(labels, 2)) for _ in range(40))
    path = write(tmp_path, "# a note\n" * (seed % 2) + "\n".join(rows))
    quick, general = (load_dataset(path, form=TextFormat(format=f)).graphs for f in (None, "edges"))
    assert (quick.labels, quick.edge_index.tolist()) == (
        general.labels,
        general.edge_index.tolist(),
    )
