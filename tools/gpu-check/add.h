// z = x + y for OpenCL and CUDA, through dynamic shared memory. `fault` plants one, and 0 none.
#ifdef __OPENCL_VERSION__
#define ENTRY kernel void
#define GLOBAL global
#define SHARED_PARAMETER , local T *staged
#define SHARED_ARRAY
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)
#define LANE get_local_id(0)
#define GROUP get_group_id(0)
#else
#define ENTRY __global__ void
#define GLOBAL
#define SHARED_PARAMETER
#define SHARED_ARRAY extern __shared__ T staged[]
#define BARRIER __syncthreads()
#define LANE threadIdx.x
#define GROUP blockIdx.x
#endif

enum { NONE, DROPS_LAST, WRITES_PAST_END, WRITES_FAR_AWAY, READS_PAST_END, LACKS_BARRIER };

// A group of 64 stages `tile` sums, and each work-item stores those that another one made.
ENTRY add(int fault, long n, int tile, GLOBAL const T *x, GLOBAL const T *y,
          GLOBAL T *z SHARED_PARAMETER) {
    SHARED_ARRAY;
    const long first = (long)GROUP * tile, end = n - (fault == DROPS_LAST);
    for (int at = LANE; at < tile && first + at < n; at += 64) {
        staged[at] = x[first + at] + y[first + at];
    }
    if (fault != LACKS_BARRIER) BARRIER;
    for (int at = 63 - LANE; at < tile && first + at < end; at += 64) z[first + at] = staged[at];
    if (GROUP > 0 || LANE > 0) return;
    if (fault == WRITES_PAST_END) z[n] = 0;
    if (fault == WRITES_FAR_AWAY) z[(long)1 << 40] = 0;
    if (fault == READS_PAST_END && x[n] == 7) z[0] = 0;
}
