// The kernels' sources, compiled for a device when they are first needed.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "plugins/opencl/device.hpp"

namespace opconform::opencl {

/// The two ways to share work out: long strips and register tiles in work-groups of one item, or
/// short strips and local-memory tiles in large work-groups. Either runs on any device.
enum class Tiles : uint8_t { cpu, gpu };

enum class Source : uint8_t { loops, sort, products, half_products };

/// The constants that a program was compiled with; kernels/common.cl explains them.
struct Geometry {
  int64_t side = 1;
  int64_t vector = 1;
  int64_t strip = 1;

  int64_t group() const { return side * side; }
};

struct CompiledKernel {
  cl_kernel handle = nullptr;
  Geometry geometry;
};

/// No shape is ever compiled in, so a worker builds each source at most once.
class Programs {
 public:
  Programs(const Device& device, Tiles tiles) : device_(&device), tiles_(tiles) {}

  const Device& device() const { return *device_; }
  Tiles tiles() const { return tiles_; }

  /// The handle lives as long as this object.
  CompiledKernel kernel(Source source, const std::string& name);

 private:
  struct Program {
    Geometry geometry;
    std::map<std::string, KernelHandle> kernels;
  };

  Program build(Source source) const;

  const Device* device_;
  Tiles tiles_;
  std::map<Source, Program> built_;
};

}  // namespace opconform::opencl
