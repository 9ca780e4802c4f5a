package hot

import (
	"os"
	"slices"
	"sync/atomic"
	"time"
)

// A policy says when launches go through graphs.
type policy struct {
	// threshold is how many launches of a kernel on a queue make it hot.
	threshold int
	// limit is how many graphs a GPU may have.
	limit int
	// idleTime is how long a graph must go unused before another kernel may take its place.
	// So a loop over more kernels than there are graphs keeps those that it has.
	idleTime time.Duration
	// patience is how much queued work a device may have, and still be let run dry to make graphs.
	patience time.Duration
	judge    *judge
}

// usual is the policy outside tests. A graph costs the time of about fifteen launches to
// make, and 115 KB of the device.
var usual = policy{threshold: 100, limit: 256, idleTime: time.Second, patience: time.Millisecond, judge: newJudge()}

var forced atomic.Pointer[policy]

// Force is for our tests. Until undo is called, GPUs that are opened, simulated ones too,
// use up to limit graphs, each from a kernel's second launch, whether they win or not.
func Force(limit int) (undo func()) {
	always := new(judge)
	always.phase.Store(int32(graphsWon))
	always.left.Store(1 << 62)
	return force(policy{threshold: 2, limit: limit, idleTime: 10 * time.Second, patience: 20 * time.Millisecond, judge: always})
}

// ForceUsual is Force with the policy of a real GPU, whose judge starts afresh.
func ForceUsual() (undo func()) {
	p := usual
	p.judge = newJudge()
	return force(p)
}

func force(p policy) (undo func()) {
	before := forced.Swap(&p)
	return func() { forced.Store(before) }
}

// choosePolicy returns nil where a graph could be told from a launch.
func choosePolicy(simulated bool) *policy {
	if p := forced.Load(); p != nil {
		return p
	}
	if simulated || slices.ContainsFunc(toolVariables, func(name string) bool { return os.Getenv(name) != "" }) {
		return nil
	}
	return &usual
}

// toolVariables show that somebody is looking at each launch.
var toolVariables = []string{
	"CUDA_INJECTION64_PATH",            // Nsight Systems, and tools built on CUPTI
	"NSYS_PROFILING_SESSION_ID",        // Nsight Systems
	"NV_NSIGHT_INJECTION_PORT_BASE",    // Nsight Compute
	"NV_SANITIZER_INJECTION_PORT_BASE", // compute-sanitizer
	"CUDA_LAUNCH_BLOCKING",
}
