"""A function for each op of the registry, plugins included, which takes the op's inputs and attrs by keyword."""

import functools as _functools
import inspect as _inspect
import keyword as _keyword
import typing as _typing

from headrace import _build, _engine, _missing


@_functools.cache
def _wrapper(op_type: str) -> _typing.Callable[..., _typing.Any]:
    definition = _build.op_def(op_type)
    inferred = {attr for arg in definition.inputs for attr in (arg.type_attr, arg.count_attr)}
    attrs = sorted((a for a in definition.attrs.values() if a.name not in inferred), key=lambda a: a.has_default)
    required = [arg.name for arg in definition.inputs] + [attr.name for attr in attrs if not attr.has_default]
    optional = [attr.name for attr in attrs if attr.has_default] + ["name"]
    names = {name + "_" * _keyword.iskeyword(name): name for name in required + optional}
    kind, empty = _inspect.Parameter.POSITIONAL_OR_KEYWORD, _inspect.Parameter.empty
    signature = _inspect.Signature(
        [_inspect.Parameter(key, kind, default=empty if name in required else None) for key, name in names.items()]
    )

    def build(*args: _typing.Any, **kwargs: _typing.Any) -> _typing.Any:
        given = {names[key]: value for key, value in signature.bind(*args, **kwargs).arguments.items()}
        node = _build.node(op_type, *[given.pop(arg.name) for arg in definition.inputs], **given)
        rest, results = node.outputs, list[_typing.Any]()
        for arg in definition.outputs:
            if not arg.is_list:
                results.append(rest.pop(0))
                continue
            count = len(node.get_attr(arg.type_attr)) if arg.type_list else node.get_attr(arg.count_attr)
            results.append(rest[:count])
            del rest[:count]
        return node if not results else results[0] if len(results) == 1 else tuple(results)

    build.__name__ = build.__qualname__ = op_type
    build.__doc__ = f"Adds a {op_type} node. Gives {', '.join(arg.name for arg in definition.outputs) or 'the node'}."
    build.__signature__ = signature  # type: ignore[attr-defined]
    return build


def __dir__() -> list[str]:
    return [name for name in _engine.op_names() if not name.startswith("_")]


def __getattr__(name: str) -> _typing.Callable[..., _typing.Any]:
    if _engine.describe_op(name) is None:
        _missing.explain(__name__)(name)
    return _wrapper(name)
