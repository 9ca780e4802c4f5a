// A driver, a cuBLAS and a cuBLASLt that do nothing. Functions that are not here just succeed.
#include <stdint.h>

static __thread uintptr_t current;
static uintptr_t next = 1 << 20;

int cuInit(void) { return 0; }
int cuDriverGetVersion(int *version) { *version = 13000; return 0; }
int cuDeviceGetCount(int *n) { *n = 1; return 0; }
int cuDeviceGetAttribute(int *value) { *value = 9; return 0; }
int cuCtxGetCurrent(uintptr_t *ctx) { *ctx = current; return 0; }
int cuCtxSetCurrent(uintptr_t ctx) { current = ctx; return 0; }
int succeed(void) { return 0; }
int create(uintptr_t *handle) { *handle = __atomic_add_fetch(&next, 1 << 24, __ATOMIC_RELAXED); return 0; }

typedef uintptr_t word;
typedef struct { uint64_t algorithm[8], workspace; int32_t state; } choice;

int cublasCreate_v2(word *handle) { return create(handle); }
int cublasLtCreate(word *handle) { return create(handle); }

// Every algorithm wants a workspace, which is the longer path.
int cublasLtMatmulAlgoGetHeuristic(word h, word op, word a, word b, word c, word d, word pref, int n, choice *out, int *found) {
	*out = (choice){.algorithm = {77}, .workspace = 1024};
	*found = 1;
	return 0;
}

// The product checks what the simulator cannot: that its arguments reach C, on a thread
// with a context.
int cublasLtMatmul(word h, word op, float *alpha, word a, word la, word b, word lb, float *beta, word c, word lc,
		word d, word ld, uint64_t *algorithm, word workspace, word size, word stream) {
	if (*alpha == 1 && a == b) return 13;
	return current && h && op && (*alpha == 1 || *alpha == 2) && a && la && b && lb && *beta == 0 && c == d && lc == ld && *algorithm == 77 &&
		workspace && size == 1 << 20 && stream ? 0 : 7;
}
