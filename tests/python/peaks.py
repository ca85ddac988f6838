"""The peak memory of each way of loading a model whose `y` is a function of `x`."""

import subprocess
import sys

LOADS = {
    "load": "tf.load(folder)(x=1)['y']",
    "import_meta_graph": "tf.train.import_meta_graph(folder + '/model.meta'); session.run('y:0', {'x:0': 1})",
    "loader": "tf.saved_model.loader.load(session, ['serve'], folder); session.run('y:0', {'x:0': 1})",
}


def growth(folder, code):
    """By how many bytes the code raises a new process's peak resident memory."""
    script = f"""
import re, headrace as tf
peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) << 10
folder, session, before = {str(folder)!r}, tf.Session(), peak()
{code}
print(peak() - before)"""
    return int(subprocess.run([sys.executable, "-c", script], check=True, stdout=subprocess.PIPE).stdout)
