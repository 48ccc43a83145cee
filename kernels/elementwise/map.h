// Each element-wise workload as an expression, on numbers or on vectors of them.
#if defined(WORKLOAD_MAP_ABS)
#define MAP(a, x, y) fabs(x)
#elif defined(WORKLOAD_MAP_PLUS)
#define MAP(a, x, y) ((x) + (a))
#elif defined(WORKLOAD_MAP_SQUARE)
#define MAP(a, x, y) ((x) * (x))
#elif defined(WORKLOAD_COPY)
#define MAP(a, x, y) (x)
#elif defined(WORKLOAD_VEC_ADD)
#define MAP(a, x, y) ((x) + (y))
#define READS_Y
#elif defined(WORKLOAD_VEC_MUL)
#define MAP(a, x, y) ((x) * (y))
#define READS_Y
#elif defined(WORKLOAD_AXPY)
#define MAP(a, x, y) ((a) * (x) + (y))
#define READS_Y
#endif
