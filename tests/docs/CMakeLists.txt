add_python_test(docs_examples test_examples.py)
add_python_test(docs_pages test_pages.py)
