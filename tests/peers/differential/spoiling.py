"""Changes a valid node a little, so that it is most likely invalid. Huge numbers are left to tests/ops/mutations.py."""

import numpy as np

_NUMBERS = [-7, -2, -1, -1, 0, 0, 1, 2, 3, 6, 20]


def spoil(d, node):
    """Changes an input or an attr of the node, and returns its name; or nothing, if there is none to change."""
    inputs = [(name, items, i) for name, items in node.inputs.items() for i, x in enumerate(items) if _is_array(x)]
    attrs = [name for name, value in node.attrs.items() if name not in node.settled and _is_integral(value)]
    if attrs and (not inputs or d.chance(0.3)):
        name = d.pick(attrs)
        node.attrs[name] = _spoil_attr(d, node.attrs[name])
        return name
    if not inputs:
        return ""
    name, items, place = d.pick(inputs)
    items[place] = _spoil_input(d, items[place])
    return name


def _is_array(x):
    return isinstance(x, np.ndarray)


def _is_integral(value):
    return all(type(item) is int for item in (value if isinstance(value, list) else [value]))


def _spoil_attr(d, value):
    if isinstance(value, int):
        return d.pick(_NUMBERS)
    place = d.int(0, len(value))
    return value[:place] + [d.pick(_NUMBERS)] * d.chance(0.8) + value[place + 1 :]


def _spoil_input(d, x):
    if x.dtype.name in ("int32", "int64") and x.size and d.chance(0.6):
        x = x.copy()
        x.flat[d.int(0, x.size - 1)] = d.pick(_NUMBERS)
        return x
    shape = list(x.shape)
    if not shape or d.chance(0.2):
        shape.insert(d.int(0, len(shape)), 2)
    elif d.chance(0.25):
        del shape[d.int(0, len(shape) - 1)]
    else:
        axis = d.int(0, len(shape) - 1)
        shape[axis] = max(shape[axis] + d.pick([-1, 1]), 1)
    return np.resize(x, shape) if x.size else np.full(shape, b"" if x.dtype == object else 0, x.dtype)
