package main

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/purecuda/purecuda/driver"
	"github.com/purecuda/purecuda/driver/drivertest"
)

// advance stands in for the kernel, and leaves the last skip elements alone.
func advance(skip int32) drivertest.Option {
	return drivertest.WithKernel("advance", func(g drivertest.Grid, x []uint32, n, steps int32) {
		for i := range min(int(n-skip), g.Threads()) {
			for range steps {
				x[i] = x[i]*1664525 + 1013904223
			}
		}
	})
}

func TestPipeline(t *testing.T) {
	machine := drivertest.Start(t, advance(0))
	var out strings.Builder
	require.NoError(t, run(&out, 5003))
	assert.Regexp(t, `serial .* gain 1.00x\noverlapped .*x\ngraph .*x\n$`, out.String())

	launches := machine.Launches()
	require.Len(t, launches, 3*5*chunks)
	streams := map[driver.CUstream]bool{}
	for _, l := range launches[5*chunks : 6*chunks] {
		streams[l.Stream] = true
	}
	assert.Len(t, streams, lanes)
	assert.True(t, launches[10*chunks].FromGraph)
}

func TestWrongResultFails(t *testing.T) {
	drivertest.Start(t, advance(1))
	assert.ErrorContains(t, run(io.Discard, 160), "serial: element 9 is 9")
}
