package track

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/purecuda/purecuda/driver"
	"github.com/purecuda/purecuda/internal/native/ctxcall"
)

// A Queue is a stream of the driver's, and what is known of its progress.
//
// Its work is divided into numbered epochs. An epoch stays open, at no cost to
// a launch, until somebody needs to know when it ends. Then it is sealed: an
// event, its marker, is recorded behind it. Waiting, releasing and making room
// all come down to asking whether an epoch is complete.
type Queue struct {
	// What every launch touches comes first, to share cache lines: the driver's own
	// work has pushed them out by the next launch.

	// mu orders submissions, and is held across their driver calls. Close, waits
	// and the poller never block on it.
	mu      sync.Mutex
	ctx     *Context
	handle  driver.CUstream
	owner   *Resource // the Stream; nil for a lane
	stamp   uint64    // tells the open epoch from those of all other queues
	queued  Cost      // of all work so far
	checkAt int64     // up to this many slots in all, there is room without looking
	markAt  int64     // at this many, a marker is due

	open         atomic.Uint64 // the epoch that takes new work
	last         atomic.Uint64 // the latest epoch that has work
	wanted       atomic.Uint64 // the latest epoch that somebody needs sealed
	sealAhead    atomic.Int64  // the count of slots at which a wait is expected; see expectRepeat
	keepsTooMuch atomic.Bool   // too much closed memory waits for its work
	// ungated is set for a family's first few queues. They can occupy only a thread
	// each, so Begin spares them the queueing gate.
	ungated bool

	done    atomic.Uint64 // the latest epoch known to be complete
	sealing atomic.Bool   // a goroutine is on its way to seal
	sealer  func()        // sealWhenFree, bound once so that starting it does not allocate
	// exposed is set once foreign code has the handle, and may queue work at any time.
	exposed atomic.Bool
	// foreign is set once foreign code has had the handle at all.
	foreign atomic.Bool
	// lent is set once a user's code has had it, which unlike a library's may capture.
	lent atomic.Bool
	// foreignCalls counts the foreign functions that are queuing on it now. It changes
	// under mu.
	foreignCalls atomic.Int32

	// line is where callers wait their turn while the queue is full.
	line sync.Mutex
	// following is held in Follow, so that a crowd there needs only one event.
	following sync.Mutex

	// These too are under mu.
	sealedAt      Cost                         // what queued was at the latest seal
	hostEnd       int64                        // what queued.slots was just after the latest host function
	askedSeal     uint64                       // the latest epoch that was sealed because somebody asked
	yieldedAt     time.Time                    // since when a marker has waited for a foreign function
	reserved      bool                         // the holder of line lets no new work in
	captureStatus driver.CUstreamCaptureStatus // for the driver to write

	progress
	waiting
	ledger ledger
}

// maxUngated is how many of a family's queues are ungated.
const maxUngated = 24

var stamps atomic.Uint64

// newQueue makes driver calls, so it runs within Make.
func newQueue(c *Context, handle driver.CUstream, owner *Resource) (*Queue, error) {
	q := &Queue{ctx: c, handle: handle, owner: owner, stamp: stamps.Add(1), hostEnd: -1}
	for range spareMarkers {
		event, err := c.markers.get()
		if err != nil {
			c.markers.put(q.spares...)
			return nil, err
		}
		q.spares = append(q.spares, event)
	}
	q.open.Store(1)
	q.sealer = q.sealWhenFree
	q.scout.init(q)
	c.family.mu.Lock()
	c.family.queues[q] = struct{}{}
	if q.ungated = c.family.ungated < maxUngated; q.ungated {
		c.family.ungated++
	}
	q.markAt = q.markEvery()
	c.family.mu.Unlock()
	if c.Err() != nil { // writeOff may have listed the queues already
		q.abandon()
	}
	return q, nil
}

// forget drops a queue whose work is complete.
func (q *Queue) forget() {
	f := q.ctx.family
	f.mu.Lock()
	if _, listed := f.queues[q]; listed && q.ungated {
		f.ungated--
	}
	delete(f.queues, q)
	f.mu.Unlock()
	q.watchMu.Lock()
	defer q.watchMu.Unlock()
	q.ctx.markers.put(q.spares...)
	q.spares = nil
}

// MayBeCaptured reports whether foreign code could be capturing a graph on q.
func (q *Queue) MayBeCaptured() bool { return q.lent.Load() || q.exposed.Load() }

// Context returns the queue's owner.
func (q *Queue) Context() *Context { return q.ctx }

// Tail returns the point behind all the work queued so far.
func (q *Queue) Tail() Point {
	if r := q.owner; r != nil && (q.exposed.Load() || q.foreignCalls.Load() > 0) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if !r.closed.Load() {
			epoch := q.open.Load()
			r.uses.add(Point{q, epoch}) // the stream must outlive the sealing
			return Point{q, epoch}
		}
	}
	return Point{q, q.last.Load()}
}

// Follow makes later work on q wait for the work queued so far on first, which
// may be on another device.
func (q *Queue) Follow(first *Queue) error {
	q.following.Lock()
	defer q.following.Unlock()
	// A wait refers to the recording so far, so the event is free again after it.
	event, err := first.ctx.markers.get()
	if err != nil {
		return first.ctx.Notice(err)
	}
	defer first.ctx.markers.put(event)
	var at Point
	if first.MayFail() { // later work must not share a report with this
		at, err = first.Mark(nil, Cost{}, first.ctx.Recording(event))
	} else {
		err = first.Submit(nil, Cost{}, first.ctx.Recording(event))
	}
	if err != nil {
		return first.ctx.Notice(err)
	}
	return q.Await(nil, first.ctx, event, at)
}

// Await makes later work on q wait for an event of owner, which may be another
// device. If it fails with a fault, the device that faulted is lost. Waits on q then
// cover the failures up to at, where the event was recorded; that may be the zero Point.
func (q *Queue) Await(uses []*Resource, owner *Context, event driver.CUevent, at Point) error {
	err := q.Submit(uses, OneSlot, func(stream driver.CUstream) error {
		err := q.ctx.Awaiting(event)(stream)
		if err == nil && at.queue != q && at.MayFail() {
			q.enter(entry{after: at})
		}
		return err
	})
	if owner.family == q.ctx.family {
		return q.ctx.Notice(err)
	}
	return owner.Suspect(q.ctx.Suspect(err))
}

// Recording is the work of recording an event.
func (c *Context) Recording(event driver.CUevent) Work {
	return func(stream driver.CUstream) error { return ctxcall.EventRecord(c.handle, event, stream) }
}

// Awaiting is the work of making a stream wait for an event.
func (c *Context) Awaiting(event driver.CUevent) Work {
	return func(stream driver.CUstream) error { return ctxcall.StreamWaitEvent(c.handle, stream, event, 0) }
}

// quiesce returns once no driver call of q is in progress. The device is lost or
// closing, so no other will start.
func (q *Queue) quiesce() {
	awaitUnlocked(&q.mu)
	awaitUnlocked(&q.polling)
}

func awaitUnlocked(mu *sync.Mutex) {
	mu.Lock()
	mu.Unlock() //nolint:staticcheck // taking the lock is the wait
}

// raise makes a at least v.
func raise(a *atomic.Uint64, v uint64) {
	for old := a.Load(); old < v && !a.CompareAndSwap(old, v); {
		old = a.Load()
	}
}
