# Only Clang has libFuzzer. Any other build merely compiles the targets, when asked to, so that the linters see them.
add_library(fuzz_support OBJECT EXCLUDE_FROM_ALL exercise.cpp)
target_include_directories(fuzz_support PUBLIC ../cpp ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(fuzz_support PUBLIC tercel deps::protozero)

foreach(subject onnx tflite package cache graph)
  add_executable(${subject}_fuzzer EXCLUDE_FROM_ALL ${subject}_fuzzer.cpp)
  target_link_libraries(${subject}_fuzzer PRIVATE fuzz_support)
  target_link_options(${subject}_fuzzer PRIVATE -fsanitize=fuzzer)
endforeach()

file(GLOB drawing CONFIGURE_DEPENDS ../cpp/differential/*.cpp ../cpp/support/*.cpp)
list(FILTER drawing EXCLUDE REGEX "(_test|main)[.]cpp$")
target_sources(graph_fuzzer PRIVATE ${drawing})
target_link_libraries(graph_fuzzer PRIVATE deps::opencl GTest::gtest)
