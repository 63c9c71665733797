find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

if(SKBUILD_SABI_VERSION)
  # nanobind's own code, which needs more than the stable ABI of Python 3.10, then comes from that package.
  set(stable_abi BACKEND_MODULE nanobind_backend)
endif()
file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(_native NOMINSIZE NOSTRIP NB_SUPPRESS_WARNINGS ${stable_abi} ${sources})
target_link_libraries(_native PRIVATE tercel::linked)
target_link_options(_native PRIVATE LINKER:--exclude-libs,ALL)
target_include_directories(_native SYSTEM PRIVATE ${Python_NumPy_INCLUDE_DIRS})
target_compile_definitions(_native PRIVATE TERCEL_VERSION="${PROJECT_VERSION}")

if(NOT SKBUILD)
  # The package is assembled in the build folder, to be used with PYTHONPATH=BUILD/python.
  set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY tercel)
  file(GLOB package_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} tercel/*.py*)
  foreach(file IN LISTS package_files)
    configure_file(${file} ${file} COPYONLY)
  endforeach()
  foreach(file libtensorflowlite_c.so libtercel.so tercel)
    file(CREATE_LINK ../../${file} ${CMAKE_CURRENT_BINARY_DIR}/tercel/${file} SYMBOLIC)
  endforeach()
endif()
