// Times a loop in the manner of McCalpin's STREAM, on arrays of f32 and all cores.
//
//   stream copy|triad|sum|dot ELEMENTS
//
// Prints `variant,median_seconds_per_GB`, counting each array once. A loop that writes has two
// variants, with ordinary and with non-temporal stores. A wrong answer ends it with status 1.
#include <sys/mman.h>
#include <xmmintrin.h>

#include <cstdlib>
#include <iostream>
#include <stdexcept>
#include <string>

#include "timing.h"

namespace {

// Enough sums at once to hide an addition's latency, in blocks short enough to be exact in f32.
constexpr long kLanes = 64, kBlock = 4096;
constexpr std::size_t kHugePage = 2 << 20;

// Small integers, so that every result is exact.
float x_at(long i) { return i % 7 + 1; }
float y_at(long i) { return i % 5 + 1; }

// On huge pages, and staggered so that the arrays do not contend for the same cache sets.
float* allocate(long n, long stagger) {
  const std::size_t bytes = (n * sizeof(float) / kHugePage + 2) * kHugePage;
  void* memory = aligned_alloc(kHugePage, bytes);
  if (!memory) throw std::runtime_error("out of memory");
  madvise(memory, bytes, MADV_HUGEPAGE);
  return static_cast<float*>(memory) + stagger * 1344;
}

template <class F>
void fill(float* z, long n, F value) {
#pragma omp parallel for
  for (long i = 0; i < n; i++) z[i] = value(i);
}

template <class F>
void fill_past_the_cache(float* z, long n, F value) {
#pragma omp parallel
  {
#pragma omp for nowait
    for (long i = 0; i < n; i += 4)
      _mm_stream_ps(z + i, _mm_setr_ps(value(i), value(i + 1), value(i + 2), value(i + 3)));
    _mm_sfence();
  }
}

template <class F>
double sum(long n, F term) {
  double total = 0;
#pragma omp parallel for reduction(+ : total)
  for (long block = 0; block < n; block += kBlock) {
    float lanes[kLanes] = {}, part = 0;
    for (long i = block; i < block + kBlock; i += kLanes)
#pragma omp simd
      for (long lane = 0; lane < kLanes; lane++) lanes[lane] += term(i + lane);
#pragma omp simd reduction(+ : part)
    for (long lane = 0; lane < kLanes; lane++) part += lanes[lane];
    total += part;
  }
  return total;
}

template <class F>
void report(const char* variant, long elements, F run) {
  run();
  std::cout << variant << ',' << median_seconds(run) / (1e-9 * elements * sizeof(float)) << '\n';
}

template <class F>
void time_writing(long n, int arrays, F value) {
  float* z = allocate(n, 2);
  for (const bool plain : {true, false}) {
    fill(z, n, [](long) { return 0; });
    report(plain ? "plain" : "non-temporal", arrays * n,
           [&] { plain ? fill(z, n, value) : fill_past_the_cache(z, n, value); });
    for (long i = 0; i < n; i++)
      if (z[i] != value(i)) throw std::runtime_error("wrong at " + std::to_string(i));
  }
}

template <class F>
void time_reading(long n, int arrays, F term) {
  double total = 0;
  report("plain", arrays * n, [&] { total = sum(n, term); });
  for (long i = 0; i < n; i++) total -= term(i);
  if (total != 0) throw std::runtime_error("the sum is wrong");
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string loop = argc == 3 ? argv[1] : "";
  const long n = argc == 3 ? std::atol(argv[2]) / kBlock * kBlock : 0;
  if (n <= 0) throw std::runtime_error("usage: stream copy|triad|sum|dot ELEMENTS (4096 or more)");
  float *x = allocate(n, 0), *y = allocate(n, 1);
  fill(x, n, x_at);
  fill(y, n, y_at);
  if (loop == "copy") time_writing(n, 2, [=](long i) { return x[i]; });
  else if (loop == "triad") time_writing(n, 3, [=](long i) { return x[i] + 3 * y[i]; });
  else if (loop == "sum") time_reading(n, 1, [=](long i) { return x[i]; });
  else if (loop == "dot") time_reading(n, 2, [=](long i) { return x[i] * y[i]; });
  else throw std::runtime_error("no loop is called " + loop);
} catch (const std::exception& error) {
  std::cerr << "stream: " << error.what() << '\n';
  return 1;
}
