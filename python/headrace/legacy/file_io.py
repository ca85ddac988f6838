"""`tensorflow.python.lib.io.file_io`: `tf.gfile` under its inner names."""

import headrace as _tf

FileIO = _tf.gfile.GFile
copy, rename, stat, walk = _tf.gfile.Copy, _tf.gfile.Rename, _tf.gfile.Stat, _tf.gfile.Walk
create_dir, recursive_create_dir = _tf.gfile.MkDir, _tf.gfile.MakeDirs
delete_file, delete_recursively = _tf.gfile.Remove, _tf.gfile.DeleteRecursively
file_exists, is_directory = _tf.gfile.Exists, _tf.gfile.IsDirectory
get_matching_files, list_directory = _tf.gfile.Glob, _tf.gfile.ListDirectory


def read_file_to_string(filename: str, binary_mode: bool = False) -> str | bytes:
    with FileIO(filename, "rb" if binary_mode else "r") as file:
        content: str | bytes = file.read()
    return content


def write_string_to_file(filename: str, file_content: str | bytes) -> None:
    with FileIO(filename, "w") as file:
        file.write(file_content)
