tercel_header_library(opencl HEADER CL/cl_ext.h CONDA opencl-headers
  GIT https://github.com/KhronosGroup/OpenCL-Headers.git TAG v2024.10.24)
target_link_libraries(tercel PRIVATE $<BUILD_INTERFACE:deps::opencl> ${CMAKE_DL_LIBS})

# The kernels' templates become the entries of a table, when CMake runs, so that the linters find it too.
file(GLOB templates CONFIGURE_DEPENDS kernels/*.cl)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${templates})
foreach(template ${templates})
  get_filename_component(name ${template} NAME_WE)
  file(READ ${template} source)
  string(APPEND entries "{\"${name}\", R\"cl(${source})cl\"},\n")
endforeach()
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/opencl_templates.inc CONTENT "@entries@" @ONLY)
set_source_files_properties(source.cpp TARGET_DIRECTORY tercel
  PROPERTIES INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR}/generated)
