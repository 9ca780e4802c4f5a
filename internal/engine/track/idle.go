package track

import (
	"runtime"
	"slices"
	"sync"
	"time"
)

// Some calls of the driver wait for all the work on the device, and block every thread's
// launches meanwhile. Background work makes them only while the device is idle.

// whileIdle calls do if no work is queued, keeps it so meanwhile, and reports whether it did.
func (f *family) whileIdle(do func()) bool {
	// With the gate shut nothing new is queued, so an idle device stays so.
	slowPathReasons.Add(1) // so that ungated queues go through it too
	defer slowPathReasons.Add(-1)
	if !f.queueing.tryShut() {
		return false
	}
	defer f.queueing.reopen()
	if !f.isIdle() {
		return false
	}
	do()
	return true
}

// longestLull is when held work goes ahead, whatever the lull has come to. Foreign work that
// no queue knows of can keep a call in the driver for any time.
const longestLull = 20 * time.Millisecond

// InLull calls do while the device is idle, and reports whether it did. A loop of short
// kernels leaves no such moment, so InLull makes one: if the queued work completes within
// patience, it holds new work back for that long again at most, and then during do.
func (c *Context) InLull(patience time.Duration, do func()) bool {
	f := c.family
	if !f.catchesUp(patience) {
		return false
	}
	over := make(chan struct{})
	if !f.lull.CompareAndSwap(nil, &over) {
		return false
	}
	slowPathReasons.Add(1)
	end := sync.OnceFunc(func() {
		slowPathReasons.Add(-1)
		f.lull.Store(nil)
		close(over)
	})
	defer end()
	defer time.AfterFunc(patience+longestLull, end).Stop()
	var doing sync.WaitGroup
	defer doing.Wait()
	return f.catchesUp(patience) && !isClosed(over) && f.whileIdle(func() {
		doing.Go(func() {
			do()
			end()
		})
		<-over
	})
}

// awaitLull holds a submission back during a lull. The caller holds no queue.
func (f *family) awaitLull() {
	if over := f.lull.Load(); over != nil {
		<-*over
	}
}

// catchesUp reports whether the work queued so far completes in time. It polls for itself,
// since the poller would go on at a waiter's pace until that work had ended.
func (f *family) catchesUp(within time.Duration) bool {
	var tails []Point
	for _, q := range f.allQueues() {
		tails = append(tails, q.Tail())
	}
	isComplete := func(at Point) bool {
		q := at.queue
		if !q.completed(at.epoch) && q.foreignCalls.Load() == 0 { // a marker could spoil a capture of theirs
			q.request(at.epoch)
			q.pollInPassing(at.epoch)
		}
		return q.completed(at.epoch)
	}
	for start := time.Now(); ; time.Sleep(quickPause) {
		if tails = slices.DeleteFunc(tails, isComplete); len(tails) == 0 || time.Since(start) > within {
			return len(tails) == 0
		}
		runtime.Gosched() // so short a sleep may let no other goroutine run, such as a sealer
	}
}

// becomesIdle looks at the streams, and reports whether their work is complete.
// That covers foreign work on a stream whose handle was given out.
func (f *family) becomesIdle() bool {
	for _, q := range f.allQueues() {
		if at := q.Tail(); !q.completed(at.epoch) {
			if q.look(at.epoch); !q.completed(at.epoch) {
				return false
			}
		}
	}
	return true
}

// isIdle reports, with no driver call, whether all our own work is known to be complete.
func (f *family) isIdle() bool {
	return f.untracked.Load() == 0 && !slices.ContainsFunc(f.allQueues(), func(q *Queue) bool {
		if !q.mu.TryLock() { // a submission may have begun before the gate was shut
			return true
		}
		defer q.mu.Unlock()
		return !q.completed(q.last.Load())
	})
}
