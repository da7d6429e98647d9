// NumPy's .npy files.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

#include "core/tensor/tensor.hpp"

namespace opconform {

class NpyError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Takes versions 1 to 3, either byte order, and C or Fortran order. Throws NpyError.
/// An array of ml_dtypes is saved without its type, which `named` must therefore give.
Tensor parse_npy(std::string_view file, std::optional<DType> named = std::nullopt);

/// Version 1, in C order. A dtype that NumPy lacks is written as its row's stand-in.
std::string to_npy(const Tensor& tensor);

}  // namespace opconform
