// The timer of the C++ peers.
#pragma once

#include <algorithm>
#include <chrono>
#include <vector>

template <class F>
double median_seconds(F run) {
  constexpr std::size_t kMinSamples = 5;
  constexpr double kMinSeconds = 0.1;
  constexpr double kMaxSeconds = 0.3;  // ends the sampling of slow work: ViennaCL's COO takes seconds
  using Clock = std::chrono::steady_clock;
  std::vector<double> samples;
  for (double total = 0; total < (samples.size() < kMinSamples ? kMaxSeconds : kMinSeconds);) {
    const auto start = Clock::now();
    run();
    samples.push_back(std::chrono::duration<double>(Clock::now() - start).count());
    total += samples.back();
  }
  std::sort(samples.begin(), samples.end());
  return samples[(samples.size() - 1) / 2];
}
