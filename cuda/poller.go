package cuda

import (
	"math"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// poller is the one goroutine that follows a GPU's watched epochs, however many
// goroutines wait. It polls because the alternatives are slow to wake after a
// long kernel: a driver callback or a blocking event takes several times as
// long, and a callback also queues behind any slow host function.
type poller struct {
	mu      sync.Mutex
	queues  map[*queue]struct{}
	running bool
	fresh   time.Time     // when a goroutine last began to wait, or was woken
	hurry   chan struct{} // ends a slow pause
	parked  atomic.Int64  // goroutines that wait
}

const (
	// quickPause is asked of the kernel, which adds its timer slack of 50 µs.
	quickPause = 20 * time.Microsecond
	// slowPause serves when only releases are pending.
	slowPause = time.Millisecond
	// After patience without news, the pause grows by a 4,000th of the wait.
	patience = 2 * time.Second
	// pausePerQueue keeps polling many streams to a small share of a core.
	pausePerQueue = 5 * time.Microsecond
	// pausePerWaiter saves CPU under a crowd, which takes far longer than that to wake.
	pausePerWaiter = 15 * time.Nanosecond
)

func (p *poller) init() {
	p.queues = map[*queue]struct{}{}
	p.hurry = make(chan struct{}, 1)
}

// follow polls q until it has no watch left.
func (p *poller) follow(q *queue) {
	urgent := !q.completed(q.awaited.Load())
	p.mu.Lock()
	defer p.mu.Unlock()
	p.queues[q] = struct{}{}
	if urgent {
		p.fresh = time.Now()
	}
	if !p.running {
		p.running = true
		go p.run()
	} else if urgent {
		select {
		case p.hurry <- struct{}{}:
		default:
		}
	}
}

func (p *poller) run() {
	var queues []*queue
	var pacer pacer
	for woke := false; ; {
		var pause time.Duration
		if queues, pause = p.plan(queues[:0], woke); len(queues) == 0 {
			return
		}
		if pause < slowPause && runtime.GOMAXPROCS(0) > 1 {
			pacer.pause(pause, woke)
		} else {
			p.sleep(pause)
		}
		woke = false
		for _, q := range queues {
			woke = q.poll(math.MaxUint64) || woke
		}
	}
}

// plan lists the queues that still have watches, and says how long to pause.
func (p *poller) plan(queues []*queue, woke bool) ([]*queue, time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	urgent := false
	for q := range p.queues {
		q.watchMu.Lock()
		watched := len(q.watches) > 0
		q.watchMu.Unlock()
		if !watched {
			delete(p.queues, q)
			continue
		}
		queues = append(queues, q)
		urgent = urgent || !q.completed(q.awaited.Load())
	}
	p.running = len(queues) > 0
	if woke {
		p.fresh = time.Now()
	}
	pause := slowPause
	if urgent {
		pause = min(slowPause, max(quickPause, time.Duration(p.parked.Load())*pausePerWaiter, (time.Since(p.fresh)-patience)/4000))
	}
	return queues, max(pause, time.Duration(len(queues))*pausePerQueue)
}

func (p *poller) sleep(d time.Duration) {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-p.hurry:
	}
}

// pacer makes pauses shorter than Go's timers can in an idle process, where they
// round up to a millisecond. Such a pause keeps its processor, so the pacer
// yields now and then, and before every pause while other goroutines want it.
type pacer struct {
	sinceYield int
	contended  bool
}

func (p *pacer) pause(d time.Duration, yield bool) {
	const (
		yieldEvery = 16
		idleYield  = 30 * time.Microsecond // a longer yield means that others ran
	)
	if p.sinceYield++; yield || p.contended || p.sinceYield >= yieldEvery {
		start := time.Now()
		runtime.Gosched()
		p.sinceYield, p.contended = 0, time.Since(start) > idleYield
		if p.contended {
			return
		}
	}
	nap(d)
}
