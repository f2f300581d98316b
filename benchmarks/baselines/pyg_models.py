"""The eight models of Appendix F.5 in plain PyTorch Geometric, with relcore's arithmetic.

Linear messages are mapped before they are gathered, so both sides do the same matrix products.
"""

import torch
from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.nn import global_mean_pool
from torch_geometric.utils import degree, scatter

import relcore

OWN = {
    "sin": ["boundary", "upper"],
    "cin": ["boundary", "upper"],
    "cin++": ["boundary", "upper", "lower"],
}


def to_data(s: relcore.Structure, name: str) -> Data:
    """One graph, with only the tuples that this model reads."""
    indices = {
        key: s.relations[key].index for key in OWN.get(name.removeprefix("published-"), s.relations)
    }
    if name in ("sgc", "gcn", "gin"):
        indices = {"all": torch.cat([index[:2] for index in indices.values()], dim=1)}
    rows = 3 if "cin" in name else 2
    return Data(
        **({"cell_dim": s.dim} if name.startswith("published") else {}),
        x=s.x,
        y=s.y,
        **{f"{key}_index": index[:rows].clone() for key, index in indices.items()},
    )


def heard(x: Tensor, index: Tensor, reduce: str = "sum") -> Tensor:
    return scatter(x.index_select(0, index[1]), index[0], 0, x.size(0), reduce)


def mlp(a: int, b: int) -> nn.Module:
    return nn.Sequential(
        nn.Linear(a, b), nn.ReLU(), nn.BatchNorm1d(b), nn.Linear(b, b), nn.ReLU(), nn.BatchNorm1d(b)
    )


class Branch(nn.Module):
    def __init__(self, a: int, b: int, message_parts: int) -> None:
        super().__init__()
        self.epsilon, self.mlp = nn.Parameter(torch.zeros(1)), mlp(a, b)
        self.maps = nn.ModuleList(nn.Linear(a, a, bias=j == 1) for j in range(message_parts))

    def forward(self, x: Tensor, index: Tensor) -> Tensor:
        if len(self.maps) == 2:
            messages = self.maps[0](x).index_select(0, index[1]) + self.maps[1](x).index_select(
                0, index[2]
            )
            total = scatter(messages, index[0], 0, x.size(0))
        else:
            total = heard(self.maps[0](x) if self.maps else x, index)
        return self.mlp((1 + self.epsilon) * x + total)


class Layer(nn.Module):
    def __init__(self, name: str, a: int, b: int, relations: list[str]) -> None:
        super().__init__()
        self.name, self.relations = name, relations
        if name in ("gcn", "rgcn", "rgin"):
            self.root = nn.Linear(a, b, bias=name != "rgin")
        if name == "rgcn":
            self.maps = nn.ModuleList(nn.Linear(a, b, bias=False) for _ in relations)
        elif name not in ("sgc", "gcn"):
            parts = [
                1 if name == "gin" else 2 * (name.startswith("cin") and key != "boundary")
                for key in relations
            ]
            self.branches = nn.ModuleList(Branch(a, b, count) for count in parts)
        if name in OWN:
            self.update = mlp(b * len(relations), b)

    def forward(self, x: Tensor, indices: list[Tensor], scale: Tensor | None) -> Tensor:
        if self.name == "sgc":
            return heard(x, indices[0])
        if self.name == "gcn":
            narrows = x.size(1) > self.root.out_features
            x = scale * (nn.functional.linear(x, self.root.weight) if narrows else x)
            x = scale * (heard(x, indices[0]) + x)
            return (x + self.root.bias if narrows else self.root(x)).relu()
        if self.name == "rgcn":
            out = self.root(x)
            for linear, index in zip(self.maps, indices):
                narrows = x.size(1) > linear.out_features
                out = out + (
                    heard(linear(x), index, "mean") if narrows else linear(heard(x, index, "mean"))
                )
            return out.relu()
        outputs = [branch(x, index) for branch, index in zip(self.branches, indices)]
        if self.name in OWN:
            return self.update(torch.cat(outputs, dim=1))
        return sum(outputs, self.root(x)) if self.name == "rgin" else outputs[0]


class PygModel(nn.Module):
    def __init__(
        self, name: str, example: Data, classes: int, hidden: int = 64, layers: int = 4
    ) -> None:
        super().__init__()
        self.name, self.keys = name, [key for key in example.to_dict() if key.endswith("_index")]
        relations, width = [key.removesuffix("_index") for key in self.keys], example.x.size(1)
        self.convs = nn.ModuleList(
            Layer(name, hidden if i else width, hidden, relations) for i in range(layers)
        )
        deep = [nn.Linear(hidden, hidden), nn.ReLU(), nn.Dropout(0.5), nn.Linear(hidden, classes)]
        self.head = nn.Linear(width, classes) if name == "sgc" else nn.Sequential(*deep)

    def forward(self, x: Tensor, indices: list[Tensor], batch: Tensor | None, size: int) -> Tensor:
        """Without `batch`, the first `size` entities are read out one by one."""
        scale = (
            (degree(indices[0][0], x.size(0), x.dtype) + 1).rsqrt()[:, None]
            if self.name == "gcn"
            else None
        )
        for conv in self.convs:
            x = conv(x, indices, scale)
        return self.head(x[:size] if batch is None else global_mean_pool(x, batch, size))

    @torch.no_grad()
    def copy_weights(self, model: relcore.nn.Model) -> None:
        def copy_mlp(mine: nn.Module, theirs: nn.Module) -> None:
            for (linear, _, _), stage in ((mine[:3], theirs.first), (mine[3:], theirs.second)):
                linear.load_state_dict({"weight": stage.weight, "bias": stage.bias})

        def copy_blocks(linears: list[nn.Linear], dense: nn.Module) -> None:
            for linear, block in zip(linears, dense.weight.chunk(len(linears), dim=1)):
                linear.weight.copy_(block)
                if linear.bias is not None:
                    linear.bias.copy_(dense.bias)

        for mine, theirs in zip(self.convs, model.convs):
            if hasattr(mine, "root"):
                copy_blocks(
                    [mine.root, *getattr(mine, "maps", [])],
                    getattr(theirs, "dense", None) or theirs.root,
                )
            if hasattr(mine, "update"):
                copy_mlp(mine.update, theirs.update)
            for branch, other in zip(
                getattr(mine, "branches", []), getattr(theirs, "branches", [])
            ):
                copy_mlp(branch.mlp, other.mlp)
                if branch.maps:
                    copy_blocks(list(branch.maps), other.message)
        for mine, theirs in zip(self.head.parameters(), model.head.parameters()):
            mine.copy_(theirs)
