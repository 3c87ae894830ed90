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

# A new cue's node is found by its name.
file(READ ${PROJECT_NAME}/pipeline/cues.py cues)
string(REGEX MATCHALL "[a-z0-9_]+_hypotheses" cue_nodes "${cues}")
foreach(node ${cue_nodes} stokes foreground fusion recognition tracker display pipeline
    driver replay recorder vision)
  install(PROGRAMS scripts/node DESTINATION lib/${PROJECT_NAME} RENAME ${node})
endforeach()
install(PROGRAMS scripts/pvd DESTINATION bin)

if(BUILD_TESTING)
  find_package(ament_cmake_pytest REQUIRED)
  ament_add_pytest_test(pytest test TIMEOUT 900)
endif()

ament_export_dependencies(rosidl_default_runtime)
ament_package()
