//go:build cbench

package bench

import (
	"context"
	"fmt"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/purecuda/purecuda/cuda"
	"github.com/purecuda/purecuda/driver"
)

// A trip launches a kernel that runs for that long, and returns when it is complete.
type trip func(k *cuda.Kernel, b *cuda.Buffer[uint32], length time.Duration)

func (r *rig) onStream(ctx context.Context) trip {
	stream := r.stream()
	return func(k *cuda.Kernel, b *cuda.Buffer[uint32], length time.Duration) {
		check(stream.Launch(k, single, b, length))
		check(stream.Wait(ctx))
	}
}

// A tripTarget is a kernel's length, and the most that a trip may take against C's.
type tripTarget struct {
	length time.Duration
	limit  float64
	cores  float64 // the most that it may keep busy; 0 for no limit
}

var usualTrips = []tripTarget{
	{0, 0.95, 0}, {50 * time.Microsecond, 1.10, 0},
	{200 * time.Microsecond, 1.03, 0.4}, {500 * time.Microsecond, 1.03, 0.4}, {2 * time.Millisecond, 1.03, 0.4},
}

func launchAndWait(s *session) {
	r := s.open()
	s.roundTrips("wait", r, r.rawStream(), r.onStream(context.Background()), usualTrips)
}

func launchAndWaitCancellably(s *session) {
	r := s.open()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	s.roundTrips("cancellable", r, r.rawStream(), r.onStream(ctx), usualTrips)
}

func launchBlocking(s *session) {
	r := s.open()
	s.roundTrips("blocking", r, 0, func(k *cuda.Kernel, b *cuda.Buffer[uint32], length time.Duration) {
		check(r.Launch(k, single, b, length))
	}, usualTrips)
}

func launchAndSpin(s *session) {
	r := s.open(cuda.WithSpinWaits())
	s.roundTrips("spin", r, r.rawStream(), r.onStream(context.Background()), []tripTarget{{200 * time.Microsecond, 1.03, 0}, {2 * time.Millisecond, 1.03, 0}})
}

// launchAndWaitAlone has one processor, and a goroutine that wants it every millisecond.
func launchAndWaitAlone(s *session) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	r := s.open()
	var ticks atomic.Int64
	ticker, stop := time.NewTicker(time.Millisecond), make(chan struct{})
	defer ticker.Stop()
	defer spawn(1, func(int) {
		for {
			select {
			case <-ticker.C:
				ticks.Add(1)
			case <-stop:
				return
			}
		}
	})()
	defer close(stop)
	var took time.Duration
	var served int64
	once := r.onStream(context.Background())
	s.roundTrips("procs1", r, r.rawStream(), func(k *cuda.Kernel, b *cuda.Buffer[uint32], length time.Duration) {
		start, before := time.Now(), ticks.Load()
		once(k, b, length)
		took, served = took+time.Since(start), served+ticks.Load()-before
	}, []tripTarget{{200 * time.Microsecond, 1.15, 0}, {500 * time.Microsecond, 1.15, 0}})
	share := float64(served) / float64(took.Milliseconds())
	s.print("procs1/others", "ticks served during our trips", s.atLeast(share, 0.9))
}

// roundTrips compares ours with C's launch and cuStreamSynchronize on raw.
func (s *session) roundTrips(name string, r *rig, raw driver.CUstream, ours trip, targets []tripTarget) {
	b := r.counter()
	for _, c := range targets {
		row, k, ops := name+"/empty", r.kernel("empty"), 100
		if c.length > 0 {
			row, k, ops = name+"/"+duration(float64(c.length)), r.kernel("spin"), max(5, int(4*time.Millisecond/c.length))
		}
		p, inC := plan{ops: pick(s, ops, 2), rounds: 31}, r.inC(k, uint64(b.Ptr()), uint64(c.length))
		var cores sample
		run := func(w *stopwatch) {
			cpu := cpuTime()
			w.start()
			for range p.ops {
				ours(k, b, c.length)
			}
			w.stop()
			cores = append(cores, float64(cpuTime()-cpu)/float64(w.took))
			expect("whether the wait lasted as long as the kernel", w.took >= time.Duration(p.ops)*c.length*9/10, true)
		}
		// The verdict that an earlier row's threads left on hot launches takes a moment to lapse.
		for start := time.Now(); c.length == 0 && !s.Sim && time.Since(start) < 200*time.Millisecond; {
			ours(k, b, 0)
		}
		sites, release := r.sites([]*cuda.Kernel{k}, inC)
		t := s.compare(p, run,
			func(w *stopwatch) { w.set(inC.InTurn(sites, raw, p.ops, false, true)) },
			func(w *stopwatch) { w.set(inC.InTurn(sites, raw, p.ops, true, true)) })
		release()
		busy := fmt.Sprintf("%.2f core", cores.median())
		if c.cores > 0 {
			busy += " " + s.verdict(fmt.Sprint("<=", c.cores), cores.median() <= c.cores)
		}
		s.print(row, t[0].String(), "C "+t[1].String(), s.atMost(t[0].over(t[1]), c.limit), busy, perOp(p.allocations(run)))
		if c.length == 0 {
			s.printByGraph(row, t[0], t[2])
		}
	}
}
