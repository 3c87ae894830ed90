"""Set up `.venv`: the libraries, ROS 2 where it can be had, and this package's messages.

A sourced ROS is used as it is, with its own OpenCV. Without one, ROS 2 Jazzy comes as
wheels, which exist for Linux on x86-64. Elsewhere, all that needs no ROS is set up.
"""

import os
import re
import shutil
import subprocess
import sys
import venv
from collections.abc import Mapping
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PYTHON = VENV / "bin" / "python"
PACKAGE = "polar_vehicle_detection"
ROS_IS_SOURCED = "ROS_DISTRO" in os.environ
TF_PACKAGE = {
    "msg/TFMessage.msg": "geometry_msgs/TransformStamped[] transforms\n",
    "CMakeLists.txt": """cmake_minimum_required(VERSION 3.16)
project(tf2_msgs)
find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(geometry_msgs REQUIRED)
rosidl_generate_interfaces(tf2_msgs msg/TFMessage.msg DEPENDENCIES geometry_msgs)
ament_package()
""",
    "package.xml": """<package format="3">
  <name>tf2_msgs</name><version>0.0.0</version><description>TF's message</description>
  <maintainer email="nobody@example.com">None</maintainer><license>Apache-2.0</license>
  <member_of_group>rosidl_interface_packages</member_of_group>
  <export><build_type>ament_cmake</build_type></export>
</package>
""",
}


def python(*arguments: object, **environment: object) -> None:
    variables = os.environ | {name: str(value) for name, value in environment.items()}
    subprocess.run([PYTHON, *map(str, arguments)], check=True, cwd=ROOT, env=variables)


def evaluate(
    expression: str, interpreter: Path | None = None, variables: Mapping[str, str] = os.environ
) -> str:
    program = f"import importlib.util, numpy, sysconfig; print({expression})"
    return subprocess.check_output(
        [interpreter or PYTHON, "-c", program], env=variables, text=True
    ).strip()


def install_libraries() -> None:
    install = ("-m", "pip", "install", "--quiet", "--disable-pip-version-check")
    if ROS_IS_SOURCED:
        own_numpy = f"numpy=={evaluate('numpy.__version__[0]')}.*"  # cv_bridge is built for it.
        python(*install, "-r", "requirements/runtime.txt", "-r", "requirements/test.txt", own_numpy)
        python(*install, "--no-deps", "-r", "requirements/no-deps.txt")
    else:
        python(
            *install, "--no-deps", "-r", "requirements/lock.txt", "-r", "requirements/no-deps.txt"
        )
    # A plain path entry, so that the generated messages can join the package.
    python(*install, "--no-deps", "-e", ".", "--config-settings", "editable_mode=compat")


def mend_wheels(prefix: Path, interpreter: Path, variables: Mapping[str, str]) -> None:
    """The wheels' CMake files name folders of the machine that built them."""
    folders = {
        r"/opt/python/[^\";\s]*/numpy/_?core/include": "numpy.get_include()",
        r"/opt/python/[^\";\s]*/include/python[\d.]+": "sysconfig.get_path('include')",
    }
    folders = {old: evaluate(new, interpreter, variables) for old, new in folders.items()}
    for path in prefix.glob("share/*/cmake/*.cmake"):
        mended = text = path.read_text()
        for pattern, folder in folders.items():
            mended = re.sub(pattern, folder, mended)
        if mended != text:
            path.unlink()  # It may be a link into an installer's cache.
            path.write_text(mended)


def build_messages(site_packages: Path) -> None:
    """Build with colcon, and link the result in, so that nothing has to be sourced."""
    workspace = VENV / "colcon"
    # CMake refuses NumPy's headers inside the source folder, so it builds from a copy.
    source = workspace / "src" / PACKAGE
    shutil.rmtree(workspace, ignore_errors=True)
    for name in (PACKAGE, "config", "launch", "msg", "scripts"):
        shutil.copytree(ROOT / name, source / name, symlinks=True)
    for name in ("CMakeLists.txt", "package.xml"):
        shutil.copy(ROOT / name, source)
    _build(workspace, PACKAGE, site_packages)


def build_tf_messages(site_packages: Path) -> None:
    """The wheels lack tf2_msgs, of which the nodes need one message with one field."""
    workspace = VENV / "colcon_tf"
    shutil.rmtree(workspace, ignore_errors=True)
    for name, text in TF_PACKAGE.items():
        path = workspace / "src" / "tf2_msgs" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    _build(workspace, "tf2_msgs", site_packages)


def _build(workspace: Path, package: str, site_packages: Path) -> None:
    source = workspace / "src" / package
    python(
        *("-m", "colcon", "--log-level", "error", "--log-base", workspace / "log", "build"),
        *("--merge-install", "--event-handlers", "console_direct-"),
        *("--base-paths", source, "--build-base", workspace / "build"),
        *("--install-base", workspace / "install"),
        *("--cmake-args", f"-DPython3_EXECUTABLE={PYTHON}", "-DBUILD_TESTING=OFF"),
        "--no-warn-unused-cli",
        CMAKE_PREFIX_PATH=os.environ.get("CMAKE_PREFIX_PATH", VENV),
    )
    generated = next(workspace.glob(f"install/**/{package}/msg/__init__.py")).parent
    links = dict.fromkeys(workspace.glob("install/lib/*.so"), VENV / "lib")
    links |= dict.fromkeys([generated, *generated.parent.glob("*.so")], site_packages / package)
    for path, folder in links.items():
        folder.mkdir(exist_ok=True)
        (folder / path.name).unlink(missing_ok=True)
        (folder / path.name).symlink_to(path)


def main() -> None:
    if not (VENV / "bin" / "pip").exists():
        venv.create(VENV, system_site_packages=ROS_IS_SOURCED, with_pip=True, symlinks=True)
    print("Installing libraries into .venv; the first time takes a few minutes.", flush=True)
    install_libraries()
    python("-c", f"from {PACKAGE}.cli.main import main; main()", "compile")
    if evaluate("importlib.util.find_spec('rclpy')") == "None":
        print("ROS 2 is not sourced and has no wheels for this machine, so the nodes are left out.")
        return
    site_packages = Path(evaluate("sysconfig.get_path('purelib')"))
    if not ROS_IS_SOURCED:
        mend_wheels(VENV, PYTHON, os.environ)
        (site_packages / "ament_prefix.pth").write_text(
            "import os, sys; os.environ.setdefault('AMENT_PREFIX_PATH', sys.prefix)\n"
        )
    if evaluate("importlib.util.find_spec('tf2_msgs')") == "None":
        build_tf_messages(site_packages)
    build_messages(site_packages)


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError:
        sys.exit(
            "The set-up failed. It needs Python 3.10 or later with venv and headers, CMake and g++."
        )
