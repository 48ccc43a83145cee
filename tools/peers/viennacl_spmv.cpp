// Times ViennaCL's y = A*x in the named sparse formats on the default OpenCL device.
//
//   viennacl_spmv FOLDER f32|f64 FORMAT...
//
// FOLDER is a `csr` case from benchrun's `--dump`. Prints `format,median_seconds`: host wall
// time of one product, enqueue to finish, with the data already on the device. ELL is left out
// where it is too padded to store. A wrong answer ends the program with status 1.
#define NDEBUG
#define CL_TARGET_OPENCL_VERSION 120
#define VIENNACL_WITH_OPENCL

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <fstream>
#include <iostream>
#include <limits>
#include <stdexcept>
#include <string>
#include <vector>

#include <viennacl/compressed_matrix.hpp>
#include <viennacl/coordinate_matrix.hpp>
#include <viennacl/ell_matrix.hpp>
#include <viennacl/hyb_matrix.hpp>
#include <viennacl/linalg/prod.hpp>
#include <viennacl/sliced_ell_matrix.hpp>
#include <viennacl/vector.hpp>

#include "timing.h"

namespace {

constexpr std::size_t kMaxEllFill = 20;  // stored entries per nonzero

// Reads a version 1 .npy file whose elements are known to be T.
template <class T>
std::vector<T> read_npy(const std::string& path) {
  std::ifstream file(path, std::ios::binary | std::ios::ate);
  const std::streamoff bytes = file.tellg();
  unsigned char prefix[10] = {};
  file.seekg(0).read(reinterpret_cast<char*>(prefix), sizeof prefix);
  const std::streamoff start = sizeof prefix + prefix[8] + 256 * prefix[9];
  if (!file || prefix[6] != 1 || start > bytes) throw std::runtime_error("cannot read " + path);
  std::vector<T> data((bytes - start) / sizeof(T));
  file.seekg(start).read(reinterpret_cast<char*>(data.data()), data.size() * sizeof(T));
  return data;
}

// CSR arrays behind the uBLAS-style iterators that `viennacl::copy` reads. Its own adapter wants a
// `std::map` per row, which takes longer to fill than all the products take to time.
template <class T>
struct Problem {
  using size_type = std::size_t;

  std::vector<std::uint32_t> offsets, columns;
  std::vector<T> values, x;

  struct const_iterator2 {
    const Problem* a;
    std::size_t row, entry;
    std::size_t index1() const { return row; }
    std::size_t index2() const { return a->columns[entry]; }
    T operator*() const { return a->values[entry]; }
    void operator++() { ++entry; }
    bool operator!=(const const_iterator2& other) const { return entry != other.entry; }
  };

  struct const_iterator1 {
    const Problem* a;
    std::size_t row;
    std::size_t index1() const { return row; }
    const_iterator2 begin() const { return {a, row, a->offsets[row]}; }
    const_iterator2 end() const { return {a, row, a->offsets[row + 1]}; }
    void operator++() { ++row; }
    bool operator!=(const const_iterator1& other) const { return row != other.row; }
  };

  std::size_t size1() const { return offsets.size() - 1; }
  std::size_t size2() const { return x.size(); }
  const_iterator1 begin1() const { return {this, 0}; }
  const_iterator1 end1() const { return {this, size1()}; }
};

// Each row's sum, and how far rounding can move it in any order of addition.
struct Reference {
  std::vector<long double> sums, bounds;

  template <class T>
  explicit Reference(const Problem<T>& a) : sums(a.size1()), bounds(a.size1()) {
    for (std::size_t row = 0; row < a.size1(); ++row) {
      long double sum = 0, magnitude = 0;
      for (std::size_t entry = a.offsets[row]; entry < a.offsets[row + 1]; ++entry) {
        const long double term = static_cast<long double>(a.values[entry]) * a.x[a.columns[entry]];
        sum += term;
        magnitude += std::abs(term);
      }
      const std::size_t length = a.offsets[row + 1] - a.offsets[row];
      sums[row] = sum;
      bounds[row] = (length + 1) * std::numeric_limits<T>::epsilon() * magnitude;
    }
  }
};

template <class Matrix, class T>
void time_format(const std::string& name, const Problem<T>& a, const Reference& reference) {
  Matrix matrix;
  viennacl::copy(a, matrix);
  viennacl::vector<T> x(a.size2()), y(a.size1());
  viennacl::copy(a.x, x);
  const auto product = [&] {
    y = viennacl::linalg::prod(matrix, x);
    viennacl::backend::finish();
  };

  product();  // also builds the kernel
  std::vector<T> host_y(a.size1());
  viennacl::copy(y, host_y);
  for (std::size_t row = 0; row < a.size1(); ++row)
    if (!(std::abs(host_y[row] - reference.sums[row]) <= reference.bounds[row]))
      throw std::runtime_error(name + " is wrong in row " + std::to_string(row));
  std::cout << name << ',' << median_seconds(product) << std::endl;
}

template <class T>
void time_formats(const std::string& folder, const std::vector<std::string>& names) {
  const Problem<T> a{read_npy<std::uint32_t>(folder + "/row_offsets.npy"),
                     read_npy<std::uint32_t>(folder + "/col_indices.npy"),
                     read_npy<T>(folder + "/values.npy"), read_npy<T>(folder + "/x.npy")};
  const Reference reference(a);
  std::size_t longest = 0;
  for (std::size_t row = 0; row < a.size1(); ++row)
    longest = std::max<std::size_t>(longest, a.offsets[row + 1] - a.offsets[row]);
  const bool ell_fits = longest * a.size1() <= kMaxEllFill * a.values.size();

  for (const std::string& name : names) {
    if (name == "ell" && !ell_fits) continue;
    if (name == "csr") time_format<viennacl::compressed_matrix<T, 1>>(name, a, reference);
    else if (name == "csr4") time_format<viennacl::compressed_matrix<T, 4>>(name, a, reference);
    else if (name == "csr8") time_format<viennacl::compressed_matrix<T, 8>>(name, a, reference);
    else if (name == "coo") time_format<viennacl::coordinate_matrix<T>>(name, a, reference);
    else if (name == "ell") time_format<viennacl::ell_matrix<T>>(name, a, reference);
    else if (name == "hyb") time_format<viennacl::hyb_matrix<T>>(name, a, reference);
    else if (name == "sliced-ell") time_format<viennacl::sliced_ell_matrix<T>>(name, a, reference);
    else throw std::runtime_error("no format is called " + name);
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string type = argc > 3 ? argv[2] : "";
  if (type != "f32" && type != "f64") {
    std::cerr << "usage: viennacl_spmv FOLDER f32|f64 FORMAT...\n";
    return 2;
  }
  (type == "f32" ? time_formats<float> : time_formats<double>)(argv[1], {argv + 3, argv + argc});
} catch (const std::exception& error) {
  std::cerr << "viennacl_spmv: " << error.what() << '\n';
  return 1;
}
