package track

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/purecuda/purecuda/driver"
	"github.com/purecuda/purecuda/internal/engine/errs"
	"github.com/purecuda/purecuda/internal/native/table"
)

// A family is the Contexts that share one context of the driver, as two openings
// of a device do. They share its memory, its hardware queues and its fate.
type family struct {
	// queueing is passed by all that adds work to a stream, so that shutting it
	// keeps an idle device idle.
	queueing *Gate
	// untracked counts the calls in progress whose work no queue knows of.
	untracked atomic.Int64
	// lull is set while submissions are held back, and closed at the end of that.
	lull atomic.Pointer[chan struct{}]

	backlogs backlogs
	printer  printer
	reaper   reaper
	shared   sharedObjects
	// deviceLine and hostLine are where allocations wait while memory is short.
	deviceLine, hostLine *Line
	reclaiming           atomic.Int32 // allocations that have run out of memory

	mu      sync.Mutex
	members []*Context
	queues  map[*Queue]struct{}
	ungated int // how many of them are ungated
}

var families = struct {
	sync.Mutex
	byHandle map[driver.CUcontext]*family
}{byHandle: map[driver.CUcontext]*family{}}

func (c *Context) joinFamily() {
	families.Lock()
	defer families.Unlock()
	f := families.byHandle[c.handle]
	if f == nil {
		f = &family{queueing: NewGate(maxQueueing), deviceLine: NewLine(), hostLine: NewLine(), queues: map[*Queue]struct{}{}}
		f.backlogs.init()
		f.reaper.init(f)
		families.byHandle[c.handle] = f
	}
	c.family = f
	f.mu.Lock()
	defer f.mu.Unlock()
	f.members = append(f.members, c)
}

// leaveFamily returns a function that destroys what only c still shared.
func (c *Context) leaveFamily() (destroy func() error) {
	families.Lock()
	defer families.Unlock()
	f := c.family
	f.mu.Lock()
	defer f.mu.Unlock()
	f.members = slices.DeleteFunc(f.members, func(member *Context) bool { return member == c })
	if len(f.members) > 0 || families.byHandle[c.handle] != f {
		return func() error { return nil }
	}
	delete(families.byHandle, c.handle)
	return func() error { return errors.Join(f.printer.destroy(c.handle), f.shared.destroy()) }
}

func (f *family) contexts() []*Context {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.members)
}

func (f *family) allQueues() []*Queue {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Collect(maps.Keys(f.queues))
}

func (c *Context) queues() []*Queue {
	return slices.DeleteFunc(c.family.allQueues(), func(q *Queue) bool { return q.ctx != c })
}

// Untracked runs f, which gives the device work outside any queue and returns
// when that is complete. The device does not count as idle meanwhile.
func (c *Context) Untracked(f func() error) error {
	c.family.beginUntracked()
	defer c.family.untracked.Add(-1)
	return f()
}

func (f *family) beginUntracked() {
	f.queueing.enter()
	f.untracked.Add(1)
	f.queueing.leave()
}

func init() { table.OnReset(orphanAll) }

// orphanAll stops every open Context from calling the driver, which a test is
// about to replace.
func orphanAll() {
	families.Lock()
	all := slices.Collect(maps.Values(families.byHandle))
	clear(families.byHandle)
	families.Unlock()
	for _, f := range all {
		for _, c := range f.contexts() {
			c.markLost(fmt.Errorf("%w: the driver it was opened with has been replaced", errs.ErrDeviceLost))
			c.finish()
			c.writeOff(false)
		}
	}
}
