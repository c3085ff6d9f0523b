pkg_check_modules(hiredis REQUIRED IMPORTED_TARGET hiredis)

add_executable(load load.cpp)
target_link_libraries(load PRIVATE shmdis_shm PkgConfig::hiredis)

add_executable(caller caller.cpp)
target_link_libraries(caller PRIVATE libshmdis fmt::fmt)
