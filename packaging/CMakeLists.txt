include(GNUInstallDirs)

install(DIRECTORY ../docs/ DESTINATION ${CMAKE_INSTALL_DOCDIR} FILES_MATCHING PATTERN *.md)
install(FILES shmdis.conf DESTINATION ${CMAKE_INSTALL_DOCDIR}/examples)
install(FILES ../client/nginx/example.conf DESTINATION ${CMAKE_INSTALL_DOCDIR}/examples RENAME nginx.conf)
install(FILES shmdis.service DESTINATION lib/systemd/system)
install(FILES sysusers.conf DESTINATION lib/sysusers.d RENAME shmdis.conf)
install(FILES tmpfiles.conf DESTINATION lib/tmpfiles.d RENAME shmdis.conf)

# Only dpkg writes to /etc, since `cmake --install` would overwrite the administrator's changes.
install(FILES shmdis.conf DESTINATION /etc/shmdis COMPONENT debian EXCLUDE_FROM_ALL)
# Lua is linked statically, so its notice goes with the programs.
install(FILES /usr/share/doc/liblua5.1-0-dev/copyright DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright.lua
  COMPONENT debian EXCLUDE_FROM_ALL)

set(CPACK_GENERATOR DEB)
set(CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} shmdis ALL / ${PROJECT_BINARY_DIR} shmdis debian /)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The shmdis authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Redis-protocol server whose data lives in shared memory")
set(CPACK_PACKAGE_DESCRIPTION "The data outlives every process, and programs on the same host can use it
with no socket. This package has the server, the shmdis tool, libshmdis with
its headers, and the module for nginx's Lua.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION database)
set(CPACK_DEBIAN_PACKAGE_DEPENDS
  "systemd-standalone-sysusers | systemd-sysusers, systemd-standalone-tmpfiles | systemd-tmpfiles")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "redis-tools, libnginx-mod-http-lua")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY >=)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
file(GLOB CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA CONFIGURE_DEPENDS debian/*)
include(CPack)
