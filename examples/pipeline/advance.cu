// advance takes each element through that many steps of a random number generator.
extern "C" __global__ void advance(unsigned *x, int n, int steps) {
	int i = blockIdx.x * blockDim.x + threadIdx.x;
	if (i >= n) return;
	unsigned v = x[i];
#pragma unroll 1
	for (int s = 0; s < steps; s++) v = v * 1664525u + 1013904223u;
	x[i] = v;
}
