"""`ros2 launch PACKAGE FILE NAME:=VALUE...` in little, as no package index has `launch`.

It loads the installed launch file with nothing but the standard library, and runs its one node.
"""

import os
import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace as Stub


def installed(part):
    places = (Path(prefix, part) for prefix in os.environ["AMENT_PREFIX_PATH"].split(os.pathsep))
    return next(place for place in places if place.exists())


def declare(name, *, default_value, description, choices):
    assert description and given.setdefault(name, default_value) is not None, f"give {name}"
    assert given[name] in (choices or [given[name]])
    unknown.discard(name)


_, _, package, file, *words = sys.argv
given = dict(word.split(":=") for word in words)
unknown = set(given)
sys.modules["launch"] = Stub(LaunchDescription=list)
sys.modules["launch.actions"] = Stub(
    DeclareLaunchArgument=declare, OpaqueFunction=Stub, Shutdown=Stub
)
sys.modules["launch_ros.actions"] = Stub(Node=Stub)
launch_file = runpy.run_path(str(installed(f"share/{package}/launch/{file}")))
*_, opaque = launch_file["generate_launch_description"]()
assert not unknown, unknown
context = Stub(launch_configurations=given, is_shutdown=False)
(node,) = opaque.function(context)
namespace = ["-r", f"__ns:=/{node.namespace}"] if node.namespace else []
program = installed(f"lib/{node.package}/{node.executable}")
code = subprocess.call([program, *node.arguments, "--ros-args", *namespace])
node.on_exit(Stub(returncode=code), context)
