package cuda

import (
	"cmp"
	"sync"
	"time"
)

// reaper knows every resource of a GPU, and releases the closed ones in the
// background.
//
// Some frees wait for the whole device, and block every thread's launches
// meanwhile. Those are postponed until our streams are idle, or until too much
// is waiting or memory runs out.
type reaper struct {
	gpu *GPU

	// freeing is held while the driver is asked to free, so that whoever takes
	// it knows that no free is in flight. It comes before mu.
	freeing  sync.Mutex
	finished bool // the context must not be touched any more

	mu             sync.Mutex
	changed        sync.Cond // a resource became ready, or was released
	live           resource  // the head of a ring
	ready          []*resource
	postponed      []func() error
	postponedBytes int64
	running        bool
	hurry          chan struct{}
	err            error // the first that no caller could be given
}

const (
	// Postponed frees run on a busy device once this many, or this much, wait.
	maxPostponed      = 1024
	maxPostponedBytes = 1 << 30

	reapPause    = time.Millisecond
	maxReapPause = 32 * time.Millisecond
)

func (p *reaper) init(g *GPU) {
	p.gpu = g
	p.changed.L = &p.mu
	p.live.prev, p.live.next = &p.live, &p.live
	p.hurry = make(chan struct{}, 1)
}

// adopt makes r a resource of g. The caller is between enter and leave.
func (g *GPU) adopt(r *resource, kind string, free func() error) *resource {
	r.gpu, r.kind, r.free = g, kind, free
	p := &g.reaper
	p.mu.Lock()
	defer p.mu.Unlock()
	r.prev, r.next = p.live.prev, &p.live
	r.prev.next, r.next.prev = r, r
	return r
}

// unlink forgets a released resource. The caller holds p.mu.
func (p *reaper) unlink(r *resource) {
	r.prev.next, r.next.prev = r.next, r.prev
	r.prev, r.next, r.released = nil, nil, true
	p.changed.Broadcast()
}

// list returns the resources for which keep is true, which runs under p.mu.
func (p *reaper) list(keep func(*resource) bool) (list []*resource) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for r := p.live.next; r != &p.live; r = r.next {
		if keep(r) {
			list = append(list, r)
		}
	}
	return list
}

// expect notes that r will be added once queued work completes.
func (p *reaper) expect(r *resource) {
	p.mu.Lock()
	defer p.mu.Unlock()
	r.draining = true
}

// add takes a resource that nothing uses any more.
func (p *reaper) add(r *resource) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ready = append(p.ready, r)
	p.changed.Broadcast()
	p.start()
}

// postpone takes a free that waits for the device.
func (p *reaper) postpone(size int64, free func() error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.postponed = append(p.postponed, free)
	p.postponedBytes += size
	p.start()
}

// postponing turns a free that waits for the device into a resource's free function.
func (p *reaper) postponing(size int64, free func() error) func() error {
	return func() error {
		p.postpone(size, free)
		return nil
	}
}

// start has the goroutine look soon. The caller holds p.mu.
func (p *reaper) start() {
	if !p.running {
		p.running = true
		go p.run()
	} else if len(p.postponed) > 0 {
		select {
		case p.hurry <- struct{}{}:
		default:
		}
	}
}

func (p *reaper) run() {
	for backoff := time.Duration(0); ; {
		// The pause batches frees, and lets Alloc reuse a block without the driver.
		time.Sleep(reapPause)
		p.freeReady()

		p.mu.Lock()
		waiting := len(p.postponed)
		forced := waiting >= maxPostponed || p.postponedBytes > maxPostponedBytes
		p.running = waiting+len(p.ready) > 0
		running := p.running
		p.mu.Unlock()
		switch {
		case !running:
			return
		case waiting == 0:
		case forced || p.gpu.idle():
			p.freePostponed()
			backoff = 0
		default:
			select {
			case <-time.After(backoff):
				backoff = min(2*backoff+reapPause, maxReapPause)
			case <-p.hurry:
			}
		}
	}
}

// idle reports whether all work that we queued on the device is known to be
// complete, and sets about finding out if it is not.
func (g *GPU) idle() bool {
	idle := true
	for _, sibling := range g.siblings() {
		for _, q := range sibling.allQueues() {
			if epoch := q.last.Load(); q.watch(epoch, nil) != nil {
				q.request(epoch, false)
				idle = false
			}
		}
	}
	return idle
}

// freeReady releases what is ready, and what that makes ready in turn.
func (p *reaper) freeReady() {
	p.freeing.Lock()
	defer p.freeing.Unlock()
	if p.startFrees() {
		p.report(p.gpu.pool.sync())
	}
}

// startFrees is freeReady without the pool's sync, and reports whether one is
// due. The caller holds p.freeing.
func (p *reaper) startFrees() (freedBlocks bool) {
	pool := &p.gpu.pool
	for {
		p.mu.Lock()
		r, ok := pop(&p.ready)
		p.mu.Unlock()
		if !ok {
			return freedBlocks
		}
		switch {
		case p.finished:
		case r.block != 0:
			p.report(pool.free(r.block, r.size))
			freedBlocks = true
		case r.free != nil:
			p.report(r.free())
		}
		p.mu.Lock()
		p.unlink(r)
		p.mu.Unlock()
	}
}

func (p *reaper) freePostponed() {
	p.freeing.Lock()
	defer p.freeing.Unlock()
	p.mu.Lock()
	frees := p.postponed
	p.postponed, p.postponedBytes = nil, 0
	p.mu.Unlock()
	for _, free := range frees {
		if !p.finished {
			p.report(free())
		}
	}
}

// report keeps an error that has no caller for GPU.Close.
func (p *reaper) report(err error) {
	if err == nil {
		return
	}
	err = p.gpu.notice(err)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.err = cmp.Or(p.err, err)
}

func (p *reaper) unreported() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.err
}

// await returns once r, which is closed, has been released.
func (p *reaper) await(r *resource) (waited bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for !r.released {
		waited = true
		if len(p.ready) == 0 {
			p.changed.Wait()
			continue
		}
		p.mu.Unlock()
		p.freeReady()
		p.mu.Lock()
	}
	return waited
}

// releaseAll closes every resource, and returns once all are freed.
func (p *reaper) releaseAll() {
	all := p.list(func(*resource) bool { return true })
	for _, r := range all {
		r.close()
	}
	for _, r := range all {
		p.await(r)
	}
	p.gpu.pinned.evict(0)
	p.freePostponed()
}

// finish ends the reaper's use of the context, and reports whether this call did.
func (p *reaper) finish() bool {
	p.freeing.Lock()
	defer p.freeing.Unlock()
	first := !p.finished
	p.finished = true
	return first
}
