cmake_minimum_required(VERSION 3.16)
project(fiery_ros)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(builtin_interfaces REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(nav_msgs REQUIRED)
find_package(std_msgs REQUIRED)

file(GLOB messages RELATIVE "${PROJECT_SOURCE_DIR}" CONFIGURE_DEPENDS msg/*.msg)
rosidl_generate_interfaces(${PROJECT_NAME} ${messages} srv/ScorePaths.srv
  DEPENDENCIES builtin_interfaces geometry_msgs nav_msgs std_msgs)

install(PROGRAMS scripts/fiery scripts/fiery_bag_start scripts/fiery_demo scripts/fiery_node
  DESTINATION lib/${PROJECT_NAME})
install(PROGRAMS scripts/fiery DESTINATION bin)
install(DIRECTORY config launch DESTINATION share/${PROJECT_NAME} PATTERN __pycache__ EXCLUDE)

ament_export_dependencies(rosidl_default_runtime)
ament_package()

# ament_package() has installed a Python package of this name for the messages, so a second
# ament_python_install_package would collide. Our modules go into that one, afterwards.
ament_get_python_install_dir(python_dir)
file(GLOB_RECURSE modules RELATIVE "${PROJECT_SOURCE_DIR}" CONFIGURE_DEPENDS fiery_ros/*.py)
foreach(module ${modules})
  get_filename_component(folder ${module} DIRECTORY)
  install(FILES ${module} DESTINATION ${python_dir}/${folder})
endforeach()
install(FILES fiery_ros/model/demo.safetensors DESTINATION ${python_dir}/fiery_ros/model)
install(FILES ${messages} DESTINATION ${python_dir}/fiery_ros/bags/msg)
