package image

// releases pairs each PTX version with the CUDA version that introduced it, oldest first.
var releases = [...]struct{ ptx, cuda int }{
	{31, 5000}, {32, 5050},
	{40, 6000}, {41, 6050}, {42, 7000}, {43, 7050},
	{50, 8000},
	{60, 9000}, {61, 9010}, {62, 9020}, {63, 10000}, {64, 10010}, {65, 10020},
	{70, 11000}, {71, 11010}, {72, 11020}, {73, 11030}, {74, 11040}, {75, 11050}, {76, 11060}, {77, 11070}, {78, 11080},
	{80, 12000}, {81, 12010}, {82, 12020}, {83, 12030}, {84, 12040}, {85, 12050}, {86, 12070}, {87, 12080}, {88, 12090},
	{90, 13000}, {91, 13010}, {92, 13020},
}

// CUDAForPTX returns the oldest driver version, such as 12040, that takes PTX of
// the given version (major*10+minor), or 0 if that is unknown.
func CUDAForPTX(ptxVersion int) int {
	for _, r := range releases {
		if r.ptx == ptxVersion {
			return r.cuda
		}
	}
	return 0
}

// PTXForCUDA returns the newest PTX version that a driver takes, or 0 if that is
// unknown, as it is for a driver newer than this package.
func PTXForCUDA(driverVersion int) int {
	if driverVersion/10 > releases[len(releases)-1].cuda/10 {
		return 0
	}
	newest := 0
	for _, r := range releases {
		if r.cuda <= driverVersion {
			newest = r.ptx
		}
	}
	return newest
}
