add_executable(tensorctl_library test_library.c)
target_link_libraries(tensorctl_library PRIVATE libtensord api_support)
set_target_properties(tensorctl_library PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
add_dependencies(tensorctl_library tensord)
add_test(NAME tensorctl_library COMMAND tensorctl_library)

add_executable(tensorctl_tally test_tally.c ${PROJECT_SOURCE_DIR}/clients/c/tensorctl/load/tally.c)
target_link_libraries(tensorctl_tally PRIVATE client_objects PkgConfig::cmocka)
add_test(NAME tensorctl_tally COMMAND tensorctl_tally)

foreach(name calls explain files following import connecting load printing manual)
  add_python_test(tensorctl_${name} test_${name}.py)
endforeach()
