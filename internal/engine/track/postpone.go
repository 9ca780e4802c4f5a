package track

import (
	"slices"
	"time"
)

// Some frees wait for all the work on the device, and block every thread's launches
// until they are done. The reaper makes them only while the device is idle, and
// keeps it idle meanwhile. On a busy device, only a caller does: one who needs the
// memory, asks for it, or adds to a backlog that is too long.

const (
	// Beyond either bound, an allocation of such memory first frees some.
	maxPostponed      = 1024
	maxPostponedBytes = 1 << 30

	// How long frees may follow each other while submissions are held back. A forced
	// batch is longer, since it has first had to wait for the device.
	idleBatch   = time.Millisecond
	forcedBatch = 4 * time.Millisecond
)

// takePostponed removes the oldest resource that pick, which runs under p.mu, accepts.
func (p *reaper) takePostponed(pick func(*Resource) bool) *Resource {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.IndexFunc(p.postponed, pick)
	if i < 0 {
		return nil
	}
	r := p.postponed[i]
	p.postponed[i], p.postponed[0] = p.postponed[0], nil
	p.postponed = p.postponed[1:]
	p.postponedBytes -= r.size
	return r
}

func anyResource(*Resource) bool { return true }

// freeIfIdle makes a batch of postponed frees if no work is queued, and reports
// whether it did.
func (p *reaper) freeIfIdle() bool {
	p.mu.Lock()
	waiting := len(p.postponed) > 0
	p.mu.Unlock()
	f := p.family
	if !waiting || !f.becomesIdle() || !p.freeingPostponed.TryLock() {
		return false
	}
	defer p.freeingPostponed.Unlock()
	return f.whileIdle(func() {
		for start := time.Now(); time.Since(start) < idleBatch; {
			r := p.takePostponed(anyResource)
			if r == nil {
				break
			}
			r.release()
		}
	})
}

// force makes a batch of the postponed frees that pick accepts, however busy the
// device is. The caller holds p.freeingPostponed.
func (p *reaper) force(pick func(*Resource) bool) (count int, bytes int64) {
	r := p.takePostponed(pick)
	if r == nil {
		return 0, 0
	}
	// The driver would block submissions too, but let them in between the frees,
	// each of which would then wait for the device again.
	slowPathReasons.Add(1)
	defer slowPathReasons.Add(-1)
	p.family.queueing.shut()
	defer p.family.queueing.reopen()
	r.release()
	count, bytes = 1, r.size
	for start := time.Now(); time.Since(start) < forcedBatch; count, bytes = count+1, bytes+r.size {
		if r = p.takePostponed(pick); r == nil {
			break
		}
		r.release()
	}
	return count, bytes
}

// freePostponed makes the postponed frees that pick accepts. It leaves out those
// that come meanwhile, or it might never end.
func (p *reaper) freePostponed(pick func(*Resource) bool) {
	p.freeingPostponed.Lock()
	defer p.freeingPostponed.Unlock()
	p.mu.Lock()
	due := map[*Resource]bool{}
	for _, r := range p.postponed {
		if pick(r) {
			due[r] = true
		}
	}
	p.mu.Unlock()
	for left := len(due); left > 0; {
		count, _ := p.force(func(r *Resource) bool { return due[r] })
		left -= count
	}
}

func (p *reaper) freeUrgent() {
	isUrgent := func(r *Resource) bool { return p.urgent[r] > 0 }
	p.mu.Lock()
	waiting := len(p.urgent) > 0 && slices.ContainsFunc(p.postponed, isUrgent)
	p.mu.Unlock()
	if waiting {
		p.freePostponed(isUrgent)
	}
}

// PayForFrees is called before an allocation of size bytes whose free will be
// postponed. While too much is postponed already, it frees twice that, so the
// backlog shrinks, and no allocation waits for all of it.
func (c *Context) PayForFrees(size int64) {
	p := &c.family.reaper
	tooMuch := func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		return len(p.postponed) >= maxPostponed || p.postponedBytes > maxPostponedBytes
	}
	if !tooMuch() {
		return
	}
	p.freeingPostponed.Lock()
	defer p.freeingPostponed.Unlock()
	for count, bytes := 0, int64(0); (count < 2 || bytes < 2*size) && tooMuch(); {
		n, b := p.force(anyResource)
		count, bytes = count+n, bytes+b
	}
}
