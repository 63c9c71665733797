# A project of its own:
#   cmake -S . -B build -DTERCEL_INCLUDE_DIR=FOLDER && cmake --build build
#   tercel run model.onnx --device plugin:build/libsoftmax.so,cpu --placement
cmake_minimum_required(VERSION 3.22)
project(softmax_plugin LANGUAGES CXX)

find_path(TERCEL_INCLUDE_DIR tercel/backend.hpp REQUIRED)
add_library(softmax MODULE softmax.cpp)
target_include_directories(softmax PRIVATE ${TERCEL_INCLUDE_DIR})
target_compile_features(softmax PRIVATE cxx_std_20)
