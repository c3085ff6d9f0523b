find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter Development.Module)

add_custom_target(python-tests ALL)
add_dependencies(python-tests wheel libshmdis shmdis-server shmdis)
add_test(NAME python COMMAND ${Python3_EXECUTABLE} -B -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR})
set_property(TEST python PROPERTY ENVIRONMENT SHMDIS_TEST_BUILD=${PROJECT_BINARY_DIR})

# Never built: it tells editors and clang-tidy how the extension module is compiled.
file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/client/python/native/*.cpp)
add_library(python_sources OBJECT EXCLUDE_FROM_ALL ${sources})
target_link_libraries(python_sources PRIVATE Python3::Module)
