cmake_minimum_required(VERSION 3.16)
project(polar_vehicle_detection)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(sensor_msgs REQUIRED)
find_package(std_msgs REQUIRED)

file(GLOB messages RELATIVE ${PROJECT_SOURCE_DIR} CONFIGURE_DEPENDS msg/*.msg)
rosidl_generate_interfaces(${PROJECT_NAME} ${messages}
  DEPENDENCIES geometry_msgs sensor_msgs std_msgs)

# ament_python_install_package would collide with the generated package of the same name.
set(python_package ${PYTHON_INSTALL_DIR}/${PROJECT_NAME})
file(GLOB modules ${PROJECT_NAME}/*.py)
file(GLOB folders LIST_DIRECTORIES true ${PROJECT_NAME}/*)
# `share` holds links to `config` and `msg`, which would dangle once installed.
list(FILTER folders EXCLUDE REGEX "(\\.py|/share|/__pycache__)$")
install(FILES ${modules} DESTINATION ${python_package})
install(DIRECTORY ${folders} DESTINATION ${python_package} PATTERN __pycache__ EXCLUDE)
install(DIRECTORY config msg DESTINATION ${python_package}/share)
install(DIRECTORY config launch DESTINATION share/${PROJECT_NAME} PATTERN __pycache__ EXCLUDE)

# The programs run in the Python that builds them, so they need no active virtual environment.
# If that one lacks the libraries, they take the `python3` that is first on the path.
execute_process(COMMAND ${Python3_EXECUTABLE} -c
  "import importlib.util, sys; sys.exit(not importlib.util.find_spec('rosbags'))"
  RESULT_VARIABLE lacks_libraries)
set(python ${Python3_EXECUTABLE})
if(lacks_libraries)
  message(WARNING "${python} lacks requirements/runtime.txt; see the README's steps")
  set(python python3)
endif()
configure_file(scripts/node scripts/node @ONLY)
configure_file(scripts/pvd scripts/pvd @ONLY)
set(scripts ${CMAKE_CURRENT_BINARY_DIR}/scripts)

# A new cue's node is found by its name.
file(READ ${PROJECT_NAME}/pipeline/cues.py cues)
string(REGEX MATCHALL "[a-z0-9_]+_hypotheses" cue_nodes "${cues}")
foreach(node ${cue_nodes} stokes foreground fusion recognition tracker site display pipeline
    driver replay recorder vision)
  install(PROGRAMS ${scripts}/node DESTINATION lib/${PROJECT_NAME} RENAME ${node})
endforeach()
install(PROGRAMS ${scripts}/pvd DESTINATION bin)
install(PROGRAMS ${scripts}/pvd DESTINATION lib/${PROJECT_NAME})

if(BUILD_TESTING)
  find_package(ament_cmake_pytest REQUIRED)
  ament_add_pytest_test(pytest test TIMEOUT 900)
endif()

ament_export_dependencies(rosidl_default_runtime)
ament_package()
