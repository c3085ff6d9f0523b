# setup.py builds the package. The tests use it as installed from its wheel, in build/python.
set(Python3_EXECUTABLE /usr/bin/python3 CACHE FILEPATH "A Python that has build, pip, pytest and redis")
file(GLOB_RECURSE package_files CONFIGURE_DEPENDS native/* *.py *.pyi)
set(wheel_directory ${PROJECT_BINARY_DIR}/wheel)
set(installed ${PROJECT_BINARY_DIR}/python)
add_custom_command(OUTPUT ${installed}/shmdis/py.typed
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${wheel_directory} ${installed}
  COMMAND ${Python3_EXECUTABLE} -m build --no-isolation --outdir ${wheel_directory} ${PROJECT_SOURCE_DIR} >wheel.log
  COMMAND ${Python3_EXECUTABLE} -m pip install -qq --no-index -f ${wheel_directory} --target ${installed} shmdis
  DEPENDS ${package_files} ../shmdis.h ../../pyproject.toml ../../setup.py
  COMMENT "Building the Python wheel")
add_custom_target(wheel DEPENDS ${installed}/shmdis/py.typed)
