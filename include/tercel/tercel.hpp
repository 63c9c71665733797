// Tercel's C++ API. Every function reports failure by throwing tercel::Error.
#pragma once

#include "tercel/backend.hpp"
#include "tercel/dims.hpp"
#include "tercel/error.hpp"
#include "tercel/image.hpp"
#include "tercel/inspect.hpp"
#include "tercel/limits.hpp"
#include "tercel/model.hpp"
#include "tercel/operators.hpp"
#include "tercel/session.hpp"
#include "tercel/tensor.hpp"
