package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/purecuda/purecuda/cuda"
	"github.com/purecuda/purecuda/driver"
)

// speed is what bench found on one device. Each figure is a median.
type speed struct {
	Call          float64 `json:"call_ns"`
	Launch        float64 `json:"launch_ns"`
	LaunchAndWait float64 `json:"launch_and_wait_ns"`
	CopyBytes     int64   `json:"copy_bytes"`
	SliceUp       float64 `json:"slice_up_gbps"`
	SliceDown     float64 `json:"slice_down_gbps"`
	PinnedUp      float64 `json:"pinned_up_gbps"`
	PinnedDown    float64 `json:"pinned_down_gbps"`
	OnDevice      float64 `json:"on_device_gbps"`
}

// effort is how much bench spends on a device.
type effort struct {
	perFigure time.Duration
	copyBytes int64 // at most
}

func effortFor(inv *invocation) effort {
	if inv.sim {
		return effort{20 * time.Millisecond, 4 << 20}
	}
	return effort{200 * time.Millisecond, 128 << 20}
}

// median repeats batches of n calls of op, with settle off the clock after each,
// and returns nanoseconds per call. The first batch only warms up.
func (e effort) median(n int, op, settle func() error) (float64, error) {
	const leastBatches = 4
	var times []time.Duration
	for began := time.Now(); len(times) < leastBatches || time.Since(began) < e.perFigure; {
		start := time.Now()
		for range n {
			if err := op(); err != nil {
				return 0, err
			}
		}
		// A coarse clock may not have moved, and a rate must stay finite.
		times = append(times, max(time.Since(start), 1))
		if settle != nil {
			if err := settle(); err != nil {
				return 0, err
			}
		}
	}
	times = times[1:]
	slices.Sort(times)
	return float64(times[len(times)/2]) / float64(n), nil
}

func (e effort) measure(gpu *cuda.GPU, step func(string)) (*speed, error) {
	var s speed
	var version int32
	var err error
	step("timing calls")
	if s.Call, err = e.median(20000, func() error { return driver.DriverGetVersion(&version) }, nil); err != nil {
		return nil, err
	}
	step("timing launches")
	if err := e.launches(gpu, &s); err != nil {
		return nil, err
	}
	return &s, e.copies(gpu, &s, step)
}

func (e effort) launches(gpu *cuda.GPU, s *speed) error {
	const batch = 256 // well below the thousand or so at which a stream blocks
	kernel, err := loadKernel(gpu, "empty")
	if err != nil {
		return err
	}
	stream, err := gpu.NewStream()
	if err != nil {
		return err
	}
	one := cuda.Cover(1, 1)
	launch := func() error { return stream.Launch(kernel, one) }
	wait := func() error { return stream.Wait(context.Background()) }
	if s.Launch, err = e.median(batch, launch, wait); err != nil {
		return err
	}
	s.LaunchAndWait, err = e.median(batch, func() error { return errors.Join(launch(), wait()) }, nil)
	return err
}

// copyMemory is what the copies run between.
type copyMemory struct {
	a, b   *cuda.Buffer[uint32]
	pinned *cuda.HostBuffer[uint32]
}

// allocate leaves most of the free memory to others, and settles for less when
// the device or the host has run out.
func (e effort) allocate(gpu *cuda.GPU) (m copyMemory, err error) {
	const least = 64 << 10
	free, _, err := gpu.Memory()
	if err != nil {
		return m, err
	}
	for size := e.copyBytes; ; size /= 2 {
		if size > free/8 && size > least {
			continue
		}
		if m, err = allocateCopyMemory(gpu, int(size/4)); size <= least || !errors.Is(err, cuda.ErrOutOfMemory) {
			return m, err
		}
	}
}

func allocateCopyMemory(gpu *cuda.GPU, n int) (m copyMemory, err error) {
	if m.a, err = cuda.Alloc[uint32](gpu, n); err != nil {
		return m, err
	}
	if m.b, err = cuda.Alloc[uint32](gpu, n); err != nil {
		return m, errors.Join(err, m.a.Close())
	}
	if m.pinned, err = cuda.AllocHost[uint32](gpu, n); err != nil {
		return m, errors.Join(err, m.a.Close(), m.b.Close())
	}
	return m, nil
}

// copies passes random data along every route in turn, each time into memory
// that has been cleared, so one comparison at the end verifies them all.
func (e effort) copies(gpu *cuda.GPU, s *speed, step func(string)) error {
	step("allocating memory")
	m, err := e.allocate(gpu)
	if err != nil {
		return err
	}
	want, got := make([]uint32, m.a.Len()), make([]uint32, m.a.Len())
	randomise(want)
	s.CopyBytes = 4 * int64(len(want))
	for _, route := range []struct {
		name string
		rate *float64
		into *cuda.Buffer[uint32] // nil for host memory, which starts as zeros
		copy func() error
	}{
		{"copying a slice up", &s.SliceUp, m.a, func() error { return m.a.CopyFrom(want) }},
		{"copying down to pinned memory", &s.PinnedDown, nil, func() error { return cuda.Copy(m.pinned, m.a) }},
		{"copying pinned memory up", &s.PinnedUp, m.b, func() error { return cuda.Copy(m.b, m.pinned) }},
		{"copying on the device", &s.OnDevice, m.a, func() error { return cuda.Copy(m.a, m.b) }},
		{"copying down to a slice", &s.SliceDown, nil, func() error { return m.a.CopyTo(got) }},
	} {
		step(route.name)
		if route.into != nil {
			if err := route.into.Fill(0); err != nil {
				return err
			}
		}
		ns, err := e.median(4, route.copy, nil)
		if err != nil {
			return err
		}
		*route.rate = float64(s.CopyBytes) / ns
	}
	step("verifying the copies")
	return compare(got, want)
}
