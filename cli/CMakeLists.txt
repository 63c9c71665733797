tercel_header_library(cli11 HEADER CLI/CLI.hpp CONDA cli11
  GIT https://github.com/CLIUtils/CLI11 TAG v2.4.2 INCLUDE include)
tercel_header_library(fmt HEADER fmt/ranges.h CONDA fmt GIT https://github.com/fmtlib/fmt TAG 11.1.4 INCLUDE include)
# Packages put stb's headers in a folder of that name. Upstream has none, and no releases, so this is Debian 12's commit.
tercel_header_library(stb HEADER stb/stb_image.h
  GIT https://github.com/nothings/stb TAG 8b5f1f37b5b75829fc72d38e7b5d4bcbf8a26d55)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(tercel_cli ${sources})
set_target_properties(tercel_cli PROPERTIES OUTPUT_NAME tercel RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# For the C++ type behind each DType, and for the readers of FlatBuffers tables and of zips.
target_include_directories(tercel_cli PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(tercel_cli PRIVATE FMT_HEADER_ONLY TERCEL_VERSION="${PROJECT_VERSION}")
target_link_libraries(tercel_cli PRIVATE tercel::linked tercel deps::cli11 deps::fmt deps::json deps::stb)

# The profile's page, with its style and its script, becomes a string when CMake runs, so that the linters find it too.
foreach(part html css js)
  file(READ page/profile.${part} ${part})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/profile.${part})
endforeach()
string(CONFIGURE "${html}" page @ONLY)
file(CONFIGURE OUTPUT generated/profile_page.inc CONTENT "R\"page(@page@)page\"\n" @ONLY)
set_source_files_properties(profile.cpp PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR}/generated)
