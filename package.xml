<?xml version="1.0"?>
<package format="3">
  <name>polar_vehicle_detection</name>
  <version>0.1.0</version>
  <description>
    Finds, classifies and tracks vehicles in 3D with a long-wave infrared polarimeter or a thermal
    camera, and a visible camera, on a moving vehicle or a fixed mast.
  </description>
  <maintainer email="maintainers@example.org">The polar_vehicle_detection maintainers</maintainer>
  <license>Apache-2.0</license>

  <buildtool_depend>ament_cmake</buildtool_depend>
  <buildtool_depend>ament_cmake_python</buildtool_depend>
  <buildtool_depend>rosidl_default_generators</buildtool_depend>

  <depend>geometry_msgs</depend>
  <depend>sensor_msgs</depend>
  <depend>std_msgs</depend>

  <exec_depend>ament_index_python</exec_depend>
  <exec_depend>cv_bridge</exec_depend>
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>nav_msgs</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>ros2launch</exec_depend>
  <exec_depend>rosgraph_msgs</exec_depend>
  <exec_depend>rosidl_default_runtime</exec_depend>
  <exec_depend>rviz2</exec_depend>
  <exec_depend>tf2_ros</exec_depend>
  <exec_depend>vision_msgs</exec_depend>
  <exec_depend>visualization_msgs</exec_depend>

  <!-- For GigE Vision and USB3 Vision cameras. This is the only key that brings Aravis's typelib. -->
  <exec_depend>aravis-dev</exec_depend>
  <exec_depend>python3-gi</exec_depend>

  <!-- Install requirements/runtime.txt with pip as well: some of Ubuntu's releases are too old,
       and rosdep has no key for av, lz4, mcap or zstandard. -->
  <exec_depend>python3-click</exec_depend>
  <exec_depend>python3-filterpy-pip</exec_depend>
  <exec_depend>python3-jinja2</exec_depend>
  <exec_depend>python3-natsort</exec_depend>
  <exec_depend condition="$ROS_DISTRO != jazzy">python3-numba</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-onnxruntime-pip</exec_depend>
  <exec_depend>python3-opencv</exec_depend>
  <exec_depend>python3-pil</exec_depend>
  <exec_depend>python3-pydantic</exec_depend>
  <exec_depend>python3-pymap3d</exec_depend>
  <exec_depend>python3-rosbags-pip</exec_depend>
  <exec_depend>python3-ruamel.yaml</exec_depend>
  <exec_depend>python3-scipy</exec_depend>
  <exec_depend>python3-sklearn</exec_depend>
  <exec_depend>python3-tqdm</exec_depend>

  <test_depend>ament_cmake_pytest</test_depend>
  <test_depend>aravis</test_depend>
  <test_depend>iproute2</test_depend>
  <test_depend>python3-hypothesis</test_depend>
  <test_depend>python3-matplotlib</test_depend>
  <test_depend>python3-pytest</test_depend>
  <test_depend>python3-tabulate</test_depend>
  <test_depend>python3-yaml</test_depend>

  <member_of_group>rosidl_interface_packages</member_of_group>

  <export>
    <build_type>ament_cmake</build_type>
  </export>
</package>
