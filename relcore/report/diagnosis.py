"""Whether a structure squashes messages, what to do about it, and what a given rewiring did."""

from dataclasses import asdict
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from relcore.curvatures import CURVATURES
from relcore.errors import check_choice, check_integer
from relcore.experiments.paired import Comparison, check_trials, compare
from relcore.lifting import structure_of
from relcore.relations.listed import of_graph
from relcore.report.advice import GIVEN, REMEDY, Advice, advise, change_to
from relcore.report.bottlenecks import Bottlenecks
from relcore.report.naming import added_pairs, entity_names
from relcore.report.pairs import Pairs, Reach
from relcore.report.remedies import find_remedy
from relcore.report.summary import as_text
from relcore.structure import Structure


class Diagnosis:
    """What `diagnose` found. Its `repr` is its `advice`; details are measured on request."""

    trials: Comparison | None = None
    num_trials = 0

    def __init__(
        self,
        s: Structure,
        rewired: Structure | None,
        layers: int,
        aims: dict[str, Any],
        kind: str,
        top: int,
        seed: int,
    ) -> None:
        self.layers, self.aims, self.kind, self.top, self.seed = layers, aims, kind, top, seed
        self.pairs = pairs = Pairs(s, aims, seed)
        ptr, size = s.vertex_ptr, s.num_vertices
        relations = {"upper": of_graph(pairs.adjacency)}
        self.graph = Structure.blank(ptr, size, ptr, size, relations=relations, labels=s.labels)
        both_ways = pairs.adjacency.entries()
        self.edges = both_ways[:, both_ways[0] < both_ways[1]]
        self.before = Reach(s, layers, pairs)
        self.after = None if rewired is None else Reach(rewired, layers, pairs)
        self.remedy = find_remedy(self.before, self.edges.shape[1], aims, seed)
        named = {REMEDY: self.remedy, GIVEN: self.after}
        self.variants = {name: reach for name, reach in named.items() if reach is not None}
        if len(self.variants) == 2 and _are_one(*self.variants.values()):
            del self.variants[GIVEN]
        self._bottlenecks: dict[int, Bottlenecks] = {}

    @property
    def is_at_root(self) -> bool:
        return isinstance(receivers := self.aims.get("receivers"), str) and receivers == "root"

    @cached_property
    def advice(self) -> Advice:
        return advise(self)

    def bottlenecks(self, reach: Reach) -> Bottlenecks:
        s = reach.structure
        return self._bottlenecks.setdefault(id(s), Bottlenecks(s, self.edges, self.kind))

    def _named(self, ends: Tensor) -> tuple[list[list[str]], list[int]]:
        names = entity_names(self.graph, ends.T.reshape(-1))
        return [names[i : i + 2] for i in range(0, len(names), 2)], self.graph.batch[
            ends[0]
        ].tolist()

    def listed(self, reach: Reach, places: list[tuple[int, int]]) -> list[dict[str, Any]]:
        at = tuple(torch.tensor(places, dtype=torch.int64).view(-1, 2).T)
        names, graphs = self._named(torch.stack([at[0], self.pairs.receiver[at].long()]))
        rows = zip(names, graphs, self.pairs.distance[at].tolist(), reach.influence[at].tolist())
        return [
            {
                "from": sender,
                "to": receiver,
                "graph": graph,
                "distance": int(distance) if distance < torch.inf else None,
                "influence": influence,
            }
            for (sender, receiver), graph, distance, influence in rows
        ]

    def _details(self, reach: Reach, with_slow_gaps: bool) -> dict[str, Any]:
        narrow = self.bottlenecks(reach)
        worst, has_gap = narrow.worst(self.top), with_slow_gaps or narrow.has_quick_gap
        names, graphs = self._named(self.edges[:, worst])
        return {
            "bottlenecks": names,
            "bottleneck_graphs": graphs,
            "bottleneck_curvatures": narrow.curvature[worst].tolist(),
            "spectral_gap": narrow.gap if has_gap else None,
            "largest_component_gap": narrow.largest_component_gap if has_gap else None,
            "unreachable_pairs": self.listed(reach, reach.farthest_lost(self.top)),
            "weakest_pairs": self.listed(reach, reach.weakest(self.top)),
        }

    def overview(self) -> dict[str, Any]:
        """The part of `to_dict` that is measured already: the advice and what it rests on."""
        before, remedy, after = self.before, self.remedy, self.after
        report = {
            "advice": asdict(self.advice),
            "num_graphs": len(self.graph),
            "num_vertices": self.graph.num_entities,
            "num_edges": self.edges.shape[1],
            "num_entities": before.structure.num_entities,
            "layers": self.layers,
            "curvature": self.kind,
            "pairs_measured": self.pairs.measured,
            "pairs_in_all": self.pairs.in_all,
            **before.to_dict(),
            "remedy": remedy and asdict(change_to(before, remedy)) | remedy.to_dict(),
            "trials": self.trials and self.trials.to_dict(),
        }
        if after is not None:
            added = added_pairs(before.structure, after.structure).shape[1]
            report["after_rewiring"] = {"added_pairs": added, **after.to_dict()}
        return report

    def to_dict(self, details: bool = False) -> dict[str, Any]:
        """All as plain data. A graph of over 20,000 entities gets its spectral gap only with
        `details`, and otherwise None."""
        report = self.overview() | self._details(self.before, details)
        if self.after is not None:
            former = self.bottlenecks(self.before).worst(self.top)
            now = self.bottlenecks(self.after).curvature[former].tolist()
            report["after_rewiring"] |= self._details(self.after, details) | {
                "former_bottleneck_curvatures": [None if value != value else value for value in now]
            }
        return report

    def details(self) -> str:
        """The tables that `relcore diagnose --details` prints."""
        return as_text(self.to_dict(details=True))

    def __repr__(self) -> str:
        return repr(self.advice)


def _are_one(remedy: Reach, given: Reach) -> bool:
    """Whether the user has applied the remedy already, so that trials need not run twice."""
    first, second = remedy.structure, given.structure
    return (
        remedy.layers == given.layers
        and first.recipe[-1:] == second.recipe[-1:]
        and first.num_entities == second.num_entities
        and remedy.influence.equal(given.influence)
    )


def _aims(s: Structure, receivers: Any, senders: Any) -> dict[str, Any]:
    if receivers is None and "root" in s.graph_data and s.num_vertices > len(s):
        receivers = "root"
    named = {"receivers": receivers, "senders": senders}
    return {
        end: value
        for end, value in named.items()
        if value is not None and not (isinstance(value, str) and value == "all")
    }


def diagnose(
    s: Any,
    rewired: Structure | None = None,
    *,
    layers: int = 4,
    receivers: Any = None,
    senders: Any = None,
    trials: int = 0,
    curvature: str = "ollivier",
    top: int = 10,
    seed: int = 0,
    **training: Any,
) -> Diagnosis:
    """Tells whether `layers` layers squash anything, and what to do about it.

    Args:
        s: a structure. Plain graphs are lifted with "none".
        rewired: the same structure after a rewiring or pruning of your own, to be judged too.
        receivers, senders: the vertices that matter, as `relcore.rewire` takes them, or "all".
            By default the receivers are the graphs' roots, if they have any.
        trials: so many paired trials on the validation data decide the advice.
        curvature: ranks the graph's edges as bottlenecks, in the collapsed structure.
        top: how many edges and pairs the details list.
        training: for the trials, as `relcore.experiments.run` takes them: `model`, `epochs`, ...

    Example:
        >>> advice = relcore.report.diagnose(nx.barbell_graph(10, 5), layers=4).advice
        >>> advice.method, advice.num_edges
        ('influence', 1)
    """
    check_choice("curvature", curvature, CURVATURES)
    layers, top = check_integer("layers", layers, 1), check_integer("top", top, 1)
    s = structure_of(s).to("cpu")
    if not s.num_vertices:
        raise ValueError("the data has no vertices to diagnose")
    if rewired is not None:
        rewired = structure_of(rewired).to("cpu")
        grown = rewired.ptr.diff() - s.ptr.diff() if len(rewired) == len(s) else s.ptr - 1
        if grown.unique().tolist() not in ([0], [1]) or not rewired.vertex_ptr.equal(s.vertex_ptr):
            raise ValueError("rewired must have the same entities as s, and at most a virtual one")
    if trials := check_integer("trials", trials):
        check_trials(s, trials, training)
    elif training:
        raise TypeError(f"{', '.join(training)}: diagnose takes such options only with trials")
    diagnosis = Diagnosis(s, rewired, layers, _aims(s, receivers, senders), curvature, top, seed)
    diagnosis.num_trials = trials
    if trials and diagnosis.variants:
        variants = {name: (r.structure, r.layers) for name, r in diagnosis.variants.items()}
        diagnosis.trials = compare(s, variants, trials, layers=layers, seed=seed, **training)
    return diagnosis
