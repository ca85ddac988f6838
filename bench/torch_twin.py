"""Runs the workloads of models.py on PyTorch, eagerly or by torch.compile. See twins.py for the way."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from models import Builder, Feed, Tensor
from twins import evaluate


def same_padding(size: int, window: int, stride: int) -> tuple[int, int]:
    """Before and after. TensorFlow puts the odd one after."""
    total = max((size - 1) // stride * stride + window - size, 0)
    return total // 2, total - total // 2


def while_loop(condition: Callable[..., bool], body: Callable[..., Any], state: Sequence[Any]) -> Sequence[Any]:
    while condition(*state):
        state = body(*state)
    return state


def torch_ops(torch: Any, device: str) -> dict[str, Any]:
    """Images keep their channels last in memory, which is also the faster layout for PyTorch."""
    functional = torch.nn.functional

    def on_images(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
        return lambda x, *args: function(x.permute(0, 3, 1, 2), *args).permute(0, 2, 3, 1)

    def convolve(x: Tensor, kernel: Tensor, stride: int, groups: int) -> Tensor:
        before, after = same_padding(x.shape[2], kernel.shape[2], stride)
        if before != after:
            x, before = functional.pad(x, (before, after, before, after)), 0
        return torch.conv2d(x, kernel, None, stride, before, 1, groups)

    def max_pool(x: Tensor, window: list[int], strides: list[int], _: str) -> Tensor:
        before, after = same_padding(x.shape[2], window[1], strides[1])
        return torch.max_pool2d(x, window[1], strides[1], before, ceil_mode=before != after)

    normalize = on_images(
        lambda x, scale, offset, mean, var: functional.batch_norm(x, mean, var, scale, offset, eps=1e-3)
    )
    return {
        "convert_to_tensor": functools.partial(torch.tensor, device=device),
        "zeros": functools.partial(torch.zeros, device=device), "shape": lambda x: x.shape, "while_loop": while_loop,
        "reshape": torch.reshape, "transpose": torch.permute, "concat": torch.cat,
        "split": lambda x, count, axis: x.chunk(count, axis),
        "gather": lambda table, ids: table[ids] if isinstance(ids, int) else functional.embedding(ids, table),
        "square": torch.square, "rsqrt": torch.rsqrt, "pow": torch.pow, "bias_add": torch.add, "tanh": torch.tanh,
        "sigmoid": torch.sigmoid, "relu": torch.relu, "relu6": functional.relu6, "softmax": lambda x: x.softmax(-1),
        "reduce_mean": lambda x, axis=None, keepdims=False: x.mean(axis, keepdims),
        "reduce_max": lambda x, axis: x.amax(axis),
        "matmul": lambda a, b, transpose_b=False: a @ (b.transpose(-1, -2) if transpose_b else b),
        "conv2d": on_images(lambda x, kernel, strides, _: convolve(x, kernel.permute(3, 2, 0, 1), strides[1], 1)),
        "depthwise_conv2d": on_images(
            lambda x, kernel, strides, _: convolve(x, kernel.permute(2, 3, 0, 1), strides[1], x.shape[1])),
        "max_pool": on_images(max_pool), "fused_batch_norm": lambda *args, **_: [normalize(*args)],
        "sparse_softmax_cross_entropy_with_logits": lambda labels, logits: functional.cross_entropy(
            logits, labels.long(), reduction="none"),
    }  # fmt: skip


def as_plain_calls(torch: Any, traced: Any) -> Any:
    """Makes a trace as quick as a program: `torch.add` for `torch.ops.aten.add`, and one call for a dense layer."""
    for node in traced.graph.find_nodes(op="call_function", target=torch.ops.aten.add.Tensor):
        ranks = [arg.meta["val"].ndim for arg in node.all_input_nodes]
        if ranks == [2, 1] and (product := node.args[0]).target == torch.ops.aten.matmul.default:
            node.target, node.args = torch.addmm, (node.args[1], *product.args)
    traced.graph.eliminate_dead_code()
    functions = torch._C._VariableFunctions
    for node in traced.graph.nodes:
        if isinstance(node.target, torch._ops.OpOverload):
            node.target = getattr(functions, node.target.overloadpacket.__name__, node.target)
    traced.recompile()
    return traced.forward


def torch_runner(
    builder: Builder, threads: int, device: str = "cpu", compiles: bool = True
) -> tuple[Callable[[Feed], Any], list[Feed]]:
    """A call takes its feeds on the host, and gives its result there.

    Even the eager form runs a trace, since calling the builder would draw all the weights again.
    """
    torch = importlib.import_module("torch")
    make_fx = importlib.import_module("torch.fx.experimental.proxy_tensor").make_fx
    torch.set_num_threads(threads)
    ops = torch_ops(torch, device)
    weights: list[Tensor] = []
    constants: list[Tensor] = []

    def new_constant(value: np.ndarray) -> Tensor:
        """A filter is stored as a convolution wants it, so that no call has to copy it."""
        tensor = ops["convert_to_tensor"](value)
        if value.ndim == 4:
            outer = 2 if value.shape[3] == 1 else 3  # a depthwise filter has its outputs before the last axis
            tensor = tensor.movedim(outer, 0).contiguous().movedim(0, outer)
        constants.append(tensor)
        return tensor

    def forward(*tensors: Tensor) -> Tensor:
        stored, feed = iter(constants), dict(zip(feeds[0], tensors[len(weights) :], strict=True))
        return evaluate(
            builder, {**ops, "constant": lambda _: next(stored)}, list(tensors[: len(weights)]), feed
        ).output

    def on_device(feed: Mapping[str, Tensor]) -> list[Tensor]:
        return [value.to(device) for value in feed.values()]

    workload = evaluate(builder, {**ops, "constant": new_constant}, weights, {})
    feeds = [{name: torch.from_numpy(value) for name, value in feed.items()} for feed in workload.feeds]
    traced = make_fx(forward, pre_dispatch=True)(*weights, *on_device(feeds[0]))
    model = torch.compile(traced) if compiles else as_plain_calls(torch, traced)
    if workload.train_op is None:
        return lambda feed: model(*weights, *on_device(feed)).cpu().numpy(), feeds

    for weight in weights:
        weight.requires_grad_()
    kind, *settings = workload.train_op
    optimizer = (torch.optim.Adam if kind == "adam" else torch.optim.SGD)(weights, *settings, fused=True)

    def train(feed: Feed) -> Any:
        optimizer.zero_grad()
        loss = model(*weights, *on_device(feed))
        loss.backward()
        optimizer.step()
        return loss.detach().cpu().numpy()

    return train, feeds
