# The README's steps, on ROS's own image. See "Docker" in docs/installing.md.
ARG ROS_DISTRO=jazzy
FROM ros:${ROS_DISTRO}
SHELL ["/bin/bash", "-c"]
WORKDIR /workspace
COPY . src/polar_vehicle_detection
RUN . /opt/ros/$ROS_DISTRO/setup.bash && apt-get update && rosdep update && \
    rosdep install -y --from-paths src --ignore-src && \
    python3 -m venv --system-site-packages venv && touch venv/COLCON_IGNORE && . venv/bin/activate && \
    pip install -r src/polar_vehicle_detection/requirements/runtime.txt "numpy==$(python -c 'import numpy; print(numpy.__version__[0])').*" && \
    python -m colcon build && . install/setup.bash && pvd compile && \
    rm -rf /var/lib/apt/lists/* ~/.cache/pip
WORKDIR /data
ENTRYPOINT ["/bin/bash", "-c", ". /workspace/install/setup.bash && exec \"$@\"", "--"]
# `ros2 launch` stops its nodes in good order on SIGINT, but not on SIGTERM.
STOPSIGNAL SIGINT
CMD ["bash"]
