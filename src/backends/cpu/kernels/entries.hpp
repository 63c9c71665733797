// The members of Kernels, which states their contracts.
#pragma once

#include "backends/cpu/kernels/kernels.hpp"

namespace tercel::cpu::TERCEL_ISA {

void dot(const DotArgs& args, const Sink& sink);
void wide_dot(const WideDotArgs& args);
void depthwise(const WindowArgs& args, const float* weights);
void pool(const WindowArgs& args, const Averaging* averaging);
void winograd_input(const WinogradTiles& tiles, const Source& input, int64_t top, int64_t left, const float* zeros);
void winograd_output(const WinogradTiles& tiles, int64_t rows, int64_t columns, const RowSink& sink);
void line_input(const WinogradTiles& tiles, const Source& input, int64_t top, const float* zeros);
void line_output(const WinogradTiles& tiles, int64_t pixels, const RowSink& sink);
void normalize(const NormalizeArgs& args);
void soften(const SoftenArgs& args);
void divide_sums(const SoftenArgs& args, bool zeroes_nan, const Matrix& output);
void matrix_by_vector(const Matrix& matrix, const float* vector, int64_t rows, int64_t columns, float* result);
void vector_by_matrix(const float* vector, const Matrix& matrix, int64_t rows, int64_t columns, float* result);
void recur(const RecurrentArgs& args);
void resample(const float* input, int64_t pixel_stride, const int32_t* first, const float* weights, int64_t taps,
              int64_t pixels, int64_t channels, const Sink& sink);
void resample_bytes(const ByteResampleArgs& args);
void blend(const float* const* rows, const float* weights, int64_t taps, int64_t pixels, int64_t channels,
           const Sink& sink);
void map(const MapArgs& args);
void combine_bytes(const BytePair& pair, int64_t rows, int64_t columns);
void widen(const Scaled& from, const Matrix& to, int64_t rows, int64_t columns);
void narrow(const Quantizer& quantizer, const Matrix& from, const Matrix& to, int64_t rows, int64_t columns);
void look_up(const uint8_t* table, const Matrix& from, const Matrix& to, int64_t rows, int64_t columns);
void arg_max(Element element, float sign, const void* input, int64_t length, int64_t inner, int64_t stride,
             int64_t* output);
void copy(const Matrix& from, const Matrix& to, int64_t rows, int64_t columns);
void reduce(Fold fold, const float* input, int64_t length, int64_t inner, int64_t stride, float scale, float* output);
void softmax(const float* input, int64_t length, int64_t inner, int64_t stride, float* output);

}  // namespace tercel::cpu::TERCEL_ISA
