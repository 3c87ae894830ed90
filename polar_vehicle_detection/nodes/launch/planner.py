"""Planning loads every model. Done in a process of its own, it gives that memory back."""

import logging
import os
import pickle
import subprocess
import sys
from functools import partial

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.nodes.launch.children import end_with
from polar_vehicle_detection.nodes.launch.plan import Options, Process


def plan_apart(options: Options) -> list[Process]:
    done = subprocess.run(
        [sys.executable, "-m", __name__],
        input=pickle.dumps(options),
        stdout=subprocess.PIPE,
        preexec_fn=partial(end_with, os.getpid()),
        start_new_session=True,  # Ctrl-C reaches only this process, which then kills that one.
    )
    if done.returncode:
        raise InputError("the rig could not be checked, so no node was started")
    answer = pickle.loads(done.stdout)
    if isinstance(answer, str):
        raise InputError(answer)
    return answer


def _answer() -> None:
    logging.basicConfig(format="%(levelname)s: %(message)s")
    with os.fdopen(os.dup(1), "wb") as answer:
        os.dup2(2, 1)  # What a library prints must not get into the answer.
        from polar_vehicle_detection.nodes.launch.processes import plan_processes

        try:
            pickle.dump(plan_processes(pickle.load(sys.stdin.buffer)), answer)
        except (InputError, OSError) as error:
            pickle.dump(str(error), answer)


if __name__ == "__main__":
    _answer()
