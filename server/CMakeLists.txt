pkg_check_modules(microhttpd REQUIRED IMPORTED_TARGET libmicrohttpd)
pkg_check_modules(gnutls REQUIRED IMPORTED_TARGET gnutls)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/main\\.c$")
add_library(server STATIC ${sources})
target_link_libraries(server PUBLIC kernels PkgConfig::microhttpd PkgConfig::gnutls)

file(GLOB assets CONFIGURE_DEPENDS console/*.html console/*.css console/*.js console/*.svg)
embed_files(server assets ${assets} ${PROJECT_SOURCE_DIR}/proto/openapi.json)

add_executable(tensord main.c)
target_link_libraries(tensord PRIVATE server)
