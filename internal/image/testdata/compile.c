// Usage: compile ptx|cubin OUTPUT SOURCE-TEXT NVRTC-OPTION...
// Compiles CUDA C++ with the NVRTC that it is linked to, and prints NVRTC's version.

#include <nvrtc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, const char **argv) {
	nvrtcProgram program;
	size_t size;
	int major, minor;
	if (argc < 4 || nvrtcVersion(&major, &minor) || nvrtcCreateProgram(&program, argv[3], "kernels.cu", 0, NULL, NULL))
		return 2;
	if (nvrtcCompileProgram(program, argc - 4, argv + 4)) {
		nvrtcGetProgramLogSize(program, &size);
		char *log = malloc(size);
		nvrtcGetProgramLog(program, log);
		fputs(log, stderr);
		return 1;
	}
	int ptx = strcmp(argv[1], "ptx") == 0;
	if (ptx ? nvrtcGetPTXSize(program, &size) : nvrtcGetCUBINSize(program, &size))
		return 3;
	char *image = malloc(size);
	if (ptx ? nvrtcGetPTX(program, image) : nvrtcGetCUBIN(program, image))
		return 3;
	FILE *out = fopen(argv[2], "wb");
	if (!out || fwrite(image, 1, size, out) != size || fclose(out))
		return 4;
	printf("%d", major * 1000 + minor * 10);
	return 0;
}
