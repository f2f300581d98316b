"""Prepares new graphs by the recipe of a model's data."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from relcore.encoding import encode
from relcore.graphs import EdgeLists
from relcore.lifting import from_edge_types, lift
from relcore.rewiring import prune, rewire
from relcore.structure import Structure
from relcore.structure.values import CODE

Step = dict[str, Any]
Functions = Mapping[str, Callable[..., Any]]

_FUNCTION_IN = {"lift": "kind", "rewire": "method"}  # the argument that may be a user's function
_INSTEAD = "prepare the structure as you did for training, and pass that"


def _lift(given: EdgeLists, *, flows: Sequence[str] = (), **options: Any) -> Structure:
    # A flow that is no feature, such as the target, need not be there.
    present = given.edge_data | given.vertex_data
    return lift(given, flows=[name for name in flows if name in present], **options)


_FIRST_STEPS: dict[str, Callable[..., Structure]] = {
    "lift": _lift,
    "from_edge_types": from_edge_types,
}
_LATER_STEPS: dict[str, Callable[..., Structure]] = {
    "encode": encode,
    "rewire": rewire,
    "prune": prune,
    "with_relations": Structure.with_relations,
}


def own_functions(recipe: Sequence[Step]) -> dict[str, str]:
    """The name of the user's function, for each kind of step that has one."""
    return {
        step["step"]: step[key]
        for step in recipe
        if (key := _FUNCTION_IN.get(step["step"], "")) in step.get(CODE, ())
    }


def _arguments(step: Step, functions: Functions) -> dict[str, Any]:
    name, code = step["step"], step.get(CODE, ())
    arguments = {k: v for k, v in step.items() if k not in ("step", CODE, *code)}
    function = None
    if (key := _FUNCTION_IN.get(name, "")) in code:
        if name not in functions:
            raise ValueError(
                f"the model's data went through your own function {step[key]}; pass it again, as "
                f"in model.predict(graphs, {name}={step[key]})"
            )
        function = arguments[key] = functions[name]
    for option in code:
        if option != key and option not in getattr(function, "keywords", ()):
            remedy = "bind it with functools.partial" if function else _INSTEAD
            raise ValueError(
                f"the step {name} cannot be repeated, as its {option} was no plain data; {remedy}"
            )
    return arguments


def _summary(recipe: Sequence[Step]) -> str:
    def call(step: Step) -> str:
        options = (f"{k}={v!r}" for k, v in step.items() if k not in ("step", CODE))
        return f"{step['step']}({', '.join(options)})"

    return ", then ".join(map(call, recipe)) or "steps that are not known"


def remaining(recipe: Sequence[Step], s: Structure) -> Sequence[Step]:
    if not recipe:
        return ()
    if not s.recipe or _summary(s.recipe) != _summary(recipe[: len(s.recipe)]):
        raise ValueError(
            f"the model's data was made by {_summary(recipe)}, and this structure by "
            f"{_summary(s.recipe)}; pass the plain graphs, or call model(s) to take it as it is"
        )
    return recipe[len(s.recipe) :]


def replay(recipe: Sequence[Step], graphs: EdgeLists | Structure, functions: Functions) -> Any:
    """A structure goes on from where its own recipe ends."""
    is_plain = not isinstance(graphs, Structure)
    steps = remaining(recipe, graphs) if isinstance(graphs, Structure) else recipe
    if is_plain and (not recipe or recipe[0]["step"] not in _FIRST_STEPS):
        raise ValueError(f"the model's data was not lifted from graphs; {_INSTEAD}")
    calls = []
    for step in steps:
        call = (_FIRST_STEPS | _LATER_STEPS).get(step["step"])
        if call is None:
            raise ValueError(f"the step {step['step']} cannot be repeated; {_INSTEAD}")
        calls.append((call, _arguments(step, functions)))
    if len({s["method"] for s in steps if s["step"] == "rewire" and own_functions([s])}) > 1:
        raise ValueError(f"the model's data was rewired by several functions; {_INSTEAD}")
    for call, arguments in calls:
        graphs = call(graphs, **arguments)
    # Under the names that the model knows, whatever the functions are called now.
    return graphs.shallow_copy(recipe=tuple(recipe)) if calls else graphs  # type: ignore[union-attr]
