package main

import (
	"github.com/purecuda/purecuda/internal/sim"
	"github.com/purecuda/purecuda/ptds"
)

// simulate puts a simulated machine in the driver's place until stop is called,
// whose error lists what the command leaked or misused.
func simulate(mode ptds.Mode, kernels func() (map[string]sim.Kernel, error)) (stop func() error, err error) {
	config := sim.Config{Mode: &mode}
	if kernels != nil {
		if config.Kernels, err = kernels(); err != nil {
			return nil, err
		}
	}
	machine, err := sim.Install(config)
	if err != nil {
		return nil, &failure{Message: err.Error(), Hint: "Use a build for a supported platform, without the tag nocuda.", status: exitUnusable}
	}
	return machine.Close, nil
}
