package hot

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/purecuda/purecuda/driver"
	"github.com/purecuda/purecuda/internal/engine/track"
)

// A Cache has the graphs of one GPU. Each is a resource, so one that is dropped lives on
// until its replays are complete. The nil Cache is that of a GPU with plain launches only.
type Cache struct {
	policy
	engine *track.Context
	handle driver.CUcontext
	lanes  sync.Map // *track.Queue to *Table

	replaying atomic.Int32 // goroutines that are in the driver for that

	mu      sync.Mutex
	graphs  []*graph      // all that are not dropped
	waiting []*graph      // to be made
	working bool          // a goroutine is making them
	wake    chan struct{} // ends its rest, once none waits
	sweptAt time.Time
}

// NewCache returns the cache for a GPU, or nil if its launches must stay plain.
func NewCache(engine *track.Context, simulated bool) *Cache {
	p := choosePolicy(simulated)
	if p == nil {
		return nil
	}
	c := &Cache{policy: *p, engine: engine, handle: engine.Handle(), wake: make(chan struct{}, 1)}
	engine.AddCache(c)
	return c
}

// Lane returns the table of a queue that lasts as long as the GPU, or nil if c is nil.
func (c *Cache) Lane(q *track.Queue) *Table {
	if c == nil {
		return nil
	}
	t, ok := c.lanes.Load(q)
	if !ok {
		t, _ = c.lanes.LoadOrStore(q, c.NewTable(q))
	}
	return t.(*Table)
}

// request returns a graph for l that will be made soon, or nil if there is to be none.
// Making one can block in the driver, which the launch must not.
func (c *Cache) request(t *Table, l Launch) *graph {
	module := l.Args.Uses()[0]
	arguments, bytes, ok := l.Args.Shape()
	if !ok || module.Context() != c.engine { // another GPU's module would not tell c of its Close
		return nil
	}
	c.sweep()
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.graphs) >= c.limit || t.closed.Load() || c.engine.IsShort() {
		return nil
	}
	g := newGraph(t, module, l.Params, arguments, bytes)
	c.graphs, c.waiting = append(c.graphs, g), append(c.waiting, g)
	if !c.working {
		c.working = true
		go c.work()
	}
	return g
}

// sweep makes room in a full cache: it drops the graphs that have not been used since the
// sweep before.
func (c *Cache) sweep() {
	c.mu.Lock()
	due := len(c.graphs) >= c.limit && time.Since(c.sweptAt) >= c.idleTime
	if due {
		c.sweptAt = time.Now()
	}
	c.mu.Unlock()
	if due {
		c.drop(func(g *graph) bool {
			wasUsed := g.state.CompareAndSwap(used, idle)
			return !wasUsed && g.state.Load() == idle
		})
	}
}

// work makes the graphs that wait. About one in thirty makes the driver wait for all running
// kernels, and hold up every launch, so it makes them only while the device is idle.
func (c *Cache) work() {
	const shortestRest, longestRest = time.Millisecond, time.Second
	for rest := shortestRest; c.hasWork(); {
		if c.engine.Enter() != nil {
			c.Empty(track.DeviceMemory)
			continue
		}
		made := c.engine.InLull(c.patience, c.makeSome)
		c.engine.Leave()
		if made {
			rest = shortestRest
		}
		select {
		case <-time.After(rest):
		case <-c.wake:
		case <-c.engine.Ended():
		}
		rest = min(2*rest, longestRest)
	}
}

// hasWork reports whether a graph waits to be made. If not, the worker must end.
func (c *Cache) hasWork() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.working = len(c.waiting) > 0
	return c.working
}

func (c *Cache) makeSome() {
	const longest = time.Millisecond // that launches are held back for
	for start := time.Now(); time.Since(start) < longest; {
		g := c.next()
		if g == nil {
			return
		}
		if !g.make(c.engine) {
			c.drop(func(other *graph) bool { return other == g })
		}
	}
}

func (c *Cache) next() (g *graph) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.waiting) > 0 {
		g = c.waiting[0]
		c.waiting = slices.Delete(c.waiting, 0, 1)
	}
	return g
}

// Forget drops the graphs of a module that has been closed, or whose kernels have changed.
func (c *Cache) Forget(module *track.Resource) {
	if c != nil {
		c.drop(func(g *graph) bool { return g.module == module })
	}
}

// Empty makes c a track.Cache.
func (c *Cache) Empty(memory track.Memory) {
	if c != nil && memory&track.DeviceMemory != 0 {
		c.drop(func(*graph) bool { return true })
	}
}

// drop calls which for each graph, with the lock held, and drops those that it picks.
func (c *Cache) drop(which func(*graph) bool) {
	var picked []*graph
	c.mu.Lock()
	c.graphs = slices.DeleteFunc(c.graphs, func(g *graph) bool {
		if !which(g) {
			return false
		}
		picked = append(picked, g)
		return true
	})
	c.waiting = slices.DeleteFunc(c.waiting, func(g *graph) bool { return slices.Contains(picked, g) })
	if c.working && len(c.waiting) == 0 && len(c.wake) == 0 {
		c.wake <- struct{}{}
	}
	c.mu.Unlock()
	for _, g := range picked {
		g.drop()
	}
}

// Ready counts the graphs that launches can use, for tests.
func (c *Cache) Ready() (n int) {
	if c == nil {
		return 0
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, g := range c.graphs {
		if g.state.Load() != making {
			n++
		}
	}
	return n
}
