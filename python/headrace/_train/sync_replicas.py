"""Synchronous training on parameter servers.

A replica adds its gradients to accumulators, and then waits for a token. A thread of the chief waits for enough
gradients, applies their means, and hands out a token for each replica. A token is the number of the next step, by which
the accumulators tell a stale gradient.
"""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Iterable
from typing import Any

from headrace import _dtypes
from headrace._arrays import fill
from headrace._basics import group, no_op
from headrace._build import convert_to_tensor, node, op
from headrace._math.casts import cast
from headrace._scopes import GraphKeys, colocate_with, control_dependencies, init_scope, name_scope, on_task_of
from headrace._session import Session
from headrace._tensor import IndexedSlices, Operation, Tensor
from headrace._train.accumulators import Accumulator
from headrace._train.chief_runner import ChiefRunner, Serving
from headrace._train.coordinator import Coordinator
from headrace._train.hooks import STEP_MAY_LEAP
from headrace._train.optimizer import Optimizer, as_gradient
from headrace._train.run_hook import SessionRunHook
from headrace._train.session_manager import why_not_ready
from headrace._train.waiting import RECOVERABLE
from headrace._train.wrapping import WrappingOptimizer
from headrace._variables.standard import global_variables, report_uninitialized_variables
from headrace._variables.updates import assign, is_variable_initialized
from headrace._variables.variable import Variable


class SyncReplicasOptimizer(WrappingOptimizer):
    """Applies the mean of `replicas_to_aggregate` gradients at each step, and drops those that come too late for it.

    With a larger `total_num_replicas` the others are backups, and with a smaller one each replica computes several.
    `variable_averages` is an ExponentialMovingAverage, which is applied to `variables_to_average` after each step.
    """

    local_step_init_op: Tensor  # for the other replicas to run before they train
    chief_init_op: Operation
    ready_for_local_init_op: Tensor

    def __init__(
        self,
        opt: Optimizer,
        replicas_to_aggregate: int,
        total_num_replicas: int | None = None,
        variable_averages: Any = None,
        variables_to_average: Any = None,
        use_locking: bool = False,
        name: str = "sync_replicas",
    ) -> None:
        super().__init__(opt, use_locking, name)
        self._wanted = operator.index(replicas_to_aggregate)
        self._replicas = self._wanted if total_num_replicas is None else operator.index(total_num_replicas)
        if min(self._wanted, self._replicas) < 1:
            raise ValueError(f"The numbers of replicas must be at least 1, not {self._wanted} and {self._replicas}")
        self._averages, self._averaged = variable_averages, variables_to_average
        self._runner: ChiefRunner | None = None

    def compute_gradients(self, *args: Any, **kwargs: Any) -> list[tuple[Any, Variable]]:
        """This replica's own, so clipping comes before the mean."""
        return self._optimizer.compute_gradients(*args, **kwargs)

    def apply_gradients(  # type: ignore[override]
        self,
        grads_and_vars: Iterable[tuple[Any, Variable]],
        global_step: Variable | None = None,
        name: str | None = None,
    ) -> Tensor:
        """What each replica runs. It gives the number of the step that the replica computes next."""
        pairs = [(None if grad is None else as_gradient(grad, v), v) for grad, v in grads_and_vars]
        if not pairs:
            raise ValueError("Must supply at least one variable")
        if global_step is None:
            raise ValueError("Global step is required to check staleness")
        self._global_step = global_step
        with global_step.graph.as_default() as graph:
            graph._attachments[STEP_MAY_LEAP] = True
            with init_scope():
                self._add_state()
            with name_scope(None, self._name):
                accumulators = [None if g is None else Accumulator(v, isinstance(g, IndexedSlices)) for g, v in pairs]
                step = cast(self._local_step.read_value(), _dtypes.int64)
                added = [a.add(g, step) for a, (g, _) in zip(accumulators, pairs, strict=True) if a and g is not None]
                with control_dependencies(added), on_task_of(global_step.device):
                    token = op("QueueDequeueV2", self._queue, component_types=[self._local_step.dtype.base_dtype])
            # What the caller's scope waits for, such as batch norm's updates, is the replicas' to run.
            with control_dependencies(None):
                self._add_chief(accumulators, [variable for _, variable in pairs])
            with colocate_with(self._local_step):
                return assign(self._local_step, token, name=name)

    def get_chief_queue_runner(self) -> ChiefRunner:
        """The chief must start its threads, with `create_threads` or `Supervisor.start_queue_runners`."""
        if self._runner is None:
            raise ValueError("Should be called after apply_gradients().")
        return self._runner

    def get_init_tokens_op(self, num_tokens: int = -1) -> Operation:
        """For the chief to run once. With each token, by default `replicas_to_aggregate`, a replica can go on early."""
        self.get_chief_queue_runner()
        needed = self._wanted - self._replicas
        if num_tokens != -1 and num_tokens < needed:
            raise ValueError(f"Too few tokens to finish the first step: {num_tokens} (given) vs {needed} (needed)")
        with self._global_step.graph.as_default():
            count = self._wanted if num_tokens == -1 else num_tokens
            return self._hand_out(count, self._reopened) if count > 0 else no_op(name="no_init_tokens")

    def make_session_run_hook(self, is_chief: bool, num_tokens: int = -1) -> SessionRunHook:
        """It runs the ops above in a monitored session. When the chief's session ends, so does the others' training."""
        return _ChiefHook(self, num_tokens) if is_chief else _ReplicaHook(self)

    def _add_state(self) -> None:
        dtype = self._global_step.dtype.base_dtype
        with colocate_with(no_op()):  # which keeps it off the servers
            self._local_step = Variable(0, False, [GraphKeys.LOCAL_VARIABLES], dtype=dtype, name="sync_rep_local_step")
            self.local_step_init_op = assign(self._local_step, self._global_step)
        with on_task_of(self._global_step.device), name_scope(""), name_scope("sync_token_q") as scope:
            attrs: dict[str, Any] = {"component_types": [dtype], "shapes": [[]], "shared_name": scope[:-1]}
            self._queue = op("FIFOQueueV2", name=scope, **attrs)
            self._reopened = op("FIFOQueueV2", name="reopened", _reopened_by="the chief", **attrs)

    def _add_chief(self, accumulators: list[Accumulator | None], variables: list[Variable]) -> None:
        with name_scope(None, self._name + "_chief"):
            means = [accumulator and accumulator.mean(self._wanted) for accumulator in accumulators]
        # With no scope, the slots and the averages have the names that they would have without this optimizer.
        with on_task_of(self._global_step.device), name_scope(""):
            done = self._optimizer.apply_gradients(list(zip(means, variables, strict=True)), self._global_step)
            if self._averages is not None:
                with control_dependencies([done]):
                    done = group(done, self._averages.apply(self._averaged))
            with control_dependencies([done]):
                sync = self._hand_out(max(self._replicas, self._wanted), self._queue)
            self._runner = ChiefRunner(sync, node("QueueCloseV2", self._queue, cancel_pending_enqueues=True))
            step = cast(convert_to_tensor(self._global_step), _dtypes.int64)
            steps = [accumulator.set_step(step) for accumulator in accumulators if accumulator]
            self.chief_init_op = group(self.local_step_init_op, op("QueueSizeV2", self._reopened), *steps)
        self.ready_for_local_init_op = report_uninitialized_variables(global_variables())

    def _hand_out(self, count: int, queue: Tensor) -> Operation:
        with on_task_of(self._global_step.device):
            return node("QueueEnqueueManyV2", queue, [fill([count], self._global_step.read_value())])


class _ReplicaHook(SessionRunHook):
    def __init__(self, optimizer: SyncReplicasOptimizer) -> None:
        self._optimizer = optimizer

    def begin(self) -> None:
        if self._optimizer._runner is None:
            raise ValueError("SyncReplicasOptimizer.apply_gradients should be called before using the hook.")

    def after_create_session(self, session: Session, coord: Coordinator) -> None:  # noqa: ARG002
        if reason := why_not_ready(session, self._optimizer.ready_for_local_init_op):
            raise RuntimeError(f"The model is not ready for SyncReplicasOptimizer: {reason}")
        session.run(self._optimizer.local_step_init_op)


class _ChiefHook(_ReplicaHook):
    """After a failure, replicas may be waiting whose gradients were lost with it. So a chief that recovers, or takes
    over from one that did not end in good order, hands out tokens even if it was asked for none.
    """

    def __init__(self, optimizer: SyncReplicasOptimizer, num_tokens: int) -> None:
        super().__init__(optimizer)
        self._num_tokens = num_tokens
        self._serving: Serving | None = None

    def begin(self) -> None:
        super().begin()
        self._tokens = self._optimizer.get_init_tokens_op(self._num_tokens)
        self._spare_tokens = self._optimizer.get_init_tokens_op()
        with on_task_of(self._optimizer._global_step.device):
            self._in_office = Variable(False, False, [], name="sync_rep_chief_in_office")
            self._is_known = is_variable_initialized(self._in_office)
            self._enter, self._leave = assign(self._in_office, True), assign(self._in_office, False)

    def after_create_session(self, session: Session, coord: Coordinator) -> None:
        super().after_create_session(session, coord)
        follows_failure = self._serving is not None or (session.run(self._is_known) and session.run(self._in_office))
        session.run([self._optimizer.chief_init_op, self._enter])
        session.run(self._spare_tokens if follows_failure else self._tokens)
        # The coordinator also stops for a recovery, which the other replicas must outlast.
        self._serving = Serving(self._optimizer.get_chief_queue_runner(), session, coord, closes_at_stop=False)
        for thread in self._serving.threads(daemon=True):
            thread.start()

    def end(self, session: Session) -> None:
        with contextlib.suppress(*RECOVERABLE):
            session.run([self._optimizer.get_chief_queue_runner().close_op, self._leave])
