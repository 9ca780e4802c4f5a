//go:build cbench

package bench

import (
	"fmt"
	"math"
	"unsafe"

	"github.com/purecuda/purecuda/cuda"
	"github.com/purecuda/purecuda/cuda/launcher"
	"github.com/purecuda/purecuda/driver"
	"github.com/purecuda/purecuda/internal/native/ctxcall"
	"github.com/purecuda/purecuda/internal/testing/bench/native"
)

// step is what a launch adds to its counter. It is a variable, and above 255,
// because Go boxes constants and small numbers for free.
var step uint32 = 1001

// batch is well below the 1,020 or so launches at which a stream blocks.
func (s *session) batch() int { return pick(s, 256, 8) }

// launchRow times batch, which makes n hot launches of the kernels in turn, against the
// same from C: plainly, and through graphs as we do. It returns how many they made together.
func (s *session) launchRow(name string, limit float64, r *rig, kernels []*cuda.Kernel, c native.Launch, batch func(stream *cuda.Stream, n int)) (launched int) {
	p, stream, raw := plan{ops: s.batch(), rounds: 151}, r.stream(), r.rawStream()
	sites, release := r.sites(kernels, c)
	defer release()
	ours := func(w *stopwatch) {
		w.start()
		batch(stream, p.ops)
		w.stop()
		wait(stream)
		launched += p.ops
	}
	inC := func(byGraph bool) side {
		return func(w *stopwatch) {
			w.set(c.InTurn(sites, raw, p.ops, byGraph, false))
			launched += p.ops
		}
	}
	for range pick(s, len(kernels), 1) { // until all are hot
		ours(new(stopwatch))
	}
	t := s.compare(p, ours, inC(false), inC(true))
	s.print(name, t[0].String(), "C "+t[1].String(), s.atMost(t[0].over(t[1]), limit), s.noAllocations(p.allocations(ours)))
	s.printByGraph(name, t[0], t[2])
	return launched
}

// printByGraph shows how much of our gain is the graph's, which C can have too.
func (s *session) printByGraph(name string, ours, c sample) {
	s.print(name, "C through a graph "+c.String(), fmt.Sprintf("x%.3f", ours.over(c)))
}

// sites makes a graph of each kernel, for C.
func (r *rig) sites(kernels []*cuda.Kernel, c native.Launch) (sites []native.Site, release func()) {
	args := make([]unsafe.Pointer, len(c.Args))
	for i := range args {
		args[i] = unsafe.Pointer(&c.Args[i])
	}
	graphs := make([]driver.CUgraph, len(kernels))
	sites = make([]native.Site, len(kernels))
	for i, k := range kernels {
		sites[i].Function = k.Handle()
		node := driver.CUDA_KERNEL_NODE_PARAMS{
			Func: k.Handle(), GridDimX: 1, GridDimY: 1, GridDimZ: 1, BlockDimX: 1, BlockDimY: 1, BlockDimZ: 1, KernelParams: &args[0],
		}
		check(ctxcall.GraphCreate(r.ctx, &graphs[i], 0))
		check(ctxcall.GraphAddKernelNode(r.ctx, &sites[i].Node, graphs[i], nil, 0, &node))
		check(ctxcall.GraphInstantiate(r.ctx, &sites[i].Exec, graphs[i], 0))
	}
	return sites, func() {
		for i := range sites {
			check(ctxcall.GraphExecDestroy(r.ctx, sites[i].Exec))
			check(ctxcall.GraphDestroy(r.ctx, graphs[i]))
		}
	}
}

func launch30(s *session) {
	r := s.open()
	total := r.counter()
	kernels := several(30, func() *cuda.Kernel { return must(must(r.LoadModule(ptx)).Kernel("add2")) })
	c := r.inC(kernels[0], uint64(total.Ptr()), uint64(step))
	launched := s.launchRow("launch/30", 0.75, r, kernels, c, func(stream *cuda.Stream, n int) {
		for i := range n {
			check(stream.Launch(kernels[i%len(kernels)], single, total, step))
		}
	})
	expect("the counter", read(total), uint32(launched)*step)
}

// launchCold makes the call that a generated launcher does, and keeps it off the graphs.
func launchCold(s *session) {
	r := s.open(cuda.WithPlainLaunches())
	k, total, stream, raw := r.kernel("add2"), r.counter(), r.stream(), r.rawStream()
	c, p, launched := r.inC(k, uint64(total.Ptr()), uint64(step)), plan{ops: s.batch(), rounds: 151}, 0
	s.against("launch/cold", p, 1.07, s.noAllocations, func(w *stopwatch) {
		w.start()
		for range p.ops {
			check(launcher.Launch(stream, k, single, cuda.Memory[uint32](total), launcher.Value(&step)))
		}
		w.stop()
		wait(stream)
		launched += p.ops
	}, func(w *stopwatch) {
		w.set(c.Queue(p.ops, raw))
		launched += p.ops
	}, func(w *stopwatch) {
		w.set(c.Cgo(p.ops, raw))
		r.sync(raw)
		launched += p.ops
	})
	expect("the counter", read(total), uint32(launched)*step)
}

func launch2(s *session) {
	r := s.open()
	k, total := r.kernel("add2"), r.counter()
	c := r.inC(k, uint64(total.Ptr()), uint64(step))
	launched := s.launchRow("launch/2", 0.70, r, []*cuda.Kernel{k}, c, func(stream *cuda.Stream, n int) {
		for range n {
			check(stream.Launch(k, single, total, step))
		}
	})
	expect("the counter", read(total), uint32(launched)*step)
}

func launch16(s *session) {
	r := s.open()
	k, t := r.kernel("add16"), several(8, r.counter)
	c, n := r.inC(k), uint64(step)
	for i, scalar := range []uint64{n, n + 1, n + 2, n + 3, n + 4, n + 5, uint64(math.Float32bits(float32(n + 6))), math.Float64bits(float64(n + 7))} {
		c.Args = append(c.Args, uint64(t[i].Ptr()), scalar)
	}
	launched := s.launchRow("launch/16", 0.70, r, []*cuda.Kernel{k}, c, func(stream *cuda.Stream, n int) {
		for range n {
			check(stream.Launch(k, single, t[0], step, t[1], step+1, t[2], int32(step+2), t[3], int32(step+3),
				t[4], uint64(step+4), t[5], uint64(step+5), t[6], float32(step+6), t[7], float64(step+7)))
		}
	})
	for i, total := range t {
		expect(fmt.Sprint("counter ", i), read(total), uint32(launched)*(step+uint32(i)))
	}
}

func launchThreads(s *session) {
	const workers = 8
	r, each := s.open(), 3*s.batch()
	p := plan{ops: workers * each, rounds: 61}
	k, totals, streams, raw := r.kernel("add2"), several(workers, r.counter), several(workers, r.stream), several(workers, r.rawStream)
	c := r.inC(k, uint64(totals[0].Ptr()), uint64(step))
	launched := 0
	ours := func(w *stopwatch) {
		w.start()
		took := together(workers, func(i int) {
			for range each {
				check(streams[i].Launch(k, single, totals[i], step))
			}
		})
		w.stop()
		w.took = took
		wait(streams...)
		launched += p.ops
	}
	t := s.compare(p, ours, func(w *stopwatch) {
		w.set(c.Threads(each, raw, native.WaitUntimed))
		launched += p.ops
	})
	rate := func(t sample) string { return fmt.Sprintf("%.0fk/s%s", 1e6/t.median(), t.spread()) }
	s.print("launch/threads", rate(t[0]), "C "+rate(t[1]), s.atLeast(t[1].over(t[0]), 0.98), perOp(p.allocations(ours)))
	expect("the counters' sum", read(totals...), uint32(launched)*step)
}

func replay(s *session) {
	r := s.open()
	k, stream, raw := r.kernel("add2"), r.stream(), r.rawStream()
	for _, nodes := range []int{1, 20} {
		total, p := r.counter(), plan{ops: pick(s, 32, 2), rounds: 101}
		graphs := several(2, func() *cuda.Graph {
			return must(r.Capture(func(capture *cuda.Stream) error {
				for range nodes {
					if err := capture.Launch(k, single, total, step); err != nil {
						return err
					}
				}
				return nil
			}))
		})
		_, exec := graphs[1].Handles()
		replayed := 0
		s.against(fmt.Sprint("graph/", nodes), p, 1.05, perOp, func(w *stopwatch) {
			w.start()
			for range p.ops {
				check(stream.Replay(graphs[0]))
			}
			w.stop()
			wait(stream)
			replayed += p.ops
		}, func(w *stopwatch) {
			w.set(native.Replay(r.ctx, exec, raw, p.ops, false))
			replayed += p.ops
		}, func(w *stopwatch) {
			w.set(native.CgoReplay(r.ctx, exec, raw, p.ops))
			r.sync(raw)
			replayed += p.ops
		})
		p.rounds = 31
		s.against(fmt.Sprint("graph/", nodes, "/wait"), p, 1.05, perOp, func(w *stopwatch) {
			w.start()
			for range p.ops {
				check(stream.Replay(graphs[0]))
				wait(stream)
			}
			w.stop()
			replayed += p.ops
		}, func(w *stopwatch) {
			w.set(native.Replay(r.ctx, exec, raw, p.ops, true))
			replayed += p.ops
		})
		expect("the counter", read(total), uint32(replayed*nodes)*step)
	}
}
