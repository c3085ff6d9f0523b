cmake_minimum_required(VERSION 3.22)
project(shmdis VERSION 0.1.0 LANGUAGES CXX)

option(SHMDIS_TESTS "Build the tests" ON)
option(SHMDIS_SANITIZE "Build with Clang's AddressSanitizer, UndefinedBehaviorSanitizer and libFuzzer" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# Parsing headers is most of the cost of a source, so sources are compiled in batches. Names in anonymous namespaces
# must therefore be unique within a target.
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 12 CACHE STRING "How many sources are compiled together; 0 for a whole target")
# The server and libshmdis share their objects. Hidden symbols keep calls between them direct.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

# Shared memory is reinterpreted as it is freed and reused, so type-based alias analysis must be off.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -fno-strict-aliasing)
# GCC raises these on the branches of copy_bytes that a small buffer can never take.
add_compile_options("$<$<CXX_COMPILER_ID:GNU>:-Wno-array-bounds;-Wno-stringop-overread;-Wno-stringop-overflow>")
# Clang raises this on RapidJSON's iterators.
add_compile_options("$<$<CXX_COMPILER_ID:Clang>:-Wno-ambiguous-reversed-operator>")
if(SHMDIS_SANITIZE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O1 -g1")
  add_compile_options(-fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all -fno-omit-frame-pointer)
  # Tracing comparisons for the fuzzer would make the tests several times slower.
  add_compile_options(-fno-sanitize-coverage=trace-cmp,indirect-calls,stack-depth
    -fsanitize-ignorelist=${PROJECT_SOURCE_DIR}/tests/unsanitized.txt)
  add_link_options(-fsanitize=address,undefined)
endif()
include_directories(${PROJECT_SOURCE_DIR})
add_compile_definitions(SHMDIS_VERSION="${PROJECT_VERSION}")

find_package(PkgConfig REQUIRED)
find_package(fmt REQUIRED)
pkg_check_modules(crypto REQUIRED IMPORTED_TARGET libcrypto)
pkg_check_modules(hiredis REQUIRED IMPORTED_TARGET hiredis)
pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)
pkg_check_modules(systemd REQUIRED IMPORTED_TARGET libsystemd)
pkg_check_modules(uv REQUIRED IMPORTED_TARGET libuv)
pkg_check_modules(lzf REQUIRED IMPORTED_TARGET liblzf)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)

# Lua is linked statically, to stay apart from any other Lua in the process, and as C++, so that its errors run our
# destructors. The archive refers to the standard streams as only a program can, so libshmdis needs those renamed.
find_library(lua_archive liblua5.1-c++.a REQUIRED)
set(lua ${PROJECT_BINARY_DIR}/liblua.a)
execute_process(COMMAND ${CMAKE_OBJCOPY} --redefine-sym stdin=shmdis_lua_stdin --redefine-sym stdout=shmdis_lua_stdout
  --redefine-sym stderr=shmdis_lua_stderr --preserve-dates ${lua_archive} ${lua} COMMAND_ERROR_IS_FATAL ANY)

# One library for each layer. A layer links only to those before it.
function(add_layer name folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "_main\\.cpp$")
  if(sources)
    add_library(${name} STATIC ${sources})
    target_link_libraries(${name} PUBLIC ${ARGN})
  else()
    add_library(${name} INTERFACE)
    target_link_libraries(${name} INTERFACE ${ARGN})
  endif()
endfunction()

add_layer(shmdis_shm shm fmt::fmt PkgConfig::xxhash)
# The upgrade tests link a server with another version in place of this object.
set_source_files_properties(shm/format_version.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
add_layer(shmdis_partition partition shmdis_shm)
add_layer(shmdis_resp resp fmt::fmt)
add_layer(shmdis_compat redis-compat shmdis_partition shmdis_resp PkgConfig::crypto PkgConfig::lzf ${lua})
add_layer(shmdis_cluster cluster shmdis_compat PkgConfig::hiredis PkgConfig::httplib)
add_layer(shmdis_server server shmdis_cluster PkgConfig::uv PkgConfig::httplib PkgConfig::systemd)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS server/admin/page.html)
file(READ server/admin/page.html admin_page)
configure_file(server/admin/page.cpp.in admin_page.cpp @ONLY)
target_sources(shmdis_server PRIVATE ${PROJECT_BINARY_DIR}/admin_page.cpp)

add_executable(shmdis-server server/server_main.cpp)
add_executable(shmdis server/tool_main.cpp)
target_link_libraries(shmdis-server PRIVATE shmdis_server)
target_link_libraries(shmdis PRIVATE shmdis_server)
install(TARGETS shmdis-server shmdis)

add_subdirectory(client)
add_subdirectory(client/python)
add_subdirectory(packaging)

if(SHMDIS_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench EXCLUDE_FROM_ALL)
  # Python cannot load a library that is built with the sanitizers.
  if(NOT SHMDIS_SANITIZE)
    add_subdirectory(tests/python)
  endif()
endif()
