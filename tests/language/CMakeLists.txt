foreach(subject arrays assignment bounds foresight fourier linalg programs)
  add_python_test(language_${subject} test_${subject}.py)
  set_property(TEST language_${subject} PROPERTY ENVIRONMENT_MODIFICATION
               PYTHONPATH=path_list_append:${PROJECT_SOURCE_DIR}/clients/python)
endforeach()
