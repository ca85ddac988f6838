"""Making the operation of a training step."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import headrace as tf
from headrace.legacy.internals import with_dependencies

_Pairs = list[tuple[Any, tf.Variable]]

USE_GLOBAL_STEP: Any = 0


def _changed(gradient: Any, change: Callable[[tf.Tensor], tf.Tensor]) -> Any:
    if isinstance(gradient, tf.IndexedSlices):
        return tf.IndexedSlices(change(gradient.values), gradient.indices, gradient.dense_shape)
    return None if gradient is None else change(gradient)


def clip_gradient_norms(gradients_to_variables: Iterable[tuple[Any, tf.Variable]], max_norm: Any) -> _Pairs:
    """Clips each gradient by itself."""
    return [(_changed(g, lambda x: tf.clip_by_norm(x, max_norm)), v) for g, v in gradients_to_variables]


def multiply_gradients(
    grads_and_vars: Iterable[tuple[Any, tf.Variable]], gradient_multipliers: Mapping[Any, Any]
) -> _Pairs:
    """The keys are variables, their operations, or the names of either."""

    def multiplied(gradient: Any, variable: tf.Variable) -> Any:
        for key in (variable, variable.op, variable.name, variable.op.name):
            if (factor := gradient_multipliers.get(key)) is not None:
                return _changed(gradient, lambda x: x * tf.cast(factor, x.dtype))
        return gradient

    return [(multiplied(gradient, variable), variable) for gradient, variable in grads_and_vars]


def create_train_op(
    total_loss: Any, optimizer: tf.train.Optimizer, global_step: Any = USE_GLOBAL_STEP,
    update_ops: Sequence[Any] | None = None, variables_to_train: Any = None,
    transform_grads_fn: Callable[[_Pairs], _Pairs] | None = None, summarize_gradients: bool = False,
    gate_gradients: int = tf.train.Optimizer.GATE_OP, aggregation_method: int | None = None,
    colocate_gradients_with_ops: bool = False, check_numerics: bool = True,
) -> Any:  # fmt: skip
    """A tensor that takes a step of training, by default with UPDATE_OPS, and gives the loss."""
    if global_step is USE_GLOBAL_STEP:
        global_step = tf.train.get_or_create_global_step()
    if updates := tf.get_collection(tf.GraphKeys.UPDATE_OPS) if update_ops is None else list(update_ops):
        total_loss = with_dependencies(updates, total_loss)
    pairs = optimizer.compute_gradients(
        total_loss, variables_to_train, gate_gradients, aggregation_method, colocate_gradients_with_ops
    )
    if transform_grads_fn is not None:
        pairs = transform_grads_fn(pairs)
    for gradient, variable in pairs if summarize_gradients else ():
        if (values := gradient.values if isinstance(gradient, tf.IndexedSlices) else gradient) is not None:
            tf.summary.histogram(f"summarize_grads/{variable.op.name}_gradient", values)
            tf.summary.scalar(f"summarize_grads/{variable.op.name}_gradient_norm", tf.global_norm([values]))
    step = optimizer.apply_gradients(pairs, global_step)
    with tf.name_scope("train_op"):
        checked = tf.check_numerics(total_loss, "LossTensor is inf or nan") if check_numerics else total_loss
        train_op = with_dependencies([step], checked)
    tf.add_to_collection(tf.GraphKeys.TRAIN_OP, train_op)
    return train_op
