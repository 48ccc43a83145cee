/* This is a whole benchrun plugin. It runs two workloads in f64, with plain loops on one core.
 * docs/plugins.md explains it.
 *
 *   gcc -O2 -shared -fPIC -I backends/api/include backends/example/serial.c -o serial.so
 */
#define _POSIX_C_SOURCE 200809L
#include <benchrun.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static const char TABLES[] =
    "[[kernel]]\n"
    "workloads = 'axpy'\n"
    "name = 'loop'\n"
    "backends = 'serial'\n"
    "types = 'f64'\n"
    "launch = { entry = 'axpy', args = ['a', 'x', 'y', 'z'] }\n"
    "[[kernel]]\n"
    "workloads = 'spmv'\n"
    "name = 'loop'\n"
    "backends = 'serial'\n"
    "types = 'f64'\n"
    "format = 'csr'\n"
    "launch = { entry = 'spmv', args = ['row_offsets', 'col_indices', 'values', 'x', 'y'] }\n";

static void *start_of(benchrun_arg arg) { return (char *)arg.buffer + arg.offset; }

static void axpy(const benchrun_arg *args) {
  double a, *z = start_of(args[3]);
  const double *x = start_of(args[1]), *y = start_of(args[2]);
  memcpy(&a, &args[0].bits, sizeof a);
  for (size_t i = 0; i < args[3].bytes / sizeof *z; i++) z[i] = a * x[i] + y[i];
}

static void spmv(const benchrun_arg *args) {
  const uint32_t *offsets = start_of(args[0]), *cols = start_of(args[1]);
  const double *values = start_of(args[2]), *x = start_of(args[3]);
  double *y = start_of(args[4]);
  for (size_t row = 0; row < args[4].bytes / sizeof *y; row++) {
    double sum = 0;
    for (uint32_t at = offsets[row]; at < offsets[row + 1]; at++) sum += values[at] * x[cols[at]];
    y[row] = sum;
  }
}

static void fill(const benchrun_arg *args) {
  /* The widths are in the order of the types, from BENCHRUN_I8 on. */
  static const size_t WIDTHS[] = {1, 1, 2, 2, 4, 4, 8, 8, 4, 8};
  size_t width = WIDTHS[args[0].ty - BENCHRUN_I8];
  for (size_t at = 0; at < args[0].bytes; at += width)
    memcpy((char *)start_of(args[0]) + at, &args[1].bits, width);
}

static void copy(const benchrun_arg *args) {
  memmove(start_of(args[0]), start_of(args[1]), args[0].bytes);
}

typedef struct {
  const char *entry;
  uint64_t arg_count;
  void (*call)(const benchrun_arg *);
} Routine;

static const Routine ROUTINES[] = {
    {"axpy", 4, axpy},  {"spmv", 5, spmv},    {"@fill", 2, fill},
    {"@copy", 2, copy}, {"@upload", 2, copy}, {"@download", 2, copy},
};

/* What `prepare` is handed lasts only for the call, so a kernel keeps copies. */
typedef struct {
  uint64_t count;
  struct {
    const Routine *routine;
    benchrun_arg args[5];
  } steps[];
} Kernel;

static const char *error;

static const char *last_error(void) { return error; }

static int32_t fail(int32_t status, const char *reason) {
  error = reason;
  return status;
}

static int32_t devices(const benchrun_device_info **infos, uint64_t *count) {
  static benchrun_device_info info = {.name = "One core",
                                      .driver = "C compiler " __VERSION__,
                                      .features = "fp64",
                                      .is_cpu = 1,
                                      .compute_units = 1,
                                      .max_group_size = 1};
  info.memory_bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
  info.max_allocation_bytes = info.memory_bytes;
  *infos = &info;
  *count = 1;
  return BENCHRUN_OK;
}

static int32_t open_device(uint64_t index, void **device) {
  *device = NULL;
  return BENCHRUN_OK;
}

static int32_t allocate(void *device, uint64_t bytes, uint32_t place, void **buffer) {
  if (posix_memalign(buffer, 256, bytes))
    return fail(BENCHRUN_UNSUPPORTED, "there is no memory for a buffer; try a smaller size");
  return BENCHRUN_OK;
}

static int32_t write_buffer(void *device, void *buffer, uint64_t offset, const void *data,
                            uint64_t bytes) {
  memcpy((char *)buffer + offset, data, bytes);
  return BENCHRUN_OK;
}

static int32_t read_buffer(void *device, void *buffer, uint64_t offset, void *into,
                           uint64_t bytes) {
  memcpy(into, (char *)buffer + offset, bytes);
  return BENCHRUN_OK;
}

static const Routine *find(const benchrun_launch *launch) {
  for (size_t i = 0; i < sizeof ROUTINES / sizeof *ROUTINES; i++)
    if (!strcmp(ROUTINES[i].entry, launch->entry) && ROUTINES[i].arg_count == launch->arg_count)
      return &ROUTINES[i];
  return NULL;
}

static int32_t prepare(void *device, const benchrun_launch *launches, uint64_t count,
                       uint64_t threads, void **out) {
  Kernel *kernel = malloc(sizeof *kernel + count * sizeof *kernel->steps);
  if (!kernel) return fail(BENCHRUN_UNSUPPORTED, "there is no memory for the launches");
  kernel->count = count;
  for (uint64_t i = 0; i < count; i++) {
    if (!(kernel->steps[i].routine = find(&launches[i]))) {
      free(kernel);
      return fail(BENCHRUN_FAILED, "no routine has this name and this many arguments");
    }
    memcpy(kernel->steps[i].args, launches[i].args, launches[i].arg_count * sizeof(benchrun_arg));
  }
  *out = kernel;
  return BENCHRUN_OK;
}

static double seconds_of(const Kernel *kernel, uint32_t repeats) {
  struct timespec start, end;
  clock_gettime(CLOCK_MONOTONIC, &start);
  while (repeats--)
    for (uint64_t i = 0; i < kernel->count; i++)
      kernel->steps[i].routine->call(kernel->steps[i].args);
  clock_gettime(CLOCK_MONOTONIC, &end);
  return (double)(end.tv_sec - start.tv_sec) + 1e-9 * (double)(end.tv_nsec - start.tv_nsec);
}

static int32_t run(void *kernel, double *wall_seconds) {
  *wall_seconds = seconds_of(kernel, 1);
  return BENCHRUN_OK;
}

static int32_t time_repeats(void *kernel, uint32_t repeats, benchrun_span *span) {
  span->seconds = span->wall_seconds = seconds_of(kernel, repeats);
  return BENCHRUN_OK;
}

const benchrun_plugin_table *benchrun_plugin(void) {
  static const benchrun_plugin_table table = {
      .abi_version = BENCHRUN_ABI_VERSION,
      .table_bytes = sizeof table,
      .name = "serial",
      .kernel_tables = TABLES,
      .last_error = last_error,
      .devices = devices,
      .open = open_device,
      .allocate = allocate,
      .free_buffer = free,
      .write = write_buffer,
      .read = read_buffer,
      .prepare = prepare,
      .free_kernel = free,
      .run = run,
      .time = time_repeats,
  };
  return &table;
}
