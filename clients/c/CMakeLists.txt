pkg_check_modules(curl REQUIRED IMPORTED_TARGET libcurl)

file(GLOB sources CONFIGURE_DEPENDS library/*.c)
add_library(client_objects OBJECT ${sources})
target_include_directories(client_objects PUBLIC include)
target_link_libraries(client_objects PUBLIC proto PkgConfig::curl)

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/library/exports.map)
add_library(libtensord SHARED)
target_include_directories(libtensord PUBLIC include)
target_link_libraries(libtensord PRIVATE client_objects)
target_link_options(libtensord PRIVATE LINKER:--version-script=${exports})
set_target_properties(libtensord PROPERTIES OUTPUT_NAME tensord VERSION ${PROJECT_VERSION} SOVERSION 0
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib INSTALL_RPATH "" LINK_DEPENDS ${exports})

# The command holds its own copy of the library, so it can be moved alone, and its load test can drive libcurl.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS tensorctl/*.c)
add_executable(tensorctl ${sources})
target_link_libraries(tensorctl PRIVATE client_objects Threads::Threads)
set_target_properties(tensorctl PROPERTIES INSTALL_RPATH "")

configure_file(tensord.pc.in tensord.pc @ONLY)
install(TARGETS tensorctl DESTINATION bin COMPONENT client)
install(TARGETS libtensord DESTINATION lib COMPONENT client)
install(FILES include/tensord.h DESTINATION include COMPONENT client)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/tensord.pc DESTINATION lib/pkgconfig COMPONENT client)
