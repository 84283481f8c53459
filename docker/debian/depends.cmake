# Finds the package's dependencies. CPack's own search would take in the CUDA module, and so demand a driver.
find_program(shlibdeps dpkg-shlibdeps REQUIRED)
file(GLOB programs ${CPACK_TEMPORARY_DIRECTORY}/usr/bin/*)
list(FILTER programs EXCLUDE REGEX "/tensord-balancer$")

# The marks of a source tree and of a package's root, which dpkg-shlibdeps looks for.
file(WRITE ${CPACK_TOPLEVEL_DIRECTORY}/debian/control "")
file(MAKE_DIRECTORY ${CPACK_TEMPORARY_DIRECTORY}/DEBIAN)
execute_process(COMMAND ${shlibdeps} -O ${programs} WORKING_DIRECTORY ${CPACK_TOPLEVEL_DIRECTORY}
  OUTPUT_VARIABLE found OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
file(REMOVE_RECURSE ${CPACK_TEMPORARY_DIRECTORY}/DEBIAN)

string(REPLACE "shlibs:Depends=" "passwd, " CPACK_DEBIAN_PACKAGE_DEPENDS "${found}") # passwd has useradd
