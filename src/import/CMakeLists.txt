tercel_header_library(protozero HEADER protozero/pbf_reader.hpp
  GIT https://github.com/mapbox/protozero.git TAG v1.7.1 INCLUDE include)
tercel_header_library(flatbuffers HEADER flatbuffers/table.h CONDA flatbuffers=25
  GIT https://github.com/google/flatbuffers.git TAG v25.2.10 INCLUDE include)
tercel_header_library(json HEADER nlohmann/json.hpp CONDA nlohmann_json
  GIT https://github.com/nlohmann/json TAG v3.11.3 INCLUDE single_include)
# Minizip itself is opened when the first zip is read, so a cross build needs no copy for its target.
tercel_header_library(zlib HEADER zlib.h CONDA zlib GIT https://github.com/madler/zlib TAG v1.3.1)
tercel_header_library(minizip HEADER minizip/unzip.h GIT https://github.com/madler/zlib TAG v1.3.1 INCLUDE contrib)

file(GLOB_RECURSE importers CONFIGURE_DEPENDS *.cpp)
target_sources(tercel PRIVATE ${importers})
foreach(library IN ITEMS protozero flatbuffers json zlib minizip)
  target_link_libraries(tercel PRIVATE $<BUILD_INTERFACE:deps::${library}>)
endforeach()
target_link_libraries(tercel PRIVATE ${CMAKE_DL_LIBS})
