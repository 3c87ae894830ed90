"""Run a node: `python -m polar_vehicle_detection.nodes NAME --ros-args -p rig:=FILE`."""

import gc
import os
import signal
import sys
import threading
import traceback

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.heap import keep_freed_memory
from polar_vehicle_detection.nodes.launch.children import (
    CRASHED,
    SET_UP_WRONGLY,
    STOP_PATIENCE_S,
    log_arguments,
)
from polar_vehicle_detection.nodes.launch.transport import transport_environment

SIGNAL_CHECK_S = 0.1
SWITCH_INTERVAL_S = 0.001


def main(name: str) -> None:
    finished = threading.Event()

    def finish(*_: object) -> None:
        finished.set()
        signal.alarm(2 * STOP_PATIENCE_S)  # One that hangs must end, even with nobody to kill it.

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, finish)
    _tune_the_process()
    try:
        os.environ.update(transport_environment())
        _run(name, finished)
    except (InputError, OSError) as error:
        print(f"Error: {name}: {error}", file=sys.stderr)
        sys.exit(SET_UP_WRONGLY)
    finally:
        # Else the exit spends most of its time on collecting the libraries' objects.
        gc.freeze()


def _tune_the_process() -> None:
    # The stages already run side by side, so the libraries' own threads would only fight them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", str(max((os.cpu_count() or 1) // 4, 1)))
    sys.setswitchinterval(SWITCH_INTERVAL_S)
    keep_freed_memory()


def _run(name: str, finished: threading.Event) -> None:
    # Imported after the signal handlers are in place, as this takes seconds.
    import rclpy
    from rclpy.executors import SingleThreadedExecutor
    from rclpy.signals import SignalHandlerOptions

    from polar_vehicle_detection.nodes.driver import DriverNode
    from polar_vehicle_detection.nodes.recorder import RecorderNode
    from polar_vehicle_detection.nodes.replay import ReplayNode
    from polar_vehicle_detection.nodes.stage_node import StageNode
    from polar_vehicle_detection.nodes.vision import VisionNode

    kinds = {
        "driver": DriverNode,
        "replay": ReplayNode,
        "recorder": RecorderNode,
        "vision": VisionNode,
    }
    rclpy.init(args=[*sys.argv, *log_arguments()], signal_handler_options=SignalHandlerOptions.NO)
    try:
        node = kinds.get(name, StageNode)(name, finished)
        executor = SingleThreadedExecutor()
        executor.add_node(node)
        gc.freeze()  # A full collection of the libraries' objects would stall several frames.
        try:
            while not finished.is_set():
                executor.spin_once(SIGNAL_CHECK_S)
        except Exception:
            traceback.print_exc()
            sys.exit(CRASHED)
        finally:
            finished.set()
            node.close()
            executor.shutdown()
            node.destroy_node()
        if node.failure:
            raise node.failure
    finally:
        rclpy.shutdown()


if __name__ == "__main__":
    main(sys.argv[1])
