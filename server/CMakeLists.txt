pkg_check_modules(microhttpd REQUIRED IMPORTED_TARGET libmicrohttpd)
pkg_check_modules(gnutls REQUIRED IMPORTED_TARGET gnutls)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/main\\.c$")
add_library(server STATIC ${sources})
target_link_libraries(server PUBLIC kernels PkgConfig::microhttpd PkgConfig::gnutls)

# The files that api/assets.c puts in the executable.
file(GLOB assets CONFIGURE_DEPENDS console/*.html console/*.css console/*.js console/*.svg)
list(APPEND assets ${PROJECT_SOURCE_DIR}/proto/openapi.json)
foreach(asset IN LISTS assets)
  file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${asset})
  string(MAKE_C_IDENTIFIER ${path} id)
  string(APPEND asset_rows " X(${id}, \"${path}\")")
endforeach()
file(CONFIGURE OUTPUT asset_list.h @ONLY
  CONTENT "#define ASSET_ROOT \"@PROJECT_SOURCE_DIR@\"\n#define ASSETS(X)@asset_rows@\n")
set_source_files_properties(api/assets.c PROPERTIES
  OBJECT_DEPENDS "${assets}" INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})

add_executable(tensord main.c)
target_link_libraries(tensord PRIVATE server)
