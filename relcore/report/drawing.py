"""Draws a graph: with its lift, coloured by curvature (Figure 3), and under its new pairs."""

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.markers import MarkerStyle
from torch import Tensor

from relcore.relations import collapse
from relcore.report.advice import REMEDY
from relcore.report.bottlenecks import curvature_among
from relcore.report.diagnosis import Diagnosis
from relcore.report.naming import added_pairs, counted, entity_names
from relcore.structure import Structure

_MOST_VERTICES, _MOST_ENTITIES, _MOST_LINES = 120, 500, 4000
_MOST_LABELS, _NEW = 30, "#009e3c"
# Grey, not white, in the middle, so that flat edges stay visible.
_COLOURS = LinearSegmentedColormap.from_list("curvature", ["#a50f26", "#b8b8b8", "#15508d"])


def _vertices_to_draw(diagnosis: Diagnosis, around: list[int]) -> list[int]:
    """The whole graph of these vertices if it is small, or else the vertices nearest them."""
    graph = diagnosis.graph
    g = int(graph.batch[around[0]])
    if graph.ptr[g + 1] - graph.ptr[g] <= _MOST_VERTICES:
        return list(range(int(graph.ptr[g]), int(graph.ptr[g + 1])))
    adjacency, found = graph.to_scipy(), dict.fromkeys(around)
    queue = [iter(adjacency.indices[slice(*adjacency.indptr[v : v + 2])].tolist()) for v in found]
    # One neighbour of each vertex in turn, so that a hub does not fill the picture alone.
    for neighbours in queue:
        new = next((v for v in neighbours if v not in found), None)
        if new is not None and len(found) < _MOST_VERTICES:
            found[new] = None
            queue += [
                neighbours,
                iter(adjacency.indices[slice(*adjacency.indptr[new : new + 2])].tolist()),
            ]
    return sorted(found)


def _layout(vertices: list[int], edges: Tensor) -> np.ndarray:
    import networkx as nx

    graph = nx.empty_graph(vertices)
    graph.add_edges_from(edges.T.tolist())
    hops = dict(nx.shortest_path_length(graph))
    apart = 1 + max(max(row.values()) for row in hops.values())
    places = nx.kamada_kawai_layout(
        graph, {u: {v: hops[u].get(v, apart) for v in graph} for u in graph}
    )
    points = np.array([places[v] for v in vertices])
    points -= points.mean(0)
    return points @ np.linalg.svd(points)[2].T  # the long way across


def _draw(
    axes: Axes, s: Structure, places: Tensor, entities: Tensor, curvature: tuple[Tensor, Tensor]
) -> None:
    edges, values = curvature
    limit = float(values.abs().max()) if len(values) else 0
    scale = ScalarMappable(Normalize(-(limit or 1), limit or 1), _COLOURS)
    order = values.argsort()[:_MOST_LINES].flip(0)  # the most negative are drawn last, on top
    widths = (1 + 1.5 * (-values[order] / (limit or 1)).clamp(min=0)) * min(
        1.6, 14 / (len(order) + 1) ** 0.5 + 0.15
    )
    axes.add_collection(
        LineCollection(
            list(places[edges[:, order].T].numpy()),
            colors=scale.to_rgba(values[order].numpy()),
            linewidths=widths.numpy(),
        )
    )
    dim = s.dim[entities].clamp(max=2)
    for d, (marker, size) in enumerate((("o", 22), ("s", 5), ("^", 7))):
        x, y = places[entities[dim == d]].T.numpy()
        axes.scatter(
            x,
            y,
            size,
            "black" if d == 0 else "dimgrey",
            marker=MarkerStyle(marker),
            zorder=3,
            linewidths=0,
        )
    axes.set_aspect("equal", adjustable="datalim")
    axes.set_axis_off()
    assert axes.figure is not None
    axes.figure.colorbar(scale, ax=axes, shrink=0.6, location="bottom", aspect=35)


def _label(axes: Axes, graph: Structure, places: Tensor, vertices: list[int]) -> None:
    box = {"boxstyle": "round,pad=0.15", "facecolor": "white", "alpha": 0.8, "linewidth": 0}
    for vertex, name in zip(vertices, entity_names(graph, torch.tensor(vertices).long())):
        text = "".join(c for c in name if c.isprintable())
        axes.annotate(
            text if len(text) <= 24 else text[:23] + "…",
            (float(places[vertex, 0]), float(places[vertex, 1])),
            (4, 5),
            textcoords="offset points",
            fontsize=9,
            bbox=box,
            parse_math=False,
            zorder=6,
        )


def _placed(diagnosis: Diagnosis, around: list[int]) -> tuple[Tensor, Tensor, str]:
    """The vertices to draw, every vertex's place or NaN, and a title."""
    graph, (u, v) = diagnosis.graph, diagnosis.edges
    drawn = _vertices_to_draw(diagnosis, around)
    vertices, g = torch.tensor(drawn), int(graph.batch[around[0]])
    edges = diagnosis.edges[:, torch.isin(u, vertices) & torch.isin(v, vertices)]
    places = torch.full((graph.num_entities, 2), torch.nan)
    places[vertices] = torch.from_numpy(_layout(drawn, edges)).float()
    size = int(graph.ptr[g + 1] - graph.ptr[g])
    part = f", {len(drawn)} of its {size:,} vertices" * (len(drawn) < size)
    return vertices, places, (f"Graph {g}" if len(graph) > 1 else "The graph") + part


def plot_curvature_map(diagnosis: Diagnosis) -> Figure:
    """The graph beside its lift and, if there is one, the rewired lift. A large graph is drawn
    around its worst bottleneck, with the curvatures that those edges have in the whole."""
    graph, kind = diagnosis.graph, diagnosis.kind
    narrow = diagnosis.bottlenecks(diagnosis.before)
    worst = diagnosis.edges[:, narrow.worst(1)].view(-1).tolist() or [0]
    vertices, places, title = _placed(diagnosis, worst)
    lifts = [reach for reach in (diagnosis.before, diagnosis.after) if reach is not None]
    figure = Figure((5.6 * (1 + len(lifts)), 5), layout="constrained")
    panels = figure.subplots(1, 1 + len(lifts))
    panels[0].set_title(title)
    _draw(panels[0], graph, places, vertices, curvature_among(collapse(graph), kind, vertices))
    _label(panels[0], graph, places, vertices.tolist() if len(vertices) <= _MOST_LABELS else worst)
    for axes, reach, title in zip(panels[1:], lifts, ("Its lift, collapsed", "After rewiring")):
        s = reach.structure
        centres = _centres(s, places)
        entities = (~centres[:, 0].isnan()).nonzero().view(-1)
        entities = entities[s.dim[entities].argsort(stable=True)[:_MOST_ENTITIES]]
        axes.set_title(title)
        curvature = curvature_among(diagnosis.bottlenecks(reach).collapsed, kind, entities)
        _draw(axes, s, centres, entities, curvature)
    return figure


def _centres(s: Structure, places: Tensor) -> Tensor:
    """NaN for a cell with a vertex that is not drawn, and for one with no vertices."""
    has_vertices = s.pool(torch.ones(len(places), 1), "sum") > 0
    return s.pool(places).where(has_vertices, torch.nan)


def plot_new_pairs(diagnosis: Diagnosis) -> Figure:
    """The graph in grey under the pairs that the remedy adds, and under those of the given
    rewiring. A pair's end that is an edge or a higher cell stands at its middle."""
    s, graph = diagnosis.before.structure, diagnosis.graph
    changed = {name: r.structure for name, r in diagnosis.variants.items() if r.structure is not s}
    new = {name: added_pairs(s, each) for name, each in changed.items()}
    around = [0]
    for name, pairs in reversed(new.items()):
        if pairs.numel():
            g = int(changed[name].batch[pairs[0]].bincount().argmax())
            own = pairs[:, changed[name].batch[pairs[0]] == g].reshape(-1)
            ends = torch.isin(changed[name].vertex_entities(), own).nonzero().view(-1)
            around = ends[: _MOST_VERTICES // 3].tolist() or [int(graph.ptr[g])]
    vertices, places, where = _placed(diagnosis, around)
    lines = places[diagnosis.edges.T]
    figure = Figure((12, 5.6 if len(new) > 1 else 6.5), layout="constrained")
    for axes, (name, pairs) in zip(
        figure.subplots(1, len(new) or 1, squeeze=False)[0], new.items()
    ):
        each, g = changed[name], int(graph.batch[vertices[0]])
        centres = _centres(each, places)
        if each.num_entities > s.num_entities:  # the virtual entity, above the rest
            centres[each.ptr[g + 1] - 1] = torch.tensor(
                [0, max(1.2 * places[vertices, 1].max(), 0.7)]
            )
        pairs = pairs[:, each.batch[pairs[0]] == g]
        shown = pairs[:, centres[pairs].isfinite().all(2).all(0)][:, :_MOST_LINES]
        axes.add_collection(
            LineCollection(
                list(lines[lines.isfinite().flatten(1).all(1)].numpy()),
                colors="#bdbdbd",
                linewidths=0.9,
            )
        )
        axes.scatter(*places[vertices].T.numpy(), 16, "#555555", linewidths=0, zorder=3)
        width = min(2.6, max(0.6, 10 / (shown.shape[1] + 1) ** 0.5))
        axes.add_collection(
            LineCollection(list(centres[shown.T].numpy()), colors=_NEW, linewidths=width, zorder=4)
        )
        axes.scatter(*centres[shown.unique()].T.numpy(), 42, _NEW, edgecolors="white", zorder=5)
        named = torch.isin(each.vertex_entities(), shown).nonzero().view(-1).tolist()
        _label(axes, graph, places, named if len(named) <= _MOST_LABELS // 2 else [])
        count = f"{shown.shape[1]:,} of " * (shown.shape[1] < pairs.shape[1])
        source = "the remedy" if name == REMEDY else "your rewiring"
        axes.set_title(f"{where}\n{count}{counted(pairs.shape[1], 'pair')} from {source}")
        axes.set_aspect("equal", adjustable="datalim")
        axes.set_axis_off()
    return figure
