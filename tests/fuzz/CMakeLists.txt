file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(fuzzer ${sources})
target_link_libraries(fuzzer PRIVATE test_support shmdis_server)
# Only the product's coverage should steer it.
target_compile_options(fuzzer PRIVATE -O1 -fno-sanitize=fuzzer-no-link)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
target_compile_definitions(fuzzer PRIVATE SHMDIS_SOURCE_DIRECTORY="${PROJECT_SOURCE_DIR}")

# Leaks are looked for at the end, as doing so after each input is slow.
# Each run goes on from the inputs that the last one kept. `./dev fuzz` makes the runs long, and their choices random.
foreach(target IN ITEMS resp config ranges msgpack restore snapshot commands map shipment primary)
  add_test(NAME fuzz-${target} COMMAND sh -c "exec $<TARGET_FILE:fuzzer> --${target} ${target} \
    -seed=\${SHMDIS_TEST_SEED:-1} -max_total_time=\${SHMDIS_TEST_SECONDS:-1} \
    -entropic=0 -detect_leaks=0 -max_len=4096 -len_control=0 -timeout=60 \
    -verbosity=0 -print_funcs=0 -artifact_prefix=$PWD/${target}-")
endforeach()
