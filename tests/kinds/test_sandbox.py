import shutil
import socket
from pathlib import Path

import pytest

from handraise.errors import UnavailableError
from handraise.kinds import sandbox

pytestmark = pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")


def holds(condition, program="import os"):
    value, true = sandbox.run(program, [condition, "True"])
    return true is not None and value == true


def refused(step):
    """The step fails, and the sandbox lives on."""
    value, after = sandbox.run("import ctypes, os, resource, socket, threading", [step, "1"])
    return value is None and after is not None


def test_equal_values_have_equal_fingerprints():
    values = sandbox.run("", ["{'a': 1, 'b': 0.1 + 0.2}", "{'b': 0.3, 'a': 1.0}", "{'a': 2}", "1/0"])
    assert values[0] == values[1] != values[2]
    assert values[3] is None


def test_the_standard_library_works():
    assert holds("hashlib.md5(b'').hexdigest()[:4] == 'd41d'", "import hashlib, decimal, random, re, typing")


def test_no_files_and_no_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("SECRET", "1")
    (tmp_path / "secret").write_text("1")
    for path in (tmp_path / "secret", Path(__file__), "/etc/passwd", "/proc"):
        assert holds(f"not os.path.exists({str(path)!r})")
    assert holds("not os.environ")
    assert holds("not ctypes.CDLL(None).getenv(b'SECRET')", "import ctypes")
    for path in ("/made", "/dev/made", "/usr/lib/made"):
        assert refused(f"open({path!r}, 'w')")


def test_no_network():
    with socket.create_server(("127.0.0.1", 0)) as server:
        assert refused(f"socket.create_connection({server.getsockname()})")


def test_no_new_process_even_for_root():
    assert refused("os.fork() or os._exit(0)")
    assert refused("threading.Thread().start()")
    assert refused("resource.setrlimit(resource.RLIMIT_NPROC, (5, 5))")
    assert refused("os.setuid(0)")


def test_memory_is_capped():
    assert refused("len(bytearray(2**30))")
    assert refused("os.memfd_create('outside the cap')")
    assert holds("ctypes.CDLL(None).shmget(0, 4096, 0o1600) == -1", "import ctypes")


def test_a_loop_is_stopped_even_if_it_catches_everything():
    loop = "while True:\n try:\n  while True: pass\n except BaseException: pass"
    first, looping = sandbox.run("", ["1", loop], cpu_seconds=0.2)
    assert first is not None
    assert looping is None


def test_sleep_is_stopped(monkeypatch):
    monkeypatch.setattr(sandbox, "WALL_SECONDS", 3)
    assert sandbox.run("import time", ["time.sleep(1000)"]) == [None]


def test_printing_is_harmless_and_a_flood_of_the_reports_is_stopped():
    assert holds("True", "print('x' * 10**7)")
    assert sandbox.run("import os\nwhile True: os.write(3, b'x' * 4096)", ["1"]) == [None]


@pytest.mark.parametrize(
    ("script", "reason"), [(None, "install bubblewrap"), ("echo no namespaces >&2", "no namespaces")]
)
def test_code_is_refused_without_a_working_sandbox(tmp_path, monkeypatch, script, reason):
    if script:
        (tmp_path / "bwrap").write_text(f"#!/bin/sh\n{script}")
        (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UnavailableError, match=reason):
        sandbox.run("", [])


@pytest.mark.parametrize(
    ("switch", "user", "ending"),
    [("1", 1000, "/etc/apparmor.d/bwrap-userns-restrict"), ("1", 0, "ordinary user"), ("0", 1000, "denied")],
)
def test_the_cure_for_apparmor_is_named_only_where_it_restricts(tmp_path, monkeypatch, switch, user, ending):
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2")
    (tmp_path / "bwrap").chmod(0o755)
    (tmp_path / "switch").write_text(f"{switch}\n")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sandbox, "APPARMOR_RESTRICTS", tmp_path / "switch")
    monkeypatch.setattr("os.getuid", lambda: user)
    with pytest.raises(UnavailableError, match=f"uid map.*{ending}$"):
        sandbox.run("", [])
