# add_api_test comes from tests/api.
add_api_test(api console)
