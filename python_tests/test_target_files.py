import networkx as nx
import pytest
from samples import write

import relcore
from relcore.data import TextFormat, load_dataset


def targets_of(tmp_path, text, **form):
    edges = write(tmp_path, "1 2\n2 3\n3 4\n", "e.txt")
    graphs = load_dataset(edges, targets=str(write(tmp_path, text)), form=TextFormat(**form)).graphs
    y, names = graphs.vertex_data["y"].tolist(), graphs.class_names
    return [None if v != v or (names and v < 0) else names[v] if names else v for v in y]


@pytest.mark.parametrize(
    "text",
    [
        "1,a\n2,b\n4,a\n",
        "4 a\n3 NA\n2 b\n1 a\n",
        "\ufeffvertex;kind\r\n1;a\r\n2; b \r\n3;#N/A\r\n4;a\r\n;\r\n",
        "Id,Label,class\n1,ann,a\n2,bob,b\n3,cy,\n4,dee,a\n",
        "class,node\na,1\nb,2\nNaN,3\na,4\n",
        ",0\n1,a\n2,b\n3,\n4,a\n",
        ",member,club\n0,1,a\n1,2,b\n2,4,a\n",
        '"","id","club"\n"1",4,"a"\n"2",2,"b"\n"3",1,"a"\n"4",3,NA\n',
        "SUID,name,class\n81,1,a\n82,2,b\n83,4,a\n",
        "# vertex\tclass\n1\ta\n2\tb\n3\n4\ta\n",
    ],
)
def test_targets_as_people_save_them(text, tmp_path):
    assert targets_of(tmp_path, text) == ["a", "b", None, "a"]


@pytest.mark.parametrize("text", ["1,5.5\n2,105.5\n4,-2\n", "v;t\n1;5,5\n2;105,5\n3;NA\n4;−2\n"])
def test_fractions_stay_numbers(text, tmp_path):
    assert targets_of(tmp_path, text) == [5.5, 105.5, None, -2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Id,Label,modularity_class\n1,ann,0\n2,bob,1\n", "--target-columns"),
        ("id,x,y\n1,0.5,0.1\n2,0.2,0.3\n", "--target-columns"),
        ("9,a\n1,a\n2,b\n", "line 1.*no vertex '9'"),
        ("1,a\n2,b\n1,b\n", "line 3.*second"),
        ("v,t\n1,5,5\n2,6\n", "line 2"),
        ('1,"1,234"\n2,"5,000"\n', "decimals or thousands"),
        ("id,class,split\n1,a,train\n2,b,holdout\n", "'split' must say.*'holdout'"),
        ("a\nb\na\nb\n", "two columns"),
    ],
)
def test_unclear_targets_are_refused(text, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        targets_of(tmp_path, text)


def test_the_target_column_can_be_named(tmp_path):
    text = "Id,Label,modularity_class\n1,ann,0\n2,bob,1\n"
    assert targets_of(tmp_path, text, target_columns=("modularity_class",)) == [
        "0",
        "1",
        None,
        None,
    ]


@pytest.mark.parametrize("name", ["g.gml", "g.gexf", "g.graphml"])
def test_targets_and_splits_among_the_attributes(name, tmp_path):
    graph = nx.karate_club_graph()
    nx.set_node_attributes(graph, {v: ("train", "valid", "test")[v % 3] for v in graph}, "split")
    getattr(nx, f"write_{name[2:]}")(graph, tmp_path / name)
    s = relcore.lift(load_dataset(tmp_path / name, targets="club").graphs)
    assert [s.class_names[code] for code in s.y] == [club for _, club in graph.nodes(data="club")]
    assert s.test_mask.tolist() == [v % 3 == 2 for v in graph]
    with pytest.raises(ValueError, match=r"attributes: .*'club'"):
        load_dataset(tmp_path / name, targets="clbu")


def test_targets_follow_the_vertices_own_names(tmp_path):
    nodes = "".join(f'node [ id {i} name "{2 - i}" ]\n' for i in range(3))
    graph = write(tmp_path, f"graph [ {nodes} edge [ source 0 target 1 ] ]", "g.gml")
    targets = write(tmp_path, "name,class\n2,a\n1,b\n0,c\n")
    assert load_dataset(graph, targets=str(targets)).graphs.vertex_data["y"].tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    "text",
    [
        "id,class,split\n1,a,train\n2,b,Test\n3,a,\n",
        "id,class,is_train,is_test\n1,a,True,False\n2,b,False,True\n",
        "id,class,train,test\n1,a,1,0\n2,b,0,1\n",
    ],
)
def test_a_split_beside_the_targets(text, tmp_path):
    graphs = load_dataset(
        write(tmp_path, "1 2\n2 3\n", "e"), targets=str(write(tmp_path, text))
    ).graphs
    masks = [graphs.vertex_data[name].tolist() for name in ("train_mask", "test_mask")]
    assert masks == [[True, False, False], [False, True, False]]
