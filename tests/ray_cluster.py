"""A real Ray cluster of one machine, which stays on loopback.

Left alone, Ray finds its own address through a socket towards 8.8.8.8. And even with the dashboard and usage
statistics off, it starts the dashboard's process, which asks cloud metadata addresses where it is running.
"""

import os
import secrets
import subprocess
import sys
import tempfile
from contextlib import suppress

import psutil

ENVIRONMENT = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, this makes Ray take the loopback address
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(),
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
    "RAY_memory_monitor_refresh_ms": "0",  # other tests fill the same memory
    "HF_HUB_OFFLINE": "1",
}
"""For the cluster, and for whoever joins it."""


class RayCluster:
    def __init__(self, **resources):
        self._folder = tempfile.TemporaryDirectory(prefix="ray")  # a socket's path must be short
        self._head = subprocess.Popen(
            [sys.executable, __file__, self._folder.name, repr(resources)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | ENVIRONMENT | {"TMPDIR": self._folder.name},
            text=True,
        )
        self.address = self._head.stdout.readline().strip()
        assert self.address.startswith("127.0.0.1:")
        self.temporary_files = self._folder.name

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self._head.communicate()
        self._folder.cleanup()

    def processes(self):
        return psutil.Process(self._head.pid).children(recursive=True)

    def replicas(self):
        found = []
        for process in self.processes():
            with suppress(psutil.Error):
                found += [process] * "".join(process.cmdline()).startswith("ray::Replica")
        return found

    def kill(self):
        """As a power cut does."""
        if self._head.poll() is None:
            for process in [*self.processes(), self._head]:
                with suppress(psutil.Error):
                    process.kill()
            self._head.wait()


def _serve(folder, resources):
    from ray._private.node import Node
    from ray._private.parameter import RayParams

    Node.start_api_server = lambda *_, **__: None
    spare = {"include_dashboard": False, "include_log_monitor": False, "no_monitor": True}
    parameters = RayParams(temp_dir=folder, object_store_memory=80 * 2**20, **spare, **resources)
    print(Node(parameters, head=True).gcs_address, flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    import ast

    _serve(sys.argv[1], ast.literal_eval(sys.argv[2]))
