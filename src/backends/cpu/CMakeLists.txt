tercel_header_library(highway
  HEADER hwy/contrib/math/fast_math-inl.h  # new in 1.4, so an older installed Highway is passed over
  CONDA libhwy=1.4.0 GIT https://github.com/google/highway.git TAG 1.4.0)

file(GLOB float_kernels CONFIGURE_DEPENDS kernels/*.cpp)
file(GLOB integer_kernels CONFIGURE_DEPENDS kernels/integer/*.cpp)
set(all_kernels ${float_kernels} ${integer_kernels})
list(FILTER integer_kernels EXCLUDE REGEX "winograd[.]cpp$")  # it needs words, and these extensions bring bytes

# Compiles the kernels in the list named SOURCES into the namespace tercel::cpu::NAME. They are optimised in every kind of build, so that no
# inline function is emitted, with these instructions, for the linker to share.
function(tercel_instruction_set name sources)
  add_library(tercel_${name} OBJECT ${${sources}})
  target_include_directories(tercel_${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_compile_definitions(tercel_${name} PRIVATE
    TERCEL_ISA=${name} HWY_COMPILE_ONLY_STATIC HWY_DISABLE_PCLMUL_AES HWY_IS_DEBUG_BUILD=0)
  target_compile_options(tercel_${name} PRIVATE -O2 -fno-exceptions -fno-tree-vectorize -ffp-contract=off ${ARGN})
  target_link_libraries(tercel_${name} PRIVATE deps::highway)
  target_sources(tercel PRIVATE $<TARGET_OBJECTS:tercel_${name}>)
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  tercel_instruction_set(sse2 all_kernels -march=x86-64)
  tercel_instruction_set(avx2 all_kernels -march=x86-64-v3)
  tercel_instruction_set(avx512 all_kernels -march=x86-64-v4)
  tercel_instruction_set(avxvnni integer_kernels -march=x86-64-v3 -mavxvnni -DTERCEL_BYTES)
  tercel_instruction_set(avx512vnni integer_kernels -march=x86-64-v4 -mavx512vnni -DTERCEL_BYTES)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  tercel_instruction_set(neon all_kernels -march=armv8-a)
else()
  message(FATAL_ERROR "Tercel runs on x86-64 and AArch64, not on ${CMAKE_SYSTEM_PROCESSOR}")
endif()
