"""The raw ops: their registration, their gradients, and their safety on any tensors."""

import contextlib
import copy
import gc
import os
import random
from pathlib import Path

import pytest
import torch
from op_samples import op_samples, ops
from torch.utils._pytree import tree_flatten, tree_leaves, tree_map_only, tree_unflatten

import relcore

NAMES = list(op_samples())
DIFFERENTIABLE = ["linear_sum", "shared_sum", "tuple_reduce"]


def tracked(arguments):
    return tree_map_only(
        torch.Tensor, lambda t: t.clone().requires_grad_(t.is_floating_point()), list(arguments)
    )


def test_every_op_has_a_sample_and_is_documented():
    registered = {
        name.split("::")[1]
        for name in torch._C._dispatch_get_all_op_names()
        if name.startswith("relcore::")
    }
    manual = "".join(page.read_text() for page in Path(__file__).parents[1].glob("docs/*ops.md"))
    assert registered == set(NAMES)
    assert [name for name in NAMES if f"`{name}(" not in manual] == []


@pytest.mark.parametrize("name", NAMES)
def test_opcheck(name, device):
    arguments = op_samples(device).get(name) or pytest.skip("this op takes CPU tensors only")
    checks = ["test_schema", "test_autograd_registration", "test_faketensor"]
    if name in DIFFERENTIABLE:
        arguments, checks = tracked(arguments), [*checks, "test_aot_dispatch_dynamic"]
    assert set(
        torch.library.opcheck(getattr(ops, name), tuple(arguments), test_utils=checks).values()
    ) == {"SUCCESS"}


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_gradcheck(name, device):
    leaves, layout = tree_flatten(tracked(op_samples(device)[name]))

    def function(*leaves):
        return getattr(ops, name)(*tree_unflatten(leaves, layout))

    assert torch.autograd.gradcheck(function, leaves)


@pytest.mark.parametrize(
    "name",
    [
        "sparse_sum",
        "power_rows",
        "extended_forman",
        "shared_sum_backward",
        "attention",
        "scatter_rows",
    ],
)
def test_ops_without_a_derivative_say_so(name):
    with pytest.raises(NotImplementedError, match="no derivative"):
        getattr(ops, name)(*tracked(op_samples()[name]))


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_forward_mode_is_never_silently_zero(name):
    with torch.autograd.forward_ad.dual_level(), pytest.raises(NotImplementedError):
        getattr(ops, name)(
            *tree_map_only(
                torch.Tensor,
                lambda t: torch.autograd.forward_ad.make_dual(t, t) if t.is_floating_point() else t,
                op_samples()[name],
            )
        )


@pytest.mark.parametrize("device", ["cuda"], indirect=True)
@pytest.mark.parametrize("name", NAMES)
def test_devices_agree(name, device):
    arguments = op_samples()[name]
    if name not in op_samples(device):
        pytest.skip("this op takes CPU tensors only")
    moved = tree_map_only(torch.Tensor, lambda t: t.to(device, copy=True), list(arguments))
    if name == "slice_graphs":
        moved[3:] = arguments[3:]
    found = getattr(ops, name)(*moved)
    assert tree_leaves(found)[0].device.type == device.type
    expected = getattr(ops, name)(*arguments)
    if name == "run_program":  # its workspace has padding that nothing writes or reads
        found, expected = found[0], expected[0]
    torch.testing.assert_close(found, expected, check_device=False)


def damaged(value, rng):
    if isinstance(value, list):
        return rng.choice([value[:-1], value * 2, value[::-1]])
    if isinstance(value, bool) or value is None:
        return value
    if isinstance(value, int):
        return rng.choice([-1, 0, 1, 2, 3, 7, value + 1, 2**31, 2**62, -(2**63)])
    if isinstance(value, float):
        return rng.choice([-1.0, 0.0, 1e308, float("inf"), float("nan")])
    if value.numel() and rng.random() < 0.7:
        flat = value.clone().view(-1)
        extremes = (
            [0, -1, 1e308, 1e-320, float("inf"), float("nan")]
            if value.is_floating_point()
            else [-1, 0, 1, 5, 12, 2**31 - 1, -(2**31), 2**62]
        )
        i, j = (rng.randrange(len(flat)) for _ in range(2))
        flat[i] = (
            flat[j].clone()
            if rng.random() < 0.5
            else torch.tensor(rng.choice(extremes), dtype=torch.float64).to(flat.dtype)
        )
        return flat.view(value.shape)
    changes = [
        lambda t: t[:-1],
        lambda t: t[1:],
        lambda t: t[:0],
        lambda t: t[None],
        lambda t: t.sum(),
        lambda t: t.flip(0),
        lambda t: t[..., :0],
        lambda t: torch.cat([t, t]),
        lambda t: t[:1].expand(t.shape),
        torch.zeros_like,
        lambda t: t.to_sparse(),
        lambda t: t.to("meta"),
        lambda t: t.to(
            rng.choice(
                [
                    torch.int32,
                    torch.int64,
                    torch.float16,
                    torch.float32,
                    torch.bool,
                    torch.complex64,
                ]
            )
        ),
    ]
    return rng.choice(changes)(value)


@pytest.mark.parametrize("name", NAMES)
def test_damaged_arguments_raise_and_never_crash(name, monkeypatch):
    monkeypatch.setenv("RELCORE_MEMORY_LIMIT", "0.05")
    rng, sample, refused = random.Random(name), list(op_samples()[name]), 0
    for _ in range(int(os.environ.get("RELCORE_FUZZ_ROUNDS", 300))):
        arguments = [list(each) if isinstance(each, list) else each for each in sample]
        for _ in range(rng.choice([1, 1, 2])):
            holder = arguments
            place = rng.randrange(len(holder))
            if isinstance(holder[place], list) and holder[place] and rng.random() < 0.85:
                holder, place = holder[place], rng.randrange(len(holder[place]))
            with contextlib.suppress(RuntimeError, IndexError):  # one change may rule out the next
                holder[place] = damaged(holder[place], rng)
        try:
            getattr(ops, name)(*arguments)
        except (ValueError, IndexError, MemoryError, RuntimeError, TypeError, AttributeError):
            refused += 1
    assert refused > 0


def test_bad_indices_get_pythons_own_errors():
    edges, ptr = torch.tensor([[0], [5]]), torch.tensor([0, 3])
    with pytest.raises(IndexError, match=r"edge_index must lie in \[0, 3\)"):
        ops.simple_graph(edges, ptr, None, 3)
    with pytest.raises(ValueError, match=r"edge_index must be Long\[2, \*\], got Float"):
        ops.simple_graph(edges.float(), ptr, None, 3)
    with pytest.raises(ValueError, match="symmetric"):
        ops.forman_curvature(torch.tensor([0, 1, 1]), torch.tensor([1], dtype=torch.int32), 4)
    offsets, neighbours, weight, *rest = op_samples()["rewire_fosr"]
    for bad in (-weight, weight * torch.nan):
        with pytest.raises(ValueError, match="weight must be finite and not negative"):
            ops.rewire_fosr(offsets, neighbours, bad, *rest)


@pytest.mark.skipif("LD_PRELOAD" in os.environ, reason="a sanitizer holds on to freed memory")
def test_ten_thousand_calls_leak_nothing():
    import psutil

    samples = op_samples()

    def resident_after(rounds):
        for name, arguments in samples.items():
            op = getattr(ops, name)
            for _ in range(rounds):
                op(*copy.deepcopy(arguments) if op.default._schema.is_mutable else arguments)
        gc.collect()
        return psutil.Process().memory_info().rss

    before = resident_after(100)
    assert resident_after(2000) - before < 1 << 20  # 68,000 calls: under 16 bytes each


def test_build_info_and_the_message_for_a_cpu_only_build():
    info = relcore.build_info()
    assert info["cuda_built"] == bool(info["cuda_architectures"])
    if not info["cuda_loaded"]:
        with pytest.raises(RuntimeError, match="RELCORE_CUDA=ON"):
            ops.group.default.redispatch(
                torch._C.DispatchKeySet(torch._C.DispatchKey.CUDA),
                torch.zeros(1, dtype=torch.int32),
                1,
            )


def test_a_training_step_does_not_wait_for_the_device(device):
    from samples import mixed_graphs

    s = relcore.rewire(relcore.lift(mixed_graphs(device), "ring"), "fosr", 2)
    models = [
        relcore.nn.Model(name, s, 2).to(device)
        for name in ("gcn", "rgcn", "rgin", "cin++", "published-cin++")
    ]
    s[[0]]  # the first slice reads the graphs' sizes
    with contextlib.ExitStack() as stack:
        if device.type == "cuda":
            stack.callback(torch.cuda.set_sync_debug_mode, "default")
            torch.cuda.set_sync_debug_mode("error")
        profile = stack.enter_context(
            torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU])
        )
        for model in models:
            with relcore.nn.unfused():
                model(s[[3, 0]]).sum().backward()
    # On the CPU, the same promise shows as no op whose result decides a shape.
    waiting = {
        "aten::nonzero",
        "aten::unique",
        "aten::_unique2",
        "aten::bincount",
        "relcore::list_pairs",
        "relcore::list_tuples",
    }
    assert not waiting & {event.name for event in profile.events()}
