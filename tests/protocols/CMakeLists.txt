# add_api_test comes from tests/api.
add_api_test(api console)
add_api_test(api inference)
add_api_test(server routes)
add_api_test(server batching)
add_python_test(triton_clients test_triton_clients.py)
add_python_test(openapi test_openapi.py)
