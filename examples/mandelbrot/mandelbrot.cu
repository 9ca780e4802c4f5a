// mandelbrot stores for each pixel the steps that its point takes to escape, up to LIMIT.
extern "C" __global__ void mandelbrot(int *steps, int width, int height, double left, double top, double pixel) {
	int col = blockIdx.x * blockDim.x + threadIdx.x;
	int row = blockIdx.y * blockDim.y + threadIdx.y;
	if (col >= width || row >= height) return;
	double cx = left + col * pixel, cy = top - row * pixel, x = 0, y = 0;
	int n = 0;
	for (; n < LIMIT && x * x + y * y <= 4; n++) {
		double next = x * x - y * y + cx;
		y = 2 * x * y + cy;
		x = next;
	}
	steps[row * width + col] = n;
}
