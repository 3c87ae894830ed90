import logging
import os
import socket
import sys
from contextlib import suppress
from functools import partial

import psutil
import pytest

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.runs.checkpoint import Checkpoint
from polar_vehicle_detection.runs.workers import SERIAL, Workers


def listening():
    addresses = set()
    for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            sockets = process.net_connections("tcp")
            addresses |= {one.laddr for one in sockets if one.status == psutil.CONN_LISTEN}
    return addresses


def test_a_local_cluster_is_on_loopback_and_outlives_its_workers(tmp_path, caplog):
    def dies_once():
        if not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), 9)
        logging.getLogger("polar_vehicle_detection.io").warning("a frame is blank")
        return os.getpid()

    jobs = {"good": partial(pow, 2, 5), "bad": partial(int, "x"), "unlucky": dies_once}
    before, outcomes = listening(), {}
    for name, outcome in Workers(2).run(jobs | {"deadly": partial(os._exit, 1)}):
        if not outcomes:
            opened = listening() - before
        outcomes[name] = outcome
    assert {address.ip for address in opened} == {"127.0.0.1"}
    assert listening() <= before
    assert outcomes["good"] == 32
    assert isinstance(outcomes["bad"], ValueError)
    assert isinstance(outcomes["unlucky"], int) and outcomes["unlucky"] != os.getpid()
    assert "worker died" in str(outcomes["deadly"])
    assert "unlucky: a frame is blank" in caplog.text


def test_a_missing_scheduler_is_named(monkeypatch):
    settings = "polar_vehicle_detection.runs.workers.DASK_SETTINGS"
    monkeypatch.setattr(settings, {"distributed.comm.timeouts.connect": "0.2s"})
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = "tcp://{}:{}".format(*unused.getsockname())
        with pytest.raises(InputError, match=f"no Dask scheduler at {address}"):
            list(Workers(scheduler=address).run({"job": int}))


def test_without_dask_the_default_is_one_process(monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert dict(Workers().run({"a": os.getpid, "b": int})) == {"a": os.getpid(), "b": 0}
    assert "pip install distributed" in caplog.text


def test_a_failed_step_loses_no_other_and_only_it_is_repeated(tmp_path):
    checkpoint = Checkpoint(tmp_path / "steps", "recipe")
    with pytest.raises(ZeroDivisionError):
        list(checkpoint.steps({"a": lambda: 1 / 0, "b": lambda: {"x": 2}}, SERIAL))
    steps = checkpoint.steps({"a": lambda: {"x": 1}, "b": lambda: 1 / 0}, SERIAL)
    assert dict(steps) == {"a": {"x": 1}, "b": {"x": 2}}
