tercel_header_library(highway
  HEADER hwy/contrib/math/fast_math-inl.h  # new in 1.4, so an older installed Highway is passed over
  CONDA libhwy=1.4.0 GIT https://github.com/google/highway.git TAG 1.4.0)

file(GLOB float_kernels CONFIGURE_DEPENDS kernels/*.cpp)
file(GLOB integer_kernels CONFIGURE_DEPENDS kernels/integer/*.cpp)
file(GLOB half_kernels CONFIGURE_DEPENDS kernels/half/*.cpp)
file(GLOB factored_kernels CONFIGURE_DEPENDS kernels/factored/*.cpp)
file(GLOB tile_kernels CONFIGURE_DEPENDS kernels/amx/*.cpp)
file(GLOB table_kernels CONFIGURE_DEPENDS kernels/vbmi/*.cpp)
file(GLOB word_kernels CONFIGURE_DEPENDS kernels/vnni/*.cpp)
set(all_kernels ${float_kernels} ${integer_kernels})
list(FILTER integer_kernels EXCLUDE REGEX "winograd[.]cpp$")  # it needs words, and these extensions bring bytes
set(narrow_kernels ${integer_kernels} ${half_kernels})

# Compiles the kernels in the list named SOURCES into the namespace tercel::cpu::NAME. They are optimised in every kind of build, so that no
# inline function is emitted, with these instructions, for the linker to share.
function(tercel_instruction_set name sources)
  add_library(tercel_${name} OBJECT ${${sources}})
  set_target_properties(tercel_${name} PROPERTIES HOLDS_KERNELS ON)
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
  tercel_instruction_set(vnni word_kernels -march=x86-64-v4 -mavx512vnni)
  tercel_instruction_set(avx512bf16 half_kernels -march=x86-64-v4 -mavx512bf16 -DTERCEL_BRAIN_FLOATS)
  tercel_instruction_set(zen4 factored_kernels -march=x86-64-v4)
  tercel_instruction_set(vbmi table_kernels -march=x86-64-v4 -mavx512vbmi)
  tercel_instruction_set(amx tile_kernels -march=x86-64-v4 -mavx512vnni -mavx512bf16 -DTERCEL_BYTES -DTERCEL_BRAIN_FLOATS)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  # GCC's first scheduler hoists loads until the tiles spill, and it works out afresh where each loop's pointers end.
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    set(in_order -fno-schedule-insns -fno-tree-scev-cprop)
  endif()
  tercel_instruction_set(neon all_kernels -march=armv8-a ${in_order})
  tercel_instruction_set(dotprod narrow_kernels -march=armv8.2-a+dotprod+fp16 ${in_order} -DTERCEL_BYTES)
  tercel_instruction_set(i8mm narrow_kernels -march=armv8.2-a+dotprod+i8mm+bf16 ${in_order}
    -DTERCEL_BYTES -DTERCEL_SQUARES -DTERCEL_BRAIN_FLOATS)
else()
  message(FATAL_ERROR "Tercel runs on x86-64 and AArch64, not on ${CMAKE_SYSTEM_PROCESSOR}")
endif()
