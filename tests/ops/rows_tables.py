"""Lookup tables have state, so they have no rows: see test_lookup_ops.py."""

KINDS = ["HashTable", "MutableHashTable", "MutableHashTableOfTensors", "MutableDenseHashTable"]
USERS = [f"LookupTable{verb}" for verb in ["Find", "Size", "Export", "Insert", "Import"]]
USERS += ["InitializeTable", "InitializeTableFromTextFile"]

ELSEWHERE = {name + version for name in KINDS + USERS for version in ["", "V2"]}
ELSEWHERE |= {"LookupTableRemoveV2", *(f"Anonymous{kind}" for kind in KINDS)}
