"""`tf.contrib.opt`: training with an optimizer from outside the graph, such as SciPy's L-BFGS."""

import importlib
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

import headrace as tf

__all__ = ["ExternalOptimizerInterface", "ScipyOptimizerInterface"]

_Vector = npt.NDArray[np.float64]
_Function = Callable[[_Vector], Any]


class ExternalOptimizerInterface:
    """Shows variables to an optimizer as one vector of float64. A subclass defines `_minimize`.

    Each of `equalities` is a scalar to be held at zero, and each of `inequalities` one to be kept from going below it.
    `var_to_bounds` maps a variable to its least and greatest values, which may be arrays or None.
    """

    def __init__(
        self,
        loss: tf.Tensor,
        var_list: Iterable[tf.Variable] | None = None,
        equalities: Sequence[tf.Tensor] | None = None,
        inequalities: Sequence[tf.Tensor] | None = None,
        var_to_bounds: Mapping[tf.Variable, tuple[Any, Any]] | None = None,
        **optimizer_kwargs: Any,
    ) -> None:
        self.optimizer_kwargs = optimizer_kwargs
        self._loss, self._equalities, self._inequalities = loss, list(equalities or ()), list(inequalities or ())
        with loss.graph.as_default(), tf.name_scope("external_optimizer"):
            self._vars = tf.trainable_variables() if var_list is None else list(var_list)
            if not self._vars:
                raise ValueError("No variables to optimize.")
            shapes = [[int(size) for size in variable.shape] for variable in self._vars]
            sizes = list(map(math.prod, shapes))
            self._packed_bounds = None if var_to_bounds is None else _bounds(self._vars, shapes, var_to_bounds)
            self._packed_var = _packed(self._vars)
            self._gradients = {
                scalar: _packed(tf.gradients(scalar, self._vars, unconnected_gradients="zero"))
                for scalar in [loss, *self._equalities, *self._inequalities]
            }
            self._point = tf.placeholder(tf.float64, [sum(sizes)], "point")
            parts = zip(self._vars, tf.split(self._point, sizes), shapes, strict=True)
            self._move = tf.group([v.assign(tf.cast(tf.reshape(part, shape), v.dtype)) for v, part, shape in parts])

    def minimize(
        self,
        session: Any = None,
        feed_dict: Mapping[Any, Any] | None = None,
        fetches: Sequence[Any] | None = None,
        step_callback: Callable[[_Vector], object] | None = None,
        loss_callback: Callable[..., object] | None = None,
        **run_kwargs: Any,
    ) -> None:
        """Runs the whole optimization, and leaves its result in the variables.

        `loss_callback` gets the values of `fetches` at each evaluation, and `step_callback` the vector after each step.
        """
        session = session or tf.get_default_session()
        if session is None:
            raise ValueError("There is no default session. Pass one to minimize.")

        def at(point: _Vector, wanted: Any) -> Any:
            session.run(self._move, {self._point: point})
            return session.run(wanted, feed_dict, **run_kwargs)

        def loss_and_gradient(point: _Vector) -> tuple[float, _Vector]:
            loss, gradient, *fetched = at(point, [self._loss, self._gradients[self._loss], *(fetches or ())])
            if loss_callback is not None:
                loss_callback(*fetched)
            return float(np.sum(loss)), gradient

        def functions(tensors: Iterable[tf.Tensor]) -> list[_Function]:
            return [lambda point, tensor=tensor: at(point, tensor) for tensor in tensors]  # type: ignore[misc]

        result = self._minimize(
            initial_val=session.run(self._packed_var),
            loss_grad_func=loss_and_gradient,
            equality_funcs=functions(self._equalities),
            equality_grad_funcs=functions(self._gradients[each] for each in self._equalities),
            inequality_funcs=functions(self._inequalities),
            inequality_grad_funcs=functions(self._gradients[each] for each in self._inequalities),
            packed_bounds=self._packed_bounds,
            step_callback=step_callback or (lambda _: None),
            optimizer_kwargs=self.optimizer_kwargs,
        )
        session.run(self._move, {self._point: result})

    def _minimize(self, **problem: Any) -> _Vector:
        """The best point. The keywords are those that `minimize` passes."""
        raise NotImplementedError(f"{type(self).__name__} must define _minimize")


class ScipyOptimizerInterface(ExternalOptimizerInterface):
    """`scipy.optimize.minimize`, which gets the other keywords. The default `method` is "L-BFGS-B"."""

    def _minimize(self, **problem: Any) -> _Vector:
        try:
            optimize = importlib.import_module("scipy.optimize")  # only this class needs it
        except ModuleNotFoundError as error:
            raise ModuleNotFoundError("ScipyOptimizerInterface needs the package scipy: pip install scipy") from error
        options = {"method": "L-BFGS-B"} | problem["optimizer_kwargs"]
        if taken := sorted(options.keys() & {"bounds", "callback", "constraints", "jac"}):
            raise ValueError(f"{taken} cannot be given: use var_to_bounds, step_callback, equalities and inequalities")
        constraints = [
            {"type": kind, "fun": function, "jac": gradient}
            for kind, word in [("eq", "equality"), ("ineq", "inequality")]
            for function, gradient in zip(problem[f"{word}_funcs"], problem[f"{word}_grad_funcs"], strict=True)
        ]
        result = optimize.minimize(
            problem["loss_grad_func"],
            problem["initial_val"],
            jac=True,
            bounds=problem["packed_bounds"],
            constraints=constraints,
            callback=problem["step_callback"],
            **options,
        )
        tf.logging.info("Optimization ended at a loss of %f: %s", result.fun, result.message)
        return np.asarray(result.x)


def _packed(tensors: Iterable[Any]) -> tf.Tensor:
    return tf.concat([tf.cast(tf.reshape(tensor, [-1]), tf.float64) for tensor in tensors], 0)


def _bounds(
    variables: Sequence[tf.Variable], shapes: Sequence[list[int]], given: Mapping[tf.Variable, tuple[Any, Any]]
) -> list[tuple[Any, Any]]:
    """A pair for each element of the vector."""
    pairs: list[tuple[Any, Any]] = []
    for variable, shape in zip(variables, shapes, strict=True):
        least, most = (np.broadcast_to(limit, shape).ravel() for limit in given.get(variable, (None, None)))
        pairs += zip(least, most, strict=True)
    return pairs
