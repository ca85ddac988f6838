"""`HParams`."""

import json
import numbers
import re
from collections.abc import Mapping
from typing import Any, Self

_CLAUSE = re.compile(
    r"(?P<name>[a-zA-Z][\w.]*)(?:\[\s*(?P<index>\d+)\s*\])?\s*=\s*(?:\[(?P<items>[^\]]*)\]|(?P<item>[^,\[]*))(?:,\s*|$)"
)
_BOOLS = {"true": True, "True": True, "1": True, "false": False, "False": False, "0": False}


class HParams:
    """Hyperparameters, as attributes. Each keeps the type that its first value had, and stays a list if it was one."""

    def __init__(self, hparam_def: None = None, model_structure: Any = None, **kwargs: Any) -> None:
        if hparam_def is not None:
            raise NotImplementedError("Headrace's HParams takes keywords, and no HParamDef")
        self._hparam_types: dict[str, tuple[type, bool]] = {}  # the type of an item, and whether it is a list
        self._model_structure = model_structure
        for name, value in kwargs.items():
            self.add_hparam(name, value)

    def add_hparam(self, name: str, value: Any) -> None:
        if getattr(self, name, None) is not None:
            raise ValueError(f"Hyperparameter name is reserved: {name}")
        is_list = isinstance(value, list | tuple)
        if is_list and not value:
            raise ValueError(f"Multi-valued hyperparameters cannot be empty: {name}")
        self._hparam_types[name] = type(value[0] if is_list else value), is_list
        setattr(self, name, value)

    def set_hparam(self, name: str, value: Any) -> None:
        if name not in self:
            raise KeyError(f"There is no hyperparameter '{name}'")
        kind, is_list = self._hparam_types[name]
        if isinstance(value, list) != is_list:
            raise ValueError(f"The hyperparameter '{name}' takes {'a list' if is_list else 'one value'}, not {value!r}")
        setattr(self, name, [_cast(name, kind, item) for item in value] if is_list else _cast(name, kind, value))

    def del_hparam(self, name: str) -> None:
        if self._hparam_types.pop(name, None):
            delattr(self, name)

    def override_from_dict(self, values_dict: Mapping[str, Any]) -> Self:
        for name, value in values_dict.items():
            self.set_hparam(name, value)
        return self

    set_from_map = override_from_dict

    def parse(self, values: str) -> Self:
        """Takes text such as `rate=0.1,layers=[64,32],sizes[0]=3`, and sets all of it or nothing."""
        parsed: dict[str, Any] = {}
        place = 0
        while place < len(values):
            if (clause := _CLAUSE.match(values, place)) is None or (clause["index"] and clause["item"] is None):
                raise ValueError(f"Malformed hyperparameter value: {values[place:]}")
            name, place = clause["name"], clause.end()
            if name not in self:
                raise ValueError(f"Unknown hyperparameter: {name}")
            if name in parsed and not clause["index"]:
                raise ValueError(f"Multiple assignments to variable '{name}' in {values}")
            kind, is_list = self._hparam_types[name]
            if is_list != (clause["item"] is None or clause["index"] is not None):
                raise ValueError(
                    f"The hyperparameter '{name}' takes {'a list' if is_list else 'one value'}: {clause[0]}"
                )
            if clause["index"]:
                items, index = parsed.setdefault(name, list(getattr(self, name))), int(clause["index"])
                if index >= len(items):
                    raise ValueError(f"The hyperparameter '{name}' has {len(items)} items: {clause[0]}")
                items[index] = _read(name, kind, clause["item"])
            elif is_list:
                parsed[name] = [_read(name, kind, item) for item in re.findall("[^, ]+", clause["items"])]
            else:
                parsed[name] = _read(name, kind, clause["item"])
        return self.override_from_dict(parsed)

    def parse_json(self, values_json: str) -> Self:
        return self.override_from_dict(json.loads(values_json))

    def to_json(self, indent: int | None = None, separators: Any = None, sort_keys: bool = False) -> str:
        """Functions are left out."""
        plain = {name: value for name, value in self.values().items() if not callable(value)}
        return json.dumps(plain, indent=indent, separators=separators, sort_keys=sort_keys)

    def values(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._hparam_types}

    def get(self, key: str, default: Any = None) -> Any:
        return getattr(self, key) if key in self else default

    def get_model_structure(self) -> Any:
        return self._model_structure

    def set_model_structure(self, model_structure: Any) -> None:
        self._model_structure = model_structure

    def __contains__(self, key: str) -> bool:
        return key in self._hparam_types

    def __str__(self) -> str:
        return ",".join(f"{name}={value}" for name, value in sorted(self.values().items()))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({sorted(self.values().items())})"


def _read(name: str, kind: type, text: str) -> Any:
    try:
        return text if kind is type(None) else _BOOLS[text.strip()] if kind is bool else kind(text)
    except (KeyError, TypeError, ValueError):
        raise ValueError(f"Could not parse hparam '{name}' of type '{kind.__name__}' with value '{text}'") from None


def _cast(name: str, kind: type, value: Any) -> Any:
    """An integer may become a float. Nothing else changes its kind, unless the first value was None."""
    if kind is type(None) or (isinstance(value, kind) and isinstance(value, bool) == (kind is bool)):
        return value
    is_number = kind is not bool and issubclass(kind, numbers.Real)
    wanted = numbers.Integral if issubclass(kind, numbers.Integral) else numbers.Real
    if is_number and isinstance(value, wanted) and not isinstance(value, bool):
        return kind(value)
    raise ValueError(f"Could not cast hparam '{name}' of type '{kind.__name__}' from value {value!r}")
