"""Tables that are filled once, and then only read."""

from typing import Any

from headrace import _dtypes
from headrace._build import constant, convert_to_tensor, node, op
from headrace._scopes import init_scope, name_scope
from headrace._sparse_tensor import SparseTensor
from headrace._tensor import Operation, Tensor, TensorLike
from headrace._text.initializers import KeysAndValues, TableInitializer


class _Table(KeysAndValues):
    _name: str

    @property
    def name(self) -> str:
        return self._name

    def lookup(self, keys: Any, name: str | None = None) -> Any:
        """The value of each key. Sparse keys give a SparseTensor."""
        if isinstance(keys, SparseTensor):
            return keys.with_values(self.lookup(keys.values, name))
        with name_scope(name, f"{self.name}_Lookup", [keys]):
            tensor = convert_to_tensor(keys, preferred_dtype=self.key_dtype)
            if tensor.dtype != self.key_dtype:
                raise TypeError(f"The table's keys are {self.key_dtype.name}, not {tensor.dtype.name}")
            return self._find(tensor)

    def __getitem__(self, keys: Any) -> Any:
        return self.lookup(keys)

    def _find(self, keys: Tensor) -> Tensor:
        raise NotImplementedError


class StaticHashTable(_Table):
    """Run its `initializer`, or `tables_initializer()`, before the first lookup."""

    def __init__(
        self,
        initializer: TableInitializer,
        default_value: TensorLike,
        name: str | None = None,
        experimental_is_anonymous: bool = False,
    ) -> None:
        if experimental_is_anonymous:
            raise ValueError("An anonymous table would not outlive the run that initializes it")
        super().__init__(initializer.key_dtype, initializer.value_dtype)
        with init_scope():
            self._default_value = convert_to_tensor(default_value, self.value_dtype)
            self._default_value.shape.assert_has_rank(0)
            attrs = {"key_dtype": self.key_dtype, "value_dtype": self.value_dtype, "use_node_name_sharing": True}
            self._handle = op("HashTableV2", name=name or "hash_table", **attrs)
            self._name = self._handle.op.name.rpartition("/")[2]
            self._initializer = initializer.initialize(self)

    @property
    def resource_handle(self) -> Tensor:
        return self._handle

    @property
    def default_value(self) -> Tensor:
        return self._default_value

    @property
    def initializer(self) -> Operation:
        return self._initializer

    def size(self, name: str | None = None) -> Tensor:
        with name_scope(name, f"{self.name}_Size", [self._handle]):
            return op("LookupTableSizeV2", self._handle)

    def export(self, name: str | None = None) -> tuple[Tensor, Tensor]:
        """All the keys, and their values."""
        with name_scope(name, f"{self.name}_Export", [self._handle]):
            keys, values = node(
                "LookupTableExportV2", self._handle, Tkeys=self.key_dtype, Tvalues=self.value_dtype
            ).outputs
        return keys, values

    def _find(self, keys: Tensor) -> Tensor:
        return op("LookupTableFindV2", self._handle, keys, self._default_value)


class StaticVocabularyTable(_Table):
    """Gives a word its id. Other words are hashed into `num_oov_buckets` ids, which follow those of the vocabulary."""

    def __init__(
        self,
        initializer: TableInitializer | None,
        num_oov_buckets: int,
        lookup_key_dtype: Any = None,
        name: str | None = None,
        experimental_is_anonymous: bool = False,
    ) -> None:
        if num_oov_buckets <= 0:
            raise ValueError("num_oov_buckets must be positive. Without such buckets, use a StaticHashTable.")
        super().__init__(lookup_key_dtype or initializer.key_dtype if initializer else _dtypes.string, _dtypes.int64)
        self._buckets, self._table = num_oov_buckets, None
        if initializer is not None:
            stored = _dtypes.int64 if self.key_dtype.is_integer else _dtypes.string
            if not self.key_dtype.is_integer and self.key_dtype != _dtypes.string:
                raise TypeError(f"Keys must be integers or strings, not {self.key_dtype.name}")
            if (initializer.key_dtype, initializer.value_dtype) != (stored, _dtypes.int64):
                raise TypeError(f"The initializer must map {stored.name} to int64")
            self._table = StaticHashTable(initializer, -1, experimental_is_anonymous=experimental_is_anonymous)
        self._name = (name or (self._table.name if self._table else "hash_bucket")).rstrip("/").rpartition("/")[2]

    @property
    def resource_handle(self) -> Tensor | None:
        return self._table.resource_handle if self._table else None

    @property
    def initializer(self) -> Operation:
        return self._table.initializer if self._table else node("NoOp", name="init")

    def size(self, name: str | None = None) -> Tensor:
        """With the buckets."""
        with name_scope(name, f"{self.name}_Size"):
            return (self._table.size() if self._table else constant(0, _dtypes.int64)) + self._buckets

    def _find(self, keys: Tensor) -> Tensor:
        words = keys
        if keys.dtype.is_integer:
            keys = keys if keys.dtype == _dtypes.int64 else op("Cast", keys, DstT=_dtypes.int64)
            words = op("AsString", keys)
        buckets = op("StringToHashBucketFast", words, num_buckets=self._buckets, name="hash_bucket")
        if self._table is None:
            return buckets
        ids = self._table.lookup(keys)
        return op("SelectV2", op("NotEqual", ids, self._table.default_value), ids, buckets + self._table.size())
