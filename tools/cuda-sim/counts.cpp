// Counts what decides the speed of a memory-bound kernel, if BENCHRUN_SIM_COUNTS names a file. That
// gets a line of JSON for each launch, fill and copy on the device, and an empty one at each wait.
//
// A GPU serves the lanes of a warp that run one instruction as one request. Here lanes run one after
// another, so the accesses that each lane makes for the nth time at one place in the code since the
// warp last met are taken to be a request.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <unordered_map>

#include "sim.h"

namespace sim {

constexpr size_t SECTOR_BYTES = 32, BANKS = 32, BANK_BYTES = 4;

struct Site {
  size_t visits[WARP] = {};
  // The sectors of global memory, and the words of shared memory, that each request touches.
  vector<vector<uintptr_t>> sectors, words;
};

static std::unordered_map<const void*, Site> sites;
static u64 sectors, wavefronts, conflicts;

static FILE* counts_file() {
  static FILE* const file = [] {
    const char* path = getenv("BENCHRUN_SIM_COUNTS");
    return path ? fopen(path, "ae") : nullptr;
  }();
  return file;
}

void count_access(uintptr_t at, size_t bytes, bool is_shared, const void* caller) {
  if (!counts_file()) return;
  Site& site = sites[caller];
  auto& requests = is_shared ? site.words : site.sectors;
  const size_t visit = site.visits[thread_number % WARP]++;
  const size_t unit = is_shared ? BANK_BYTES : SECTOR_BYTES;
  if (requests.size() <= visit) requests.resize(visit + 1);
  for (uintptr_t piece = at / unit; piece * unit < at + bytes; piece++)
    requests[visit].push_back(piece);
}

static size_t keep_distinct(vector<uintptr_t>& pieces) {
  std::sort(pieces.begin(), pieces.end());
  pieces.erase(std::unique(pieces.begin(), pieces.end()), pieces.end());
  return pieces.size();
}

void count_requests() {
  if (sites.empty()) return;
  for (auto& [caller, site] : sites) {
    for (auto& request : site.sectors) sectors += keep_distinct(request);
    for (auto& request : site.words) {
      // A bank gives one word in each wavefront, to as many lanes as want it.
      const size_t fewest = (keep_distinct(request) + BANKS - 1) / BANKS;
      size_t in_bank[BANKS] = {}, needed = 0;
      for (const uintptr_t word : request) needed = std::max(needed, ++in_bank[word % BANKS]);
      wavefronts += needed;
      conflicts += needed - fewest;
    }
  }
  sites.clear();
}

static void write_line(const string& line) {
  if (!counts_file()) return;
  fprintf(counts_file(), "%s\n", line.c_str());
  fflush(counts_file());
}

void count_launch(const Function& function, unsigned threads, unsigned dynamic_shared_bytes) {
  write_line(format(R"({"entry": "%s", "bytes": %llu, "wavefronts": %llu, "conflicts": %llu, )"
                    R"("registers": %u, "threads": %u, "shared_bytes": %u})",
                    function.symbol.c_str(), sectors * SECTOR_BYTES, wavefronts, conflicts,
                    function.registers, threads,
                    function.static_shared_bytes + dynamic_shared_bytes));
  sectors = wavefronts = conflicts = 0;
}

void count_transfer(size_t bytes) { write_line(format(R"({"bytes": %zu})", bytes)); }
void count_wait() { write_line(""); }

}  // namespace sim
