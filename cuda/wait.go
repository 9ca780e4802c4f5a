package cuda

import (
	"context"
	"runtime"
	"sync/atomic"
	"time"
)

// spinTime is how long a waiter polls before it parks. It covers short kernels,
// for which the poller's latency would show.
const spinTime = 150 * time.Microsecond

// expectCopy lets the next waiter spin through a copy of that size. Unlike a
// kernel's, its length can be guessed, and up to maxLinger the poller's latency
// would cost more than a fiftieth of the rate.
func (q *queue) expectCopy(size int) {
	const (
		slowBus   = 10 // bytes per nanosecond
		maxLinger = 3 * time.Millisecond
	)
	q.linger.Store(min(int64(size/slowBus), int64(maxLinger)))
}

// spinners counts the goroutines that are in spin.
var spinners atomic.Int32

// wait returns once epoch is complete, the device is lost or ctx ends.
func (q *queue) wait(ctx context.Context, epoch uint64) error {
	g := q.gpu
	if q.completed(epoch) {
		return g.Err()
	}
	if ctx == nil {
		ctx = context.Background()
	}
	q.request(epoch, true)
	if q.spin(epoch) {
		return g.Err()
	}
	raise(&q.awaited, epoch)
	if complete := q.watch(epoch, nil); complete != nil {
		g.poller.parked.Add(1)
		defer g.poller.parked.Add(-1)
		select {
		case <-complete:
		case <-g.whenLost:
		case <-ctx.Done():
			if !q.completed(epoch) {
				return ctx.Err()
			}
		}
	}
	return g.Err()
}

// spin polls for a short while, unless an earlier waiter found this work slow
// or half the processors spin already.
func (q *queue) spin(epoch uint64) (over bool) {
	if !q.completed(q.slow.Load()) {
		return false
	}
	defer spinners.Add(-1)
	if n := int(spinners.Add(1)); n > 1 && n > runtime.GOMAXPROCS(0)/2 {
		return false
	}
	limit := spinTime
	if q.linger.Load() != 0 {
		limit += time.Duration(q.linger.Swap(0))
	}
	for start := time.Now(); ; {
		for range 8 {
			q.poll(epoch)
			if q.completed(epoch) {
				return true
			}
		}
		if time.Since(start) > limit {
			q.slow.Store(min(q.done.Load(), epoch-1) + 1)
			return q.gpu.Err() != nil
		}
	}
}

// notify returns a channel on which send puts one result once epoch is complete.
func (q *queue) notify(epoch uint64, send func(chan error)) <-chan error {
	c := make(chan error, 1)
	raise(&q.awaited, epoch)
	q.then(epoch, func() {
		send(c)
		close(c)
	})
	return c
}

// notified returns a channel that has err already.
func notified(err error) <-chan error {
	c := make(chan error, 1)
	c <- err
	close(c)
	return c
}
