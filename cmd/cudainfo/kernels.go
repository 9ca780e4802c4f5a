package main

import (
	_ "embed"
	"errors"

	"github.com/purecuda/purecuda/cuda"
	"github.com/purecuda/purecuda/internal/sim"
)

//go:embed kernels.ptx
var kernelsPTX []byte

func loadKernel(gpu *cuda.GPU, name string) (*cuda.Kernel, error) {
	module, err := gpu.LoadModule(kernelsPTX)
	if err != nil {
		return nil, err
	}
	return module.Kernel(name)
}

// mix is what the kernel of that name does.
func mix(x []uint32, factor uint32) {
	for i := range x {
		x[i] = x[i]*factor + uint32(i)
	}
}

func simulatedKernels() (map[string]sim.Kernel, error) {
	mixer, mixErr := sim.NewKernel(func(g sim.Grid, x []uint32, factor, n uint32) {
		mix(x[:min(int(n), g.Grid[0]*g.Block[0])], factor)
	})
	empty, emptyErr := sim.NewKernel(func(sim.Grid) {})
	return map[string]sim.Kernel{"mix": mixer, "empty": empty}, errors.Join(mixErr, emptyErr)
}
