"""Fuzzes readers with libFuzzer, under ASan and UBSan, one on each core. The inputs that it learns are kept."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.fuzz import seeds

LIMITS = ["-timeout=20", "-rss_limit_mb=4096", f"-max_len={seeds.LARGEST}"]
QUICKLY = ["-entropic=0", "-print_funcs=0", "-close_fd_mask=3", "-print_final_stats=1"]
SYMBOLIZER = Path(sys.prefix, "bin/llvm-symbolizer")


def run(target, options, *arguments, stacks=30):
    """Returns whether it ended well, and what it said. Each allocation remembers `stacks` frames."""
    checks = f"halt_on_error=1:print_stacktrace=1:external_symbolizer_path={SYMBOLIZER}"
    variables = {"HEADRACE_FUZZ_TARGET": target, "HEADRACE_FUZZ_FOLDER": str(options.folder / "inputs")}
    variables |= {"ASAN_OPTIONS": f"{checks}:malloc_context_size={stacks}", "UBSAN_OPTIONS": checks}
    command = [options.fuzzer, *LIMITS, *arguments]
    done = subprocess.run(command, env=os.environ | variables, cwd=options.folder, capture_output=True, check=False)
    return done.returncode == 0, done.stderr.decode(errors="replace")


def check(target, options, path):
    """Removes an input that no longer fails. Otherwise writes its report beside it, and returns the gist."""
    is_mended, report = run(target, options, "-artifact_prefix=inputs/", path)
    if is_mended:
        path.unlink()
        path.with_suffix(".txt").unlink(missing_ok=True)
        return None
    path.with_suffix(".txt").write_text(report)
    places = re.findall(r"^ +#\d+ .* /proc/self/cwd/(?:\./)?(?!tests|bazel)(\S+?:\d+)", report, re.MULTILINE)
    summary = re.findall(r"SUMMARY: \w+: (\S+)", report)
    return " ".join([*summary[:1], *list(dict.fromkeys(places))[:3]])


def fuzz(target, options):
    """Returns whether all is well."""
    corpus, faults = options.folder / "corpus" / target, options.folder / "faults" / target
    for folder in corpus, faults:
        folder.mkdir(parents=True, exist_ok=True)
    runs, edges, ends, end = 0, 0, [], time.monotonic() + options.seconds
    while (left := int(end - time.monotonic())) > 0:  # a fault ends the process, and the next goes on from there
        flags = [*QUICKLY, f"-max_total_time={left}", f"-artifact_prefix={faults}/"]
        is_well, log = run(target, options, *flags, corpus, f"inputs/seeds/{target}", stacks=0)
        if not is_well:  # its input alone may not fail again, as with a race or a leak at exit
            ends.append(faults / f"end{len(ends)}.log")
            ends[-1].write_text(log)
        if "INITED" not in log:
            print(f"{target}: the fuzzer did not get through the inputs that it has:\n{log[-3000:]}", flush=True)
            return False
        runs += int(re.findall(r"number_of_executed_units: (\d+)", log)[-1])
        edges = int(re.findall(r"cov: (\d+)", log)[-1])
    lines = [f"{target}: {runs:,} runs reached {edges:,} edges" if runs else f"{target}:"]
    lines += [f"  {len(ends)} faults ended it: see {faults}/end*.log"] if ends else []
    inputs = sorted((path for path in faults.iterdir() if not path.suffix), key=lambda path: -path.stat().st_size)
    smallest = {gist: path for path in inputs if (gist := check(target, options, path)) is not None}
    print("\n".join(lines + [f"  {gist}\n    {path}.txt" for gist, path in smallest.items()]), flush=True)
    return not smallest and not ends


def main():
    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=f"by default all: {', '.join(seeds.TARGETS)}")
    parser.add_argument("--seconds", type=int, default=300, help="for each; 0 only tries the inputs that have failed")
    parser.add_argument("--fuzzer", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--folder", type=Path, required=True, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.targets) - set(seeds.TARGETS):
        parser.error(f"there is no target {unknown.pop()}")
    inputs = options.folder / "inputs"
    shutil.rmtree(inputs, ignore_errors=True)
    inputs.mkdir(parents=True)
    seeds.write(inputs, Path(os.environ["HEADRACE_BIN"], "tests/fuzz/replay"))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        outcomes = list(pool.map(lambda target: fuzz(target, options), options.targets or seeds.TARGETS))
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
