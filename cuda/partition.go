package cuda

import (
	"errors"
	"fmt"

	"github.com/purecuda/purecuda/driver"
	"github.com/purecuda/purecuda/internal/engine/errs"
	"github.com/purecuda/purecuda/internal/engine/track"
	"github.com/purecuda/purecuda/internal/native/ctxcall"
)

// Partition is some of a device's multiprocessors, which CUDA calls a green context.
// Kernels on its streams and in its graphs run on those alone. They use the same
// buffers, modules and events as the GPU's other streams, which may still run anywhere.
type Partition struct {
	res             track.Resource
	gpu             *GPU
	handle          driver.CUgreenCtx
	multiprocessors int

	// create makes a stream of the driver's. As a field, it is linked only into programs
	// that make a Partition.
	create func(stream *driver.CUstream, priority int) error
}

// Partition splits off partitions that share no multiprocessor, one for each count. The
// driver rounds a count up, to a multiple of 8 on compute capability 9.0; see
// [Partition.Multiprocessors]. A last count of 0 takes all that is left. Each call starts
// from the whole device, so the partitions of two calls overlap. It needs CUDA 12.5.
func (g *GPU) Partition(multiprocessors ...int) (parts []*Partition, err error) {
	err = g.call("partition GPU", func() error {
		if err := checkCounts(multiprocessors); err != nil {
			return err
		}
		if err := g.checkPartitionable(); err != nil {
			return err
		}
		parts, err = g.split(multiprocessors)
		return err
	})
	if err != nil {
		for _, p := range parts {
			p.res.Close()
		}
		return nil, err
	}
	return parts, nil
}

func checkCounts(counts []int) error {
	if len(counts) == 0 {
		return errs.Invalid("no count of multiprocessors is given")
	}
	for i, n := range counts {
		if n < 0 || n == 0 && i < len(counts)-1 {
			return errs.Invalid("a partition cannot have %d multiprocessors; only the last count may be 0, for all that is left", n)
		}
	}
	return nil
}

// checkPartitionable refuses an old driver, and any context but the primary one, whose
// memory and modules are those that a green context shares.
func (g *GPU) checkPartitionable() error {
	return g.engine.Ask(func() error {
		var version, active int32
		if err := ctxcall.DriverGetVersion(g.ctx, &version); err != nil {
			return err
		}
		if version < 12050 {
			return errs.Unsupported("partitions need CUDA 12.5, and the driver has %d.%d", version/1000, version%1000/10)
		}
		var primary driver.CUcontext
		err := driver.DevicePrimaryCtxGetState(g.device.handle, new(uint32), &active)
		if err == nil && active != 0 {
			if err = driver.DevicePrimaryCtxRetain(&primary, g.device.handle); err == nil {
				err = driver.DevicePrimaryCtxRelease(g.device.handle)
			}
		}
		if err == nil && primary != g.ctx {
			return errs.Unsupported("only a device's primary context can be partitioned; use Open")
		}
		return err
	})
}

// split takes the counts off the device one after another. After an error it returns the
// partitions made so far.
func (g *GPU) split(counts []int) (parts []*Partition, err error) {
	var left driver.CUdevResource
	err = g.engine.Ask(func() error {
		return ctxcall.DeviceGetDevResource(g.ctx, g.device.handle, &left, driver.CU_DEV_RESOURCE_TYPE_SM)
	})
	if err != nil {
		return nil, err
	}
	var sizes []int // of the partitions so far
	for i, n := range counts {
		if have := multiprocessorsOf(&left); max(n, 1) > have {
			return parts, errs.Invalid("the counts %v do not fit: %d of the device's %d multiprocessors are left for count %d, since the driver rounds each up",
				counts, have, g.device.Multiprocessors, i+1)
		}
		if i > 0 && n > 0 {
			// What a split has left can be split again only as the resource of a green context.
			rest, err := g.greenContext(sizes, &left)
			if err == nil {
				err = g.engine.Ask(func() error { return rest.multiprocessors(&left) })
			}
			if err != nil {
				return parts, err
			}
		}
		taken := left
		if n > 0 {
			if taken, left, err = g.splitOff(left, n); err != nil {
				return parts, err
			}
		}
		green, err := g.greenContext(sizes, &taken)
		if err != nil {
			return parts, err
		}
		p := &Partition{gpu: g, handle: green.handle, multiprocessors: multiprocessorsOf(&taken), create: green.createStream}
		g.engine.Adopt(&p.res, track.Spec{Kind: track.KindPartition, Flags: track.QuickFree})
		parts, sizes = append(parts, p), append(sizes, p.multiprocessors)
	}
	return parts, nil
}

func multiprocessorsOf(r *driver.CUdevResource) int {
	if r.Type != driver.CU_DEV_RESOURCE_TYPE_SM { // a split has left nothing
		return 0
	}
	return int(r.Sm().SmCount)
}

func (g *GPU) splitOff(whole driver.CUdevResource, n int) (taken, left driver.CUdevResource, err error) {
	groups := uint32(1)
	err = g.engine.Ask(func() error {
		return ctxcall.DevSmResourceSplitByCount(g.ctx, &taken, &groups, &whole, &left, 0, uint32(n))
	})
	if err == nil && groups == 0 {
		err = driver.CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION
	}
	if errs.Code(err) == driver.CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION {
		err = errs.Tag(fmt.Errorf("the device cannot group %d of the %d multiprocessors that are left; ask for fewer, or for 0 to get them all: %w",
			n, multiprocessorsOf(&whole), err), ErrInvalid)
	}
	return taken, left, err
}

func (p *Partition) resource() *track.Resource {
	if p == nil {
		return nil
	}
	return &p.res
}

// Multiprocessors returns how many it has.
func (p *Partition) Multiprocessors() int {
	if p == nil {
		return 0
	}
	return p.multiprocessors
}

// Handle returns the driver's green context, which equal partitions share.
func (p *Partition) Handle() driver.CUgreenCtx {
	if p == nil {
		return 0
	}
	return p.handle
}

// NewStream is [GPU.NewStream] for a stream whose kernels, and those of its forks, are
// confined to p. It replays only graphs from p's [Partition.Capture].
func (p *Partition) NewStream(options ...StreamOption) (*Stream, error) {
	if err := p.resource().Check(); err != nil {
		return nil, describe("create stream", err)
	}
	return p.newStream(&p.res, priorityOf(options))
}

// newStream makes a stream while it holds through, which is p or keeps it.
func (p *Partition) newStream(through *track.Resource, priority int) (*Stream, error) {
	s := &Stream{gpu: p.gpu, partition: p, priority: priority}
	err := p.gpu.call("create stream", func() error {
		return holding(through, func() (err error) {
			s.inner, err = p.gpu.engine.NewStreamBy(func(stream *driver.CUstream) error { return p.create(stream, priority) }, s.failures.Unreceived)
			if err != nil {
				return err
			}
			return s.inner.KeepHeld(&p.res, track.AsCode)
		})
	})
	if err != nil {
		return nil, err
	}
	s.adopt(s.inner)
	return s, nil
}

// Capture is [GPU.Capture] for a graph whose kernels are confined to p, wherever it is
// replayed, and after a [Graph.Update] too.
func (p *Partition) Capture(f func(*Stream) error) (*Graph, error) {
	err := p.resource().Check()
	if err == nil {
		err = p.res.Hold()
	}
	if err != nil {
		return nil, describe("capture graph", err)
	}
	defer p.res.Drop()
	return p.gpu.captureIn(p, f)
}

// newCaptureStream makes a stream for a capture in p, which is held or kept, or in no
// partition if p is nil.
func (p *Partition) newCaptureStream(g *GPU, capture *track.Resource) (*track.Stream, error) {
	if p == nil {
		return g.engine.NewCaptureStream(capture)
	}
	s, err := g.engine.NewCaptureStreamBy(func(stream *driver.CUstream) error { return p.create(stream, 0) }, capture)
	if err != nil {
		return nil, err
	}
	return s, errors.Join(s.KeepHeld(&p.res, track.AsCode), capture.KeepHeld(&p.res, track.AsCode))
}

// admits reports whether a stream of p, which may be nil, can replay gr. The driver runs
// a graph where it was captured, so any other would leave the partition.
func (p *Partition) admits(gr *Graph) bool { return p == nil || p == gr.partition }

func errUnconfinedGraph() error {
	return errs.Invalid("the graph would run outside the stream's partition; capture it with that partition's Capture")
}

// Close ends the making of streams and graphs in the partition. Those that exist still
// work. It never waits, and returns nil.
func (p *Partition) Close() error {
	p.resource().Close()
	return nil
}
