package cuda_test

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/purecuda/purecuda/cuda"
	"github.com/purecuda/purecuda/driver"
	"github.com/purecuda/purecuda/internal/engine/hot"
	"github.com/purecuda/purecuda/internal/native/ctxcall"
	"github.com/purecuda/purecuda/internal/testing/suite"
)

const hotLimit = 4

func TestHotLaunches(t *testing.T) {
	defer hot.Force(hotLimit)()
	hotCases.Simulated(t)
}

func TestGPUHotLaunches(t *testing.T) {
	defer hot.Force(hotLimit)()
	hotCases.Real(t)
}

// heat launches until the GPU has that many graphs, and once more.
func heat(e *suite.Env, graphs int, launch func() error) {
	e.Helper()
	for deadline := time.Now().Add(15 * time.Second); cuda.HotGraphs(e.GPU) != graphs; time.Sleep(100 * time.Microsecond) {
		require.True(e, time.Now().Before(deadline), "it has %d graphs, not %d", cuda.HotGraphs(e.GPU), graphs)
		e.OK(launch())
	}
	e.OK(launch())
}

// expectPath checks, on the simulator, whether the latest launch went through a graph.
func expectPath(e *suite.Env, graph bool) {
	e.Helper()
	if e.Sim != nil {
		launches := e.Sim.Launches()
		assert.Equal(e, graph, launches[len(launches)-1].FromGraph)
	}
}

// storer returns a launch that sets b[0] to 1.
func storer(e *suite.Env, on cuda.Target, b *cuda.Buffer[uint32]) func() error {
	k := e.Kernel("store")
	return func() error { return on.Launch(k, suite.One, b, uint32(1), int64(0)) }
}

// manyKernels loads n kernels. Each adds its number, from 1, to the word that it is given.
func manyKernels(e *suite.Env, n int) (*cuda.Module, []*cuda.Kernel) {
	var ptx strings.Builder
	ptx.WriteString(".version 8.0\n.target sm_70\n.address_size 64\n")
	for i := range n {
		fmt.Fprintf(&ptx, ".visible .entry k%d(.param .u64 to) { .reg .u64 p; ld.param.u64 p, [to]; red.add.u32 [p], %d; ret; }\n", i, i+1)
	}
	m := suite.Must(e.GPU.LoadModule([]byte(ptx.String())))(e)
	kernels := make([]*cuda.Kernel, n)
	for i := range kernels {
		kernels[i] = suite.Must(m.Kernel(fmt.Sprint("k", i)))(e)
	}
	return m, kernels
}

var hotCases = suite.Cases{
	"queued launches keep their own arguments and sizes": func(e *suite.Env) {
		const n = 40
		s, k, b := e.Stream(), e.Kernel("increment"), e.Words(make([]uint32, n)...)
		heat(e, 1, func() error { return s.Launch(k, suite.One, b, b, uint32(0), int64(0)) })
		open := e.Gate(s)
		want := make([]uint32, n)
		for i := range n {
			e.OK(s.Launch(k, cuda.Cover(i+1, 1+i%7), b, b, uint32(i+1), int64(0)))
			want[i] = uint32(n - i)
		}
		expectPath(e, true)
		open()
		assert.Equal(e, want, e.Read(b))
	},
	"no graph is made while a kernel runs": func(e *suite.Env) {
		busy, s, b := e.Stream(), e.Stream(), e.Words(0)
		launch := storer(e, s, b)
		e.OK(launch()) // which loads the kernel
		open := e.Gate(busy)
		for range 100 {
			e.OK(launch())
			time.Sleep(time.Millisecond)
		}
		assert.Zero(e, cuda.HotGraphs(e.GPU), "making one may wait for that kernel, and hold up every launch")
		open()
		heat(e, 1, launch)
	},
	"calls without a stream": func(e *suite.Env) {
		b := e.Words(0)
		heat(e, 1, storer(e, e.GPU, b))
		e.OK(e.GPU.Launch(e.Kernel("store"), suite.One, b, uint32(7), int64(0)))
		expectPath(e, true)
		assert.Equal(e, []uint32{7}, e.Read(b))
	},
	"shared memory may grow": func(e *suite.Env) {
		s, k, out := e.Stream(), e.Kernel("shape"), e.Words(make([]uint32, 8)...)
		heat(e, 1, func() error { return s.Launch(k, suite.One, out) })
		config := suite.One
		for _, config.SharedMemory = range []int{40 << 10, 60 << 10} { // the second needs the kernel's limit raised
			e.OK(s.Launch(k, config, out))
			assert.EqualValues(e, config.SharedMemory, e.Read(out)[6])
		}
	},
	"a refused launch has the plain one's error": func(e *suite.Env) {
		s, k := e.Stream(), e.Kernel("empty")
		tooLarge := cuda.Config{Grid: cuda.Dim1(1), Block: cuda.Dim1(2048)}
		plain := s.Launch(k, tooLarge)
		heat(e, 1, func() error { return s.Launch(k, suite.One) })
		err := s.Launch(k, tooLarge)
		require.ErrorIs(e, err, driver.CUDA_ERROR_INVALID_VALUE)
		assert.Equal(e, plain.Error(), err.Error())
		e.OK(s.Launch(k, suite.One))
		expectPath(e, true)
	},
	"a panic is reported": func(e *suite.Env) {
		s, p, b := e.Stream(), loadPutter(e), e.Words(0)
		heat(e, 1, func() error { return p.put(s, b, 0) })
		e.OK(s.Wait(e.Context()))
		e.OK(p.put(s, b, 5))
		expectPath(e, true)
		assert.Equal(e, 5, indexOf(e, s.Wait(e.Context())))
		e.OK(p.put(s, b, 0))
		e.OK(s.Wait(e.Context()))
	},
	"a capture's own kernels are captured": func(e *suite.Env) {
		s, p, b := e.Stream(), loadPutter(e), e.Words(0)
		launch := storer(e, e.GPU, b)
		heat(e, 1, launch)
		for i := 1; i <= 8; i++ {
			// The launch outside the graph stands for another goroutine's.
			graph := graphOf(e, func(s *cuda.Stream) error { return errors.Join(p.put(s, b, i), launch()) })
			e.OK(s.Replay(graph))
			require.Equal(e, i, indexOf(e, s.Wait(e.Context())), "the kernel that passes panics on is missing")
		}
		assert.Equal(e, 1, cuda.HotGraphs(e.GPU))
	},
	"a closed module goes once its work is done": func(e *suite.Env) {
		s, b := e.Stream(), e.Words(0)
		before := cuda.Unreleased(e.GPU)
		m, kernels := manyKernels(e, 1)
		heat(e, 1, func() error { return s.Launch(kernels[0], suite.One, b) })
		count := e.Read(b)[0]
		open := e.Gate(s)
		e.OK(s.Launch(kernels[0], suite.One, b))
		e.OK(m.Close())
		assert.Zero(e, cuda.HotGraphs(e.GPU))
		require.ErrorIs(e, s.Launch(kernels[0], suite.One, b), cuda.ErrClosed)
		open()
		assert.Equal(e, count+1, e.Read(b)[0])
		e.OK(e.GPU.Trim(0))
		released(e, before)
	},
	"graphs are given up and made again": func(e *suite.Env) {
		s := e.Stream()
		launch := storer(e, s, e.Words(0))
		for _, giveUp := range []func() error{
			func() error { return e.GPU.Trim(0) },
			func() error {
				return e.Kernel("store").SetAttribute(driver.CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, 50)
			},
			s.Close,
		} {
			heat(e, 1, launch)
			e.OK(giveUp())
			assert.Zero(e, cuda.HotGraphs(e.GPU))
		}
	},
	"more kernels than graphs do not thrash": func(e *suite.Env) {
		const n = 3 * hotLimit
		s, b, rounds := e.Stream(), e.Words(0), 0
		_, kernels := manyKernels(e, n)
		round := func() (err error) {
			for i := 0; i < n && err == nil; i++ {
				err = s.Launch(kernels[i], suite.One, b)
			}
			rounds++
			return err
		}
		heat(e, hotLimit, round)
		for range 20 {
			e.OK(round())
		}
		assert.EqualValues(e, rounds*n*(n+1)/2, e.Read(b)[0])
		if e.Sim != nil {
			assert.Equal(e, hotLimit, e.Sim.Calls()["cuGraphCreate"])
		}
	},
	"some launches stay plain": func(e *suite.Env) {
		b, k := e.Words(0), e.Kernel("store")
		for name, change := range map[string]func(*cuda.Stream) error{
			"exposed": func(s *cuda.Stream) error { s.Handle(); return nil },
			"lent":    func(s *cuda.Stream) error { return s.Do(func(driver.CUstream) error { return nil }) },
		} {
			s := e.Stream()
			heat(e, 1, storer(e, s, b))
			cooperative := suite.One
			cooperative.Cooperative = true
			e.OK(s.Launch(k, cooperative, b, uint32(1), int64(0)))
			expectPath(e, false)
			require.NoError(e, change(s), name)
			e.OK(storer(e, s, b)())
			expectPath(e, false)
			e.OK(s.Close())
		}
		plain := e.Open(0, cuda.WithPlainLaunches())
		for launch, i := storer(plain, plain.Stream(), b), 0; i < 20; i++ {
			e.OK(launch())
		}
		e.OK(plain.GPU.Close())
		expectPath(e, false)
	},
}

func TestHotLaunchesSurviveFailingCalls(t *testing.T) {
	defer hot.Force(hotLimit)()
	for _, function := range []string{"cuGraphCreate", "cuGraphAddKernelNode", "cuGraphInstantiate", "cuGraphExecKernelNodeSetParams", "cuGraphLaunch"} {
		t.Run(function, func(t *testing.T) {
			e := suite.Simulate(t)
			s, b, launched := e.Stream(), e.Words(0), uint32(0)
			_, kernels := manyKernels(e, 1)
			stop := e.Sim.Fail(function, 1, driver.CUDA_ERROR_OUT_OF_MEMORY)
			for range 2 {
				heat(e, 1, func() error {
					launched++
					return s.Launch(kernels[0], suite.One, b)
				})
			}
			assert.NotEmpty(t, stop())
			expectPath(e, true)
			assert.Equal(t, launched, e.Read(b)[0])
		})
	}
}

func TestAGraphThatIsStuckInTheDriverHoldsUpNoLaunch(t *testing.T) {
	defer hot.Force(hotLimit)()
	e := suite.Simulate(t)
	s, ctx, gate, empty := e.Stream(), e.GPU.Handle(), e.Kernel("gate").Handle(), e.Kernel("empty").Handle()
	launch, flag := storer(e, s, e.Words(0)), suite.Must(cuda.AllocHost[uint32](e.GPU, 1))(e)
	e.OK(errors.Join(launch(), s.Wait(e.Context())))

	// Foreign code fills a stream that no queue knows of, so the device seems idle.
	var foreign driver.CUstream
	address, limit := &flag.Data()[0], 20*time.Second
	arguments := []unsafe.Pointer{unsafe.Pointer(&address), unsafe.Pointer(&limit)}
	e.OK(ctxcall.StreamCreate(ctx, &foreign, driver.CU_STREAM_NON_BLOCKING))
	e.OK(ctxcall.LaunchKernel(ctx, gate, 1, 1, 1, 1, 1, 1, 0, foreign, &arguments[0], nil))
	_, stop := keepQueuing(e, func() error { return ctxcall.LaunchKernel(ctx, empty, 1, 1, 1, 1, 1, 1, 0, foreign, nil, nil) })
	defer func() {
		atomic.StoreUint32(address, 1)
		stop()
		e.OK(errors.Join(ctxcall.StreamSynchronize(ctx, foreign), ctxcall.StreamDestroy(ctx, foreign)))
	}()

	e.OK(launch())
	require.Eventually(t, func() bool { return e.Sim.Calls()["cuGraphCreate"] > 0 }, 15*time.Second, time.Millisecond)
	e.OK(e.Await(suite.Go(launch)))
}

func TestAGraphThatWaitsRecordsNoMarkerWhileDoRuns(t *testing.T) {
	defer hot.Force(hotLimit)()
	e := suite.Simulate(t)
	s, other := e.Stream(), e.Stream()
	launch := storer(e, other, e.Words(0))
	e.OK(s.Do(func(driver.CUstream) error {
		e.OK(errors.Join(launch(), launch(), other.Wait(e.Context())))
		before := e.Sim.Calls()["cuEventRecord"]
		time.Sleep(20 * time.Millisecond)
		assert.Equal(t, before, e.Sim.Calls()["cuEventRecord"])
		return nil
	}))
	heat(e, 1, launch)
}

func TestHotLaunchesAreTriedBothWays(t *testing.T) {
	defer hot.ForceUsual()()
	e := suite.Simulate(t)
	s, b, launched := e.Stream(), e.Words(0), uint32(0)
	_, kernels := manyKernels(e, 1)
	launch := func() error {
		launched++
		return s.Launch(kernels[0], suite.One, b)
	}
	for range 99 {
		e.OK(launch())
	}
	assert.Zero(t, e.Sim.Calls()["cuGraphCreate"])
	heat(e, 1, launch)
	expectPath(e, false)
	for range 128 { // the length of a trial
		e.OK(launch())
	}
	expectPath(e, true)
	for range 200 { // whichever wins
		e.OK(launch())
	}
	assert.Equal(t, launched, e.Read(b)[0])
}

func TestAShortageOfMemoryTakesTheHotGraphs(t *testing.T) {
	defer hot.Force(hotLimit)()
	e := suite.Simulate(t)
	heat(e, 1, storer(e, e.Stream(), e.Words(0)))
	most := int(e.GPU.Device().TotalMemory / 4 * 3)
	suite.Must(cuda.Alloc[byte](e.Open(0).GPU, most))(t)
	_, err := cuda.Alloc[byte](e.GPU, most)
	require.ErrorIs(t, err, cuda.ErrOutOfMemory)
	assert.Zero(t, cuda.HotGraphs(e.GPU))
}

func TestTheSimulatorShowsPlainLaunches(t *testing.T) {
	e := suite.Simulate(t)
	for launch, i := storer(e, e.Stream(), e.Words(0)), 0; i < 300; i++ {
		e.OK(launch())
	}
	assert.Zero(t, e.Sim.Calls()["cuGraphCreate"])
	expectPath(e, false)
}
