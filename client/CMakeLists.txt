include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

file(GLOB sources CONFIGURE_DEPENDS *.cpp nginx/*.cpp)
add_library(libshmdis SHARED ${sources})
set_target_properties(libshmdis PROPERTIES
  OUTPUT_NAME shmdis EXPORT_NAME shmdis SOVERSION ${PROJECT_VERSION_MAJOR}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map
  PUBLIC_HEADER "shmdis.h;shmdispp.h")
target_link_libraries(libshmdis PRIVATE shmdis_compat)
# It is never unloaded, because its fork handlers must outlast every handle.
target_link_options(libshmdis PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map,--exclude-libs=ALL,--as-needed,-z,nodelete)
target_include_directories(libshmdis INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/shmdis)
file(RELATIVE_PATH pc_include_path ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(shmdis.pc.in shmdis.pc @ONLY)
write_basic_package_version_file(shmdis-config-version.cmake COMPATIBILITY SameMajorVersion)
install(TARGETS libshmdis EXPORT shmdis)
install(FILES nginx/shmdis.lua DESTINATION ${CMAKE_INSTALL_DATADIR}/lua/5.1)
install(EXPORT shmdis NAMESPACE shmdis:: FILE shmdis-config.cmake DESTINATION ${package_directory})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/shmdis-config-version.cmake DESTINATION ${package_directory})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/shmdis.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
