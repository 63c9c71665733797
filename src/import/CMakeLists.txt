tercel_header_library(protozero HEADER protozero/pbf_reader.hpp
  GIT https://github.com/mapbox/protozero.git TAG v1.7.1 INCLUDE include)
tercel_header_library(flatbuffers HEADER flatbuffers/table.h CONDA flatbuffers=25
  GIT https://github.com/google/flatbuffers.git TAG v25.2.10 INCLUDE include)

file(GLOB_RECURSE importers CONFIGURE_DEPENDS *.cpp)
target_sources(tercel PRIVATE ${importers})
target_link_libraries(tercel PRIVATE $<BUILD_INTERFACE:deps::protozero> $<BUILD_INTERFACE:deps::flatbuffers>)
