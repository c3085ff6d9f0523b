"""The .deb and the wheel, unpacked outside the checkout."""
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import BUILD, Server

PROGRAM = r"""
#include <shmdis.h>
int main(int argc, char** argv) {
  int64_t sum;
  return argc != 2 || shmdis_incr(shmdis_open(argv[1]), "runs", 4, 1, 0, 0, &sum);
}
"""
PROJECT = """
cmake_minimum_required(VERSION 3.22)
project(user C)
find_package(shmdis 0.1 REQUIRED)
add_executable(user main.c)
target_link_libraries(user shmdis::shmdis)
"""


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("deb")
    run("cpack", "-B", scratch, cwd=BUILD)
    run("dpkg-deb", "--raw-extract", *scratch.glob("*.deb"), scratch / "root")
    configuration = scratch / "root/etc/shmdis/shmdis.conf"
    configuration.write_text(configuration.read_text().replace("/var/lib/shmdis", str(scratch)))
    return scratch / "root"


def installed_server(root, *options, configuration="etc/shmdis/shmdis.conf"):
    return Server("--shm-group", str(os.getgid()), *options,
                  program=(root / "usr/bin/shmdis-server", root / configuration))


@pytest.fixture(scope="module")
def server(root):
    with installed_server(root) as server:
        yield server


def test_the_programs_serve_a_client(root, server):
    assert server.client.set("k", "v") and server.client.get("k") == b"v"
    assert "is clean" in run(root / "usr/bin/shmdis", "check", server.store)


def test_every_example_in_the_configuration_loads(root, tmp_path):
    text, count = re.subn(r"(?m)^# ([a-z-]+ .*[^.\n])$", r"\1", (root / "etc/shmdis/shmdis.conf").read_text())
    assert count > 8
    (tmp_path / "all.conf").write_text(text)
    with installed_server(root, "--unixsocket", "socket", configuration=tmp_path / "all.conf") as server:
        server.client.auth("a long random string")
        assert server.client.execute_command("SELECT", "sessions")


def test_c_programs_build_against_it(root, server, tmp_path):
    (tmp_path / "main.c").write_text(PROGRAM)
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    library_directory = next(root.rglob("libshmdis.so")).parent
    flags = run("pkg-config", "--with-path", library_directory / "pkgconfig", "--cflags", "--libs", "shmdis").split()
    run("cc", "-std=c99", "-Wall", "-Werror", "main.c", *flags, "-o", "direct", cwd=tmp_path)
    run(tmp_path / "direct", server.store, env={"LD_LIBRARY_PATH": library_directory})
    run("cmake", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={root}/usr", ".", cwd=tmp_path)
    run("ninja", cwd=tmp_path)
    run(tmp_path / "user", server.store)
    assert server.client.get("runs") == b"2"


def test_the_wheel_finds_the_installed_library_and_is_typed(root, server, tmp_path):
    run(sys.executable, "-m", "zipfile", "--extract", *Path(BUILD).glob("wheel/*.whl"), tmp_path)
    program = f"import shmdis; shmdis.connect('{server.store}').set('from', shmdis.__file__)"
    run(sys.executable, "-S", "-c", program, cwd=tmp_path,
        env={"LD_LIBRARY_PATH": next(root.rglob("libshmdis.so")).parent})
    assert server.client.get("from").decode() == str(tmp_path / "shmdis/__init__.py")
    assert (tmp_path / "shmdis/py.typed").exists() and (tmp_path / "shmdis/_native.pyi").exists()


@pytest.mark.parametrize("kind", ["path", "abstract"])
def test_tells_systemd_when_it_is_ready(root, tmp_path, monkeypatch, kind):
    name = f"{tmp_path}/notify" if kind == "path" else f"@{tmp_path}"
    monkeypatch.setenv("NOTIFY_SOCKET", name)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(name.replace("@", "\0"))
        manager.settimeout(30)
        with installed_server(root, "--supervised", "systemd") as server:
            assert manager.recv(100) == b"READY=1"
            assert server.client.info("server")["process_supervised"] == "systemd"
