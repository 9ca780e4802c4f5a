package cuda

import (
	"errors"
	"fmt"
	"sync"

	"github.com/purecuda/purecuda/driver"
	"github.com/purecuda/purecuda/internal/engine/errs"
	"github.com/purecuda/purecuda/internal/engine/hot"
	"github.com/purecuda/purecuda/internal/engine/kernarg"
	"github.com/purecuda/purecuda/internal/engine/panics"
	"github.com/purecuda/purecuda/internal/engine/track"
	"github.com/purecuda/purecuda/internal/native/ctxcall"
)

// A Target is where a generated launcher, or a package such as blas, runs its work: a
// *[Stream], to queue it, or a *[GPU], to return when it is complete. A launcher also
// takes a *[Node].
type Target interface {
	Launch(k *Kernel, config Config, args ...any) error

	isTarget()
}

func (*GPU) isTarget()    {}
func (*Stream) isTarget() {}

// Launch runs a kernel on the default stream, and returns when it is complete.
// It comes after queued work that uses its buffers. See [Stream.Launch] for the
// arguments.
func (g *GPU) Launch(k *Kernel, config Config, args ...any) error {
	err := g.tracker().Check()
	if err == nil {
		l := launches.Get().(*launch)
		if err = l.prepare(g, k, &config, args); err == nil {
			uses := l.args.Uses()
			run := func(q *track.Queue) error {
				if err := track.CheckResults(uses[1:]...); err != nil {
					return err
				}
				l.gpu, l.queue, l.table = g, q, g.hot.Lane(q)
				return q.Run(uses, k.cost, l.start)
			}
			if err = g.engine.OnLane(uses[1:], run); err != nil && errors.Is(err, panics.ErrNoCell) {
				err = g.panics.Retry(func() error { return g.engine.OnLane(uses[1:], run) })
			}
		}
		l.recycle()
	}
	if err != nil {
		return failLaunch(g, k, &config, err)
	}
	return nil
}

// Launch queues a kernel. It copies the arguments, checks them against the
// kernel's parameters, and does not allocate. An argument is one of:
//
//   - a *[Buffer] or *[HostBuffer], which stays alive until the kernel is done,
//     or nil for a null pointer
//   - a number or bool of fixed size, named types too; for a half, any 16-bit type
//   - a driver.CUdeviceptr, or another driver handle
//   - a struct or array without Go pointers, laid out as the kernel expects;
//     struct{} for an empty one
//   - a *[Pitched], for its address; a *[Texture] or a *[Surface]
//   - a *[TensorMap]
//
// Or the only argument is an *[Args]. While the stream is full, which is at about a
// thousand operations, Launch parks the goroutine.
func (s *Stream) Launch(k *Kernel, config Config, args ...any) error {
	if s == nil || s.queue == nil || k == nil || !s.queue.Begin(k.cost) {
		return s.launchSlowly(k, &config, args)
	}
	q, l := s.queue, &s.launch
	err := l.prepare(s.gpu, k, &config, args)
	if err == nil {
		err = q.Use(l.args.Uses(), k.cost)
	}
	// This is l.start, with two frames fewer above the driver. A profile puts about 0.4% of
	// a launch on each return from there; see docs/performance.md.
	var done bool
	if err == nil {
		done, err = l.startHot(q.Handle())
	}
	switch c := &l.config; {
	case done || err != nil:
	case len(l.options) > 0:
		err = l.startPlain(q.Handle())
	default:
		params, extra := l.args.ForDriver(false)
		err = ctxcall.LaunchKernel(l.ctx, l.kernel.handle, c.GridDimX, c.GridDimY, c.GridDimZ,
			c.BlockDimX, c.BlockDimY, c.BlockDimZ, uint32(l.shared), q.Handle(), params, extra)
	}
	if err = q.End(err); err != nil {
		if errors.Is(err, panics.ErrNoCell) {
			return s.launchSlowly(k, &config, args)
		}
		return failLaunch(s.gpu, k, &config, err)
	}
	return nil
}

// launchSlowly is Launch in a capture, on a stream that is full, and the like.
func (s *Stream) launchSlowly(k *Kernel, config *Config, args []any) error {
	if err := s.resource().Check(); err != nil {
		return s.note(failLaunch(nil, k, config, err))
	}
	l := launches.Get().(*launch)
	defer l.recycle()
	err := l.prepare(s.gpu, k, config, args)
	if err == nil {
		l.gpu, l.queue, l.capture, l.table = s.gpu, s.queue, s.capture, s.launch.table
		err = s.gpu.panics.Retry(func() error {
			uses := l.args.Uses()
			if s.capture != nil {
				return s.capture.add(s, uses[0], uses[1:], l.start)
			}
			return s.queue.Submit(uses, k.cost, l.start)
		})
	}
	if err != nil {
		return s.note(failLaunch(s.gpu, k, config, err))
	}
	return nil
}

// launch is the heap memory that the driver reads during one launch.
type launch struct {
	ctx     driver.CUcontext
	kernel  *function
	config  driver.CUlaunchConfig
	shared  int
	options []driver.CUlaunchAttribute
	args    kernarg.Packet

	// A kernel that reports panics gets its status from the capture or, without one,
	// from the GPU's pool for the queue.
	gpu     *GPU
	queue   *track.Queue
	capture *capture

	table  *hot.Table // of the queue; nil if its launches stay plain
	mayHot bool       // a graph's node can stand for this launch
	node   driver.CUDA_KERNEL_NODE_PARAMS
}

var launches = sync.Pool{New: func() any { return new(launch) }}

// recycle puts back a launch that was given a queue. Its next user may be a capture, whose
// kernel must not reach that queue through the table.
func (l *launch) recycle() {
	l.gpu, l.queue, l.capture, l.table = nil, nil, nil, nil
	launches.Put(l)
}

func (l *launch) prepare(g *GPU, k *Kernel, c *Config, args []any) (err error) {
	module := k.resource()
	if module.Context() != g.engine {
		if err := g.engine.Owns(module); err != nil {
			return err
		}
	}
	if err := c.check(); err != nil {
		return err
	}
	if k.block.set && c.Block != k.block {
		return errs.Invalid("it declares blocks of %v threads, and the Config has %v", k.block, c.Block)
	}
	if l.options = l.options[:0]; c.hasOptions() {
		if l.options, err = c.appendAttributes(l.options, &g.device); err != nil {
			return err
		}
	}
	l.ctx, l.kernel, l.shared = g.ctx, k.function, c.SharedMemory
	l.mayHot = len(l.options) == 0 && k.cost == track.OneSlot
	l.config.GridDimX, l.config.GridDimY, l.config.GridDimZ = uint32(c.Grid.x), uint32(c.Grid.y), uint32(c.Grid.z)
	l.config.BlockDimX, l.config.BlockDimY, l.config.BlockDimZ = uint32(c.Block.x), uint32(c.Block.y), uint32(c.Block.z)

	l.args.Begin(g.engine, module, &k.signature)
	if len(args) == 1 {
		if list, ok := args[0].(*Args); ok {
			if list == nil {
				return errs.ErrNotMade
			}
			return l.args.PackList(&list.list)
		}
	}
	return l.args.Pack(args)
}

func (l *launch) start(stream driver.CUstream) error {
	if done, err := l.startHot(stream); done || err != nil {
		return err
	}
	return l.startPlain(stream)
}

// startHot does all that comes before a plain launch, and reports whether none is needed.
func (l *launch) startHot(stream driver.CUstream) (done bool, err error) {
	k, c := l.kernel, &l.config
	if l.shared > 0 {
		if err := k.allowShared(l.shared); err != nil {
			return false, err
		}
	}
	if min(c.GridDimX, c.GridDimY, c.GridDimZ) == 0 {
		return true, nil
	}
	if k.panics != nil {
		if err := l.setStatus(); err != nil {
			return false, err
		}
	}
	if l.table == nil || !l.mayHot || l.capture != nil || l.table.IsResting() {
		return false, nil
	}
	return l.table.Launch(hot.Launch{Params: l.asNode(), Args: &l.args}, func() error { return l.startPlain(stream) })
}

func (l *launch) startPlain(stream driver.CUstream) error {
	k, c := l.kernel, &l.config
	// redirectKernel reads a captured kernel's arguments back, one by one.
	params, extra := l.args.ForDriver(len(l.options) > 0 || k.panics != nil && l.capture != nil)
	if len(l.options) == 0 {
		return ctxcall.LaunchKernel(l.ctx, k.handle, c.GridDimX, c.GridDimY, c.GridDimZ,
			c.BlockDimX, c.BlockDimY, c.BlockDimZ, uint32(l.shared), stream, params, extra)
	}
	c.SharedMemBytes, c.HStream, c.Attrs, c.NumAttrs = uint32(l.shared), stream, &l.options[0], uint32(len(l.options))
	return ctxcall.LaunchKernelEx(l.ctx, c, k.handle, params, extra)
}

// asNode describes l as a graph's node, but for its arguments.
func (l *launch) asNode() *driver.CUDA_KERNEL_NODE_PARAMS {
	c := &l.config
	l.node = driver.CUDA_KERNEL_NODE_PARAMS{
		Func: l.kernel.handle, SharedMemBytes: uint32(l.shared),
		GridDimX: c.GridDimX, GridDimY: c.GridDimY, GridDimZ: c.GridDimZ,
		BlockDimX: c.BlockDimX, BlockDimY: c.BlockDimY, BlockDimZ: c.BlockDimZ,
	}
	return &l.node
}

// failLaunch names the launch in err. The GPU may be nil.
func failLaunch(g *GPU, k *Kernel, c *Config, err error) error {
	op := "launch"
	if k.resource() != nil {
		op += " " + k.name
	}
	if code := errs.Code(err); code != driver.CUDA_SUCCESS && !errs.Fatal(err) {
		op = fmt.Sprintf("%s with grid %v and block %v", op, c.Grid, c.Block)
		if code == driver.CUDA_ERROR_INVALID_VALUE {
			err = explainShape(k, c, err)
		}
	}
	return fail(g.tracker(), op, err)
}

// explainShape adds the limit that a refused launch has passed, if it has passed
// one. Before CUDA 12.9 the driver does not say.
func explainShape(k *Kernel, c *Config, refusal error) error {
	type limit struct {
		what  string
		value int
		most  func() (int, error)
	}
	d := &k.module.gpu.device
	ofDevice := func(a driver.CUdevice_attribute) func() (int, error) {
		return func() (int, error) { return d.attribute(a) }
	}
	limits := []limit{
		{"the grid's x", c.Grid.x, ofDevice(driver.CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)},
		{"the grid's y", c.Grid.y, ofDevice(driver.CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y)},
		{"the grid's z", c.Grid.z, ofDevice(driver.CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z)},
		{"the block's x", c.Block.x, ofDevice(driver.CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X)},
		{"the block's y", c.Block.y, ofDevice(driver.CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y)},
		{"the block's z", c.Block.z, ofDevice(driver.CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)},
		// The extents are small by now, so their product does not overflow.
		{"the number of threads in a block", c.Block.x * c.Block.y * c.Block.z, func() (int, error) {
			return k.attribute(driver.CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)
		}},
	}
	explained := refusal
	_ = ask(k.resource(), "", func() error { // the refusal stands without its reason
		for _, l := range limits {
			most, err := l.most()
			if err != nil {
				return err
			}
			if l.value > most {
				explained = fmt.Errorf("%s is %d, and the limit is %d: %w", l.what, l.value, most, refusal)
				break
			}
		}
		return nil
	})
	return explained
}
