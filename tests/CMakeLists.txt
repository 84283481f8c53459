pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)
find_package(Python3 3.11 REQUIRED COMPONENTS Interpreter)

# A file of tests in Python, which support/harness.py runs against a daemon. Sanitizer builds leave these out.
function(add_python_test name file)
  add_test(NAME ${name} COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/${file} $<TARGET_FILE:tensord>)
  set_tests_properties(${name} PROPERTIES LABELS python TIMEOUT 300
                                          ENVIRONMENT PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/support)
endfunction()

foreach(folder support unit api accuracy console deploy docs fuzz language lint onnx protocols python released soak tensorctl)
  add_subdirectory(${folder})
endforeach()
if(TARGET tensord-cuda)
  add_subdirectory(cuda)
endif()
