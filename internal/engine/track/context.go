package track

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/purecuda/purecuda/driver"
	"github.com/purecuda/purecuda/internal/engine/errs"
)

// A Context is one opening of a GPU: the owner of queues and resources in one
// of the driver's contexts. The checks accept a nil Context, and refuse it.
type Context struct {
	handle  driver.CUcontext
	ordinal int
	family  *family
	spins   bool // waiters never stop polling

	lost     atomic.Pointer[error]
	whenLost chan struct{}

	calls     atomic.Int64 // those between Enter and Leave, plus closing
	callsDone chan struct{}

	// alive is read-locked by background work while it calls the driver.
	alive    sync.RWMutex
	finished bool // the driver's context must not be touched any more

	making, asking *Gate
	scopeGates     [scopeKinds]*Gate

	peers      sync.Map // the Contexts whose memory this one may access
	live       Resource // the head of a ring of all resources, under the reaper's lock
	caches     []Cache  // under the family's lock
	lanes      lanes
	markers    markers
	poller     poller
	unreported unreported
	unheard    []*failure // under reporting's lock
}

// closing is set in Context.calls once Close has begun.
const closing = 1 << 62

// How many threads each kind of call may occupy.
const (
	maxMaking   = 8
	maxAsking   = 16
	maxQueueing = 32
	maxScopes   = 64 // of each kind of user's function
)

// Open starts to track work in the driver's context handle, which is on the
// device with that ordinal. It makes no driver call.
func Open(handle driver.CUcontext, ordinal int, perThread bool) *Context {
	c := &Context{
		handle: handle, ordinal: ordinal, whenLost: make(chan struct{}), callsDone: make(chan struct{}),
		making: NewGate(maxMaking), asking: NewGate(maxAsking),
	}
	for kind := range c.scopeGates {
		c.scopeGates[kind] = NewGate(maxScopes)
	}
	c.live.prev, c.live.next = &c.live, &c.live
	c.lanes.init(c, perThread)
	c.markers.init(c)
	c.poller.init()
	c.joinFamily()
	return c
}

// Handle returns the driver's context.
func (c *Context) Handle() driver.CUcontext { return c.handle }

var (
	errNoGPU     = errs.Invalid("the GPU is nil or was not made by Open")
	errGPUClosed = fmt.Errorf("the GPU is %w", errs.ErrClosed)
)

// Check refuses a call that cannot work, whatever it uses.
func (c *Context) Check() error {
	if c == nil {
		return errNoGPU
	}
	if err := CheckCaller(); err != nil {
		return err
	}
	return c.Err()
}

// Enter is Check that also holds Close off until Leave.
func (c *Context) Enter() error {
	if err := c.Check(); err != nil {
		return err
	}
	for {
		n := c.calls.Load()
		if n&closing != 0 {
			return errGPUClosed
		}
		if c.calls.CompareAndSwap(n, n+1) {
			return nil
		}
	}
}

// Leave ends what Enter began.
func (c *Context) Leave() {
	if c.calls.Add(-1) == closing {
		close(c.callsDone)
	}
}

// Ended returns a channel that closes once Close has begun, and the last call has left.
func (c *Context) Ended() <-chan struct{} { return c.callsDone }

// Ask runs driver calls that neither make an object nor wait for the device.
func (c *Context) Ask(f func() error) error { return c.asking.Do(f) }

// Make runs driver calls that make a small object, such as a stream. If device
// memory runs out, Make reclaims some and calls f again.
func (c *Context) Make(f func() error) error {
	return c.MakeFor(Need{Memory: DeviceMemory, Small: true}, f)
}

// MakeFor is Make for any need.
func (c *Context) MakeFor(need Need, f func() error) error {
	c.family.reaper.help(maxReady)
	return c.Reclaim(need, func() error { return c.making.Do(f) })
}

// Background runs driver calls that no caller waits for, unless the context is
// gone. Their error is kept for Close.
func (c *Context) Background(f func() error) {
	c.alive.RLock()
	defer c.alive.RUnlock()
	if !c.finished {
		c.Report(f())
	}
}

// finish ends background use of the driver, and reports whether this call did.
func (c *Context) finish() bool {
	c.alive.Lock()
	defer c.alive.Unlock()
	first := !c.finished
	c.finished = true
	return first
}

// Close waits for calls in progress and for queued work, and releases every
// resource. It then calls each of destroy for what the caller keeps beside them,
// and last release, for the driver's context. Call it once, after CheckClose.
func (c *Context) Close(release func() error, destroy ...func() error) error {
	if c.calls.Add(closing) == closing {
		close(c.callsDone)
	}
	<-c.callsDone
	// Releasing waits for our own work. This also covers foreign work on a
	// stream whose handle was given out.
	for _, q := range c.queues() {
		_ = q.Tail().Block() // only a lost device fails it
	}
	c.releaseAll()
	for _, q := range c.queues() {
		q.quiesce()
		q.abandon() // another GPU's buffer may still remember it
		q.forget()
	}
	c.reportUnheard()
	destroyShared := c.leaveFamily()
	if !c.finish() {
		return c.Err()
	}
	for _, f := range append(destroy, c.lanes.destroy, c.markers.destroy, destroyShared) {
		c.Report(f())
	}
	// After a fault, the other errors only follow from it.
	return errors.Join(cmp.Or(c.Err(), c.unreported.all()), tagFatal(release()))
}
