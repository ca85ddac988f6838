"""`headrace launch`, with shells for tasks."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from tests.distributed.mpi_jobs import finish, with_mpi
from tests.processes import until

# Each script knows its `$me`. `ready` leaves its process's number, and `await` waits for those of others.
PRELUDE = r"""
me=${OMPI_COMM_WORLD_RANK:+worker$OMPI_COMM_WORLD_RANK}
me=${me:-$(echo "$TF_CONFIG" | sed 's/.*"type": "\(.*\)", "index": \([0-9]*\).*/\1\2/')}
ready() { echo $$ "$@" >$me.part; mv $me.part $me.pids; }
await() { for task; do until [ -e $task.pids ]; do sleep 0.02; done; done; }
idle() { while :; do sleep 0.02; done 2>/dev/null; }
"""


class Cluster:
    def __init__(self, prefix, folder):
        self.prefix, self.folder = prefix, folder
        (folder / "tmp").mkdir()
        self.options = {"cwd": folder, "env": os.environ | {"TMPDIR": str(folder / "tmp")}}

    def run(self, script, *arguments):
        return finish([*self.prefix, "--", "sh", "-c", PRELUDE + script, "sh", *arguments], **self.options)

    def start(self, script):
        """Returns once both workers are ready."""
        command = [*self.prefix, "--", "sh", "-c", PRELUDE + script]
        process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **self.options)
        until(lambda: len(list(self.folder.glob("worker*.pids"))) == 2, 120)
        return process

    def is_gone(self):
        pids = [pid for path in self.folder.glob("*.pids") for pid in path.read_text().split()]
        assert pids
        return not any(Path("/proc", pid).exists() for pid in pids) and not os.listdir(self.folder / "tmp")


@pytest.fixture(params=["mpirun", "TF_CONFIG"])
def workers(request, built, tmp_path):
    """Two, started in each of the ways."""
    launch = [built / "cli/headrace", "launch", "--workers", "2"]
    if request.param == "mpirun":
        return Cluster([*with_mpi(request.getfixturevalue("isolated")), *launch], tmp_path)
    return Cluster([*launch, "--ps", "0"], tmp_path)


@pytest.fixture
def with_servers(built, tmp_path):
    return Cluster([built / "cli/headrace", "launch", "--workers=2", "--ps=2"], tmp_path)


def test_lines_are_whole_and_labelled(workers):
    done = workers.run("printf 'I am '; ready; await worker0 worker1; echo $me; seq 20000; printf last >&2; cat")
    assert done.returncode == 0
    assert sorted(done.stderr.splitlines()) == ["[worker 0] last", "[worker 1] last"]
    for label, name in [("[worker 0] ", "worker0"), ("[worker 1] ", "worker1")]:
        lines = [line.removeprefix(label) for line in done.stdout.splitlines() if line.startswith(label)]
        assert lines == [f"I am {name}", *map(str, range(1, 20001))]
    assert workers.is_gone()


def test_arguments_arrive_as_they_are(workers):
    arguments = [":", "--", "--help", "--workers", "[a,b]", "it's $HOME", "", "*"]
    lines = workers.run('[ $me = worker1 ] || printf "<%s>\\n" "$@"', *arguments).stdout.splitlines()
    assert lines == [f"[worker 0] <{argument}>" for argument in arguments]


@pytest.mark.parametrize(("failure", "status"), [("exit 5", 5), ("kill -9 $$", 137)])
def test_the_first_failure_gives_the_status_and_ends_the_rest(workers, failure, status):
    done = workers.run(f"trap 'exit 9' TERM; ready; await worker0; [ $me = worker0 ] && idle; {failure}")
    assert done.returncode == status
    assert done.stderr.splitlines()[-1].startswith("headrace: ")
    assert workers.is_gone()


def test_daemons_are_not_left_behind(workers):
    assert workers.run("setsid sleep 1000 & ready $!").returncode == 0
    assert workers.is_gone()


@pytest.mark.parametrize("name", ["INT", "TERM", "HUP", "USR1"])
def test_signals_are_passed_on(workers, name):
    with workers.start(f"trap 'sleep 1.5; echo saved; exit 0' {name}; ready; idle") as process:
        process.send_signal(signal.Signals[f"SIG{name}"])
        assert sorted(process.stdout) == ["[worker 0] saved\n", "[worker 1] saved\n"]
    assert process.returncode == 0
    assert workers.is_gone()


def test_a_second_signal_kills(workers):
    with workers.start("trap 'echo no' TERM; ready; idle") as process:
        process.terminate()
        assert process.stdout.readline().endswith("] no\n")
        process.terminate()
        assert process.wait() == 137
    assert workers.is_gone()


def test_nothing_is_left_when_the_launcher_is_killed_while_nobody_reads(workers):
    with workers.start("setsid sleep 1000 & ready $!; exec yes") as process:
        process.kill()
        until(workers.is_gone, 120)


def test_nothing_is_left_when_its_child_is_killed(workers):
    with workers.start("setsid sleep 1000 & ready $!; idle") as process:
        keeper = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()
        os.kill(int(keeper), signal.SIGKILL)
        assert process.wait() == 137
    assert workers.is_gone()


def test_a_closed_output_ends_the_tasks(workers):
    with workers.start("ready; await worker0 worker1; exec yes") as process:
        process.stdout.close()
        assert process.wait() == 128 + signal.SIGPIPE
    assert workers.is_gone()


def test_each_task_gets_its_config_and_servers_end_after_the_workers(with_servers):
    script = """echo "$TF_CONFIG"; case $me in ps*) trap 'exit 3' TERM; ready; idle;; *) await ps0 ps1;; esac"""
    done = with_servers.run(script)
    assert (done.returncode, done.stderr) == (0, "")
    configs = {label: json.loads(text) for label, text in (line.split("] ") for line in done.stdout.splitlines())}
    cluster = configs["[ps 0"]["cluster"]
    assert configs == {
        f"[{job} {i}": {"cluster": cluster, "task": {"type": job, "index": i}}
        for job in ("ps", "worker")
        for i in (0, 1)
    }
    assert len({int(address.removeprefix("127.0.0.1:")) for address in cluster["ps"] + cluster["worker"]}) == 4
    assert with_servers.is_gone()


def test_servers_outlast_workers_that_are_told_to_end(with_servers):
    script = """case $me in
      ps*) ready;;
      *) trap 'sleep 0.5; kill -0 $(cat ps0.pids) && echo served; exit 0' TERM; await ps0; ready;;
    esac; idle"""
    with with_servers.start(script) as process:
        process.terminate()
        assert sorted(process.stdout) == ["[worker 0] served\n", "[worker 1] served\n"]
    assert process.returncode == 0


def test_a_server_that_fails_ends_even_a_worker_that_will_not(with_servers):
    done = with_servers.run("[ $me = ps1 ] && await worker0 && exit 4; [ $me = worker0 ] && trap '' TERM; ready; idle")
    assert (done.returncode, done.stderr) == (4, "headrace: ps 1 exited with status 4\n")
    assert with_servers.is_gone()


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ("-- /bin/true", 2, "--workers is required"),
        ("--workers 0 -- /bin/true", 2, "--workers: Value 0 not in range"),
        ("--workers 1 --ps -1 -- /bin/true", 2, "--ps: Value -1 not in range"),
        ("--workers 1", 2, "launch needs a command"),
        ("--workers 1 --ps 1 -- nothing", 127, "there is no program 'nothing'"),
        ("--workers 1 -- /bin/true", 1, "needs Open MPI's mpirun"),
    ],
)
def test_mistakes(program, tmp_path, arguments, code, message):
    assert message in program("launch", *arguments.split(), code=code, env={"PATH": str(tmp_path)})


def test_an_mpirun_that_outlasts_its_ranks_is_not_waited_for(built, tmp_path):
    """It does so when it has lost touch with one. Here a script takes its place, and runs one rank."""
    mpirun = tmp_path / "mpirun"
    mpirun.write_text('#!/bin/sh\nshift 7\necho $$ >mpirun.pids\nOMPI_COMM_WORLD_RANK=0 "$@"\nexec sleep 1000\n')
    mpirun.chmod(0o755)
    path = f"PATH={tmp_path}:{os.environ['PATH']}"
    cluster = Cluster(["env", path, built / "cli/headrace", "launch", "--workers", "1"], tmp_path)
    done = cluster.run("sleep 1; echo done")
    assert (done.returncode, done.stdout) == (1, "[worker 0] done\n")
    assert "mpirun has no ranks but does not end" in done.stderr
    assert cluster.is_gone()
