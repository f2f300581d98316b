"""Charts of a diagnosis, as matplotlib figures."""

import numpy as np
import torch
from matplotlib.figure import Figure
from torch import Tensor

from relcore.curvatures import weighted_curvature
from relcore.relations import Collapsed, collapse
from relcore.report.bottlenecks import curvature_among
from relcore.report.budgets import reach_by_budget
from relcore.report.diagnosis import Diagnosis

KINDS = {"ollivier": "Ollivier", "balanced": "balanced Forman", "af4": "augmented Forman (AF4)"}
_METHOD_COLOURS = "C2", "C1", "C0", "C4", "C3"
_MOST_EDGES = 10_000  # of a histogram
_MOST_GRAPHS, _BETWEENNESS_WORK = 200, 1e8


def _sampled_curvature(collapsed: Collapsed, kind: str, generator: torch.Generator) -> Tensor:
    """On the edges among a random share of the entities, which keeps each with equal chance."""
    size, edges = len(collapsed.adjacency.offsets) - 1, len(collapsed.weight) / 2
    is_kept = torch.rand(size, generator=generator) < (_MOST_EDGES / max(edges, 1)) ** 0.5
    return curvature_among(collapsed, kind, is_kept.nonzero().view(-1)).values


def plot_curvature_distributions(diagnosis: Diagnosis) -> Figure:
    """Each curvature's distribution over the edges of the graph and of its lift (Figure 5)."""
    generator = torch.Generator().manual_seed(diagnosis.seed)
    series = {"graph": collapse(diagnosis.graph)}
    for label, reach in (("lift", diagnosis.before), ("rewired", diagnosis.after)):
        series |= {} if reach is None else {label: diagnosis.bottlenecks(reach).collapsed}
    figure = Figure((12, 3.4), layout="constrained")
    for axes, (kind, name) in zip(figure.subplots(1, len(KINDS)), KINDS.items()):
        values = {
            label: _sampled_curvature(each, kind, generator).numpy()
            for label, each in series.items()
        }
        pooled = np.concatenate([*values.values(), [0.0]])
        if is_long_tailed := bool(np.abs(pooled).max() > 200):
            bins = np.sinh(np.histogram_bin_edges(np.arcsinh(pooled / 10), 40)) * 10
        else:
            bins = np.histogram_bin_edges(pooled, 40)
        for colour, (label, own) in enumerate(values.items()):
            share = np.histogram(own, bins)[0] / max(len(own), 1)
            axes.stairs(share, bins, fill=True, alpha=0.25, color=f"C{colour}")
            axes.stairs(share, bins, color=f"C{colour}", label=label)
        if is_long_tailed:
            axes.set_xscale("symlog", linthresh=10)
        axes.set(xlabel=name, ylabel="share of edges")
    figure.axes[0].legend(frameon=False)
    return figure


def plot_weighted_curvature(diagnosis: Diagnosis) -> Figure:
    """Each graph's betweenness-weighted curvature against its lift's (Figure 4), on a random
    sample of the graphs whose betweenness is affordable."""
    s = diagnosis.before.structure
    offsets = diagnosis.bottlenecks(diagnosis.before).collapsed.adjacency.offsets
    work = s.ptr.diff() * offsets[s.ptr].diff()
    order = torch.randperm(len(s), generator=torch.Generator().manual_seed(diagnosis.seed))
    order = order[work[order] <= _BETWEENNESS_WORK / 10][:_MOST_GRAPHS]
    chosen = order[work[order].cumsum(0) <= _BETWEENNESS_WORK]
    figure = Figure((12, 6.4), layout="constrained")
    figure.suptitle(f"{len(chosen)} of {len(s):,} graphs")
    for column, (kind, name) in zip(figure.subplots(2, len(KINDS)).T, KINDS.items()):
        of_graphs, of_lifts = (
            weighted_curvature(each[chosen], kind) for each in (diagnosis.graph, s)
        )
        for axes, x, y, edges in zip(column, of_graphs, of_lifts, ("all edges", "negative edges")):
            axes.scatter(x.numpy(), y.numpy(), 12, alpha=0.6, linewidths=0)
            varies = len(x) > 2 and x.std() > 1e-9 and y.std() > 1e-9
            fit = f" (r = {torch.corrcoef(torch.stack([x, y]))[0, 1]:.2f})" if varies else ""
            axes.set(xlabel="graph", ylabel="lift")
            axes.set_title(f"{name}, {edges}{fit}", fontsize=10)
    return figure


def plot_influence_by_distance(diagnosis: Diagnosis) -> Figure:
    """Influence between vertices against their distance in the graph, and who is out of reach."""
    figure = Figure((12, 3.6), layout="constrained")
    strength, reach = figure.subplots(1, 2)
    pairs = diagnosis.pairs
    joined = np.flatnonzero((pairs.distance.isfinite() & pairs.is_pair).numpy())
    distance = pairs.distance.view(-1).numpy()[joined].astype(np.int64)
    steps, counts = np.unique(distance, return_counts=True)
    order = joined[
        np.argsort(distance.astype(np.min_scalar_type(distance.max(initial=0))), kind="stable")
    ]
    for colour, label, measures in (
        ("C7", "as it is", diagnosis.before),
        ("C2", "with the remedy", diagnosis.remedy),
        ("C1", "with your rewiring", diagnosis.after),
    ):
        if measures is None or not len(steps):
            continue
        groups = np.split(measures.influence.view(-1).numpy()[order], counts.cumsum()[:-1])
        low, median, high = np.array(
            [np.quantile(g[g > 0], [0.1, 0.5, 0.9]) if g.any() else [np.nan] * 3 for g in groups]
        ).T
        marker = "o" if len(steps) < 40 else None
        strength.plot(steps, median, marker=marker, color=colour, label=label)
        strength.fill_between(steps, low, high, color=colour, alpha=0.2, linewidth=0)
        reach.plot(steps, [100 * np.mean(g > 0) for g in groups], marker=marker, color=colour)
        if not np.isnan(median).all():
            strength.set_yscale("log")
            strength.legend(frameon=False)
    strength.set(xlabel="distance in the graph", ylabel="influence (median, 10% to 90%)")
    reach.set(
        xlabel="distance in the graph",
        ylabel="pairs within reach (%)",
        ylim=(-3, 103),
    )
    for axes in (strength, reach):
        axes.xaxis.get_major_locator().set_params(integer=True)
        axes.grid(alpha=0.3)
    return figure


def plot_reach_by_budget(diagnosis: Diagnosis) -> Figure:
    """The pairs that stay out of reach, and all squashed ones, against each method's budget."""
    found = reach_by_budget(diagnosis)
    figure = Figure((12, 4), layout="constrained")
    labels = f"pairs within reach of {diagnosis.layers} layers (%)", "pairs heard well (%)"
    for column, (axes, label) in enumerate(zip(figure.subplots(1, 2), labels)):
        for number, (method, curve) in enumerate(found.curves.items()):
            values = [100 * (1 - point[column]) for point in curve.values()]
            # Marks of falling size stay visible where the curves lie on each other.
            style = {"marker": "osD^v"[number % 5], "markersize": 9 - 1.3 * number}
            axes.plot([*curve], values, color=_METHOD_COLOURS[number % 5], label=method, **style)
        if found.virtual is not None:
            level = 100 * (1 - found.virtual[column])
            axes.axhline(level, color="black", linestyle=":", label="a virtual node", zorder=1)
        axes.set_xscale("symlog", base=2, linthresh=1, linscale=0.5)
        axes.set_xticks(found.budgets, [f"{budget:,}" for budget in found.budgets])
        axes.set(xlabel="new pairs" + " for each graph" * (len(diagnosis.graph) > 1), ylabel=label)
        axes.set_xlim(-0.3, 1.25 * found.budgets[-1])
        axes.minorticks_off()
        axes.ticklabel_format(axis="y", useOffset=False)
        axes.grid(alpha=0.3)
    handles = figure.axes[0].get_legend_handles_labels()[0]
    figure.legend(handles=handles, loc="outside right center", frameon=False)
    figure.suptitle(found.note, fontsize=10)
    return figure
