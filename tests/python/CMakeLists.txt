add_test(NAME python COMMAND ${Python3_EXECUTABLE} -B -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR})
set_property(TEST python PROPERTY ENVIRONMENT SHMDIS_TEST_BUILD=${PROJECT_BINARY_DIR})
