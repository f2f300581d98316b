"""Draws a graph and its lift, with edges coloured by curvature (Figure 3)."""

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
from relcore.report.diagnosis import Diagnosis, curvature_among
from relcore.report.naming import added_pairs, entity_names
from relcore.structure import Structure

_MOST_VERTICES, _MOST_ENTITIES, _MOST_LINES = 70, 500, 4000
# Grey, not white, in the middle, so that flat edges stay visible.
_COLOURS = LinearSegmentedColormap.from_list("curvature", ["#a50f26", "#b8b8b8", "#15508d"])


def _vertices_to_draw(diagnosis: Diagnosis, worst: list[int]) -> list[int]:
    """The worst bottleneck's whole graph if it is small, or else the vertices nearest that edge."""
    graph = diagnosis.graph
    g = int(graph.batch[worst[0]])
    if graph.ptr[g + 1] - graph.ptr[g] <= _MOST_VERTICES:
        return list(range(int(graph.ptr[g]), int(graph.ptr[g + 1])))
    adjacency, found = graph.to_scipy(), dict.fromkeys(worst)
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


def plot_curvature_map(diagnosis: Diagnosis) -> Figure:
    """The graph beside its lift and, if there is one, the rewired lift. A large graph is drawn
    around its worst bottleneck, with the curvatures that those edges have in the whole."""
    graph, kind = diagnosis.graph, diagnosis.kind
    worst = diagnosis.edges[:, diagnosis.worst_edges(diagnosis.before)[:1]].view(-1).tolist() or [0]
    drawn = _vertices_to_draw(diagnosis, worst)
    vertices = torch.tensor(drawn)
    own = curvature_among(collapse(graph), kind, vertices)
    places = torch.full((graph.num_entities, 2), torch.nan).index_copy_(
        0, vertices, torch.from_numpy(_layout(drawn, own.edge_index)).float()
    )

    lifts = [measures for measures in (diagnosis.before, diagnosis.after) if measures is not None]
    figure = Figure((5.6 * (1 + len(lifts)), 5), layout="constrained")
    panels = figure.subplots(1, 1 + len(lifts))
    g = int(graph.batch[worst[0]])
    part = (
        ""
        if len(drawn) == graph.ptr[g + 1] - graph.ptr[g]
        else f": {len(drawn)} vertices around its worst bottleneck"
    )
    panels[0].set_title((f"Graph {g}" if len(graph) > 1 else "The graph") + part)
    _draw(panels[0], graph, places, vertices, own)
    labelled = drawn if len(drawn) <= 30 else worst
    for vertex, name in zip(labelled, entity_names(graph, torch.tensor(labelled))):
        box = {"boxstyle": "round,pad=0.15", "facecolor": "white", "alpha": 0.8, "linewidth": 0}
        text = "".join(c for c in name[:20] if c.isprintable())
        panels[0].annotate(
            text,
            places[vertex].tolist(),
            (4, 5),
            textcoords="offset points",
            fontsize=9,
            bbox=box,
            parse_math=False,
        )

    s = diagnosis.before.structure
    centres = s.pool(places)  # NaN for a cell with a vertex that is not drawn
    entities = (~centres[:, 0].isnan()).nonzero().view(-1)
    entities = entities[s.dim[entities].argsort(stable=True)[:_MOST_ENTITIES]]
    for axes, measures, title in zip(
        panels[1:], lifts, ("Its lift, collapsed", "After rewiring (new pairs in green)")
    ):
        axes.set_title(title)
        new = added_pairs(s, measures.structure)
        edges, values = curvature_among(measures.collapsed, kind, entities)
        is_old = ~torch.isin(edges[0] * s.num_entities + edges[1], new[0] * s.num_entities + new[1])
        _draw(axes, s, centres, entities, (edges[:, is_old], values[is_old]))
        new = new[:, torch.isin(new, entities).all(0)]
        axes.add_collection(
            LineCollection(
                list(centres[new.T].numpy()),
                colors="#1a9850",
                linewidths=1.1,
                linestyles="dashed",
                zorder=2.5,
            )
        )
    return figure
