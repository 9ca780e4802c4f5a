// Package libcall is what the packages that put Go's shape on NVIDIA's libraries have in
// common: it queues a library's work as the engine's own, and owns handles, plans and
// workspaces on a GPU's behalf. Nothing on the path of a repeated call on a stream allocates.
package libcall

import (
	"errors"
	"sync"
	"unsafe"

	"github.com/purecuda/purecuda/cuda"
	"github.com/purecuda/purecuda/driver"
	"github.com/purecuda/purecuda/internal/engine/bridge"
	"github.com/purecuda/purecuda/internal/engine/errs"
	"github.com/purecuda/purecuda/internal/engine/track"
	"github.com/purecuda/purecuda/internal/native/ctxcall"
)

// A Call is one operation in progress. It is valid only inside Do.
type Call struct {
	gpu    *cuda.GPU
	engine *track.Context
	stream *track.Stream // nil in a blocking call

	memory []*track.Resource // the user's
	uses   []*track.Resource // those, and what came from caches
	loans  []loan
	thread ctxcall.Thread
}

// A loan is something that a Call has until it ends.
type loan interface{ giveBack() }

var calls = sync.Pool{New: func() any { return new(Call) }}

// Do runs an operation, during which the target's GPU stays open. It makes a *cuda.Error
// of f's error, and fails the capture with it, if the target is in one.
func Do(target cuda.Target, op string, f func(*Call) error) error {
	c := calls.Get().(*Call)
	defer c.end()
	gpu, engine, stream, err := bridge.Target(target)
	if err == nil {
		err = engine.Enter()
	}
	if err == nil {
		c.gpu, c.engine, c.stream = gpu.(*cuda.GPU), engine, stream
		err = f(c)
	}
	if err != nil {
		return bridge.Fail(target, op, err)
	}
	return nil
}

func (c *Call) end() {
	for _, l := range c.loans {
		l.giveBack()
	}
	if c.engine != nil {
		c.engine.Leave()
	}
	clear(c.memory)
	clear(c.uses)
	clear(c.loans)
	*c = Call{memory: c.memory[:0], uses: c.uses[:0], loans: c.loans[:0]}
	calls.Put(c)
}

// GPU returns the target's GPU.
func (c *Call) GPU() *cuda.GPU { return c.gpu }

// Stream returns the target, or nil in a blocking call.
func (c *Call) Stream() *track.Stream { return c.stream }

// Capturing reports whether the work goes into a graph.
func (c *Call) Capturing() bool { return c.stream != nil && c.stream.Queue() == nil }

// A Span is where a buffer is.
type Span struct {
	Ptr   driver.CUdeviceptr
	Bytes int
}

// Overlaps reports whether the two have a byte in common.
func (s Span) Overlaps(t Span) bool {
	return s.Bytes > 0 && t.Bytes > 0 && s.Ptr < t.Ptr+driver.CUdeviceptr(t.Bytes) && t.Ptr < s.Ptr+driver.CUdeviceptr(s.Bytes)
}

// Use checks that the GPU can reach m, which errors call name, and keeps it alive for the work.
func Use[T any](c *Call, name string, m cuda.Memory[T]) (Span, error) {
	var zero T
	r := bridge.Resource(m)
	if r.Context() == nil {
		return Span{}, errs.Invalid("%s is nil, or was not made by package cuda", name)
	}
	if err := r.Check(); err != nil {
		return Span{}, errs.About(name, err)
	}
	if err := c.engine.Reaches(r); err != nil {
		return Span{}, errs.About(name, err)
	}
	c.memory, c.uses = append(c.memory, r), append(c.uses, r)
	return Span{m.Ptr(), m.Len() * int(unsafe.Sizeof(zero))}, nil
}

// Keep keeps a resource of the caller's own alive for the work.
func (c *Call) Keep(r *track.Resource) { c.uses = append(c.uses, r) }

// Run calls w, on a locked thread with the GPU's context current, to queue at most that
// many kernels or copies on a stream. In a blocking call it then waits for them. One w
// runs at a time on a stream, and it must call nothing but the library.
func (c *Call) Run(launches int, w func(driver.CUstream) error) error {
	return c.RunBare(launches, func(stream driver.CUstream) error {
		return c.thread.With(c.engine.Handle(), false, func() error { return w(stream) })
	})
}

// RunBare is Run for work that makes the context current itself, as ctxcall's functions
// do. That saves a crossing.
func (c *Call) RunBare(launches int, work func(driver.CUstream) error) error {
	var err error
	switch cost := track.OneSlot.Times(launches); {
	case c.stream == nil:
		err = c.engine.OnLane(c.memory, func(q *track.Queue) error {
			if err := track.CheckResults(c.memory...); err != nil {
				return err
			}
			return q.Run(c.uses, cost, work)
		})
	case c.Capturing():
		// Other streams use the same handles and plans, and a replay need not come after those.
		if err = c.stream.KeepAsCode(c.uses); err == nil {
			err = track.Foreign([]*track.Stream{c.stream}, c.memory, func() error { return work(c.stream.Handle()) })
		}
	default:
		err = c.stream.Queue().Submit(c.uses, cost, work)
	}
	return c.explain(err)
}

// Make runs library calls that make a handle or a plan, with the GPU's context current,
// and unseen by any capture. If f runs out of memory, Make reclaims some and calls f again.
func (c *Call) Make(shortage Shortage, f func() error) error {
	return c.explain(c.engine.Make(func() error {
		return c.thread.With(c.engine.Handle(), true, func() error { return shortage.recognise(f()) })
	}))
}

// explain finds out whether a library failed because the device has faulted. Its own
// codes do not say.
func (c *Call) explain(err error) error {
	if err == nil || errors.Is(err, errs.ErrInvalid) || errors.Is(err, errs.ErrClosed) {
		return err
	}
	return c.engine.Probe(err)
}
