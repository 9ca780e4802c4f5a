package cuda_test

import (
	"errors"
	"runtime"
	"slices"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/purecuda/purecuda/cuda"
	"github.com/purecuda/purecuda/driver"
	"github.com/purecuda/purecuda/driver/drivertest"
	"github.com/purecuda/purecuda/internal/testing/suite"
)

func TestPartitions(t *testing.T)    { partitionCases.Simulated(t) }
func TestGPUPartitions(t *testing.T) { partitionCases.Real(t) }
func TestSharing(t *testing.T)       { sharingCases.Simulated(t) }
func TestGPUSharing(t *testing.T)    { sharingCases.Real(t) }

// A census finds out which multiprocessors some work runs on.
type census struct {
	*suite.Env
	where *cuda.Kernel
	ids   *cuda.Buffer[uint32]
}

func newCensus(e *suite.Env) census {
	blocks := 2 * e.GPU.Device().Multiprocessors
	if e.Sim == nil {
		blocks *= 32
	}
	return census{e, sharingKernel(e, "where"), suite.Must(cuda.Alloc[uint32](e.GPU, blocks))(e)}
}

// launch has more blocks than fit at once, and on a GPU each stays a while.
func (c census) launch(s *cuda.Stream) error {
	delay := 20 * time.Microsecond
	if c.Sim != nil {
		delay = 0
	}
	return s.Launch(c.where, cuda.Cover(c.ids.Len(), 1), c.ids, delay)
}

// used returns the multiprocessors of the latest launch, given the error of queuing it.
func (c census) used(err error) []uint32 {
	c.Helper()
	c.OK(err)
	ids := slices.Compact(slices.Sorted(slices.Values(c.Read(c.ids))))
	c.OK(c.ids.Fill(1 << 20))
	return ids
}

func partitionsOf(e *suite.Env, counts ...int) []*cuda.Partition {
	e.Helper()
	parts, err := e.GPU.Partition(counts...)
	if e.Sim == nil && (errors.Is(err, errors.ErrUnsupported) || e.GPU.Device().Multiprocessors < 48) {
		e.Skipf("this GPU or driver cannot make partitions of %v: %v", counts, err)
	}
	e.OK(err)
	return parts
}

var partitionCases = suite.Cases{
	"a confined stream uses no more multiprocessors than it was given": func(e *suite.Env) {
		c, p := newCensus(e), partitionsOf(e, 16)[0]
		s := suite.Must(p.NewStream(cuda.WithPriority(-1)))(e)
		confined, free := c.used(c.launch(s)), c.used(c.launch(e.Stream()))
		e.Logf("given %d multiprocessors, it used %v; a plain stream used %d", p.Multiprocessors(), confined, len(free))
		assert.Equal(e, 16, p.Multiprocessors())
		assert.LessOrEqual(e, len(confined), 16)
		assert.Greater(e, len(free), 16)
		assert.Less(e, int(slices.Max(confined)), 1<<20, "every block ran")
		e.OK(errors.Join(p.Close(), e.GPU.Trim(0)))
		assert.Equal(e, confined, c.used(c.launch(suite.Must(s.Fork())(e))), "a fork, once the partition is closed")
	},
	"the partitions of one call share nothing": func(e *suite.Env) {
		c, total := newCensus(e), 0
		var all []uint32
		for i, p := range partitionsOf(e, 8, 15, 0) {
			e.OK(e.GPU.Trim(0))
			used := c.used(c.launch(suite.Must(p.NewStream())(e)))
			e.Logf("partition %d has %d multiprocessors, and used %v", i, p.Multiprocessors(), used)
			assert.LessOrEqual(e, len(used), p.Multiprocessors())
			assert.GreaterOrEqual(e, p.Multiprocessors(), []int{8, 15, 1}[i])
			assert.False(e, slices.ContainsFunc(used, func(id uint32) bool { return slices.Contains(all, id) }), "partition %d overlaps %v", i, all)
			all, total = append(all, used...), total+p.Multiprocessors()
		}
		assert.Equal(e, e.GPU.Device().Multiprocessors, total)
	},
	"buffers, modules, events and host functions are shared": func(e *suite.Env) {
		parts, b, plain := partitionsOf(e, 8, 0), e.Words(0, 0), e.Stream()
		first, second := suite.Must(parts[0].NewStream())(e), suite.Must(parts[1].NewStream())(e)
		start, end, ran := suite.Must(e.GPU.NewEvent())(e), suite.Must(e.GPU.NewEvent())(e), false
		add := func(s *cuda.Stream) error {
			return s.Launch(e.Kernel("increment"), cuda.Cover(2, 2), b, b, uint32(2), time.Millisecond)
		}
		e.OK(errors.Join(b.CopyFromOn(first, []uint32{1, 2}), first.Record(start), add(first), first.Record(end)))
		e.OK(errors.Join(second.WaitEvent(end), add(second), plain.WaitStream(second), add(plain), first.WaitStream(plain)))
		e.OK(errors.Join(suite.Must(b.Slice(1, 2))(e).FillOn(first, 9), first.HostFunc(func() error { ran = true; return nil }), first.Wait(e.Context())))
		assert.Equal(e, []uint32{4, 9}, e.Read(b))
		assert.True(e, ran)
		assert.GreaterOrEqual(e, suite.Must(end.Since(start))(e), time.Millisecond/2)
	},
	"a graph stays in the partition that it was captured in": func(e *suite.Env) {
		c, p := newCensus(e), partitionsOf(e, 8)[0]
		s := suite.Must(p.NewStream())(e)
		confined := c.used(c.launch(s))
		graph := suite.Must(p.Capture(c.launch))(e)
		e.OK(p.Close())
		assert.Equal(e, confined, c.used(s.Replay(graph)), "on its stream")
		assert.Equal(e, confined, c.used(e.Stream().Replay(graph)), "on a plain stream")
		assert.ErrorContains(e, s.Replay(suite.Must(e.GPU.Capture(c.launch))(e)), "outside the stream's partition")
		e.OK(errors.Join(s.Close(), e.GPU.Trim(0), graph.Update(c.launch)))
		assert.Equal(e, confined, c.used(e.GPU.Replay(graph)), "after an update")
		e.OK(graph.Update(func(s *cuda.Stream) error {
			fork, err := s.Fork()
			return errors.Join(err, c.launch(fork), s.Launch(e.Kernel("empty"), suite.One))
		}))
		assert.Equal(e, confined, c.used(e.GPU.Replay(graph)), "on a fork")
	},
	"equal partitions share a green context": func(e *suite.Env) {
		first, second := suite.Must(e.GPU.Partition(8, 8))(e), suite.Must(e.Open(0).GPU.Partition(8, 8))(e)
		e.OK(first[0].Close())
		assert.NotEqual(e, first[0].Handle(), first[1].Handle())
		for i := range first {
			assert.Equal(e, first[i].Handle(), second[i].Handle(), "the driver keeps the memory of each that is made")
		}
		s := suite.Must(second[0].NewStream())(e)
		e.OK(s.Launch(e.Kernel("empty"), suite.One))
		e.OK(s.Wait(e.Context()))
	},
	"clusters on a confined stream": func(e *suite.Env) {
		if e.GPU.Device().Major < 9 {
			e.Skip("needs clusters")
		}
		k, s := e.Kernel("empty"), suite.Must(partitionsOf(e, 16)[0].NewStream())(e)
		config := cuda.Config{Grid: cuda.Dim1(1024), Block: cuda.Dim1(1024), Cluster: cuda.Dim1(2)}
		few, perMultiprocessor := suite.Must(k.ActiveClusters(s, config))(e), suite.Must(k.BlocksPerMultiprocessor(1024, 0))(e)
		assert.True(e, few > 0 && 2*few <= 16*perMultiprocessor, "%d clusters, with %d blocks on each multiprocessor", few, perMultiprocessor)
		e.OK(errors.Join(s.Launch(k, config), s.Wait(e.Context())))
	},
	"mistakes": func(e *suite.Env) {
		p, all := partitionsOf(e, 8)[0], e.GPU.Device().Multiprocessors
		for _, counts := range [][]int{nil, {-1}, {0, 8}, {all + 1}, {8, all}} {
			assert.ErrorIs(e, errOf(e.GPU.Partition(counts...)), cuda.ErrInvalid, "%v", counts)
		}
		for _, none := range []*cuda.Partition{nil, new(cuda.Partition)} {
			assert.ErrorIs(e, errOf(none.NewStream()), cuda.ErrInvalid)
			assert.ErrorIs(e, errOf(none.Capture(func(*cuda.Stream) error { return nil })), cuda.ErrInvalid)
			assert.Zero(e, none.Multiprocessors()+int(none.Handle()))
			e.OK(none.Close())
		}
		assert.ErrorIs(e, errOf(p.Capture(nil)), cuda.ErrInvalid)
		e.OK(p.Close())
		assert.ErrorIs(e, errOf(p.NewStream()), cuda.ErrClosed)
	},
}

// adviceOf reads back: whether it is read mostly, the preferred place, and who accesses it.
func adviceOf(e *suite.Env, m *cuda.HostBuffer[uint32]) []int32 {
	got := make([]int32, 4)
	ask := func(i int, size uint64, a driver.CUmem_range_attribute) error {
		return driver.MemRangeGetAttribute(unsafe.Pointer(&got[i]), size, a, m.Ptr(), uint64(4*m.Len()))
	}
	e.OK(e.GPU.Do(func() error {
		return errors.Join(ask(0, 4, driver.CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY), ask(1, 4, driver.CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION),
			ask(2, 8, driver.CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY))
	}))
	slices.Sort(got[2:])
	return got
}

var sharingCases = suite.Cases{
	"advice reaches the driver": func(e *suite.Env) {
		const n, host, none = 1 << 16, -1, -2
		m := suite.Must(cuda.AllocManaged[uint32](e.GPU, 2*n))(e)
		front, back := suite.Must(m.Slice(0, n))(e), suite.Must(m.Slice(n, 2*n))(e)
		for advice, want := range map[cuda.Advice][]int32{
			cuda.ReadMostly: {1, none, none, none}, cuda.PreferDevice: {0, 0, none, none}, cuda.PreferHost: {0, host, none, none},
			cuda.AccessedByDevice: {0, none, none, 0}, cuda.AccessedByHost: {0, none, none, host},
		} {
			e.OK(front.Advise(e.GPU, advice))
			assert.Equal(e, want, adviceOf(e, front), "advice %d", advice)
			assert.Equal(e, []int32{0, none, none, none}, adviceOf(e, back), "the other half, after advice %d", advice)
			e.OK(e.GPU.Launch(e.Kernel("store"), suite.One, front, uint32(advice), time.Duration(0)))
			assert.EqualValues(e, advice, m.Data()[0])
			e.OK(m.Unadvise(e.GPU, advice))
			assert.Equal(e, []int32{0, none, none, none}, adviceOf(e, front), "advice %d, taken back", advice)
		}
		e.OK(suite.Must(m.Slice(0, 0))(e).Advise(e.GPU, cuda.ReadMostly))
		for _, err := range []error{
			m.Advise(e.GPU, 0), m.Advise(nil, cuda.ReadMostly), (*cuda.HostBuffer[byte])(nil).Advise(e.GPU, cuda.ReadMostly),
			suite.Must(cuda.AllocHost[byte](e.GPU, 1))(e).Advise(e.GPU, cuda.ReadMostly),
		} {
			assert.ErrorIs(e, err, cuda.ErrInvalid)
		}
		e.OK(m.Close())
		assert.ErrorIs(e, front.Advise(e.GPU, cuda.ReadMostly), cuda.ErrClosed)
	},
	"shared memory that depends on the block": func(e *suite.Env) {
		k := e.Kernel("empty")
		for _, bytes := range []int{0, 20 << 10} {
			wantThreads, wantBlocks, err := k.SuggestBlock(bytes)
			e.OK(err)
			threads, blocks, err := k.SuggestBlockFor(func(int) int { return bytes })
			e.OK(err)
			assert.Equal(e, []int{wantThreads, wantBlocks}, []int{threads, blocks}, "the driver's own answer for %d bytes", bytes)
		}
		// The function may call the package, and large blocks do not fit.
		need := func(threads int) int { suite.Must(k.Attributes())(e); return 512 * threads }
		threads, blocks, err := k.SuggestBlockFor(need)
		e.OK(err)
		for size := 32; need(size) <= e.GPU.Device().MaxSharedMemoryPerBlock; size += 32 {
			running := size * suite.Must(k.BlocksPerMultiprocessor(size, need(size)))(e) * e.GPU.Device().Multiprocessors
			assert.LessOrEqual(e, running, threads*blocks, "blocks of %d beat those of %d", size, threads)
		}
		e.OK(e.GPU.Launch(e.Kernel("empty"), cuda.Config{Grid: cuda.Dim1(1), Block: cuda.Dim1(threads), SharedMemory: need(threads)}))
		for _, bad := range []func(int) int{nil, func(int) int { return -1 }, func(int) int { return 1 << 30 }} {
			_, _, err := k.SuggestBlockFor(bad)
			assert.ErrorIs(e, err, cuda.ErrInvalid)
		}
	},
	"occupancy of clusters": func(e *suite.Env) {
		if e.GPU.Device().Major < 9 {
			e.Skip("needs clusters")
		}
		k, config := e.Kernel("empty"), cuda.Config{Grid: cuda.Dim1(1024), Block: cuda.Dim1(256), SharedMemory: 64 << 10}
		size := suite.Must(k.MaxClusterSize(e.GPU, config))(e)
		require.Equal(e, 8, size, "the portable limit")
		config.Cluster = cuda.Dim1(size)
		clusters, most := suite.Must(k.ActiveClusters(e.Stream(), config))(e), suite.Must(k.BlocksPerMultiprocessor(256, 64<<10))(e)*e.GPU.Device().Multiprocessors
		assert.True(e, clusters*size > most/2 && clusters*size <= most, "%d clusters of %d, where %d blocks fit", clusters, size, most)
		e.OK(e.GPU.Launch(k, config))
		for i, err := range []error{
			errOf(k.ActiveClusters(nil, config)), errOf(k.ActiveClusters((*cuda.GPU)(nil), config)), errOf(k.ActiveClusters(e.GPU, cuda.Config{})),
			errOf(k.MaxClusterSize(e.GPU, cuda.Cover(0, 1))), errOf((*cuda.Kernel)(nil).MaxClusterSize(e.GPU, config)),
		} {
			assert.ErrorIs(e, err, cuda.ErrInvalid, "mistake %d", i)
		}
	},
}

func TestSharingOnOlderMachines(t *testing.T) {
	e := suite.Simulate(t, drivertest.WithDriverVersion(12000), drivertest.WithDevices(drivertest.Device{}, drivertest.Device{
		Attributes: map[driver.CUdevice_attribute]int32{driver.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: 8, driver.CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS: 0},
	}))
	sharingCases["advice reaches the driver"](e)
	old := e.Open(1)
	for says, err := range map[string]error{
		"CUDA 12.5":              errOf(e.GPU.Partition(8)),
		"compute capability 9.0": errOf(old.Kernel("empty").MaxClusterSize(old.GPU, suite.One)),
		"advice":                 suite.Must(cuda.AllocManaged[byte](old.GPU, 1))(e).Advise(old.GPU, cuda.ReadMostly),
	} {
		assert.ErrorIs(t, err, errors.ErrUnsupported, says)
		assert.ErrorContains(t, err, says)
	}
}

func TestOnlyThePrimaryContextIsPartitioned(t *testing.T) {
	e := suite.Simulate(t)
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var ctx driver.CUcontext
	e.OK(errors.Join(driver.CtxCreate(&ctx, nil, 0, 0), driver.CtxPopCurrent(nil)))
	g := suite.Must(cuda.WrapContext(ctx, func() { assert.NoError(t, driver.CtxDestroy(ctx)) }))(e)
	assert.ErrorIs(t, errOf(g.Partition(8)), errors.ErrUnsupported)
	e.OK(g.Close())
}
