foreach(subject array_api array_libraries array_values arrays client complex csv doubles explain failures files import install jobs manual streams)
  add_python_test(python_${subject} test_${subject}.py)
  set_property(TEST python_${subject} PROPERTY ENVIRONMENT_MODIFICATION
               PYTHONPATH=path_list_append:${PROJECT_SOURCE_DIR}/clients/python)
endforeach()
