package cuda

import (
	"fmt"
	"sync"
	"unsafe"

	"github.com/purecuda/purecuda/driver"
	"github.com/purecuda/purecuda/internal/ctxcall"
)

// Launch runs a kernel on the default stream, and returns when it is complete.
// It comes after queued work that names its buffers. See [Stream.Launch] for the
// arguments.
func (g *GPU) Launch(k *Kernel, config Config, args ...any) error {
	if err := g.check(); err != nil {
		return g.fail(k.launchOp(), err)
	}
	l := getLaunch()
	err := l.prepare(g, k, &config, args)
	if err == nil {
		err = g.run(l.uses[1:], l.uses, l.start)
	}
	return l.finish(g, k, &config, err)
}

// Launch queues a kernel. It copies the arguments, checks them against the
// kernel's parameters, and does not allocate. An argument is one of:
//
//   - a *[Buffer] or *[HostBuffer], which stays alive until the kernel is done,
//     or nil for a null pointer
//   - a number or bool of fixed size, named types too; for a half, any 16-bit type
//   - a driver.CUdeviceptr, or another driver handle
//   - a struct or array without Go pointers, laid out as the kernel expects
//   - a *[TensorMap]
//
// Or the only argument is an *[Args]. Launch blocks while the stream is full,
// which is at about a thousand operations.
func (s *Stream) Launch(k *Kernel, config Config, args ...any) error {
	if err := s.resource().check(); err != nil {
		return s.fail(k.launchOp(), err)
	}
	l := getLaunch()
	err := l.prepare(s.res.gpu, k, &config, args)
	switch {
	case err != nil:
	case s.capture != nil:
		err = s.capture.launch(s, l.uses, l.start)
	default:
		err = s.submit(l.uses, l.start)
	}
	return l.finish(s.res.gpu, k, &config, err)
}

func (k *Kernel) launchOp() string {
	if k.resource() == nil {
		return "launch"
	}
	return k.op
}

// launch is the heap memory that the driver reads during one launch.
type launch struct {
	gpu      *GPU
	function *function
	empty    bool
	shared   int
	config   driver.CUlaunchConfig
	options  []driver.CUlaunchAttribute
	uses     []*resource // the module, then memory

	scratch []byte           // aligned for a tensor map
	params  []unsafe.Pointer // into scratch
	// With no signature the arguments are packed, and the driver is told their
	// size, so that it cannot read past them.
	packed     [5]uintptr
	packedSize uint64
}

var launches = sync.Pool{New: func() any { return new(launch) }}

func getLaunch() *launch {
	l, _ := launches.Get().(*launch)
	return l
}

func (l *launch) prepare(g *GPU, k *Kernel, c *Config, args []any) (err error) {
	if err := g.owns(k.resource()); err != nil {
		return err
	}
	if err := c.check(); err != nil {
		return err
	}
	if l.options, err = c.appendAttributes(l.options[:0], &g.device); err != nil {
		return err
	}
	l.gpu, l.function, l.empty, l.shared = g, k.function, c.empty(), c.SharedMemory
	l.config = driver.CUlaunchConfig{
		GridDimX: uint32(c.Grid.x), GridDimY: uint32(c.Grid.y), GridDimZ: uint32(c.Grid.z),
		BlockDimX: uint32(c.Block.x), BlockDimY: uint32(c.Block.y), BlockDimZ: uint32(c.Block.z),
		SharedMemBytes: uint32(c.SharedMemory),
	}
	l.uses, l.params, l.packedSize = append(l.uses, k.resource()), l.params[:0], 0

	if len(args) == 1 {
		if list, ok := args[0].(*Args); ok {
			return l.takeList(k, list)
		}
	}
	if !k.known {
		var list Args
		for i := range args {
			list.Add(args[i])
		}
		return l.takeList(k, &list)
	}
	return l.take(k, args)
}

func (l *launch) take(k *Kernel, args []any) error {
	if err := k.checkCount(len(args)); err != nil {
		return err
	}
	l.reserve(k.size)
	for i := range args {
		v, p := valueOf(&args[i]), &k.params[i]
		t := p.accepted.Load()
		if t == nil || t.typ != v.typ {
			var err error
			if t, err = p.accept(i, v.typ); err != nil {
				return err
			}
		}
		dst := unsafe.Pointer(&l.scratch[p.at])
		l.params = append(l.params, dst)
		if r, err := t.store(dst, v.data); r != nil || err != nil {
			if err := l.name(i, r, err); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *launch) takeList(k *Kernel, list *Args) error {
	if list == nil {
		return errNotMade
	}
	if k.known {
		if err := k.checkCount(len(list.items)); err != nil {
			return err
		}
		l.reserve(k.size)
	} else {
		l.reserve(len(list.bytes) + len(list.items)*tensorMapSize)
	}
	for i := range list.items {
		it := &list.items[i]
		at := alignUp(int(l.packedSize), it.typ.align)
		if !k.known {
			l.packedSize = uint64(at + it.typ.size)
		} else {
			p := &k.params[i]
			if p.accepted.Load() != it.typ {
				if _, err := p.accept(i, it.typ.typ); err != nil {
					return err
				}
			}
			at = p.at
			l.params = append(l.params, unsafe.Pointer(&l.scratch[at]))
		}
		if it.res != nil || it.err != nil {
			if err := l.name(i, it.res, it.err); err != nil {
				return err
			}
		}
		copy(l.scratch[at:], list.bytes[it.at:it.at+it.typ.size])
	}
	return nil
}

// name adds the memory that argument i names, unless storing it failed.
func (l *launch) name(i int, r *resource, err error) error {
	if err == nil && r.gpu != l.gpu {
		err = l.gpu.reaches(r)
	}
	if err == nil && r.closed.Load() { // caught again on submission, but without its number
		err = r.errClosed()
	}
	if err != nil {
		return errArgument(i, err)
	}
	l.uses = append(l.uses, r)
	return nil
}

func (l *launch) reserve(size int) {
	if len(l.scratch) <= size {
		l.scratch = make([]byte, 2*size+2*tensorMapSize)
		// The slice is stored on the heap, so its address does not change.
		l.scratch = l.scratch[-uintptr(unsafe.Pointer(&l.scratch[0]))%tensorMapSize:]
	}
}

func (l *launch) start(stream driver.CUstream) error {
	f, c := l.function, &l.config
	if err := f.allowShared(l.shared); err != nil || l.empty {
		return err
	}
	var params *unsafe.Pointer
	var extra *uintptr
	if len(l.params) > 0 {
		params = &l.params[0]
	} else if l.packedSize > 0 {
		// Both addresses are within l, which is on the heap and outlives the call.
		l.packed = [...]uintptr{
			driver.CU_LAUNCH_PARAM_BUFFER_POINTER, uintptr(unsafe.Pointer(&l.scratch[0])),
			driver.CU_LAUNCH_PARAM_BUFFER_SIZE, uintptr(unsafe.Pointer(&l.packedSize)),
			driver.CU_LAUNCH_PARAM_END,
		}
		extra = &l.packed[0]
	}
	if len(l.options) == 0 {
		return ctxcall.LaunchKernel(l.gpu.ctx, f.handle, c.GridDimX, c.GridDimY, c.GridDimZ,
			c.BlockDimX, c.BlockDimY, c.BlockDimZ, c.SharedMemBytes, stream, params, extra)
	}
	c.HStream, c.Attrs, c.NumAttrs = stream, &l.options[0], uint32(len(l.options))
	return ctxcall.LaunchKernelEx(l.gpu.ctx, c, f.handle, params, extra)
}

// finish recycles l, and names the launch in err.
func (l *launch) finish(g *GPU, k *Kernel, c *Config, err error) error {
	clear(l.uses)
	l.gpu, l.function, l.uses = nil, nil, l.uses[:0]
	launches.Put(l)
	if err == nil {
		return nil
	}
	op := k.launchOp()
	if code := codeOf(err); code != driver.CUDA_SUCCESS && !isFatal(code) {
		op = fmt.Sprintf("%s with grid %v and block %v", op, c.Grid, c.Block)
	}
	return g.fail(op, err)
}
