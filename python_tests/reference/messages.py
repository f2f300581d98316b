"""Aggregation, and Appendix F.5's layers. `p` maps parameter names to tensors, and `relations`
maps names to (index, weight)."""

import torch
import torch.nn.functional as F

ACTIVATIONS = {
    None: lambda z: z,
    "relu": F.relu,
    "tanh": torch.tanh,
    "sigmoid": torch.sigmoid,
    "elu": F.elu,
    "silu": F.silu,
    "gelu": F.gelu,
    "leaky_relu": F.leaky_relu,
}


def aggregate(index, weight, xs, reduce="sum", activation=None):
    given = [x for x in xs if x is not None]
    messages = ACTIVATIONS[activation](sum(x[row] for x, row in zip(xs, index) if x is not None))
    if weight is not None:
        messages = messages * weight[:, None]
    fold = {"sum": torch.sum, "mean": torch.mean, "min": torch.amin, "max": torch.amax}[reduce]
    rows = [messages[index[0] == i] for i in range(len(given[0]))]
    return torch.stack([fold(own, 0) if len(own) else own.sum(0) for own in rows])


def scatter(relation, messages, size):
    index, weight = relation
    weighted = messages if weight is None else messages * weight[:, None]
    return messages.new_zeros(size, messages.shape[1]).index_add(0, index[0], weighted)


def heard(relation, h):
    return scatter(relation, h[relation[0][1]], len(h))


class Layers:
    def __init__(self, parameters, relations, dim, training=True):
        self.p, self.relations, self.dim, self.training = parameters, relations, dim, training

    def by_dimension(self, name, f, x, dim):
        """f(rows, parameter lookup), for all rows at once or for each dimension's."""
        if self.p[f"{name}.weight"].ndim == 2:
            return f(x, lambda key: self.p.get(f"{name}.{key}"))
        out = x.new_zeros(len(x), self.p[f"{name}.weight"].shape[1])
        for d in dim.unique().tolist():
            own = {
                k.removeprefix(f"{name}."): v[d]
                for k, v in self.p.items()
                if k in (f"{name}.weight", f"{name}.bias")
            }
            out[dim == d] = f(x[dim == d], own.get)
        return out

    def linear(self, name, x, dim=None):
        dim = self.dim if dim is None else dim
        return self.by_dimension(
            name, lambda rows, p: F.linear(rows, p("weight"), p("bias")), x, dim
        )

    def norm(self, name, x):
        def f(rows, p):
            mean, variance = p("running_mean"), p("running_var")
            if self.training and len(rows) > 1:
                mean, variance = rows.mean(0), rows.var(0, correction=0)
            return (rows - mean) / (variance + 1e-5).sqrt() * p("weight") + p("bias")

        if f"{name}.norm.weight" in self.p:
            return f(x, lambda key: self.p[f"{name}.norm.{key}"])
        out = torch.zeros_like(x)
        for d in self.dim.unique().tolist():
            out[self.dim == d] = f(
                x[self.dim == d], lambda key, d=d: self.p[f"{name}.norm.{d}.{key}"]
            )
        return out

    def mlp(self, name, x):
        for stage in (f"{name}.first", f"{name}.second"):
            x = self.norm(stage, self.linear(stage, x).relu())
        return x

    def branch(self, number, h, messages):
        name = f"branches.{number}"
        return self.mlp(f"{name}.mlp", (1 + self.p[f"{name}.epsilon"]) * h + messages)

    def sgc(self, h):
        return sum(heard(r, h) for r in self.relations.values())

    def gcn(self, h):
        scale = (1 + self.sgc(torch.ones_like(h[:, :1]))).rsqrt()
        return self.linear("dense", scale * (self.sgc(scale * h) + scale * h)).relu()

    def gin(self, h):
        return self.branch(0, h, self.linear("branches.0.message", self.sgc(h)))

    def rgcn(self, h):
        counts = [
            index[0].bincount(minlength=len(h)).clamp(min=1) for index, _ in self.relations.values()
        ]
        means = [heard(r, h) / count[:, None] for r, count in zip(self.relations.values(), counts)]
        return self.linear("dense", torch.cat([h, *means], 1)).relu()

    def rgin(self, h):
        branches = [self.branch(i, h, heard(r, h)) for i, r in enumerate(self.relations.values())]
        return self.linear("root", h) + sum(branches)

    def names(self, own):
        return own + [
            name
            for name in self.relations
            if name not in ("boundary", "coboundary", "lower", "upper")
        ]

    def cellular(self, h, own, with_cell):
        branches = []
        for i, name in enumerate(self.names(own)):
            messages = 0
            if name in self.relations and name in with_cell:
                index = self.relations[name][0]
                cell = h[index[2]] if len(index) > 2 else torch.zeros_like(h[index[1]])
                each = self.linear(
                    f"branches.{i}.message", torch.cat([h[index[1]], cell], 1), self.dim[index[0]]
                )
                messages = scatter(self.relations[name], each, len(h))
            elif name in self.relations:
                messages = heard(self.relations[name], h)
            branches.append(self.branch(i, h, messages))
        return self.mlp("update", torch.cat(branches, 1))

    def published(self, h, own):
        def stage(name, x):
            return self.norm(name, self.linear(name, x)).relu()

        branches = []
        for i, name in enumerate(self.names(own)):
            messages = 0
            if name in self.relations and name in own[1:]:
                index = self.relations[name][0]
                each = self.linear(f"messages.{name}.sender", h[index[1]], self.dim[index[1]])
                if len(index) > 2:
                    each = each + self.linear(
                        f"messages.{name}.shared", h[index[2]], self.dim[index[2]]
                    )
                messages = scatter(self.relations[name], each.relu(), len(h))
            elif name in self.relations:
                messages = heard(self.relations[name], h)
            branches.append(stage(f"mlps.{i}.second", stage(f"mlps.{i}.first", h + messages)))
        return stage("update", torch.cat(branches, 1))

    def __call__(self, name, h):
        cin, plus = ["boundary", "upper"], ["boundary", "upper", "lower"]
        if name.startswith("published"):
            return self.published(h, plus if name.endswith("++") else cin)
        cellular = {"sin": (cin, []), "cin": (cin, cin[1:]), "cin++": (plus, plus[1:])}
        return self.cellular(h, *cellular[name]) if name in cellular else getattr(self, name)(h)
