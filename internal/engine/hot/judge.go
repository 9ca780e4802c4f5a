package hot

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A judge times both ways to launch, lets the winner run for a term, and tries them again.
//
// Graphs lose when many threads launch, because those contend in the driver. A thread that
// tried graphs by itself would not see that, so all queues of the process change together.
// Nor do the calls' own times show it, since one thread then runs at full speed while the
// others sleep. So a launch counts only for the time since the one before it ended.
type judge struct {
	phase atomic.Int32
	left  atomic.Int64 // launches until the term ends
	began atomic.Int64 // the term, as a time.Duration from origin

	mu      sync.Mutex
	samples []time.Duration // of the trial that is going on
	ended   time.Time       // the latest of those launches
	plain   time.Duration   // the result of the latest trial of plain launches
	verdict phase
	term    int64
}

type phase int32

const (
	tryingPlain phase = iota
	tryingGraphs
	plainWon
	graphsWon
)

func (p phase) isTrial() bool    { return p == tryingPlain || p == tryingGraphs }
func (p phase) usesGraphs() bool { return p == tryingGraphs || p == graphsWon }

const (
	trialLength = 128
	// outliers is how many of a trial's slowest launches are put down to preemption.
	outliers = 4
	// A term doubles each time that the verdict stands. At the longest, trials are a
	// 500th of the launches, and a change of load is seen within a fraction of a second.
	shortestTerm, longestTerm = 1 << 12, 1 << 16
	// longestRest ends a term of plain launches too. The threads that made graphs lose may
	// be gone, and one that is left would take seconds to use the term up.
	longestRest = 100 * time.Millisecond
	// overlapWeight is what a replay takes off the term if another on its GPU is in the
	// driver, so that graphs are tried again soon after more threads begin to launch.
	overlapWeight = 256
)

var origin = time.Now()

func newJudge() *judge { return &judge{samples: make([]time.Duration, 0, trialLength)} }

func (j *judge) now() phase { return phase(j.phase.Load()) }

// record takes the times of a launch that began during a trial.
func (j *judge) record(during phase, start, end time.Time) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.now() != during {
		return
	}
	took := max(0, min(end.Sub(start), end.Sub(j.ended)))
	if took > 0 {
		j.ended = end
	}
	if j.samples = append(j.samples, took); len(j.samples) < trialLength {
		return
	}
	slices.Sort(j.samples)
	var total time.Duration
	for _, sample := range j.samples[:trialLength-outliers] {
		total += sample
	}
	j.samples = j.samples[:0]
	if during == tryingPlain {
		j.plain = total
		j.phase.Store(int32(tryingGraphs))
		return
	}
	verdict := plainWon
	if total < j.plain*9/10 { // a narrow win is not worth the memory
		verdict = graphsWon
	}
	if verdict != j.verdict {
		j.term = 0
	}
	j.verdict, j.term = verdict, min(max(2*j.term, shortestTerm), longestTerm)
	j.left.Store(j.term)
	j.began.Store(int64(end.Sub(origin)))
	j.phase.Store(int32(verdict))
}

// count takes launches off the term.
func (j *judge) count(during phase, launches int64) {
	if j.left.Add(-launches) <= 0 || during == plainWon && time.Since(origin)-time.Duration(j.began.Load()) > longestRest {
		j.phase.CompareAndSwap(int32(during), int32(tryingPlain))
	}
}
