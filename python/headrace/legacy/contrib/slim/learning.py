"""slim's training loop."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import headrace as tf
from headrace.legacy.contrib import training
from headrace.legacy.contrib.training import clip_gradient_norms, multiply_gradients

__all__ = ["clip_gradient_norms", "create_train_op", "multiply_gradients", "train", "train_step"]

_DEFAULT = tf.train.Supervisor.USE_DEFAULT


def create_train_op(
    total_loss: Any, optimizer: tf.train.Optimizer, global_step: Any = _DEFAULT,
    update_ops: Sequence[Any] | None = None, variables_to_train: Any = None, clip_gradient_norm: float = 0,
    summarize_gradients: bool = False, gate_gradients: int = tf.train.Optimizer.GATE_OP,
    aggregation_method: int | None = None, colocate_gradients_with_ops: bool = False,
    gradient_multipliers: Mapping[Any, Any] | None = None, check_numerics: bool = True,
) -> Any:  # fmt: skip
    """As `contrib.training.create_train_op`, with each gradient multiplied and then clipped."""

    def transform(pairs: Any) -> Any:
        pairs = multiply_gradients(pairs, gradient_multipliers or {})
        return clip_gradient_norms(pairs, clip_gradient_norm) if clip_gradient_norm > 0 else pairs

    return training.create_train_op(
        total_loss, optimizer, global_step, update_ops, variables_to_train, transform, summarize_gradients,
        gate_gradients, aggregation_method, colocate_gradients_with_ops, check_numerics,
    )  # fmt: skip


def train_step(sess: tf.Session, train_op: Any, global_step: Any, train_step_kwargs: Mapping[str, Any]) -> Any:
    """The loss, and whether to stop. The tensors `should_log` and `should_stop` of the last argument decide."""
    start = time.monotonic()
    loss, step = sess.run([train_op, global_step])
    verdicts = sess.run(
        {key: train_step_kwargs[key] for key in ("should_log", "should_stop") if key in train_step_kwargs}
    )
    if verdicts.get("should_log"):
        tf.logging.info("global step %d: loss = %.4f (%.3f sec/step)", step, loss, time.monotonic() - start)
    return loss, verdicts.get("should_stop", False)


def train(
    train_op: Any, logdir: str | None, train_step_fn: Callable[..., Any] = train_step,
    train_step_kwargs: Any = _DEFAULT, log_every_n_steps: int = 1, graph: tf.Graph | None = None, master: str = "",
    is_chief: bool = True, global_step: Any = None, number_of_steps: int | None = None, *,
    saver: tf.train.Saver | None = None, save_summaries_secs: float = 600, save_interval_secs: float = 600,
    startup_delay_steps: int = 0, session_config: tf.ConfigProto | None = None, sync_optimizer: None = None,
    trace_every_n_steps: None = None, **supervision: Any,
) -> Any:  # fmt: skip
    """Trains under a Supervisor, which gets the other keywords, until the step or the end of the input.

    Returns the last loss.
    """
    if sync_optimizer is not None or trace_every_n_steps is not None:
        raise NotImplementedError("Headrace's slim.learning.train has no sync_optimizer or trace_every_n_steps")
    if number_of_steps is not None and number_of_steps <= 0:
        raise ValueError(f"number_of_steps must be positive or None, not {number_of_steps}")
    with (graph or tf.get_default_graph()).as_default():
        step = tf.train.get_or_create_global_step() if global_step is None else global_step
        if train_step_kwargs is _DEFAULT:
            train_step_kwargs = {"should_stop": step >= number_of_steps} if number_of_steps else {}
            if log_every_n_steps > 0:
                train_step_kwargs["should_log"] = tf.equal(step % log_every_n_steps, 0)
        supervisor = tf.train.Supervisor(
            is_chief=is_chief, logdir=logdir, global_step=step, saver=saver or _DEFAULT,
            save_summaries_secs=save_summaries_secs, save_model_secs=save_interval_secs, **supervision,
        )  # fmt: skip
    loss, is_done = None, False
    with supervisor.managed_session(master, session_config) as session:
        while not is_chief and session.run(step) < min(startup_delay_steps, number_of_steps or startup_delay_steps):
            time.sleep(1)
        try:
            while not is_done and not supervisor.should_stop():
                loss, is_done = train_step_fn(session, train_op, step, train_step_kwargs)
        except tf.errors.OutOfRangeError as error:
            tf.logging.info("The input has ended: %s", error)
        supervisor.stop(close_summary_writer=False)  # so that no thread saves at the same time
        if supervisor.save_path:
            supervisor.saver.save(session, supervisor.save_path, step)
    return loss
