find_package(GTest REQUIRED)

# Tests spend their time in the product, so their own code is compiled for build speed.
add_compile_options(-O0)
add_compile_definitions(SHMDIS_SANITIZED=$<BOOL:${SHMDIS_SANITIZE}>)

add_layer(test_support support shmdis_partition GTest::gtest PkgConfig::hiredis fmt::fmt)
target_compile_definitions(test_support PRIVATE SHMDIS_BUILD_DIRECTORY="${PROJECT_BINARY_DIR}")

# One program for each folder of tests: tests/shm becomes shm-tests.
function(add_suite folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(sources)
    add_executable(${folder}-tests ${sources})
    target_link_libraries(${folder}-tests PRIVATE test_support GTest::gtest_main ${ARGN})
    set_target_properties(${folder}-tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
    # Each runs in four parts, so that no core idles while a long one ends.
    foreach(shard RANGE 3)
      add_test(NAME ${folder}.${shard} COMMAND ${folder}-tests --gtest_brief=1)
      set_tests_properties(${folder}.${shard} PROPERTIES ENVIRONMENT "GTEST_TOTAL_SHARDS=4;GTEST_SHARD_INDEX=${shard}")
    endforeach()
  endif()
endfunction()

add_suite(shm shmdis_shm)
add_suite(partition shmdis_partition)
add_suite(resp shmdis_resp)
add_suite(redis-compat shmdis_compat)
add_suite(server shmdis_server)
add_suite(client libshmdis)
add_suite(cluster shmdis_cluster libshmdis)
add_suite(integration)
add_suite(differential)
target_compile_definitions(integration-tests PRIVATE SHMDIS_SOURCE_DIRECTORY="${PROJECT_SOURCE_DIR}")
target_compile_definitions(differential-tests PRIVATE SHMDIS_SOURCE_DIRECTORY="${PROJECT_SOURCE_DIR}")
target_compile_definitions(client-tests PRIVATE
  SHMDIS_SOURCE_DIRECTORY="${PROJECT_SOURCE_DIR}" SHMDIS_LIBRARY="$<TARGET_FILE:libshmdis>"
  SHMDIS_LIBRARY_DIRECTORY="$<TARGET_FILE_DIR:libshmdis>")
target_compile_definitions(cluster-tests PRIVATE SHMDIS_BUILD_DIRECTORY="${PROJECT_BINARY_DIR}")
add_dependencies(cluster-tests shmdis-server shmdis)
add_dependencies(client-tests shmdis-server shmdis)
add_dependencies(server-tests shmdis-server)
add_dependencies(integration-tests shmdis-server shmdis)
add_dependencies(differential-tests shmdis-server shmdis)

add_executable(shmdis-server-next ../server/server_main.cpp next_format/format_version.cpp)
set_target_properties(shmdis-server-next PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(shmdis-server-next PRIVATE shmdis_server)
target_compile_definitions(integration-tests PRIVATE SHMDIS_NEXT_SERVER="$<TARGET_FILE:shmdis-server-next>")
add_dependencies(integration-tests shmdis-server-next)

add_suite(soak libshmdis)
target_sources(soak-tests PRIVATE client/attached.cpp)
add_dependencies(soak-tests shmdis-server shmdis)

if(SHMDIS_SANITIZE)
  add_subdirectory(fuzz)
endif()
