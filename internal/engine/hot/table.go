package hot

import (
	"maps"
	"sync/atomic"
	"time"

	"github.com/purecuda/purecuda/driver"
	"github.com/purecuda/purecuda/internal/engine/kernarg"
	"github.com/purecuda/purecuda/internal/engine/track"
	"github.com/purecuda/purecuda/internal/native/ctxcall"
)

// A Table has the hot kernels of one queue. Replays of one graph never overlap, so queues
// cannot share them. But for Close, it is used only by whoever has the queue to itself.
type Table struct {
	cache     *Cache
	queue     *track.Queue
	kernels   map[driver.CUfunction]entry
	uncounted int64 // launches that the judge has not heard of
	closed    atomic.Bool
}

type entry struct {
	launches int    // since it last had a graph
	graph    *graph // nil unless one has been asked for
}

const (
	// maxCounted is how many kernels without a graph a table remembers.
	maxCounted = 1024
	// countEvery keeps queues from sharing the judge's count at every launch.
	countEvery = 64
)

// A Launch is a launch with no options, whose arguments have been checked.
type Launch struct {
	// Params is on the heap. Its arguments need not be set.
	Params *driver.CUDA_KERNEL_NODE_PARAMS
	Args   *kernarg.Packet
}

// NewTable returns the table for a queue, or nil if c is nil.
func (c *Cache) NewTable(q *track.Queue) *Table {
	if c == nil {
		return nil
	}
	return &Table{cache: c, queue: q}
}

// IsResting reports that plain launches have won, and counts one. If it reports false, the
// caller goes on to Launch.
func (t *Table) IsResting() bool {
	if t.cache.judge.now() != plainWon {
		return false
	}
	t.count(plainWon)
	return true
}

func (t *Table) count(during phase) {
	if t.uncounted++; t.uncounted == countEvery {
		t.uncounted = 0
		t.cache.judge.count(during, countEvery)
	}
}

// Launch queues l through a graph if it is hot and graphs win, and reports whether l is done.
// If not, the caller launches it plainly. Only a trial, which times that, calls plain itself.
// The caller has the queue, and has counted the launch on it.
func (t *Table) Launch(l Launch, plain func() error) (done bool, err error) {
	g := t.find(l)
	if g == nil {
		return false, nil
	}
	judge := t.cache.judge
	phase := judge.now()
	if !phase.isTrial() {
		t.count(phase)
		return phase.usesGraphs() && t.replay(g, l), nil
	}
	start := time.Now()
	if !phase.usesGraphs() || !t.replay(g, l) {
		err = plain()
	}
	judge.record(phase, start, time.Now())
	return true, err
}

// replay reports whether it queued l. Replays that are queued keep their own arguments.
func (t *Table) replay(g *graph, l Launch) bool {
	l.Params.KernelParams, l.Params.Extra = l.Args.ForDriver(true)
	c := t.cache
	defer c.replaying.Add(-1)
	if c.replaying.Add(1) > 1 && c.judge.now() == graphsWon {
		c.judge.count(graphsWon, overlapWeight)
	}
	return t.queue.Use(g.uses[:], track.Cost{}) == nil &&
		ctxcall.GraphExecKernelNodeSetParams(c.handle, g.exec, g.node, l.Params) == nil &&
		ctxcall.GraphLaunch(c.handle, g.exec, t.queue.Handle()) == nil
}

// find returns the graph for l if that is ready. If not, it counts the launch.
func (t *Table) find(l Launch) *graph {
	if t.queue.MayBeCaptured() { // a replay would spoil the capture, or be found in it
		return nil
	}
	e, known := t.kernels[l.Params.Func]
	if g := e.graph; g != nil {
		switch g.state.Load() {
		case idle:
			g.state.CompareAndSwap(idle, used)
			return g
		case used:
			return g
		case making:
			return nil
		}
		e = entry{}
	}
	if !known {
		t.makeRoom()
	}
	if e.launches++; e.launches == t.cache.threshold {
		e = entry{graph: t.cache.request(t, l)}
	}
	t.kernels[l.Params.Func] = e
	return nil
}

func (t *Table) makeRoom() {
	switch {
	case t.kernels == nil:
		t.kernels = map[driver.CUfunction]entry{}
	case len(t.kernels) >= maxCounted+t.cache.limit:
		maps.DeleteFunc(t.kernels, func(_ driver.CUfunction, e entry) bool { return e.graph == nil || e.graph.state.Load() == dropped })
	}
}

// Close gives up the graphs of a queue that takes no more work. It never waits.
func (t *Table) Close() {
	if t != nil {
		t.closed.Store(true)
		t.cache.drop(func(g *graph) bool { return g.table == t })
	}
}
