package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"
)

const (
	// childEnvVar marks the process that isolate starts.
	childEnvVar = "CUDAINFO_ISOLATED"
	// The child's lines start with these, because the driver may print too.
	statePrefix = "cudainfo-state "
	doneLine    = "cudainfo-done"
	// grace is how long a child may take to die.
	grace = time.Second
	// watchEvery is how often progress is looked at.
	watchEvery = 100 * time.Millisecond
)

var (
	errHung    = errors.New("no answer")
	errCrashed = errors.New("crashed")
)

// isolate runs work in a child process, under the limit of -timeout, so that a
// driver that hangs or crashes cannot take the program with it. It returns the
// last state that work saved, which must survive a trip through JSON, and
// errHung or errCrashed if work did not finish.
//
// The child is this program with the same arguments: it runs the command up to
// its call of isolate, and there runs work and exits. So a command calls isolate
// once, and leaves the driver alone before that.
//
// If watch is not nil, it gets the latest state now and then while work runs.
func isolate[T any](inv *invocation, work func(save func(T)), watch func(T)) (last T, err error) {
	if os.Getenv(childEnvVar) != "" {
		serve(inv.timeout, work)
	}
	exe, err := os.Executable()
	if err != nil {
		return last, fmt.Errorf("start a child process: %w", err)
	}
	var stdout, stderr capture
	cmd := exec.Command(exe, inv.args...)
	cmd.Env = append(os.Environ(), childEnvVar+"=1")
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, grace
	if err := cmd.Start(); err != nil {
		return last, fmt.Errorf("start a child process: %w", err)
	}
	exited := make(chan string, 1)
	go func() {
		_ = cmd.Wait() // only doneLine counts as success
		exited <- cmd.ProcessState.String()
	}()

	var tick <-chan time.Time
	if watch != nil {
		tick = time.Tick(watchEvery)
	}
	for expired := time.After(inv.timeout); err == nil; {
		select {
		case <-tick:
			state, _ := latest[T](stdout.String())
			watch(state)
		case exit := <-exited:
			reason, _, _ := strings.Cut(strings.TrimSpace(stderr.String()), "\n")
			err = fmt.Errorf("%w: %s", errCrashed, cmp.Or(reason, exit))
		case <-expired:
			err = fmt.Errorf("%w in %v", errHung, inv.timeout)
			_ = cmd.Process.Kill() // it may have just exited
			select {
			case <-exited:
			case <-time.After(grace): // stuck in the kernel, where no signal reaches it
			}
		}
	}
	last, done := latest[T](stdout.String())
	if done {
		return last, nil
	}
	return last, err
}

// latest finds the last state in a child's output, and whether its work is done.
func latest[T any](output string) (last T, done bool) {
	for line := range strings.SplitSeq(output, "\n") {
		var state T
		if text, ok := strings.CutPrefix(line, statePrefix); ok && json.Unmarshal([]byte(text), &state) == nil {
			last = state
		} else if line == doneLine {
			done = true
		}
	}
	return last, done
}

// serve is the child's side of isolate. It does not return.
func serve[T any](timeout time.Duration, work func(save func(T))) {
	// If the parent is killed first, nobody else would end a hung child.
	time.AfterFunc(timeout, func() {
		time.Sleep(2 * grace)
		os.Exit(exitUnusable)
	})
	work(func(state T) {
		text, err := json.Marshal(state)
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(exitUnusable)
		}
		fmt.Printf("\n%s%s\n", statePrefix, text)
	})
	fmt.Printf("\n%s\n", doneLine)
	os.Exit(exitOK)
}

// A capture keeps the end of a child's output, and can be read while the child
// still writes.
type capture struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (c *capture) Write(p []byte) (int, error) {
	const limit = 4 << 20
	c.mu.Lock()
	defer c.mu.Unlock()
	c.buf.Next(max(c.buf.Len()-limit, 0))
	return c.buf.Write(p)
}

func (c *capture) String() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.buf.String()
}
