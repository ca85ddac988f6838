"""One step of each of the rarer optimizers, from values for which the result can be worked out by hand."""

import numpy as np
import pytest

import headrace as tf
from headrace._build import op_def

ADAM = {"beta1_power": 0.5, "lr": 1.0, "beta1": 0.5, "beta2": 0.5, "epsilon": 1.0, "grad": 4.0}
FTRL = {"grad": 4.0, "lr": 0.5, "l1": 1.0, "l2": 1.0, "lr_power": -0.5}
PROXIMAL = {"l1": 1.0, "l2": 2.0, "grad": 4.0}

# The optimizer, its variables before the step, its other inputs and attrs, and its variables after the step.
STEPS = [
    ("KerasMomentum", [1, 2], {"lr": 0.5, "grad": 4.0, "momentum": 0.25}, [-0.5, -1.5]),
    ("KerasMomentum", [1, 2], {"lr": 0.5, "grad": 4.0, "momentum": 0.25, "use_nesterov": True}, [-1.375, -1.5]),
    ("AdagradV2", [1, 9], {"lr": 3.0, "epsilon": 1.0, "grad": 4.0}, [-1, 25]),
    ("AdagradV2", [1, 9], {"lr": 3.0, "epsilon": 1.0, "grad": 4.0, "update_slots": False}, [-2, 9]),
    ("ProximalGradientDescent", [5], {"alpha": 0.5, **PROXIMAL}, [1.25]),
    ("ProximalGradientDescent", [2.25], {"alpha": 0.5, **PROXIMAL}, [0]),
    ("ProximalAdagrad", [-1, 9], {"lr": 2.5, **PROXIMAL}, [-1.25, 25]),
    ("Ftrl", [2, 9, 1], FTRL, [1 / 6, 25, -3]),
    ("Ftrl", [2, 9, 4.5], FTRL, [0, 25, 0.5]),
    ("Ftrl", [2, 9, 0.5], {**FTRL, "multiply_linear_by_lr": True}, [1 / 6, 25, -1.5]),
    ("FtrlV2", [2, 9, 1], {**FTRL, "l2_shrinkage": 2.0}, [-1 / 3, 25, 5]),
    ("AdaMax", [1, 2, 10], ADAM, [0, 3, 5]),
    ("AdamWithAmsgrad", [1, 2, 2, 25], {**ADAM, "beta2_power": 0.75}, [0.5, 3, 9, 25]),
]
FORMS = ["", "Sparse", "Resource", "ResourceSparse"]


@pytest.mark.parametrize(
    ("form", "name", "before", "arguments", "after"),
    [(form, *step) for step in STEPS for form in FORMS if hasattr(tf.raw_ops, f"{form}Apply{step[0]}")],
)
def test_a_step(session, form, name, before, arguments, after):
    op, sparse, resource = f"{form}Apply{name}", "Sparse" in form, "Resource" in form
    names = [arg.name for arg in op_def(op).inputs]
    variables = [tf.Variable(np.full([2, 3], start, np.float32), use_resource=resource) for start in before]
    arguments = arguments | {key: v.handle if resource else v for key, v in zip(names, variables, strict=False)}
    grad = np.full([1 if sparse else 2, 3], arguments.pop("grad"), np.float32)
    arguments |= {"delta" if "delta" in names else "grad": grad} | ({"indices": [1]} if sparse else {})
    session.run(tf.global_variables_initializer())
    session.run(getattr(tf.raw_ops, op)(**arguments))
    for value, old, new in zip(session.run(variables), before, after, strict=True):
        np.testing.assert_allclose(value, [[old if sparse else new] * 3, [new] * 3], rtol=1e-6, atol=1e-7)


def test_disabling_copies_changes_nothing(session):
    variable = tf.Variable(2.0, use_resource=True)
    with tf.control_dependencies([tf.raw_ops.DisableCopyOnRead(resource=variable.handle)]):
        read = variable.read_value()
    session.run(variable.initializer)
    assert session.run(read) == 2
