// The slots of the tables that several files read.
#pragma once

namespace tercel::tflite {

namespace graph_slot {
inline constexpr int tensors = 0, inputs = 1, outputs = 2, operators = 3, circle_data_format = 5;
}
namespace operator_slot {
inline constexpr int code_index = 0, inputs = 1, outputs = 2, options_type = 3, options = 4, custom_options = 5,
                     intermediates = 8, custom_options_offset = 9, second_options_type = 11, second_options = 12;
}

}  // namespace tercel::tflite
