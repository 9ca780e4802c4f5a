package cuda

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"

	"github.com/purecuda/purecuda/driver"
)

// Resource is something that queued work can use: a [Buffer], [HostBuffer],
// [Module], [Kernel], [Event], [Stream] or [Graph].
type Resource interface {
	resource() *resource
}

// resource tracks who uses a driver object, and releases it after the last use.
type resource struct {
	gpu  *GPU
	kind string // for errors
	// free releases the object. It runs on the reaper, and must not wait for the
	// device: it passes such a call to reaper.postpone.
	free func() error
	// size is the device or pinned memory that releasing it may give back.
	size int64
	// block is set for pool memory, which needs no free function.
	block driver.CUdeviceptr
	// onHost is set for memory that every device can reach.
	onHost bool

	// stamp is that of the latest epoch in uses, so that naming a resource again
	// in one epoch is a single load.
	stamp  atomic.Uint64
	closed atomic.Bool

	mu      sync.Mutex
	holds   int
	uses    map[*queue]uint64 // the latest epoch that names it, by queue
	pruneAt int
	graphs  map[*capture]struct{} // their replays use it too

	// Guarded by the reaper's lock.
	prev, next *resource
	draining   bool // closed, and waiting only for queued work
	released   bool
}

// use is an epoch of a queue that names a resource.
type use struct {
	queue *queue
	epoch uint64
}

var errNotMade = invalid("an argument is nil, or was not made by this package")

// owner returns r's GPU, or nil if r is no resource.
func (r *resource) owner() *GPU {
	if r == nil {
		return nil
	}
	return r.gpu
}

func (r *resource) errClosed() error { return fmt.Errorf("the %s is %w", r.kind, ErrClosed) }

// usable is the inlined part of check: if it holds, check would return nil.
func (r *resource) usable() bool {
	return r.gpu != nil && r.gpu.lost.Load() == nil && !r.closed.Load() && runningHostFuncs.Load() == 0
}

// check refuses a resource that cannot be used now.
func (r *resource) check() error {
	if r.owner() == nil {
		return errNotMade
	}
	if err := r.gpu.check(); err != nil {
		return err
	}
	if r.closed.Load() {
		return r.errClosed()
	}
	return nil
}

// call runs f as operation op, during which r is not released.
func (r *resource) call(op string, f func() error) error {
	err := r.check()
	if err == nil {
		err = r.hold()
	}
	if err == nil {
		defer r.drop()
		err = f()
	}
	return r.owner().fail(op, err)
}

// query asks the driver, through f, whether r's work is complete.
func (r *resource) query(f func() error) (complete bool, err error) {
	if err := r.hold(); err != nil {
		return false, err
	}
	defer r.drop()
	if err = f(); codeOf(err) == driver.CUDA_ERROR_NOT_READY {
		return false, nil
	}
	return err == nil, err
}

// useOn records that the open epoch of q names r. The caller holds q.mu.
func (r *resource) useOn(q *queue) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed.Load() {
		return r.errClosed()
	}
	r.note(q, q.open.Load())
	r.stamp.Store(q.stamp)
	return nil
}

// note adds a use. The caller holds r.mu.
func (r *resource) note(q *queue, epoch uint64) {
	if r.uses == nil {
		r.uses = map[*queue]uint64{}
	}
	r.uses[q] = max(epoch, r.uses[q])
	// A long-lived buffer would otherwise remember every stream it ever met.
	if len(r.uses) > r.pruneAt+8 {
		maps.DeleteFunc(r.uses, (*queue).completed)
		r.pruneAt = 2 * len(r.uses)
	}
}

// unfinished appends the uses that are not known to be complete, and forgets
// the others. The caller holds r.mu.
func (r *resource) unfinished(list []use) []use {
	for q, epoch := range r.uses {
		if q.completed(epoch) {
			delete(r.uses, q)
		} else {
			list = append(list, use{q, epoch})
		}
	}
	return list
}

// settle waits for the work on streams that names r. Other blocking calls are
// left out: one that has not returned is concurrent with the caller.
func (r *resource) settle(ctx context.Context) error {
	var room [4]use
	r.mu.Lock()
	pending := r.unfinished(room[:0])
	for c := range r.graphs {
		c.graph.mu.Lock()
		pending = c.graph.unfinished(pending)
		c.graph.mu.Unlock()
	}
	r.mu.Unlock()
	for _, u := range pending {
		if u.queue.owner != nil {
			if err := u.queue.wait(ctx, u.epoch); err != nil {
				return err
			}
		}
	}
	return nil
}

// hold keeps r from being released until drop.
func (r *resource) hold() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed.Load() {
		return r.errClosed()
	}
	r.holds++
	return nil
}

func (r *resource) drop() {
	r.mu.Lock()
	r.holds--
	r.retireAndUnlock()
}

func holdAll(list []*resource) error {
	for i, r := range list {
		if err := r.hold(); err != nil {
			dropAll(list[:i])
			return err
		}
	}
	return nil
}

func dropAll(list []*resource) {
	for _, r := range list {
		r.drop()
	}
}

// close makes no driver call and takes no lock that is held across one.
func (r *resource) close() {
	if r.owner() == nil {
		return
	}
	r.mu.Lock()
	if r.closed.Swap(true) {
		r.mu.Unlock()
		return
	}
	r.stamp.Store(0)
	r.retireAndUnlock()
}

// retireAndUnlock hands r to the reaper if nothing can use it any more, or turns
// the work that still does into holds.
func (r *resource) retireAndUnlock() {
	if r.holds > 0 || !r.closed.Load() {
		r.mu.Unlock()
		return
	}
	pending := r.unfinished(nil)
	r.holds = len(pending)
	r.mu.Unlock()
	if len(pending) == 0 {
		r.gpu.reaper.add(r)
		return
	}
	r.gpu.reaper.expect(r)
	for _, u := range pending {
		u.queue.then(u.epoch, r.drop)
	}
}

// resourcesOf unwraps what a caller named.
func resourcesOf(named []Resource) ([]*resource, error) {
	list := make([]*resource, len(named))
	for i, n := range named {
		if n != nil {
			list[i] = n.resource()
		}
		if list[i].owner() == nil {
			return nil, errNotMade
		}
	}
	return list, nil
}
