package cuda

import (
	"errors"
	"sync"

	"github.com/purecuda/purecuda/driver"
	"github.com/purecuda/purecuda/internal/ctxcall"
)

// eventCache recycles a GPU's internal events. None is destroyed before Close.
type eventCache struct {
	flags uint32

	mu   sync.Mutex
	all  []driver.CUevent
	idle []driver.CUevent
}

func (c *eventCache) get(ctx driver.CUcontext) (driver.CUevent, error) {
	c.mu.Lock()
	event, ok := pop(&c.idle)
	c.mu.Unlock()
	if ok {
		return event, nil
	}
	var made driver.CUevent
	if err := ctxcall.EventCreate(ctx, &made, c.flags); err != nil {
		return 0, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.all = append(c.all, made)
	return made, nil
}

func (c *eventCache) put(event driver.CUevent) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.idle = append(c.idle, event)
}

func (c *eventCache) destroy(ctx driver.CUcontext) (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, event := range c.all {
		err = errors.Join(err, ctxcall.EventDestroy(ctx, event))
	}
	c.all, c.idle = nil, nil
	return err
}

// fence makes a wait for a blocking stream cover the legacy stream's work so far.
// The driver orders the two only when something reaches the device, which a timed
// event does and a marker does not.
func (g *GPU) fence(stream driver.CUstream) error {
	event, err := g.fences.get(g.ctx)
	if err != nil {
		return err
	}
	defer g.fences.put(event)
	return ctxcall.EventRecord(g.ctx, event, stream)
}
