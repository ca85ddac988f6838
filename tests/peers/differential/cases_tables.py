"""Lookup tables. Each case makes a table, and uses it in every way that its kind allows."""

import numpy as np

from tests.peers.differential import array, draws, exactly, known

NUMBERS = ["float32", "float64", "int32", "int64"]


def entry_types(d):
    """Those for which TensorFlow has every kind of table."""
    key = d.pick(["int32", "int64", "string", "string"])
    return {"key_dtype": key, "value_dtype": d.pick(NUMBERS[:3] if key == "int32" else NUMBERS)}


def as_keys(numbers, dtype):
    return array(np.char.mod("key %d", numbers) if dtype == "string" and np.size(numbers) else numbers, dtype)


def forms(*names):
    return " ".join(f"{name} {name}V2" for name in names)


class Table:
    """Made and used by the old ops, whose handles are strings, just if the op under test is one of them."""

    def __init__(self, d, kind, *inputs, **attrs):
        self.d, self.attrs = d, attrs
        self.version = "V2" if d.name.endswith("V2") or d.name.startswith("Anonymous") else ""
        self.handle = d.op(d.name if d.name == f"Anonymous{kind}" else kind + self.version, *inputs, **attrs)

    def op(self, name, *inputs, **attrs):
        return self.d.op(name + self.version, self.handle, *inputs, **attrs)

    def keys(self, shape):
        return as_keys(self.d.random.integers(-9, 9, shape), self.attrs["key_dtype"])

    def values(self, batch):
        return self.d.tensor(self.attrs["value_dtype"], [*batch, *self.attrs.get("value_shape", [])], special=False)

    def export(self):
        return self.op("LookupTableExport", Tkeys=self.attrs["key_dtype"], Tvalues=self.attrs["value_dtype"])

    def results(self, batch, key_shape=()):
        default = self.values(batch if self.version and all(batch) and self.d.chance(0.2) else [])
        return [self.op("LookupTableFind", self.keys([*batch, *key_shape]), default), self.op("LookupTableSize")]


@draws(forms("HashTable", "InitializeTable", "LookupTableImport", "LookupTableFind") + " AnonymousHashTable")
def static(d):
    table = Table(d, "HashTable", **entry_types(d))
    for _ in range(d.pick([int("HashTable" not in d.name), 1, 1, 1, 1, 1, 2])):
        numbers = d.random.choice(np.arange(-9, 9), d.pick([0, 1, 5, 5, 5, 9]), replace=d.chance(0.1))
        fill = "InitializeTable" if d.name.startswith("Initialize") else "LookupTableImport"
        table.op(fill, as_keys(numbers, table.attrs["key_dtype"]), table.values(numbers.shape))
    return table.results(d.shape(max_rank=3))


@draws(
    forms("MutableHashTable", "MutableHashTableOfTensors", "LookupTableSize", "LookupTableFind")
    + f" {forms('LookupTableInsert', 'LookupTableImport')} LookupTableRemoveV2"
    + " AnonymousMutableHashTable AnonymousMutableHashTableOfTensors"
)
def mutable(d):
    vectors = "OfTensors" in d.name if "HashTable" in d.name else d.chance()
    shape = {"value_shape": [d.int(1, 3)]} if vectors else {}
    table = Table(d, "MutableHashTable" + "OfTensors" * vectors, **entry_types(d), **shape)
    for step in ["Insert", "Import", "Remove", "Insert"]:
        batch = d.shape(min_rank=step != "Insert", max_rank=1 if step == "Import" else 2)
        if step != "Remove":
            table.op(f"LookupTable{step}", table.keys(batch), table.values(batch))
        elif table.version:
            table.op("LookupTableRemove", table.keys(batch))
    return table.results(d.shape(max_rank=3))


@draws("LookupTableExport LookupTableExportV2")
def export_one_entry(d):
    """TensorFlow's order is not defined."""
    table = Table(d, d.pick(["HashTable", "MutableHashTable"]), **entry_types(d))
    table.op("LookupTableImport", table.keys([1]), table.values([1]))
    return table.export()


@draws("MutableDenseHashTableV2 AnonymousMutableDenseHashTable", compare=exactly)
def dense(d):
    types, key_shape = entry_types(d), d.pick([[], [], [1], [2]])
    markers = [as_keys(np.full(key_shape, marker), types["key_dtype"]) for marker in [-100, -101]]
    attrs = {"value_shape": d.pick([[], [1], [3]]), "initial_num_buckets": d.pick([4, 8, 64]), **types}
    table = Table(d, "MutableDenseHashTable", *markers, max_load_factor=d.pick([None, 0.5]), **attrs)
    for count in d.ints(2, 0, 12):
        table.op("LookupTableInsert", table.keys([count, *key_shape]), table.values([count]))
    table.op("LookupTableRemove", table.keys([5, *key_shape]))
    buckets = table.export()
    table.op("LookupTableImport", buckets[0], buckets[1])
    return [buckets, *table.results([9], key_shape)]


@draws(forms("InitializeTableFromTextFile"))
def from_text_file(d):
    key, key_index = d.pick([("string", -2), ("string", 0), ("int64", -1), ("int64", 1), ("int32", 1)])
    value, value_index = d.pick(
        [("int64", -1), ("string", -2), ("string", 0), ("float32", 2), ("int32", 1), ("int64", 1)]
    )
    delimiter, ending = d.pick(["\t", ","]), d.pick(["\n", "\r\n"])
    numbers = d.random.choice(np.arange(-9, 9), d.int(0, 6), replace=d.chance(0.1))
    lines = [delimiter.join([f"key {n}", str(n), str(n / 4)]) if d.chance(0.95) else d.pick(["", "x"]) for n in numbers]
    path = d.path("vocabulary", (ending.join(lines) + ending * d.int(0, 1)).encode())
    table = Table(d, "HashTable", key_dtype=key, value_dtype=value)
    attrs = {"key_index": key_index, "value_index": value_index, "delimiter": delimiter, "offset": d.pick([0, 2])}
    for _ in range(d.pick([1, 1, 2])):
        table.op("InitializeTableFromTextFile", array(path, "string"), vocab_size=d.pick([-1, -1, 1, 3]), **attrs)
    return table.results([18])


known(
    f"{forms('LookupTableFind', 'LookupTableImport')} LookupTableRemoveV2",
    "TensorFlow's kernels take batches of any rank, though its graphs do not",
    theirs="Shape must be .*rank",
)


@draws("HashTable HashTableV2")
def within_flow(d):
    """The handle passes through Enter and Switch, or through the arguments of functions."""
    raw, version = d.tf.raw_ops, "V2" * d.name.endswith("V2")

    def program(tf, numbers):
        table = getattr(raw, d.name)(key_dtype=tf.int32, value_dtype=tf.int32, shared_name="table")
        fill = getattr(raw, f"InitializeTable{version}")(table_handle=table, keys=[0, 1, 2], values=[1, 2, 7])
        tf.add_to_collection(tf.GraphKeys.TABLE_INITIALIZERS, fill)

        def find(x):
            return tf.reshape(
                getattr(raw, f"LookupTableFind{version}")(table_handle=table, keys=x, default_value=0), [3]
            )

        def step(i, x):
            return i + 1, tf.cond(i > 0, lambda: find(x), lambda: x + 1)

        return tf.while_loop(lambda i, _: i < 3, step, [0, numbers])

    return d.program(program, d.indices([3], 3, "int32"), old_flow=not version or d.chance())
