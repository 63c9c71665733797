file(GLOB functions CONFIGURE_DEPENDS *.cpp)
target_sources(tercel PRIVATE ${functions})
set_source_files_properties(handles.cpp TARGET_DIRECTORY tercel
  PROPERTIES COMPILE_DEFINITIONS TERCEL_VERSION="${PROJECT_VERSION}")

# TFLite's C API, on top of Tercel's.
add_library(tensorflowlite_c SHARED tflite/api.cpp tflite/runner.cpp)
set_target_properties(tensorflowlite_c PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_include_directories(tensorflowlite_c PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(tensorflowlite_c PRIVATE tercel::linked)
tercel_export_only(tensorflowlite_c tflite/exports.map)
