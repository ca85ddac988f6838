"""Fuzzes readers with libFuzzer, under ASan and UBSan, one on each core. What it has learnt is kept for the next time."""

import argparse
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.fuzz import seeds

LIMITS = ["-timeout=20", "-rss_limit_mb=4096", f"-max_len={seeds.LARGEST}"]
SYMBOLIZER = Path(sys.prefix, "bin/llvm-symbolizer")


def run(target, options, *arguments):
    """Returns whether it ended well, and the last of what it said."""
    checks = f"halt_on_error=1:print_stacktrace=1:external_symbolizer_path={SYMBOLIZER}"
    variables = {"HEADRACE_FUZZ_TARGET": target, "HEADRACE_FUZZ_FOLDER": str(options.folder / "inputs")}
    variables |= {"ASAN_OPTIONS": checks, "UBSAN_OPTIONS": checks}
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
    places = re.findall(
        r"#\d+ .* (?:\S*/headrace/|\./)?((?:core|graph|ops|session|data|serving|distributed)/\S+)", report
    )
    summary = re.findall(r"SUMMARY: \w+: (\S+)", report)
    return " ".join([*summary[:1], *places[:3]])


def fuzz(target, options):
    """Returns whether all is well."""
    corpus, faults = options.folder / "corpus" / target, options.folder / "faults" / target
    for folder in corpus, faults:
        folder.mkdir(parents=True, exist_ok=True)
    lines = [f"{target}: not fuzzed"]
    if options.seconds > 0:
        # A process of its own for each stretch lets it go on after a fault.
        flags = ["-fork=1", "-ignore_crashes=1", "-close_fd_mask=3", f"-max_total_time={options.seconds}"]
        log = run(target, options, *flags, f"-artifact_prefix={faults}/", corpus, f"inputs/seeds/{target}")[1]
        progress = re.findall(r"^#(\d+): cov: (\d+) .* time: (\d+)s", log, re.MULTILINE)
        if not progress:
            print(f"{target}: the fuzzer did not start:\n{log[-3000:]}", flush=True)
            return False
        lines = ["{}: {:,} runs reached {:,} edges in {} s".format(target, *map(int, progress[-1]))]
    inputs = sorted((path for path in faults.iterdir() if not path.suffix), key=lambda path: -path.stat().st_size)
    smallest = {gist: path for path in inputs if (gist := check(target, options, path)) is not None}
    print("\n".join(lines + [f"  {gist}\n    {path}.txt" for gist, path in smallest.items()]), flush=True)
    return not smallest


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
