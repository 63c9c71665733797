add_executable(read_digit read_digit.cpp)
target_link_libraries(read_digit PRIVATE tercel::tercel)
