# A cross build has no GoogleTest library for its target, but Debian ships the source.
if(CMAKE_CROSSCOMPILING)
  set(BUILD_GMOCK OFF)
  set(INSTALL_GTEST OFF)
  add_subdirectory(/usr/src/googletest googletest EXCLUDE_FROM_ALL)
else()
  find_package(GTest REQUIRED)
endif()

file(GLOB support CONFIGURE_DEPENDS cpp/support/*.cpp)
add_library(test_support OBJECT ${support})
target_include_directories(test_support PUBLIC cpp ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(test_support PUBLIC tercel deps::opencl GTest::gtest)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(instruction_sets neon)
  set(integer_instruction_sets dotprod i8mm)
  set(half_instruction_sets dotprod i8mm)
  # Under qemu, each runs on a core on which a newer instruction faults.
  set(core_neon cortex-a53)
  set(core_dotprod cortex-a76)
  set(core_i8mm max)
else()
  set(instruction_sets sse2 avx2 avx512 zen4)
  set(integer_instruction_sets avxvnni avx512vnni amx)
  set(half_instruction_sets avx512bf16 amx)
endif()

target_precompile_headers(test_support PUBLIC <support/sketch.hpp> <future>)
# Only a few small models run under it, so the time goes into compiling.
if(TERCEL_SANITIZE STREQUAL thread)
  target_compile_options(tercel PRIVATE -O0)
  target_compile_options(test_support PUBLIC -O0)
  target_precompile_headers(tercel PRIVATE <graph/ops.hpp> <plan/backend.hpp> <tercel/session.hpp>)
endif()

function(add_suite name suite isa)
  add_test(NAME ${name}.${isa} COMMAND ${suite}_tests --gtest_brief=1 ${ARGN})
  set_tests_properties(${name}.${isa} PROPERTIES
    ENVIRONMENT "TERCEL_ISA=${isa};QEMU_CPU=${core_${isa}}" SKIP_RETURN_CODE 77)
endfunction()

# Each folder is one program.
foreach(suite differential unit steady exhaustion)
  file(GLOB sources CONFIGURE_DEPENDS cpp/${suite}/*.cpp)
  add_executable(${suite}_tests ${sources})
  target_link_libraries(${suite}_tests PRIVATE test_support)
  # The time goes into the library, so optimising the tests would only slow the build.
  target_compile_options(${suite}_tests PRIVATE -O0)
endforeach()
target_link_libraries(exhaustion_tests PRIVATE tensorflowlite_c)
target_link_options(exhaustion_tests PRIVATE LINKER:--wrap=mmap,--wrap=munmap)

# An emulator and ThreadSanitizer have their own ways with forks and memory.
if(CMAKE_CROSSCOMPILING OR TERCEL_SANITIZE STREQUAL thread)
  add_test(NAME steady COMMAND steady_tests --gtest_brief=1 --gtest_filter=-Fork.*:DiskCache.*:Soak.*)
else()
  add_test(NAME steady COMMAND steady_tests --gtest_brief=1)
  add_test(NAME exhaustion COMMAND exhaustion_tests --gtest_brief=1)
endif()
foreach(isa ${instruction_sets})
  add_suite(differential differential ${isa} --gtest_filter=-Fast*)
  add_suite(unit unit ${isa})
endforeach()
# The other sets have kernels only for integers, or for 16-bit floats.
foreach(isa ${integer_instruction_sets})
  add_suite(differential differential ${isa} --gtest_filter=*/quantized_*)
endforeach()
foreach(isa ${half_instruction_sets})
  add_suite(fast differential ${isa} --gtest_filter=Fast*)
endforeach()

add_subdirectory(fuzz)

add_executable(placement_bench EXCLUDE_FROM_ALL ../bench/placement.cpp)
target_include_directories(placement_bench PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(placement_bench PRIVATE tercel)
