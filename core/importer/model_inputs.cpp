#include "core/importer/model_inputs.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/cases/names.hpp"
#include "core/cases/values.hpp"
#include "core/importer/data_set.hpp"
#include "core/importer/drawn_input.hpp"
#include "core/importer/errors.hpp"
#include "core/importer/npz.hpp"

namespace opconform::importer {
namespace {

namespace fs = std::filesystem;

std::string shape_text(const Declaration& declaration) {
  std::vector<std::string> sizes = symbols_of(declaration);
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis].empty()) sizes[axis] = std::to_string(*(*declaration.shape)[axis].size);
  }
  return fmt::format("[{}]", fmt::join(sizes, ", "));
}

bool has_extension(const fs::path& path, std::string_view extension) {
  return equal_ignoring_case(path.extension().string(), extension);
}

// Refers to its arguments.
class InputChooser {
 public:
  InputChooser(const OnnxModel& model, const InputRequest& request)
      : model_(model), request_(request), inputs_{.dimensions = request.dimensions} {}

  ModelInputs choose() && {
    for (const std::string& word : request_.given) add_word(word);
    if (request_.given.size() > 1) inputs_.data_set.reset();
    for (const fs::path& data_set : data_sets_in(model_.path.parent_path())) consider(data_set);
    draw_the_rest();
    return std::move(inputs_);
  }

 private:
  void add_word(const std::string& word) {
    std::error_code unreadable;
    const size_t equals = fs::exists(word, unreadable) ? std::string::npos : word.find('=');
    const bool is_named = equals != std::string::npos;
    const fs::path path = is_named ? word.substr(equals + 1) : word;
    if (!fs::exists(path, unreadable))
      throw BadInput(fmt::format("--input {}: no such file or folder: {}", word, path.string()));
    if (!is_named && fs::is_directory(path)) return add_data_set(path);
    if (!is_named && has_extension(path, ".npz")) return add_archive(path);
    const std::string name = is_named ? word.substr(0, equals) : only_input_name(word);
    add(name, tensor_in(path, name), path);
  }

  std::string only_input_name(const std::string& word) const {
    if (model_.graph.inputs.size() == 1) return model_.graph.inputs.front().name;
    throw BadInput(fmt::format("--input {}: write NAME=FILE, as the model's inputs are {}", word,
                               fmt::join(input_names(), ", ")));
  }

  std::vector<std::string> input_names() const {
    std::vector<std::string> names;
    for (const Declaration& input : model_.graph.inputs) names.push_back(input.name);
    return names;
  }

  TensorPtr tensor_in(const fs::path& path, const std::string& name) const {
    if (has_extension(path, ".pb")) return read_tensor_file(path, model_.path).tensor;
    if (!has_extension(path, ".npz")) return read_npy(path, declaration_named(name, path).dtype);
    const std::vector<NamedTensor> tensors = read_npz(path);
    const auto found = std::ranges::find(tensors, name, &NamedTensor::name);
    if (found != tensors.end()) return found->tensor;
    if (tensors.size() == 1) return tensors.front().tensor;
    throw BadInput(fmt::format("{}: it has no array \"{}\"", path.string(), name));
  }

  // `savez` calls the arrays that it gets by position arr_0, arr_1 and so on.
  void add_archive(const fs::path& path) {
    const std::vector<NamedTensor> tensors = read_npz(path);
    const std::vector<std::string> names = input_names();
    for (size_t i = 0; i < tensors.size(); ++i) {
      const bool is_by_position = i < names.size() && tensors[i].name == fmt::format("arr_{}", i);
      add(is_by_position ? names[i] : tensors[i].name, tensors[i].tensor, path);
    }
  }

  void add_data_set(const fs::path& folder) try {
    const Operands tensors = read_inputs(folder, model_);
    for (size_t i = 0; i < tensors.size(); ++i)
      add(model_.graph.inputs[i].name, tensors[i], folder);
    inputs_.data_set = folder;
  } catch (const NotImportable& error) {
    throw BadInput(folder.string() + ": " + error.what());
  }

  // Data that only lies there may be another model's, so a misfit is no error.
  void consider(const fs::path& data_set) {
    if (inputs_.data_set && fs::equivalent(*inputs_.data_set, data_set)) return;
    std::string reason = "other inputs or sizes are";
    if (inputs_.values.empty() && request_.given.empty() && request_.dimensions.empty()) {
      try {
        return add_data_set(data_set);
      } catch (const BadInput& error) {
        inputs_.values.clear();
        inputs_.dimensions.clear();
        reason = std::string("it does not fit: ") + error.what();
      }
    }
    inputs_.unused_data.push_back(fmt::format("{} is not used, as {}", data_set.string(), reason));
  }

  const Declaration& declaration_named(const std::string& name, const fs::path& file) const {
    for (const auto* list : {&model_.graph.inputs, &model_.inputs_with_defaults}) {
      const auto found = std::ranges::find(*list, name, &Declaration::name);
      if (found != list->end()) return *found;
    }
    throw BadInput(file.string() + ": " + unknown_word("input", name, input_names()));
  }

  void add(const std::string& name, TensorPtr tensor, const fs::path& file) {
    const Declaration& declared = declaration_named(name, file);
    try {
      if (inputs_.values.contains(name)) throw std::runtime_error("it is given twice");
      if (!declared.problem.empty()) throw std::runtime_error(declared.problem);
      check_shape(declared, tensor->shape());
      // NumPy's own choice is float64 or int64, whatever the model takes.
      const TensorType type{declared.dtype, tensor->shape()};
      if (tensor->type() != type)
        tensor = share(rounded(make_tensor({source::Listed{tensor}}, type, RandomStream(0, ""))));
    } catch (const std::runtime_error& error) {
      throw BadInput(fmt::format("{}: input \"{}\": {}", file.string(), name, error.what()));
    }
    learn_dimensions(declared, tensor->shape(), inputs_.dimensions);
    inputs_.values[name] = {known_value(std::move(tensor), Origin::data)};
  }

  // Two given inputs may differ in a symbol, since exporters use one name for several sizes.
  void check_shape(const Declaration& declared, const Shape& shape) const {
    if (!declared.shape) return;
    const std::vector<std::string> symbols = symbols_of(declared);
    bool fits = symbols.size() == shape.size();
    for (size_t axis = 0; fits && axis < shape.size(); ++axis) {
      fits = (*declared.shape)[axis].size.value_or(shape[axis]) == shape[axis];
      const auto asked = request_.dimensions.find(symbols[axis]);
      if (asked == request_.dimensions.end() || asked->second == shape[axis]) continue;
      throw std::runtime_error(fmt::format("its shape is {}, against --dim {}={}", to_string(shape),
                                           asked->first, asked->second));
    }
    if (fits) return;
    throw std::runtime_error(fmt::format("its shape is {}, but the model takes {}",
                                         to_string(shape), shape_text(declared)));
  }

  void draw_the_rest() {
    std::set<std::string> missing;
    for (const Declaration& input : model_.graph.inputs) {
      if (!inputs_.values.contains(input.name)) inputs_.values[input.name] = drawn(input, missing);
    }
    if (missing.empty()) return;
    throw BadInput(fmt::format("{}: its inputs have symbolic sizes; give --dim {}=N",
                               model_.path.string(), fmt::join(missing, "=N --dim ")));
  }

  Binding drawn(const Declaration& input, std::set<std::string>& missing) {
    if (!input.problem.empty()) return {nullptr, input.problem};
    if (!input.shape) return {nullptr, "the model's input \"" + input.name + "\" has no rank"};
    const Shape shape = declared_shape(input, inputs_.dimensions, missing);
    if (const auto problem = shape_problem(shape))
      throw BadInput(
          fmt::format("{}: input \"{}\": {}", model_.path.string(), input.name, *problem));
    inputs_.drawn.push_back(input.name);
    return {drawn_input(model_, input.name, {input.dtype, shape}, request_.seed)};
  }

  const OnnxModel& model_;
  const InputRequest& request_;
  ModelInputs inputs_;
};

}  // namespace

ModelInputs choose_inputs(const OnnxModel& model, const InputRequest& request) {
  return InputChooser(model, request).choose();
}

bool has_dimension(const OnnxModel& model, const std::string& name) {
  const auto needs_it = [&](const Declaration& declaration) {
    std::set<std::string> open;
    if (declaration.shape) declared_shape(declaration, {}, open);
    return open.contains(name) || std::ranges::count(symbols_of(declaration), name) > 0;
  };
  return std::ranges::any_of(model.graph.inputs, needs_it) ||
         std::ranges::any_of(model.graph.declared,
                             [&](const auto& entry) { return needs_it(entry.second); });
}

}  // namespace opconform::importer
