add_python_test(console_browser test_browser.py)
set_property(TEST console_browser PROPERTY ENVIRONMENT_MODIFICATION
             PYTHONPATH=path_list_append:${PROJECT_SOURCE_DIR}/clients/python)
