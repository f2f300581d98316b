import gzip

import networkx as nx
import pytest

import relcore
from relcore.data import TextFormat, load_dataset

NUMBERS = [("10", "7"), ("7", "007"), ("007", "10"), ("10", "500")]
NAMES = [("NA", "Smith, J"), ("Smith, J", "é"), ("é", "NA"), ("NA", "New York")]


def edges_in(path, **form):
    s = relcore.lift(load_dataset(path, form=TextFormat(**form)).graphs, "none")
    labels = [str(label) for label in s.labels[0]]
    return {frozenset((labels[u], labels[v])) for u, v in s.relations["upper"].index.T.tolist()}


def write(tmp_path, text, name="edges.csv", encoding="utf-8"):
    data = text.encode(encoding)
    (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    return tmp_path / name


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
