package track

import (
	"runtime"
	"sync/atomic"
	"time"
)

// spinTime is how long a waiter polls before it parks. It covers short kernels,
// for which the poller's latency would show.
const spinTime = 150 * time.Microsecond

// ExpectCopy lets the next waiter spin through a copy of that size. Unlike a
// kernel's, its length can be guessed, and up to maxLinger the poller's latency
// would cost more than a fiftieth of the rate.
func (q *Queue) ExpectCopy(size int) {
	const (
		slowBus   = 10 // bytes per nanosecond
		maxLinger = 3 * time.Millisecond
	)
	q.linger.Store(min(int64(size/slowBus), int64(maxLinger)))
}

// look seals epoch, and spins for it briefly. It may block in the driver.
func (q *Queue) look(epoch uint64) {
	q.requestNow(epoch)
	q.spin(epoch)
	if epoch == q.open.Load() && q.completed(epoch-1) { // the seal was put off until now
		q.requestNow(epoch)
		q.spin(epoch)
	}
}

// spinners counts the goroutines that poll for themselves.
var spinners atomic.Int32

// join adds one to the spinners or the pacers, and reports whether there was room.
func join(count *atomic.Int32) bool {
	n := int(count.Add(1))
	return n == 1 || n <= runtime.GOMAXPROCS(0)/2
}

// hasNothingToPoll reports that every sealed epoch is complete, and no seal is on its way.
// A seal that was asked for has then been put off.
func (q *Queue) hasNothingToPoll() bool { return q.completed(q.open.Load()-1) && !q.sealing.Load() }

// spin polls for a short while. It asks only once if an earlier waiter found this
// work slow, or if half the processors spin already, and not at all if the poller
// is asking for a crowd.
func (q *Queue) spin(epoch uint64) {
	defer spinners.Add(-1)
	if !join(&spinners) || !q.completed(q.slow.Load()) {
		const crowd = 64
		if q.ctx.poller.parked.Load() < crowd || q.completed(q.awaited.Load()) {
			q.pollInPassing(epoch)
		}
		return
	}
	limit := spinTime
	if q.linger.Load() != 0 {
		limit += time.Duration(q.linger.Swap(0))
	}
	for start := time.Now(); time.Since(start) <= limit; {
		for range 8 {
			if q.completed(epoch) || q.hasNothingToPoll() {
				return
			}
			q.poll(epoch)
		}
	}
	q.slow.Store(min(q.done.Load(), epoch-1) + 1)
}

// AlwaysSpin makes c's waiters poll to the end. Call it before c is used.
func (c *Context) AlwaysSpin() { c.spins = true }

// spinToEnd polls until p is complete, the device is lost or cancel closes, unless every
// processor has a spinner. Waking another thread takes tens of microseconds, so it calls
// on the poller only to see to a seal that is still wanted, and yields often only where
// other goroutines may have no processor.
func (p Point) spinToEnd(cancel <-chan struct{}) {
	defer spinners.Add(-1)
	q, processors := p.queue, runtime.GOMAXPROCS(0)
	if int(spinners.Add(1)) > processors {
		return
	}
	// A timer that this goroutine has set, such as its deadline, may run only when it yields.
	const yieldEvery, forTimers = 64, 1024
	followed := false
	for n := 1; !q.completed(p.epoch) && q.ctx.Err() == nil && !isClosed(cancel); n++ {
		// A marker that a foreign capture has swallowed is wanted again.
		if !followed && max(p.epoch, q.wanted.Load()) >= q.open.Load() {
			p.await()
			followed = true
		}
		q.poll(p.epoch)
		if n%forTimers == 0 || n%yieldEvery == 0 && (2*int(spinners.Load()) > processors || q.sealing.Load()) {
			runtime.Gosched()
		}
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
