"""Unpacks what `./dev dist` writes, and builds the docs' programs against it with the system's own tools."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.distributed.clusters import addresses
from tests.serving import models
from tests.serving.server import Server

ROOT = Path(__file__).parents[2]
# Nothing of the toolchain.
SYSTEM = {"PATH": os.pathsep.join(p for p in os.environ["PATH"].split(os.pathsep) if not p.startswith(sys.prefix))}
pytestmark = pytest.mark.skipif("HEADRACE_PATCHELF" not in os.environ, reason="needs ./dev test --peers")

# Added to the CMakeLists.txt of docs/custom_ops.md. No build type is set, so NDEBUG is not defined.
PROGRAMS = """
enable_language(C)
add_executable(call call.c)
target_link_libraries(call PRIVATE headrace::c)
add_executable(embed embed.cc)
target_link_libraries(embed PRIVATE headrace::headrace pthread)
"""
XOR = "serving_default takes x, of rank 2\n1\n0\n"


def run(*command, env=SYSTEM, **options):
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def documented(page, language):
    return re.search(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)[1]


@pytest.fixture(scope="module")
def archive(built, tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    run(sys.executable, "-B", ROOT / "tools/dist.py", "--built", built, "--out", folder, env=os.environ)
    (packed,) = folder.iterdir()
    run("tar", "xf", packed, cwd=folder)
    return (folder / packed.name.removesuffix(".tar.gz")).rename(folder / "moved")


@pytest.fixture(scope="module")
def project(archive, tmp_path_factory):
    if missing := [
        tool for tool in ("cc", "c++", "cmake", "make", "pkg-config") if not shutil.which(tool, path=SYSTEM["PATH"])
    ]:
        pytest.skip(f"needs the system's {', '.join(missing)}")
    folder = tmp_path_factory.mktemp("project")
    shutil.copy(ROOT / "examples/block_sparse.cc", folder)
    (folder / "embed.cc").write_text(
        (ROOT / "tests/archive/embed.cc").read_text().replace("c/headrace_c", "headrace_c")
    )
    (folder / "call.c").write_text(documented("c.md", "c"))
    (folder / "CMakeLists.txt").write_text(documented("custom_ops.md", "cmake") + PROGRAMS)
    run("cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={archive}", cwd=folder)
    run("cmake", "--build", "build", "--parallel", "2", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def plugin(project):
    return project / "build/libblock_sparse.so"


@pytest.fixture(scope="module")
def model(plugin, tmp_path_factory):
    """A SavedModel whose y is [x2 + 3 x3, 2 x2 + 4 x3, 0, 0], with its gradient."""
    folder = tmp_path_factory.mktemp("model") / "1"
    script = f"""{documented("custom_ops.md", "python")}
    tf.saved_model.simple_save(session, {str(folder)!r}, {{"x": x}}, {{"y": y, "dx": dx}})"""
    assert python(script, cwd=plugin.parents[1]) == "[[4. 6. 0. 0.]] [[0. 0. 3. 7.]]\n"
    return folder


def python(*arguments, **options):
    """In a process of its own, which keeps the plugin's op and its copies of the libraries from the other tests."""
    return run(sys.executable, "-B", "-c", *arguments, env=os.environ, **options)


def test_it_loads_only_its_own_libraries_and_glibc(archive):
    glibc = r"lib(c|m|dl|rt|pthread|resolv|util|gcc_s)\.so"
    for binary in [
        archive / "bin/headrace",
        *(archive / f"lib/libheadrace_{x}.so" for x in ("serving", "distributed")),
    ]:
        loaded = re.findall(r"(\S+) => (\S+)", run("ldd", binary))
        assert len(loaded) > 20
        assert [name for name, path in loaded if not path.startswith(str(archive)) and not re.match(glibc, name)] == []
    assert "zlib" in (archive / "share/licenses/headrace/THIRD_PARTY.txt").read_text()


def test_it_serves_through_the_links_of_the_docker_image(archive, built, tmp_path):
    (tmp_path / "headrace").symlink_to(archive / "bin/headrace")
    (tmp_path / "tensorflow_model_server").symlink_to("headrace")
    with Server(models.line(tmp_path / "m"), command=[tmp_path / "tensorflow_model_server"], env={}) as server:
        assert server.predict(instances=[1]) == [3]
        maps = Path(f"/proc/{server.process.pid}/maps").read_text()
        assert sys.prefix not in maps
        assert str(built.resolve()) not in maps


def test_nvidias_runtime_is_listed_if_it_is_carried(archive):
    listing = (archive / "share/licenses/headrace/THIRD_PARTY.txt").read_text()
    assert ("NVIDIA's CUDA runtime" in listing) == (archive / "lib/libheadrace_cuda.so").exists()


def test_no_symbol_has_a_third_partys_name(archive):
    libraries = [path for path in archive.glob("lib/*.so*") if not re.search(r"absl|abseil|stdc\+\+|gcc_s", path.name)]
    symbols = re.findall(r"^\w+ [^A] (\S+)", run("nm", "--dynamic", "--defined-only", *libraries), re.MULTILINE)
    assert len(symbols) > 10_000
    own = r"_init|_fini|hr_|(descriptor_table_)?headrace_|_Z.*N[VKRO]*2hr|_ZZ?NK?(4absl|St)|_Z(T[ISV]N?)?(4absl|S[ta])"
    assert [name for name in symbols if not re.match(own, name)] == []


def test_a_c_program_is_built_with_cmake(project):
    assert run(project / "build/call", ROOT / "examples/xor.pbtxt") == XOR


def test_a_c_program_is_built_with_pkg_config(archive, project):
    flags = run(
        "pkg-config", "--cflags", "--libs", "headrace", env=SYSTEM | {"PKG_CONFIG_PATH": archive / "lib/pkgconfig"}
    )
    run(
        "cc",
        "-std=c99",
        "-pedantic",
        "-Wall",
        "-Wextra",
        "-Werror",
        "call.c",
        "-o",
        "call",
        *flags.split(),
        cwd=project,
    )
    assert run(project / "call", ROOT / "examples/xor.pbtxt") == XOR


def test_a_cpp_program_keeps_its_own_zlib_and_protobuf_and_no_exception_gets_through_c(project, plugin):
    (project / "throws.pbtxt").write_text("""
        node { name: "x" op: "Const" attr { key: "dtype" value { type: DT_FLOAT } }
               attr { key: "value" value { tensor { dtype: DT_FLOAT float_val: 1 } } } }
        node { name: "y" op: "Throws" input: "x" }""")
    assert run(project / "build/embed", plugin, project / "throws.pbtxt").splitlines() == [
        "float32[1, 2] [[1.5, 6]]",
        "float32[1, 2] [[0, 2.5]]",
        "uint8[1, 2, 1] [[[7], [9]]]",
        "NOT_FOUND",
        "13 An exception was thrown: 1.5",
    ]


def test_the_custom_op_is_short():
    assert len((ROOT / "examples/block_sparse.cc").read_text().splitlines()) < 40


def test_the_custom_op_and_its_gradient_are_right(plugin):
    python("import sys, tests.archive.block_sparse as checks; checks.main(sys.argv[1])", plugin, cwd=ROOT)


def test_the_custom_op_runs_from_the_command_line(archive, plugin, model):
    command = [archive / "bin/headrace", "run", model, "--feed", "x=[[1,1,1,2]]", "--fetch", "y"]
    assert run(*command, "--op-library", plugin).endswith("[[7, 10, 0, 0]]\n")
    assert "BlockSparseMatMul" in subprocess.run(command, capture_output=True, text=True, check=False).stderr


def test_the_custom_op_is_served(archive, plugin, model):
    with Server(model.parent, "--op-library", plugin, command=[archive / "bin/headrace", "serve"], env={}) as server:
        assert server.predict(instances=[[1, 1, 1, 2]]) == [{"y": [7, 10, 0, 0], "dx": [0, 0, 3, 7]}]


def test_the_custom_op_runs_on_a_worker(archive, plugin, model):
    (address,) = addresses(worker=1)["worker"]
    command = [archive / "bin/headrace", "worker", f"--cluster=worker={address}", "--job=worker", "--task=0"]
    client = f"""
import headrace as tf
tf.load_op_library({str(plugin)!r})
with tf.Session("grpc://{address}") as session:
    tf.saved_model.loader.load(session, ["serve"], {str(model)!r})
    print(session.run("y:0", {{"x:0": [[1, 1, 1, 2]]}}).tolist())
"""
    with subprocess.Popen([*command, "--op-library", plugin], env={}, stdout=subprocess.PIPE, text=True) as worker:
        try:
            assert worker.stdout.readline() == f"grpc://{address}\n"
            assert python(client) == "[[7.0, 10.0, 0.0, 0.0]]\n"
        finally:
            worker.kill()
