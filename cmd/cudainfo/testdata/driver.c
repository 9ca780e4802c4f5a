// A driver of CUDA 12.0 with one device. FIXTURE says how it misbehaves: a
// result for cuInit, or one of the words below.
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *fixture(void) { return getenv("FIXTURE") ? getenv("FIXTURE") : ""; }
static int is(const char *word) { return strcmp(fixture(), word) == 0; }
static void hang(void) { for (;;) pause(); }

__attribute__((constructor)) static void loaded(void) {
	if (is("crash-load")) raise(SIGKILL);
}

int cuInit(unsigned flags) {
	if (is("hang")) hang();
	if (is("crash")) *(volatile int *)0 = 1;
	if (is("exit")) _exit(0);
	if (is("noisy")) { printf("chatter with no newline"); fflush(stdout); }
	return atoi(fixture());
}

int cuDriverGetVersion(int *version) { *version = 12000; return 0; }
int cuDeviceGetCount(int *count) { *count = is("none") ? 0 : is("broken") || is("twins") ? 2 : 1; return 0; }
int cuDeviceGet(int *device, int ordinal) { *device = ordinal; return is("broken") && ordinal == 0 ? 999 : 0; }
int cuDeviceGetName(char *name, int n, int device) { memset(name, 'x', n); return 0; } // no NUL
int cuDeviceGetUuid_v2(char *uuid, int device) { for (int i = 0; i < 16; i++) uuid[i] = 0xf0 + i; return 0; }
int cuDeviceGetPCIBusId(char *id, int n, int device) { snprintf(id, n, "0000:19:00.0"); return 0; }
int cuDeviceTotalMem_v2(size_t *bytes, int device) { *bytes = 80ull << 30; return 0; }
int cuMemcpyHtoD_v2(void) { return 0; }

// Each attribute's value is its number. It refuses the clocks, and all that
// came after CUDA 12.0.
int cuDeviceGetAttribute(int *value, int attribute, int device) {
	if (attribute == 13 || attribute == 36) return 801;
	if (attribute > 129) return 1;
	*value = attribute;
	return 0;
}
