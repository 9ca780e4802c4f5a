package libcall

import (
	"github.com/purecuda/purecuda/cuda"
	"github.com/purecuda/purecuda/driver"
	"github.com/purecuda/purecuda/internal/engine/bridge"
	"github.com/purecuda/purecuda/internal/engine/track"
)

// A Repeat is the least that can stand for a Call: on a stream that has room, with memory
// of its own GPU and objects that the latest call used too. It borrows nothing, since
// the queue refuses what has been closed. Where a step reports false, the caller makes
// a Call instead, which knows the other cases and explains mistakes.
type Repeat struct {
	stream *track.Stream
	queue  *track.Queue
	engine *track.Context
	uses   [5]*track.Resource
	n      int
}

// On sets the target.
func (r *Repeat) On(target cuda.Target) bool {
	if r.stream = bridge.Stream(target); r.stream == nil || r.stream.Queue() == nil {
		return false
	}
	r.queue = r.stream.Queue()
	r.engine = r.queue.Context()
	return true
}

func (r *Repeat) keep(resource *track.Resource) {
	r.uses[r.n] = resource
	r.n++
}

// Use is the function Use, for a cuda.Memory.
func (r *Repeat) Use(memory any) (Span, bool) {
	resource, ptr, bytes := bridge.Memory(memory)
	r.keep(resource)
	return Span{ptr, bytes}, resource.Context() == r.engine
}

// Latest is Get for the object that was borrowed last.
func (cache *Cache[K, V]) Latest(r *Repeat, key K) (value V, ok bool) {
	e := cache.latest.Load()
	if e == nil || e.shelf.engine != r.engine || e.key != key {
		return value, false
	}
	r.keep(e.resource)
	return e.value, true
}

// Workspace is Call.Workspace.
func (r *Repeat) Workspace(n int) (driver.CUdeviceptr, bool) {
	if n == 0 {
		return 0, true
	}
	span, ok := workspaces.Latest(r, r.stream)
	return span.Ptr, ok && span.Bytes >= n
}

// Begin takes the stream for at most that many kernels or copies. The caller then calls
// the library, as for RunBare, and End.
func (r *Repeat) Begin(launches int) (stream driver.CUstream, ok bool) {
	cost := track.OneSlot.Times(launches)
	if !r.queue.Begin(cost) {
		return 0, false
	}
	if err := r.queue.Use(r.uses[:r.n], cost); err != nil {
		_ = r.queue.End(err) // the Call meets it again
		return 0, false
	}
	return r.queue.Handle(), true
}

// End takes the library's error, and returns what Do would.
func (r *Repeat) End(target cuda.Target, op string, err error) error {
	if err = r.queue.End(err); err == nil {
		return nil
	}
	return Do(target, op, func(c *Call) error { return c.explain(err) })
}
