# setup.py builds the package. The tests use it as installed from its wheel, in build/python.
set(Python3_EXECUTABLE /usr/bin/python3 CACHE FILEPATH "A Python that has build, pip, pytest and redis")
find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
file(GLOB_RECURSE package_files CONFIGURE_DEPENDS native/* *.py *.pyi)
set(wheel_directory ${PROJECT_BINARY_DIR}/wheel)
set(installed ${PROJECT_BINARY_DIR}/python)
add_custom_command(OUTPUT ${installed}/shmdis/py.typed
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${wheel_directory} ${installed}
  COMMAND ${Python3_EXECUTABLE} -m build --no-isolation --outdir ${wheel_directory} ${PROJECT_SOURCE_DIR} >wheel.log
  COMMAND ${Python3_EXECUTABLE} -m pip install -qq --no-index -f ${wheel_directory} --target ${installed} shmdis
  DEPENDS ${package_files} ../shmdis.h ../../pyproject.toml ../../setup.py
  COMMENT "Building the Python wheel")
add_custom_target(wheel ALL DEPENDS ${installed}/shmdis/py.typed)

# Never built: it tells editors and clang-tidy how these sources are compiled.
list(FILTER package_files INCLUDE REGEX "\\.cpp$")
add_library(python_sources OBJECT EXCLUDE_FROM_ALL ${package_files})
target_link_libraries(python_sources PRIVATE Python3::Module)
