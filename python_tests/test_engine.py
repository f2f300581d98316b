"""Whatever a layer does, the engine gives what its plain modules give."""

import copy
import cProfile
import os
import random

import networkx as nx
import pytest
import torch
import torch.nn.functional as F
from samples import build_layer, mixed_graphs

import relcore
from relcore import aggregate, nn


@pytest.fixture
def calls(monkeypatch):
    """The native calls of forward passes."""
    seen, run = [], relcore._ops.ops.run_program
    monkeypatch.setattr(
        relcore._ops.ops, "run_program", lambda *given: seen.append(1) or run(*given)
    )
    return seen


def assert_as_plain(layer, s, x, device="cpu"):
    results = []
    plain = copy.deepcopy(layer).double(), x.double(), s
    fused = layer.to(device), x.detach().to(device).requires_grad_(x.requires_grad), s.to(device)
    for each, given, own in (fused, plain):
        out = each(given, own)
        seed = torch.arange(out.numel()).view_as(out).cos().to(out)
        inputs = [t for t in (given, *each.parameters()) if t.requires_grad]
        results.append(
            [out, *torch.autograd.grad(out, inputs, seed, materialize_grads=True), *each.buffers()]
        )
    largest = max(float(each.detach().abs().max()) for each in results[1])
    for found, expected in zip(*results, strict=True):
        atol = 1e-3 * float(expected.detach().abs().max()) + 2e-5 * largest
        torch.testing.assert_close(found.to(expected), expected, rtol=1e-3, atol=atol)


class Random(nn.Layer):
    """A random expression of all that the engine takes."""

    def __init__(self, seed, width):
        super().__init__()
        self.seed, self.scale = seed, torch.nn.Parameter(torch.tensor([0.7]))
        self.maps = torch.nn.ModuleList(
            [
                nn.Linear(2 * width, width),
                nn.Linear(2 * width, width, 3),
                nn.MLP(2 * width, width, 2),
                nn.Dense(2 * width, width, norm_first=True),
            ]
        )

    def forward(self, x, s):
        rng, values = random.Random(self.seed), [x]
        column = torch.linspace(0.5, 1.5, s.num_entities, dtype=self.scale.dtype)[:, None].to(
            s.device
        )
        names = ["boundary", "lower", "hodge_laplacian-1", "signed_boundary", "2-up_adjacency-0"]
        for _ in range(8):
            a, b = rng.choice(values[-3:]), rng.choice(values)
            relation, reduce = s.relation(rng.choice(names)), rng.choice(["sum", "mean"])
            steps = [
                lambda: a + b,
                lambda: a - 0.3 * b,
                lambda: self.scale * a,
                lambda: column * a,
                lambda: F.relu(a),
                lambda: aggregate(relation, a, reduce) / 2,
                lambda: aggregate(relation, a, reduce),
                lambda: aggregate(s.relation("upper"), (b, a, b), reduce),
                lambda: aggregate(s.relation("upper"), (None, a, b), activation="relu"),
                lambda: rng.choice(self.maps)([a, b], s),
                lambda: rng.choice(self.maps[:2])([a, b], s, bias_over=relation),
                lambda: sum(aggregate(s.relation(name), a, "mean") for name in names * 2) / 5,
            ]
            values.append(rng.choice(steps)())
        return values[-1] + values[-2]


def margin(layer, s, x):
    """How near any relu's input is to 0, where rounding would decide the gradient."""
    nearest = [1.0]

    class Watch(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, _, given=(), options=None):
            if function.__name__ == "relu":
                size = given[0].abs()
                nearest.append(float(size.where(size > 1e-12, 1).min()))
            return function(*given, **(options or {}))

    wide = copy.deepcopy(layer).double()
    with torch.no_grad(), Watch():
        wide(x.double(), s)
    return min(nearest)


@pytest.mark.parametrize("seed", range(150))
def test_any_expression_is_one_call(seed, calls, device):
    if device.type == "cuda" and "RELCORE_EMULATOR" in os.environ and seed % 3 == 0 and seed:
        pytest.skip("wide products are slow to emulate")
    s, width = relcore.lift(mixed_graphs(), "ring"), 260 if seed % 3 == 0 else 5
    x = torch.randn(s.num_entities, width)
    layer = Random(seed, width).train(seed % 5 > 0)
    if margin(layer, s, x) < 1e-6:
        x = max(torch.randn(4, *x.shape), key=lambda x: margin(layer, s, x))
    assert_as_plain(layer, s, x.requires_grad_(), device)
    assert len(calls) == 1


@pytest.mark.parametrize(
    "name", [n for n in nn.MODELS if n not in ("attention", "allset", "edhnn")]
)
@pytest.mark.parametrize("width", [4, 300])
def test_built_in_layers_are_one_call(name, width, calls, device):
    s = relcore.lift(mixed_graphs(), "ring")
    x = torch.randn(s.num_entities, width) * (torch.rand(s.num_entities, width) < 0.05 + 4 / width)
    layer = build_layer(name, width, width if name == "unigcnii" else 6, s)
    assert_as_plain(layer, s, x.requires_grad_(name == "sgc"), device)
    assert len(calls) == 1


@pytest.mark.parametrize("name", ["rgin", "published-cin++"])
@pytest.mark.parametrize(("leaves", "width"), [(300, 72), (17_000, 4)])
def test_hubs_many_tiles_and_large_inputs(name, leaves, width, calls, device):
    if leaves > 300 and device.type == "cuda" and "RELCORE_EMULATOR" in os.environ:
        pytest.skip("slow to emulate")
    s = relcore.lift(nx.star_graph(leaves), "clique")
    s = s.with_relations({name: s.relation(name) for name in ("boundary", "coboundary", "upper")})
    x = torch.randn(s.num_entities, width)
    # Large biases keep every relu's input away from 0, where rounding would decide.
    layer = build_layer(name, width, width, s)
    with torch.no_grad():
        for key, parameter in layer.named_parameters():
            if key.endswith("bias"):
                parameter.fill_(8)
    assert_as_plain(layer, s, x.requires_grad_(), device)
    assert len(calls) == 1


def test_a_map_of_many_parts(calls, device):
    class Many(nn.Layer):
        def __init__(self):
            super().__init__()
            self.dense = nn.Dense(3 * 19, 5, 3)

        def forward(self, x, s):
            return self.dense([x * (k - 9.5) for k in range(19)], s)

    s = relcore.lift(mixed_graphs(), "ring")
    assert_as_plain(Many(), s, torch.randn(s.num_entities, 3, requires_grad=True), device)
    assert len(calls) == 1


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("width", [5, 8])
def test_sixteen_bits_are_summed_in_float32(dtype, width, calls, device):
    s = relcore.lift(mixed_graphs(), "ring").to(device)
    layer = build_layer("cin++", width, 6, s).to(device)
    x = torch.randn(s.num_entities, width).to(device, dtype).requires_grad_()
    with torch.autocast(device.type, dtype):
        found = layer(x, s)
    expected = layer(x.float(), s)
    torch.testing.assert_close(found, expected)
    inputs = [x, *layer.parameters()]
    torch.testing.assert_close(
        *[torch.autograd.grad(out.sin().sum(), inputs) for out in (found, expected)]
    )
    assert len(calls) == 2


class Foreign(nn.Layer):
    def __init__(self, how):
        super().__init__()
        self.how, self.mlp = how, nn.MLP(3, 3)

    def forward(self, x, s):
        return self.how(self, self.mlp(x, s), x)


def normed_if_possible(h):
    try:
        return h / h.norm()
    except Exception:
        return h


class Double(torch.autograd.Function):
    forward = staticmethod(lambda ctx, x: x * 2)
    backward = staticmethod(lambda ctx, gradient: gradient * 5)


def keeps(layer, h, x):
    layer.__dict__["kept"] = h
    return h + x


def in_place(layer, h, x):
    alias = h = h * 2
    h += x
    return alias


@pytest.mark.parametrize(
    "how",
    [
        lambda layer, h, x: h * x,
        lambda layer, h, x: torch.cat([h, x], 1),
        lambda layer, h, x: h.tanh() + x,
        lambda layer, h, x: h[:, :2],
        lambda layer, h, x: h.detach() + h,
        lambda layer, h, x: torch.no_grad()(lambda: h * 2)() + h,
        lambda layer, h, x: Double.apply(h),
        lambda layer, h, x: h + 1,
        lambda layer, h, x: normed_if_possible(h),
        lambda layer, h, x: h if isinstance(h, torch.Tensor) else 2 * h,
        lambda layer, h, x: h if torch.is_tensor(h) else 2 * h,
        lambda layer, h, x: h if h.sum() > -1e9 else x,
        keeps,
        in_place,
    ],
)
def test_anything_else_runs_as_written(how):
    s, layer = relcore.lift(mixed_graphs(), "ring"), Foreign(how)
    with torch.no_grad():
        layer.eval()(s.x, s)
    assert isinstance(layer.__dict__.pop("kept", s.x), torch.Tensor)
    assert_as_plain(layer.train(), s, s.x.requires_grad_())
    assert layer.mlp.first.norm.num_batches_tracked == 1


@pytest.mark.parametrize("how", [lambda x: x, torch.tanh, lambda x: 2 * x + x])
def test_a_layer_may_have_no_weights_and_no_relation(how):
    class Bare(nn.Layer):
        def forward(self, x, s):
            return how(x)

    s = relcore.lift(mixed_graphs(), "clique")
    assert_as_plain(Bare(), s, torch.randn(s.num_entities, 4, requires_grad=True))


def test_a_layer_that_asks_for_the_type_gets_a_tensor():
    def scaled(x):
        return 3 * x if type(x) is torch.Tensor else 2 * x

    class Asking(nn.Layer):
        asks = False

        def forward(self, x, s):
            return scaled(x) if self.asks else x + x

    s, layer = relcore.lift(mixed_graphs(), "clique"), Asking()
    x = torch.randn(s.num_entities, 4)
    assert torch.equal(layer(x, s), 2 * x)
    layer.asks = True
    assert torch.equal(layer(x, s), 3 * x)
    with cProfile.Profile():
        fresh = Asking()
        fresh.asks = True
        assert torch.equal(fresh(x, s), 3 * x)


def test_a_change_between_calls_is_seen():
    s, layer = relcore.lift(mixed_graphs(), "khop"), nn.UniGCNIIConv(3)
    before = layer(s.x, s)
    layer.alpha = 0.9
    assert not torch.allclose(layer(s.x, s), before)


def test_weights_changed_before_the_backward_pass_are_noticed():
    s, layer = relcore.lift(mixed_graphs(), "ring"), nn.GINConv(3, 4)
    out = layer(s.x, s).sum()
    with torch.no_grad():
        layer.branches[0].message.weight.add_(1)
    with pytest.raises(RuntimeError, match="inplace"):
        out.backward()
