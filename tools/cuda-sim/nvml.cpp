// The NVML calls that the plugin makes.
#include <cstdio>

#include "sim.h"

namespace sim {

enum NvmlStatus { NVML_OK, NVML_UNINITIALIZED, NVML_INVALID_ARGUMENT };
static bool nvml_initialised;

EXPORT NvmlStatus nvmlInit_v2() { return nvml_initialised = true, NVML_OK; }

EXPORT NvmlStatus nvmlDeviceGetHandleByPciBusId_v2(const char* id, void** device) {
  unsigned bus;
  if (sscanf(id, "0000:%x:00.0", &bus) != 1) return NVML_INVALID_ARGUMENT;
  *device = &nvml_initialised;
  return nvml_initialised ? NVML_OK : NVML_UNINITIALIZED;
}

EXPORT NvmlStatus nvmlDeviceGetClockInfo(void* device, int clock, unsigned* mhz) {
  constexpr int CLOCK_SM = 1;
  if (device != &nvml_initialised || clock != CLOCK_SM) return NVML_INVALID_ARGUMENT;
  *mhz = knob("CLOCK_MHZ", CLOCK_MHZ);
  return NVML_OK;
}

}  // namespace sim
