# tercel_header_library(NAME HEADER file CONDA spec GIT repository TAG tag [INCLUDE folder])
#
# Defines the interface target deps::NAME. Its headers are an installed package's where HEADER is found, otherwise
# conda-forge's where micromamba exists, and otherwise those of the pinned upstream release (in its folder INCLUDE).
# Only headers are used, so the same ones serve a cross build.
include(FetchContent)
find_program(TERCEL_MICROMAMBA micromamba)

function(tercel_header_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "HEADER;CONDA;GIT;TAG;INCLUDE" "")
  find_path(${name}_INCLUDE_DIR ${arg_HEADER} NO_CMAKE_FIND_ROOT_PATH)
  set(folder ${${name}_INCLUDE_DIR})
  if(NOT folder AND arg_CONDA AND TERCEL_MICROMAMBA)
    set(prefix ${CMAKE_BINARY_DIR}/_deps/${name})
    if(NOT EXISTS ${prefix}/include/${arg_HEADER})
      message(STATUS "Taking ${arg_CONDA} from conda-forge")
      execute_process(
        COMMAND ${TERCEL_MICROMAMBA} create --yes --quiet --no-deps --prefix ${prefix} --override-channels
                --channel conda-forge ${arg_CONDA}
        COMMAND_ERROR_IS_FATAL ANY)
    endif()
    set(folder ${prefix}/include)
  elseif(NOT folder)
    message(STATUS "Fetching ${name} ${arg_TAG}")
    # A SOURCE_SUBDIR that does not exist keeps the library's own build out of ours.
    FetchContent_Declare(${name} GIT_REPOSITORY ${arg_GIT} GIT_TAG ${arg_TAG} SOURCE_SUBDIR headers-only)
    FetchContent_MakeAvailable(${name})
    set(folder ${${name}_SOURCE_DIR}/${arg_INCLUDE})
  endif()
  add_library(deps::${name} INTERFACE IMPORTED GLOBAL)
  # Debian's compilers, the cross ones too, search /usr/include last by themselves; naming it would put it first.
  if(NOT folder STREQUAL "/usr/include")
    target_include_directories(deps::${name} INTERFACE ${folder})
  endif()
endfunction()
