find_package(Threads REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS
  base/*.cpp tensor/*.cpp graph/*.cpp passes/*.cpp plan/*.cpp backends/*/*.cpp runtime/*.cpp image/*.cpp inspect/*.cpp)
add_library(tercel STATIC ${sources})
add_library(tercel::tercel ALIAS tercel)
target_compile_features(tercel PUBLIC cxx_std_20)
target_include_directories(tercel PUBLIC ${PROJECT_SOURCE_DIR}/include PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(tercel PRIVATE Threads::Threads)
# The public headers export what they declare. This lets the compiler inline those functions all the same.
target_compile_options(tercel PRIVATE -fno-semantic-interposition)

# Every backend must match the roundings written there.
set_source_files_properties(backends/reference/windows.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=off)

# So that their marked loops become vectors at -O2.
set_source_files_properties(backends/reference/expression.cpp backends/reference/primitives.cpp
 PROPERTIES COMPILE_OPTIONS "-fopenmp-simd;-fno-trapping-math;-fno-math-errno")

add_subdirectory(import)
add_subdirectory(backends/cpu)
add_subdirectory(backends/opencl)
