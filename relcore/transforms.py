"""PyG transforms. Their output is a plain `Data`, which PyG's own `DataLoader` batches."""

from typing import Any

from torch_geometric.transforms import BaseTransform

from relcore.errors import check_choice
from relcore.lifting import LIFTS, check_options, lift
from relcore.rewiring import METHODS, prune, rewire
from relcore.structure import Structure


class _Transform(BaseTransform):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        self.arguments, self.options = arguments, options

    def _structure(self, data: Any) -> Structure:
        raise NotImplementedError

    def __call__(self, data: Any) -> Any:
        return self.forward(data)  # the base class's copy is needless: the input is only read

    def forward(self, data: Any) -> Any:
        out = self._structure(data).to_pyg()
        for key, value in data._store._mapping.items():
            if not hasattr(value, "shape") and key not in out._store:  # such as a name or SMILES
                out[key] = value
        return out

    def __repr__(self) -> str:
        # PyG compares this text to notice that a stored pre_transform has changed.
        shown = [repr(getattr(value, "__qualname__", value)) for value in self.arguments]
        shown += [f"{key}={value!r}" for key, value in self.options.items()]
        return f"{type(self).__name__}({', '.join(shown)})"


class Lift(_Transform):
    """`relcore.lift` on each graph, with the same arguments."""

    def __init__(self, kind: str = "clique", **options: Any) -> None:
        check_choice("kind", kind, LIFTS)
        own = {k: v for k, v in options.items() if k not in ("relations", "features")}
        check_options(f"the {kind} lift", LIFTS[kind], own)
        super().__init__(kind, **options)

    def _structure(self, data: Any) -> Structure:
        return lift(data, *self.arguments, **self.options)


class Rewire(_Transform):
    """`relcore.rewire` on each graph, lifted or plain, with the same arguments."""

    def __init__(
        self, method: Any = "fosr", num_edges: int | str = 40, seed: int = 0, **options: Any
    ) -> None:
        if not callable(method):
            check_choice("method", method, METHODS)
            check_options(f"the method {method!r}", METHODS[method], options)
        super().__init__(method, num_edges, seed, **options)

    def _structure(self, data: Any) -> Structure:
        return rewire(data, *self.arguments, **self.options)


class Prune(_Transform):
    """`relcore.prune` on each graph, lifted or plain, with the same arguments."""

    def __init__(self, num_edges: int = 40, curvature: str = "balanced", **options: Any) -> None:
        super().__init__(num_edges, curvature, **options)

    def _structure(self, data: Any) -> Structure:
        return prune(data, *self.arguments, **self.options)
