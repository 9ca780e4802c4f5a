package track

import (
	"context"
	"math"
	"time"
)

// This file keeps the driver's streams from filling. A thread that waits in the
// driver for room blocks the making of every stream, event and pinned buffer in
// the process, and every wait that needs one.

// markEvery is the most work that goes into one epoch. The markers tell how much
// has left the stream, so a queue that counts as full has at least its capacity,
// less this, still to do. Where there are many queues, each gets less room.
func (q *Queue) markEvery() (slots int64) {
	if q.ungated {
		return 128
	}
	return leastShare.slots
}

// leastShare is what a queue may hold however many others are busy. Its handoffs are
// also the most that go into one epoch.
var leastShare = Cost{slots: 32, handoffs: 4}

// A queue is also full while its work keeps this much closed memory from being
// released, or a loop over temporary buffers would run ahead until it had taken
// the whole device. A few large buffers do not count as such a loop.
const (
	maxClosedBytes  = 2 << 30
	minClosedEpochs = 4
)

// admit returns once q can take work of that cost, with the cost to count. The
// caller holds q.mu, which admit lets go of while it waits.
func (q *Queue) admit(uses []*Resource, cost Cost) (Cost, error) {
	if slowPathReasons.Load() != 0 {
		q.mu.Unlock()
		err := q.ctx.CheckRestrictions(context.Background(), uses)
		q.ctx.family.awaitLull()
		q.mu.Lock()
		if err != nil {
			return cost, err
		}
	}
	for inLine := false; ; {
		if err := q.sealIfWanted(true); err != nil {
			return cost, err
		}
		actual := cost
		if cost == HostFuncCost && q.queued.slots == q.hostEnd {
			actual.handoffs = 0
		}
		room, err := q.hasRoom(actual)
		if room || err != nil {
			if cost == HostFuncCost {
				q.hostEnd = q.queued.slots + cost.slots
			}
			return actual, err
		}
		oldest := Point{q, q.done.Load() + 1}
		sealed := oldest.epoch < q.open.Load() // if not, all has just completed
		q.mu.Unlock()
		if !inLine {
			// Only the first in line waits for the device, so that room wakes one caller.
			q.line.Lock()
			defer q.line.Unlock()
			inLine = true
		} else if sealed {
			q.awaitRoom(oldest)
		}
		q.mu.Lock()
	}
}

// hasRoom reports whether work of that cost fits. It seals the open epoch when
// that is due, or when only its end can make room. The caller holds q.mu.
func (q *Queue) hasRoom(cost Cost) (bool, error) {
	if q.reserved {
		return false, nil
	}
	if cost == (Cost{}) {
		return true, nil
	}
	fits := q.fits(cost)
	due := q.queued.plus(cost).minus(q.sealedAt).handoffs > leastShare.handoffs
	if (due || !fits) && q.last.Load() == q.open.Load() && !q.completed(q.last.Load()) {
		if q.inForeignCapture() {
			return true, nil // the work goes into a graph, not into the stream
		}
		if err := q.seal(); err != nil {
			return false, err
		}
	}
	if !fits {
		q.pollInPassing(math.MaxUint64)
		q.ctx.family.backlogs.refresh()
	}
	return q.fits(cost), nil
}

// fits judges by what is known to be complete, and notes how long that holds.
func (q *Queue) fits(cost Cost) bool {
	limit := q.ctx.family.backlogs.share()
	q.watchMu.Lock()
	finished := q.finished
	q.watchMu.Unlock()
	q.checkAt = finished.slots + limit.slots
	// An empty queue takes anything, such as a graph that alone is too large.
	return q.completed(q.last.Load()) || q.queued.plus(cost).minus(finished).within(limit) && !q.keepsTooMuch.Load()
}

func (q *Queue) awaitRoom(oldest Point) {
	ctx := context.Background()
	if q.ctx.family.backlogs.share() != capacity { // the share may grow meanwhile
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, 10*time.Millisecond)
		defer cancel()
	}
	q.spin(oldest.epoch)
	_ = oldest.park(ctx) // admit looks again, whatever happened
}
