"""The older names of `tf.io.gfile`, whose parameters are named differently too."""

from headrace import _local_files, _missing
from headrace._local_files import GFile

__all__ = [
    "Copy", "DeleteRecursively", "Exists", "FastGFile", "GFile", "Glob", "IsDirectory", "ListDirectory", "MakeDirs",
    "MkDir", "Open", "Remove", "Rename", "Stat", "Walk",
]  # fmt: skip
__getattr__ = _missing.explain(__name__)

FastGFile = Open = GFile
Copy = _local_files.with_keywords(_local_files.copy, oldpath="src", newpath="dst")
DeleteRecursively = _local_files.with_keywords(_local_files.rmtree, dirname="path")
Exists = _local_files.with_keywords(_local_files.exists, filename="path")
Glob = _local_files.with_keywords(_local_files.glob, filename="pattern")
IsDirectory = _local_files.with_keywords(_local_files.isdir, dirname="path")
ListDirectory = _local_files.with_keywords(_local_files.listdir, dirname="path")
MakeDirs = _local_files.with_keywords(_local_files.makedirs, dirname="path")
MkDir = _local_files.with_keywords(_local_files.mkdir, dirname="path")
Remove = _local_files.with_keywords(_local_files.remove, filename="path")
Rename = _local_files.with_keywords(_local_files.rename, oldname="src", newname="dst")
Stat = _local_files.with_keywords(_local_files.stat, filename="path")
Walk = _local_files.with_keywords(_local_files.walk, in_order="topdown")
