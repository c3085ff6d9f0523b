pkg_check_modules(hiredis REQUIRED IMPORTED_TARGET hiredis)

add_executable(load load.cpp)
target_link_libraries(load PRIVATE shmdis_shm PkgConfig::hiredis)

add_executable(attach-bench attach.cpp)
target_link_libraries(attach-bench PRIVATE libshmdis fmt::fmt)
