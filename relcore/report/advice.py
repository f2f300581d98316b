"""What a diagnosis concludes, in a few sentences and as arguments that a program can follow."""

from dataclasses import dataclass, field
from textwrap import TextWrapper
from typing import TYPE_CHECKING, Any

from relcore.experiments.metrics import METRICS
from relcore.experiments.paired import Comparison
from relcore.experiments.statistics import Estimate, format_score
from relcore.report.naming import added_counts, counted, percent
from relcore.report.pairs import Reach
from relcore.structure.values import CODE

if TYPE_CHECKING:
    from relcore.report.diagnosis import Diagnosis

GIVEN, REMEDY = "given", "remedy"  # the variants that trials compare with the structure as it is
_VERDICTS = {
    "helped": "better beyond the noise (p = {:.2g})",
    "hurt": "worse beyond the noise (p = {:.2g})",
    "noise": "within the noise (p = {:.2g})",
    "ignored": "the same in every epoch, so check that the model reads the new relation",
}


@dataclass(frozen=True)
class Change:
    """What to do. `method` is as `--rewire` takes it: "none" leaves the structure as it is."""

    method: str
    layers: int
    num_edges: int = 0  # the most new pairs in one graph
    added_pairs: int = 0  # in all graphs
    arguments: dict[str, Any] = field(default_factory=dict)  # of `relcore.rewire`
    python: str | None = None


@dataclass(frozen=True, repr=False)
class Advice(Change):
    """`finding` says what is squashed, `reason` what to do and what that achieves, and `evidence`
    what trials showed. `action` is "nothing", "layers", "virtual" or "rewire"."""

    action: str = "nothing"
    finding: str = ""
    reason: str = ""
    evidence: str = ""
    command: str | None = None

    def lines(self) -> list[str]:
        return [line for line in (self.command, self.python) if line]

    def as_text(self, width: int = 100) -> str:
        """Wrapped between words, and never within a command."""
        wrap = TextWrapper(width, break_long_words=False, break_on_hyphens=False).fill
        lines = "\n".join(f"    {line}" for line in self.lines())
        parts = wrap(self.finding), wrap(self.reason), lines, wrap(self.evidence)
        return "\n\n".join(filter(None, parts))

    def __repr__(self) -> str:
        return self.as_text()


def change_to(before: Reach, after: Reach) -> Change:
    """Read from the last step of the structure's recipe."""
    s, changed, layers = before.structure, after.structure, after.layers
    if changed is s:
        return Change(
            "none", layers, python=f"relcore.nn.Model(name, s, out_channels, layers={layers})"
        )
    counts = added_counts(s, changed)
    sizes = layers, int(counts.max()), int(counts.sum())
    step = dict(changed.recipe[-1]) if changed.recipe[:-1] == s.recipe and changed.recipe else {}
    kind, in_code = step.pop("step", None), step.pop(CODE, ())
    if kind not in ("rewire", "prune") or "method" in in_code:
        return Change(GIVEN, *sizes)
    method = step.pop("method", "prune" if step.get("curvature") == "balanced" else "prune-forman")
    arguments = {name: value for name, value in step.items() if (name, value) != ("seed", 0)}
    words = ["s", *[f'"{method}"'] * (kind == "rewire")]
    words += [
        f"{name}={_literal(value)}" for name, value in arguments.items() if name not in in_code
    ]
    words += [f"{name}={name}" for name in in_code]
    return Change(method, *sizes, arguments, f"s = relcore.{kind}({', '.join(words)})")


def _literal(value: Any) -> str:
    return f'"{value}"' if isinstance(value, str) and value.isidentifier() else repr(value)


def _in_words(change: Change, before: Reach) -> str:
    """As the object of a sentence."""
    deeper = counted(change.layers, "layer")
    if change.method == "none":
        return deeper
    if change.method.startswith("prune"):
        return "your pruning"
    graphs = len(before.structure)
    if change.method == "virtual":
        words = "a virtual node" + " in each graph" * (graphs > 1)
    else:
        is_even = change.added_pairs == change.num_edges * graphs
        count = "up to " * (not is_even) + counted(change.num_edges, "pair")
        source = "your rewiring" if change.method == GIVEN else f"the {change.method} method"
        words = f"{count}{' for each graph' * (graphs > 1)} from {source}"
    return words + (f" with {deeper}" if change.layers != before.layers else "")


def _effect(before: Reach, after: Reach) -> str:
    def moved(old: float, new: float) -> str:
        if percent(old) == percent(new):
            return f"stay at {percent(old)}"
        return f"{'fall' if new < old else 'rise'} from {percent(old)} to {percent(new)}"

    squashed = moved(before.squashed(), after.squashed())
    if not before.unreachable() and not after.unreachable():
        return f"the squashed pairs {squashed}"
    lost = moved(before.unreachable(), after.unreachable())
    if all(each.squashed() == each.unreachable() for each in (before, after)):
        return f"the pairs out of reach {lost}"
    return f"the pairs out of reach {lost}, and all squashed pairs {squashed}"


def _finding(diagnosis: "Diagnosis") -> str:
    reach, pairs = diagnosis.before, diagnosis.pairs
    at, linked, lost = f"At {counted(reach.layers, 'layer')}", reach.is_linked, reach.unreachable()
    what = "the chosen pairs" if diagnosis.aims else "vertex pairs"
    what = "the pairs that end at a root" if diagnosis.is_at_root else what
    faint = pairs.fraction((reach.influence > 0) & (reach.influence < pairs.faint))
    if not reach.squashed(linked):
        sentences = [f"{at}, nothing is squashed{' within a component' * bool(lost)}."]
    elif lost:
        more = f", and another {percent(faint)} are barely heard" * (faint >= 1e-3)
        sentences = [f"{at}, {percent(lost)} of {what} are out of reach{more}."]
    else:
        sentences = [f"{at}, all {what} are within reach, and {percent(faint)} are barely heard."]
    if reach.squashed(linked):
        places = reach.farthest_lost(1) if reach.unreachable(linked) else reach.weakest(1)
        (worst,) = diagnosis.listed(reach, places)
        place = f" in graph {worst['graph']}" * (len(reach.structure) > 1)
        apart = f", {counted(worst['distance'], 'step')} apart" if worst["distance"] else ""
        sample = " in the sample" * (pairs.measured < pairs.in_all)
        sentences += [f"The worst{sample} is from {worst['from']} to {worst['to']}{place}{apart}."]
    if (split := reach.disconnected_graphs) and len(reach.structure) == 1:
        sentences += [f"The graph has {reach.num_components:,} components."]
    elif split:
        sentences += [f"{counted(split, 'graph has', 'graphs have')} several components."]
    return " ".join(sentences)


def _trials_in_words(found: Comparison, names: dict[str, str]) -> list[str]:
    def score(estimate: Estimate) -> str:
        return format_score(estimate, found.metric, found.trials) + METRICS[found.metric].unit

    sentences = [
        f"In {found.trials} paired trials of {found.model}, of up to "
        f"{counted(found.epochs, 'epoch')}, the validation {METRICS[found.metric].label} is "
        f"{score(found.baseline)} as it is."
    ]
    for name, variant in found.variants.items():
        verdict = _VERDICTS[variant.verdict].format(variant.difference.p_value)
        sentences.append(f"With {names[name]} it is {score(variant.score)}: {verdict}.")
    return sentences


def _why_leave_it(diagnosis: "Diagnosis") -> str:
    before = diagnosis.before
    if diagnosis.trials:
        return "Leave it alone: no change helped beyond the noise."
    if diagnosis.remedy:
        why = (
            "a graph's readout hears every vertex at any depth"
            if "y" in before.structure.graph_data
            else "most targets depend on what is near"
        )
        return f"Leave it alone unless a test says otherwise: {why}, so rewiring seldom helps."
    if before.unreachable(before.is_linked):
        return "Leave it alone: neither a few pairs, nor layers, nor a virtual node gain anything."
    if before.unreachable():
        return "Leave it alone, unless components must hear each other: then add a virtual node."
    if before.squashed():
        return "Leave it alone: so few faint pairs are no bottleneck."
    return "Leave it alone: every message arrives."


def advise(diagnosis: "Diagnosis") -> Advice:
    before, found, variants = diagnosis.before, diagnosis.trials, diagnosis.variants
    changes = {name: change_to(before, each) for name, each in variants.items()}
    names = {name: _in_words(change, before) for name, change in changes.items()}
    has_targets = before.structure.y is not None
    # Only where the answer is read at given vertices does a lack of reach prove a loss.
    is_proven = REMEDY in variants and (bool(diagnosis.aims) or not has_targets)
    chosen = found.best() if found else REMEDY if is_proven else None
    if chosen is None:
        change, action, reason = Change("none", before.layers), "nothing", _why_leave_it(diagnosis)
    else:
        change = changes[chosen]
        action = {"none": "layers", "virtual": "virtual"}.get(change.method, "rewire")
        verb = "Add" if change.added_pairs else "Use"
        reason = f"{verb} {names[chosen]}: {_effect(before, variants[chosen])}."
        if diagnosis.aims and (weakest := variants[chosen].weakest_against_even()):
            reason += f" The weakest sender then has {weakest:.2g} of an even share."

    how = "pass --trials 5, or trials=5 in Python"
    if found:
        evidence = _trials_in_words(found, names)
    else:
        others = [name for name in variants if name != chosen]
        evidence = [f"With {names[name]}, {_effect(before, variants[name])}." for name in others]
        if diagnosis.num_trials:
            evidence += ["No trials were run, since there is no change to test."]
        elif variants and has_targets:
            evidence += [f"To test on the targets, {how}."]
        elif variants:
            evidence += [f"Whether a model gains depends on its targets. With those, {how}."]
    return Advice(
        **vars(change),
        action=action,
        finding=_finding(diagnosis),
        reason=reason,
        evidence=" ".join(evidence),
    )
