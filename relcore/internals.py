"""The private names of torch and PyG that relcore needs, so that an upgrade has one file to check.

Each is here because the public way is missing, or costs more than a small graph's whole work.
"""

from typing import Any

import torch
from torch import nn
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.data._utils.collate import default_collate_fn_map

__all__ = ["default_collate_fn_map", "tree_leaves", "tree_map_only"]

skipping_autograd = torch._C._AutoDispatchBelowAutograd
lerp_each, lerp_each_ = torch._foreach_lerp, torch._foreach_lerp_
multiply_each_, add_each_ = torch._foreach_mul_, torch._foreach_add_


def is_under_torch_func() -> bool:
    return torch._C._are_functorch_transforms_active()


def is_forward_mode() -> bool:
    return torch.autograd.forward_ad._current_level >= 0


def parts_of(module: nn.Module) -> list[Any]:
    return [*module._modules.values()]


def tensors_of(module: nn.Module) -> tuple[dict[str, Any], dict[str, Any]]:
    """Its own parameters, and its own buffers."""
    return module._parameters, module._buffers


def is_watched(module: nn.Module) -> bool:
    """Whether it or a part has a hook, which expects real tensors with a row for each entity."""
    waiting: list[Any] = [module]
    for each in waiting:
        if each is not None:
            own = each.__dict__
            if (
                own["_forward_hooks"]
                or own["_forward_pre_hooks"]
                or own["_backward_hooks"]
                or own["_backward_pre_hooks"]
                or own.get("_compiled_call_impl")
            ):
                return True
            waiting += own["_modules"].values()
    return nn.modules.module._has_any_global_hook()


def store_of(data: Any) -> dict[str, Any]:
    """The dict that holds a PyG graph's attributes; no copy."""
    return data._store._mapping


def replace_store(data: Any, attributes: dict[str, Any]) -> None:
    data._store.__dict__["_mapping"] = attributes


def joined_graphs(dataset: Any) -> Any:
    """The one `Data` in which an in-memory data set keeps all its graphs, if it has one."""
    return getattr(dataset, "_data", None)


def set_joined_graphs(dataset: Any, joined: Any, slices: Any) -> None:
    dataset._data, dataset.slices = joined, slices


def forget_cut_graphs(dataset: Any) -> None:
    dataset._data_list = None


def node_counts(joined: Any) -> Any:
    return joined._store.__dict__.get("_num_nodes")


def set_node_counts(joined: Any, counts: list[int]) -> None:
    joined._store.__dict__["_num_nodes"], joined["num_nodes"] = counts, sum(counts)


def chosen_graphs(dataset: Any) -> Any:
    """The graphs that a sliced or shuffled data set shows, or None for all in order."""
    return getattr(dataset, "_indices", None)


def choose_graphs(dataset: Any, chosen: Any) -> None:
    dataset._indices = chosen
