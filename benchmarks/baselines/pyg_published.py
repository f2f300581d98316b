"""The published CIN and CIN++ in plain PyTorch Geometric, with each dimension's cells together."""

import torch
from torch import Tensor, nn
from torch_geometric.utils import scatter

import relcore

DIMS = range(3)
# The dimensions that send over a relation, and those that are shared in it.
ROLES = {"upper": ((0, 1), (1, 2)), "lower": ((1, 2), (0, 1))}


def _stage(a: int, b: int) -> list[nn.Module]:
    return [nn.Linear(a, b), nn.BatchNorm1d(b), nn.ReLU()]


def _for_each_dim(make: object) -> nn.ModuleList:
    return nn.ModuleList(make() for _ in DIMS)


def _by_dim(modules: nn.ModuleList, x: Tensor, sizes: list[int], dims: tuple = DIMS) -> Tensor:
    """The other dimensions' rows are never read."""
    parts = zip(DIMS, modules, x.split(sizes))
    return torch.cat([module(part) if d in dims else part for d, module, part in parts])


class Layer(nn.Module):
    def __init__(self, width: int, relations: list[str]) -> None:
        super().__init__()
        self.relations = relations
        self.sender, self.shared = (
            nn.ModuleDict(
                {
                    name: _for_each_dim(lambda: nn.Linear(width, width, bias))
                    for name in relations[1:]
                }
            )
            for bias in (True, False)
        )
        self.mlps = nn.ModuleList(
            _for_each_dim(lambda: nn.Sequential(*_stage(width, width), *_stage(width, width)))
            for _ in relations
        )
        self.update = _for_each_dim(lambda: nn.Sequential(*_stage(width * len(relations), width)))

    def forward(self, x: Tensor, indices: list[Tensor], sizes: list[int]) -> Tensor:
        outputs = []
        for name, mlps, index in zip(self.relations, self.mlps, indices):
            if name in ROLES:
                sender = _by_dim(self.sender[name], x, sizes, ROLES[name][0])
                shared = _by_dim(self.shared[name], x, sizes, ROLES[name][1])
                messages = (
                    sender.index_select(0, index[1]) + shared.index_select(0, index[2])
                ).relu()
            else:
                messages = x.index_select(0, index[1])
            outputs.append(_by_dim(mlps, x + scatter(messages, index[0], 0, x.size(0)), sizes))
        return _by_dim(self.update, torch.cat(outputs, dim=1), sizes)


class PygPublished(nn.Module):
    def __init__(self, keys: list[str], features: int, classes: int, width: int = 64) -> None:
        super().__init__()
        self.keys, self.encoder = keys, nn.Linear(features, width)
        self.convs = nn.ModuleList(
            Layer(width, [k.removesuffix("_index") for k in keys]) for _ in range(4)
        )
        self.head = nn.ModuleList(
            [*_for_each_dim(lambda: nn.Linear(width, 2 * width)), nn.Linear(2 * width, classes)]
        )

    def forward(
        self, x: Tensor, indices: list[Tensor], batch: Tensor, size: int, dim: Tensor
    ) -> Tensor:
        order, sizes = dim.argsort(stable=True), dim.bincount(minlength=3).tolist()
        place = torch.empty_like(order).scatter_(
            0, order, torch.arange(len(order), device=x.device)
        )
        x, indices = self.encoder(x[order]), [place[index] for index in indices]
        for conv in self.convs:
            x = conv(x, indices, sizes)
        parts = zip(self.head, x.split(sizes), batch[order].split(sizes))
        return self.head[3](
            sum(linear(scatter(h, own, 0, size)).relu() for linear, h, own in parts)
        )

    @torch.no_grad()
    def copy_weights(self, model: relcore.nn.Model) -> None:
        def copy(linears: list[nn.Linear], stacked: nn.Module) -> None:
            for d, linear in enumerate(linears):
                linear.load_state_dict({k: getattr(stacked, k)[d] for k in linear.state_dict()})

        self.encoder.load_state_dict(model.encoder.vertices.state_dict())
        for mine, theirs in zip(self.convs, model.convs):
            for name, messages in theirs.messages.items():
                copy(mine.sender[name], messages.sender)
                copy(mine.shared[name], messages.shared)
            for mlps, mlp in zip(mine.mlps, theirs.mlps):
                copy([each[0] for each in mlps], mlp.first)
                copy([each[3] for each in mlps], mlp.second)
            copy([each[0] for each in mine.update], theirs.update)
        for mine, theirs in zip(self.head.parameters(), model.head.parameters()):
            mine.copy_(theirs)
