"""Ports, keys, namespaces and waiting, for the tests that start other processes."""

import contextlib
import os
import shutil
import socket
import subprocess
import time
from pathlib import Path


def free_ports(count):
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def until(condition, seconds=30):
    """Waits for a true result, and returns it. The limit only keeps a failure from hanging."""
    end = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < end, "it never happened"
        time.sleep(0.005)
    return result


def resident(process):
    return int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")


def is_busy(process):
    """Whether it uses the processor over the next moment."""

    def ticks():
        return sum(map(int, Path(f"/proc/{process.pid}/stat").read_text().rsplit(")")[1].split()[11:13]))

    before = ticks()
    time.sleep(0.2)
    return ticks() - before > 3


def without_network():
    """What starts a command in a network namespace with nothing in it, where the machine allows that."""
    for prefix in (["unshare", "--net"], ["unshare", "--map-root-user", "--net"]) if shutil.which("unshare") else ():
        if subprocess.run([*prefix, "true"], capture_output=True, check=False).returncode == 0:
            return [shutil.which("unshare"), *prefix[1:]]
    return []


def certificate(folder, name, address="127.0.0.1"):
    """A key, and a certificate that it has signed itself."""
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", f"/CN={name}"]
    command += ["-addext", f"subjectAltName=IP:{address}", "-keyout", folder / "key", "-out", folder / "cert"]
    subprocess.run(command, check=True, capture_output=True)
    return (folder / "key").read_bytes(), (folder / "cert").read_bytes()
