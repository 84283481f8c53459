add_executable(print_readings print_readings.c)
target_link_libraries(print_readings PRIVATE proto)
add_test(NAME released_texts
         COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/readings.py check $<TARGET_FILE:print_readings>)
