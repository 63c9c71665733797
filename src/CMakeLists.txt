find_package(Threads REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS
  base/*.cpp tensor/*.cpp graph/*.cpp passes/*.cpp plan/*.cpp backends/*/*.cpp runtime/*.cpp image/*.cpp inspect/*.cpp)
add_library(tercel STATIC ${sources})
add_library(tercel::tercel ALIAS tercel)
target_compile_features(tercel PUBLIC cxx_std_20)
target_include_directories(tercel PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(tercel PRIVATE Threads::Threads)
# The public headers export what they declare. This lets the compiler inline those functions all the same.
target_compile_options(tercel PRIVATE -fno-semantic-interposition)

# Parsing these takes a third of each file's time.
target_precompile_headers(tercel PRIVATE <algorithm> <cmath> <filesystem> <functional> <map> <memory> <mutex> <numeric>
  <optional> <span> <sstream> <unordered_map> <variant> <vector>)

# Every backend must match the roundings written there.
set_source_files_properties(backends/reference/windows.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS -ffp-contract=off)

# So that their marked loops become vectors at -O2.
set_source_files_properties(backends/reference/expression.cpp backends/reference/primitives.cpp
  PROPERTIES SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS "-fopenmp-simd;-fno-trapping-math;-fno-math-errno")

add_subdirectory(import)
add_subdirectory(backends/cpu)
add_subdirectory(backends/opencl)

function(tercel_export_only library script)
  cmake_path(ABSOLUTE_PATH script)
  set_target_properties(${library} PROPERTIES LINK_DEPENDS ${script})
  # The pool's threads outlive a dlclose, so the code must too.
  target_link_options(${library} PRIVATE LINKER:--version-script=${script},-Bsymbolic-functions,-z,nodelete)
endfunction()

# The same objects as a shared library. Each minor version may change the C++ API's layout.
add_library(tercel_shared SHARED $<TARGET_OBJECTS:tercel>)
set_target_properties(tercel_shared PROPERTIES OUTPUT_NAME tercel LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(NOT SKBUILD)  # a wheel has no symbolic links
  set_target_properties(tercel_shared PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
endif()
target_include_directories(tercel_shared INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(tercel_shared INTERFACE cxx_std_20)
target_link_libraries(tercel_shared PRIVATE tercel)  # for the kernels
tercel_export_only(tercel_shared exports.map)

# What the project's own programs link to.
if(TERCEL_LINK_SHARED)
  add_library(tercel::linked ALIAS tercel_shared)
else()
  add_library(tercel::linked ALIAS tercel)
endif()
add_subdirectory(c_api)
