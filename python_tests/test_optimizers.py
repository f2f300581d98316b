import copy

import pytest
import torch
from torch import nn

from relcore.experiments.optimizers import Muon, orthogonalised
from relcore.nn import Linear

MAPS = ("stack.weight", "plain.weight")


@pytest.mark.parametrize("shape", [(3, 16, 40), (2, 40, 16)])
def test_orthogonalising_keeps_the_singular_vectors_and_levels_the_values(shape):
    matrices = torch.randn(shape, dtype=torch.float64) * 1e-5
    u, _, vt = torch.linalg.svd(matrices, full_matrices=False)
    core = u.mT @ orthogonalised(matrices) @ vt.mT
    values = core.diagonal(dim1=1, dim2=2)
    torch.testing.assert_close(core, values.diag_embed())
    assert 0.65 < values.min() < values.max() < 1.25
    assert not orthogonalised(torch.zeros(shape)).any()


def network():
    parts = {
        "stack": Linear(24, 32, num_dims=3),
        "plain": nn.Linear(24, 32),
        "narrow": nn.Linear(32, 2),
        "table": nn.Embedding(24, 32),
    }
    return nn.ModuleDict(parts)


def step(optimizer, parameters, gradients):
    for parameter, gradient in zip(parameters, gradients, strict=True):
        parameter.grad = gradient.clone()
    optimizer.step()


def test_maps_move_as_under_torchs_muon_and_the_rest_as_under_adamw():
    model = network()
    others = [p for name, p in model.named_parameters() if name not in MAPS]
    maps = [*model["stack"].weight, model["plain"].weight]
    starts = [each.detach().clone() for each in maps]
    their_maps, their_others = (
        [nn.Parameter(p.detach().clone()) for p in x] for x in (maps, others)
    )
    ours = Muon(model, 0.01, 0.1)
    muon = torch.optim.Muon(their_maps, 0.01, weight_decay=0.1, adjust_lr_fn="match_rms_adamw")
    adamw = torch.optim.AdamW(their_others, 0.01, weight_decay=0.1)
    for _ in range(3):
        of_maps, of_others = torch.randn(4, 32, 24), [*map(torch.randn_like, others)]
        own = [model["stack"].weight, model["plain"].weight, *others]
        step(ours, own, [of_maps[:3], of_maps[3], *of_others])
        step(muon, their_maps, of_maps)
        step(adamw, their_others, of_others)
    torch.testing.assert_close(others, their_others)
    for found, expected, start in zip([*own[0], own[1]], their_maps, starts):
        assert (found - expected).norm() < 0.05 * (expected - start).norm()  # theirs has 8 bits


def test_muon_goes_on_from_its_state():
    model = network()
    optimizer = Muon(model, 0.01, 0.1)
    first, second = ([*map(torch.randn_like, model.parameters())] for _ in range(2))
    step(optimizer, model.parameters(), first)
    resumed = Muon(twin := copy.deepcopy(model), 0.01, 0.1)
    resumed.load_state_dict(copy.deepcopy(optimizer.state_dict()))
    step(optimizer, model.parameters(), second)
    step(resumed, twin.parameters(), second)
    torch.testing.assert_close(twin.state_dict(), model.state_dict(), rtol=0, atol=0)
