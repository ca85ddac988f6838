"""`optimize_loss`."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import headrace as tf
from headrace.legacy.contrib.training import multiply_gradients
from headrace.legacy.internals import with_dependencies

__all__ = ["OPTIMIZER_CLS_NAMES", "OPTIMIZER_SUMMARIES", "optimize_loss"]

OPTIMIZER_CLS_NAMES: dict[str, Callable[..., tf.train.Optimizer]] = {
    "Adagrad": tf.train.AdagradOptimizer,
    "Adam": tf.train.AdamOptimizer,
    "Ftrl": tf.train.FtrlOptimizer,
    "Momentum": functools.partial(tf.train.MomentumOptimizer, momentum=0.9),
    "RMSProp": tf.train.RMSPropOptimizer,
    "SGD": tf.train.GradientDescentOptimizer,
}
OPTIMIZER_SUMMARIES = ["learning_rate", "loss", "gradients", "gradient_norm", "global_gradient_norm"]


def optimize_loss(
    loss: Any, global_step: Any, learning_rate: Any, optimizer: Any, gradient_noise_scale: Any = None,
    gradient_multipliers: Mapping[Any, Any] | None = None, clip_gradients: Any = None,
    learning_rate_decay_fn: Any = None, update_ops: Sequence[Any] | None = None, variables: Any = None,
    name: str | None = None, summaries: Sequence[str] | None = None, colocate_gradients_with_ops: bool = False,
    increment_global_step: bool = True,
) -> Any:  # fmt: skip
    """A tensor that takes a step of training, UPDATE_OPS included, and gives the loss.

    `optimizer` is a name in OPTIMIZER_CLS_NAMES, an optimizer, or a function of the learning rate that makes one.
    `clip_gradients` is the greatest global norm, or a function of the pairs of gradient and variable.
    """
    wanted = ["loss", "learning_rate", "global_gradient_norm"] if summaries is None else summaries
    if not set(wanted) <= set(OPTIMIZER_SUMMARIES):
        raise ValueError(f"summaries must be among {OPTIMIZER_SUMMARIES}, not {summaries}")
    global_step = tf.train.get_global_step() if global_step is None else global_step
    with tf.variable_scope(name, "OptimizeLoss", [loss]):
        updates = tf.get_collection(tf.GraphKeys.UPDATE_OPS) if update_ops is None else update_ops
        loss = with_dependencies(updates, loss) if updates else loss
        rate = learning_rate
        if rate is not None and not tf.is_tensor(rate):
            rate = tf.get_variable("learning_rate", [], trainable=False, initializer=tf.constant_initializer(rate))
        if rate is not None and learning_rate_decay_fn is not None:
            rate = learning_rate_decay_fn(rate, global_step)
            if "learning_rate" in wanted:
                tf.summary.scalar("learning_rate", rate)
        optimizer = _made(optimizer, rate)
        pairs = optimizer.compute_gradients(loss, variables, colocate_gradients_with_ops=colocate_gradients_with_ops)
        pairs = [(gradient, variable) for gradient, variable in pairs if gradient is not None]
        if gradient_noise_scale is not None:
            pairs = [(tf.truncated_normal(tf.shape(v), dtype=v.dtype) * gradient_noise_scale + g, v) for g, v in pairs]
        if gradient_multipliers is not None:
            pairs = multiply_gradients(pairs, gradient_multipliers)
        if "global_gradient_norm" in wanted or "gradient_norm" in wanted:
            tf.summary.scalar("global_norm/gradient_norm", tf.global_norm([gradient for gradient, _ in pairs]))
        if callable(clip_gradients):
            pairs = clip_gradients(pairs)
        elif clip_gradients is not None and pairs:
            gradients, owners = zip(*pairs, strict=True)
            pairs = list(zip(tf.clip_by_global_norm(gradients, clip_gradients)[0], owners, strict=True))
        _summarize(wanted, loss, pairs)
        step = optimizer.apply_gradients(pairs, global_step if increment_global_step else None, "train")
        return with_dependencies([step], loss)


def _made(optimizer: Any, rate: Any) -> Any:
    if isinstance(optimizer, str):
        if optimizer not in OPTIMIZER_CLS_NAMES or rate is None:
            raise ValueError(f"'{optimizer}' must be one of {list(OPTIMIZER_CLS_NAMES)}, and have a learning_rate")
        optimizer = OPTIMIZER_CLS_NAMES[optimizer]
    if callable(optimizer):
        optimizer = optimizer() if rate is None else optimizer(rate)
    if not isinstance(optimizer, tf.train.Optimizer):
        raise ValueError(f"optimizer must be a name, an Optimizer or what makes one, not {optimizer!r}")
    return optimizer


def _summarize(wanted: Sequence[str], loss: Any, pairs: Sequence[tuple[Any, tf.Variable]]) -> None:
    if "loss" in wanted:
        tf.summary.scalar("loss", loss)
    for gradient, variable in pairs:
        values = gradient.values if isinstance(gradient, tf.IndexedSlices) else gradient
        if "gradients" in wanted:
            tf.summary.histogram(f"gradients/{variable.name}", values)
        if "gradient_norm" in wanted:
            tf.summary.scalar(f"gradient_norm/{variable.name}", tf.global_norm([values]))
