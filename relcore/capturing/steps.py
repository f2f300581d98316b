"""A training loop that replays each step where it can, and runs it plainly where it cannot."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from relcore.capturing import graphs
from relcore.capturing.checking import Check
from relcore.capturing.passes import Passes, Result
from relcore.capturing.updates import Update
from relcore.capturing.watching import Watch, are_same
from relcore.engine.entry import is_watched
from relcore.relations.derived import is_derived
from relcore.sampling import Loader
from relcore.sampling.padding import Padding
from relcore.structure.slicing import take_graphs

_TRIES = 3  # batches on which a comparison may fail, as rounding alone can make it
_MOST_ADDED = 1 << 17  # entities of padding; the work on more outlasts any step's dispatch
_SHARED = nn.parallel.DistributedDataParallel, nn.DataParallel, nn.SyncBatchNorm


class _Replay:
    """The step on padded batches of one number of graphs."""

    def __init__(
        self, passes: Passes, optimizer: Optimizer, padding: Padding, places: Tensor
    ) -> None:
        self.padding, self._places, self._parameters = padding, places, passes.parameters
        results: list[Result] = []

        def work() -> None:  # a new structure, so that all that it caches is in the graph
            results[:] = [passes.padded(padding.batch(places))]

        self._replay, self._results = graphs.capture(work, places.device), results
        self._update = Update(optimizer, places.device)

    def __call__(self, places: Tensor) -> Tensor:
        graphs.send(places, self._places)
        self._replay()
        _, loss, gradients = self._results[0]
        if not are_same([p.grad for p in self._parameters], gradients):
            for parameter, gradient in zip(self._parameters, gradients):
                parameter.grad = gradient
        self._update()
        return loss.clone()


class CapturedSteps:
    """Iterating over it trains for one epoch, and yields each step's loss. It stands for

        for batch in loader:
            optimizer.zero_grad()
            loss(model(batch), batch.y).backward()
            optimizer.step()

    and on a GPU it replays that from CUDA graphs, with the same results up to rounding.

    Args:
        model: takes a structure, and gives a row for each graph.
        targets: the names of the data that `loss` gets after the model's output.
        warn: whether to say so when steps on a GPU cannot be captured.

    Attributes:
        replayed, plain: how many steps ran in each way.
        why_plain: what keeps steps from being captured, or None.
    """

    def __init__(
        self,
        model: nn.Module,
        loss: Callable[..., Tensor],
        optimizer: Optimizer,
        loader: Loader,
        *,
        targets: str | Sequence[str] = "y",
        warn: bool = True,
    ) -> None:
        for name, value, kind in (
            ("model", model, nn.Module),
            ("optimizer", optimizer, Optimizer),
            ("loader", loader, Loader),
        ):
            if not isinstance(value, kind):
                package = kind.__module__.partition(".")[0]
                raise TypeError(
                    f"{name} must be a {package} {kind.__name__}, got {type(value).__name__}"
                )
        if not callable(loss):
            raise TypeError(f"loss must be a function, got {type(loss).__name__}")
        self._targets = [targets] if isinstance(targets, str) else list(targets)
        for name in self._targets:
            if getattr(loader.structure, name, None) is None:
                raise ValueError(f"targets names {name!r}, which the loader's structure lacks")
        self._model, self._loss, self._optimizer, self._loader = model, loss, optimizer, loader
        self._warns, self.replayed, self.plain = warn, 0, 0
        self._start()

    def __len__(self) -> int:
        return len(self._loader)

    def __iter__(self) -> Iterator[Tensor]:
        return map(self._step, self._loader.selections())

    def run(self) -> Tensor:
        """Trains for one epoch, and returns its steps' losses."""
        losses = list(self)
        return torch.stack(losses) if losses else torch.zeros(0)

    def _optimised(self) -> list[Tensor]:
        return [p for group in self._optimizer.param_groups for p in group["params"]]

    def _start(self) -> None:
        """Forgets all that was captured, and looks at the model as it is now."""
        self._s, self._in_optimizer = self._loader.structure, self._optimised()
        parameters = [*dict.fromkeys([*self._model.parameters(), *self._in_optimizer])]
        self._passes = Passes(self._model, self._loss, self._targets, parameters)
        self._watch = Watch(self._model, self._loss, parameters, self._s)
        self._replays: dict[int, _Replay] = {}
        self._failures: Counter[int] = Counter()
        self._is_steady = False  # whether a whole step has left the host's state alone
        self.why_plain: str | None = None

    def _step(self, selection: Tensor) -> Tensor:
        count = len(selection)
        is_unchanged = (
            self._s is self._loader.structure
            and are_same(self._optimised(), self._in_optimizer)
            and self._watch.is_unchanged()
        )
        if not is_unchanged:
            self._start()
            self.why_plain = "the model, the loss or the data changed since the step before"
        if self._is_steady and count not in self._replays and self._failures[count] < _TRIES:
            self._prepare(selection)
        self._is_steady = True
        replay = self._replays.get(count)
        if replay is not None and (places := replay.padding.places(selection)) is not None:
            self.replayed += 1
            return replay(places)
        self.plain += 1
        loss = self._passes.plain(take_graphs(self._s, selection)).loss
        self._optimizer.step()
        return loss

    def _prepare(self, selection: Tensor) -> None:
        count, tries = len(selection), _TRIES
        if (reason := self._obstacle()) is None:
            try:
                with graphs.aside(self._s.device):
                    reason, tries = self._capture(selection), 1
            except Exception as error:  # if it is no matter of capturing, the plain step raises it
                reason = f"{type(error).__name__}: {error}".splitlines()[0]
        self.why_plain = reason
        self._failures[count] += tries * (reason is not None)
        if self._failures[count] >= _TRIES and self._warns and graphs.can_capture(self._s.device):
            self._warns = False
            warnings.warn(f"training steps run without CUDA graphs: {reason}", stacklevel=3)

    def _obstacle(self) -> str | None:
        s, modules = self._s, self._watch.modules
        if not graphs.can_capture(s.device):
            return "the structure is not on a GPU"
        if not all(isinstance(s.graph_data.get(name), Tensor) for name in self._targets):
            return "the targets are not tensors with a row for each graph"
        if any(isinstance(module, _SHARED) for module in modules):
            return "the model is shared among devices"
        if any(isinstance(module, torch.jit.ScriptModule) for module in modules):
            return "a part of the model is TorchScript"
        if any(map(is_watched, modules)) or any(
            p._backward_hooks or p._post_accumulate_grad_hooks for p in self._passes.parameters
        ):
            return "the model is compiled, or has hooks that a replay would not call"
        if any(t.device != s.device for t in self._passes.parameters):
            return "a parameter is on another device"
        if torch.is_autocast_enabled(s.device.type):
            return "autocast is on around the whole step; enter it inside the model"
        return None

    def _capture(self, selection: Tensor) -> str | None:
        """Gives the reason if this batch's padded step is not its plain one."""
        plain = take_graphs(self._s, selection)
        check = Check(self._passes, plain, self._watch.buffers)
        asked = plain.complex()._cache if "complex" in plain._cache else ()
        derived = [name for name in asked if isinstance(name, str) and is_derived(name)]
        padding = Padding(self._s, len(selection), self._loader.indices, derived)
        if padding.mean_added > _MOST_ADDED:
            return "the batches differ so much in size that padding would cost more than it saves"
        if (places := padding.places(selection)) is None:
            return None  # the next batch may fit
        places = places.to(self._s.device)
        if (reason := check.difference(padding.batch(places))) is None:
            self._replays[len(selection)] = _Replay(self._passes, self._optimizer, padding, places)
        return reason
