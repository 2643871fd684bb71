"""Servers and commands in processes of their own, all on loopback."""

import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

BIN = Path(sys.executable).parent
SERVERS = Path(sys.prefix) / "share" / "servers"  # scripts/fetch_servers.sh fills it


def wait_until(condition, seconds=600):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def free_ports(count):
    with ExitStack() as probes:
        return [probes.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def family(process):
    return [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]


def stop(process):
    if process.poll() is None:
        for each in family(process):
            with suppress(psutil.NoSuchProcess):
                each.kill()
    process.wait()


class Processes(ExitStack):
    """Each logs to a file in the folder, and is stopped at the end."""

    def __init__(self, folder, **variables):
        super().__init__()
        self.folder = folder
        self.environment = os.environ | {"SPARK_LOCAL_IP": "127.0.0.1", "AWS_EC2_METADATA_DISABLED": "true"} | variables

    def start(self, name, *command):
        log = self.enter_context((self.folder / f"{name}.log").open("w"))
        process = subprocess.Popen(
            list(map(str, command)), env=self.environment, cwd=self.folder, stdout=log, stderr=log
        )
        self.callback(stop, process)
        return process

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def call(self, *command, status=0):
        assert self.start("call", *command).wait(900) == status, self.log("call")
        return self.log("call")

    def scoreaudit(self, *arguments, status=0):
        return self.call(sys.executable, "-m", "scoreaudit", *arguments, status=status)
