package cuda_test

import (
	"context"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/purecuda/purecuda/cuda"
	"github.com/purecuda/purecuda/driver"
	"github.com/purecuda/purecuda/internal/testing/suite"
)

func TestWaking(t *testing.T)    { wakingCases.Simulated(t) }
func TestGPUWaking(t *testing.T) { wakingCases.Real(t) }

// loopThenBlock waits for kernels of one length, so that later waits are paced, and then for
// one that only another goroutine can end.
func loopThenBlock(e *suite.Env) {
	s, out := e.Stream(), suite.Must(cuda.AllocHost[uint32](e.GPU, 1))(e)
	for i := range uint32(12) {
		ctx := []context.Context{context.Background(), e.Context()}[i%2]
		e.OK(s.Launch(e.Kernel("store"), suite.One, out, i, 400*time.Microsecond))
		e.OK(s.Wait(ctx))
		require.Equal(e, i, out.Data()[0])
	}
	open := e.Gate(s)
	ctx, cancel := context.WithCancel(e.Context())
	cancelled := suite.Go(func() error { return s.Wait(ctx) })
	patient := suite.Go(func() error { return s.Wait(context.Background()) })
	e.Pending(cancelled)
	cancel()
	assert.ErrorIs(e, e.Await(cancelled), context.Canceled)
	e.Pending(patient)
	open()
	e.OK(e.Await(patient))
}

var wakingCases = suite.Cases{
	"paced":    loopThenBlock,
	"spinning": func(e *suite.Env) { loopThenBlock(e.Open(0, cuda.WithSpinWaits())) },
	"one processor": func(e *suite.Env) {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
		loopThenBlock(e)
		loopThenBlock(e.Open(0, cuda.WithSpinWaits()))
	},
}

func TestASpinnerReplacesAMarkerThatWasCaptured(t *testing.T) {
	for _, function := range []string{"cuEventRecord", "cuEventQuery"} {
		t.Run(function, func(t *testing.T) {
			e := suite.Simulate(t).Open(0, cuda.WithSpinWaits())
			s := e.Stream()
			e.OK(s.Do(func(driver.CUstream) error { return nil }))
			stop := e.Sim.Fail(function, 1, driver.CUDA_ERROR_CAPTURED_EVENT)
			e.OK(e.Await(suite.Go(func() error { return s.Wait(e.Context()) })))
			assert.NotEmpty(t, stop())
		})
	}
}
