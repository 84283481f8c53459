add_test(NAME accuracy
         COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/sweep.py --daemon $<TARGET_FILE:tensord>)
set_tests_properties(accuracy PROPERTIES LABELS accuracy)
