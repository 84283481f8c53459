add_python_test(deploy_balancer test_balancer.py)
add_python_test(deploy_package test_package.py)
set_property(TEST deploy_balancer PROPERTY ENVIRONMENT_MODIFICATION
             PYTHONPATH=path_list_append:${PROJECT_SOURCE_DIR}/clients/python)
set_property(TEST deploy_package PROPERTY ENVIRONMENT_MODIFICATION
             PYTHONPATH=path_list_append:${PROJECT_SOURCE_DIR}/tests/docs)
