# What `cmake --install` and the Debian package hold, besides the CUDA module and the C client.
install(TARGETS tensord DESTINATION bin)
install(FILES debian/tensord.service DESTINATION lib/systemd/system)

set(balancer share/tensord/balancer)
install(DIRECTORY balancer/ DESTINATION ${balancer} PATTERN tensord-balancer EXCLUDE)
install(PROGRAMS balancer/tensord-balancer DESTINATION ${balancer})
file(CREATE_LINK ../${balancer}/tensord-balancer ${CMAKE_CURRENT_BINARY_DIR}/tensord-balancer SYMBOLIC)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/tensord-balancer DESTINATION bin)

set(debian ${CMAKE_CURRENT_SOURCE_DIR}/debian)
set(CPACK_GENERATOR DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE) # whatever the umask
set(CPACK_PACKAGE_CONTACT "The tensord project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "daemon that keeps tensors on a GPU and runs programs on them over HTTP")
set(CPACK_PACKAGE_DESCRIPTION "With the tensorctl command and the C client library. Without a GPU it uses the CPU.")
set(CPACK_PRE_BUILD_SCRIPTS ${debian}/depends.cmake)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${debian}/postinst ${debian}/prerm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS haproxy)
if(TARGET tensord-cuda)
  string(APPEND CPACK_DEBIAN_PACKAGE_SUGGESTS ", libcublas-13-0, cuda-nvrtc-13-0, libcusolver-13-0, libcusparse-13-0")
endif()
include(CPack)
