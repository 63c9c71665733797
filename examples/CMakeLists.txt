# This is built with Tercel, and is also a project of its own for one that is installed.
cmake_minimum_required(VERSION 3.22)
project(tercel_examples LANGUAGES C CXX)
if(PROJECT_IS_TOP_LEVEL)
  find_package(tercel REQUIRED)
endif()

add_executable(classify classify.c)
target_link_libraries(classify PRIVATE tercel::tercel)
add_executable(feed_frame feed_frame.cpp)
target_link_libraries(feed_frame PRIVATE tercel::tercel)
