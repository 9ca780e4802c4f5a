package corpus

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/purecuda/purecuda/cuda"
	"github.com/purecuda/purecuda/driver"
	"github.com/purecuda/purecuda/driver/drivertest"
	"github.com/purecuda/purecuda/internal/testing/testenv"
)

const outFolderVar = "PURECUDA_TEST_CORPUS_OUT"

// A fault costs a process its GPU, and only the end of the process stops a kernel
// that hangs. So workers run the jobs, and one whose job fails is replaced.
const (
	workers    = 4
	jobLimit   = 12 * time.Second // it covers a worker's start, and the driver's compiler
	totalLimit = 5 * time.Minute  // it covers NVRTC, which takes a minute on a slow host
)

func TestGPUCorpus(t *testing.T) {
	testenv.GPU(t)
	if testenv.InChild(t) {
		work(t, true)
		return
	}
	c, jobs := machines, allJobs()
	if os.Getenv(ptxFolderVar) != "" {
		c = recorded
	} else if err := c.check(); err != nil {
		t.Skipf("needs NVRTC and the toolkit's headers, or built PTX in %s: %v", ptxFolderVar, err)
	}
	r := dispatch(t, c, jobs, jobLimit)
	if folder := os.Getenv(outFolderVar); folder != "" {
		assert.NoError(t, writeWhole(filepath.Join(folder, "answers.jsonl"), r.encode(jobs)))
	}
	t.Logf("%+v", r.origin)
	eachJob(t, jobs, func(t *testing.T, j job) {
		a := r.answers[j.String()]
		require.Empty(t, a.Error)
		j.checkReference(t, a.Values)
	})
}

// Only a compiler that has the headers counts as one.
func TestConformanceCompilerCheck(t *testing.T) {
	recorded.use(t)
	assert.NoError(t, recorded.check())
	assert.ErrorContains(t, recorded.check("no/such/header.h"), "no/such/header.h")
}

// The workers go on after a kernel that faults and one that hangs.
func TestConformanceWorkers(t *testing.T) {
	recorded.use(t)
	if testenv.InChild(t) {
		drivertest.Start(t,
			drivertest.WithKernel("virtual_calls", func(drivertest.Grid, []uint32, []uint32) { panic("a fault") }),
			drivertest.WithKernel("recursion", func(drivertest.Grid, []uint32, []uint32) { time.Sleep(time.Minute) }))
		work(t, false)
		return
	}
	jobs := slices.DeleteFunc(languageKernels.jobs(optimised, debug), func(j job) bool { return j.kernel == "recursion" && j.build == debug })
	r := dispatch(t, recorded, jobs, 5*time.Second)
	assert.Contains(t, r.origin.Device, "Simulated")
	eachJob(t, jobs, func(t *testing.T, j job) {
		switch a := r.answers[j.String()]; j.kernel {
		case "virtual_calls":
			assert.Contains(t, a.Error, "LAUNCH_FAILED")
		case "recursion":
			assert.Contains(t, a.Error, "ran out of time")
		default:
			require.Empty(t, a.Error)
			j.checkReference(t, a.Values)
		}
	})
}

// The messages between the test and a worker.
type (
	request struct {
		Job string
		PTX []byte
	}
	reply struct {
		origin
		answer
	}
)

// dispatch has workers run the jobs. Its record has an answer for each.
func dispatch(t *testing.T, c compiler, jobs []job, limit time.Duration) record {
	var (
		mu       sync.Mutex
		r        = record{answers: map[string]answer{}}
		deadline = time.Now().Add(totalLimit)
		ready    = make(chan request, len(jobs))
	)
	note := func(name string, got reply, err error) {
		mu.Lock()
		defer mu.Unlock()
		if err != nil {
			got.answer = answer{Job: name, Error: err.Error()}
		}
		r.origin, r.answers[name] = cmp.Or(r.origin, got.origin), got.answer
	}

	var compiling, running sync.WaitGroup
	for _, j := range jobs {
		compiling.Go(func() {
			if ptx, err := c.ptx(j); err != nil {
				note(j.String(), reply{}, err)
			} else {
				ready <- request{j.String(), ptx}
			}
		})
	}
	for range min(workers, runtime.NumCPU()) {
		running.Go(func() {
			var w worker
			defer w.stop()
			for next := range ready {
				got, err := w.ask(t, next, min(limit, time.Until(deadline)))
				note(next.Job, got, err)
			}
		})
	}
	compiling.Wait()
	close(ready)
	running.Wait()
	r.origin.Compiler = c.name
	return r
}

// A worker is a child process, which starts when it is needed. It reads requests
// from its standard input, and replies on file 3, since kernels may print.
type worker struct {
	requests io.Writer
	replies  *json.Decoder
	kill     func()
	wait     func() (log string) // nil if there is no process
}

func (w *worker) start(t *testing.T) error {
	var log bytes.Buffer
	cmd := testenv.ChildCommand(t)
	requests, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	replies, childEnd, err := os.Pipe()
	if err != nil {
		return err
	}
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles, cmd.WaitDelay = &log, &log, []*os.File{childEnd}, time.Second
	if err := errors.Join(cmd.Start(), childEnd.Close()); err != nil {
		return errors.Join(err, replies.Close())
	}
	w.requests, w.replies = requests, json.NewDecoder(replies)
	w.kill = func() { _ = errors.Join(cmd.Process.Kill(), replies.Close()) }
	w.wait = func() string { return fmt.Sprintf("%v\n%s", cmd.Wait(), &log) }
	return nil
}

// stop ends the process, and returns what it wrote.
func (w *worker) stop() (log string) {
	if w.wait != nil {
		w.kill()
		log = w.wait()
	}
	*w = worker{}
	return log
}

func (w *worker) ask(t *testing.T, q request, limit time.Duration) (got reply, err error) {
	if limit <= 0 {
		return got, errors.New("no time was left to start it")
	}
	if w.wait == nil {
		if err := w.start(t); err != nil {
			return got, err
		}
	}
	timer := time.AfterFunc(limit, w.kill)
	if err = json.NewEncoder(w.requests).Encode(q); err == nil {
		err = w.replies.Decode(&got)
	}
	switch {
	case !timer.Stop():
		err = errors.New("it ran out of time")
	case got.Error != "":
		err = errors.New(got.Error)
	}
	if err != nil {
		err = fmt.Errorf("%w; the worker ended with %s", err, w.stop())
	}
	return got, err
}

// work is a worker's side.
func work(t *testing.T, hardware bool) {
	gpu, err := cuda.Open(0)
	require.NoError(t, err)
	from := origin{Device: gpu.Device().Name}
	require.NoError(t, driver.DriverGetVersion(&from.Driver))
	if hardware {
		// Recursion in a debug build can need more than the default of 1 KiB.
		assert.NoError(t, gpu.Do(func() error { return driver.CtxSetLimit(driver.CU_LIMIT_STACK_SIZE, 4<<10) }))
	}
	jobs := map[string]job{}
	for _, j := range allJobs() {
		jobs[j.String()] = j
	}
	requests, replies := json.NewDecoder(os.Stdin), json.NewEncoder(os.NewFile(3, "replies"))
	for q := (request{}); requests.Decode(&q) == nil; {
		a := answer{Job: q.Job}
		if a.Values, err = jobs[q.Job].run(gpu, q.PTX); err != nil {
			a.Error = err.Error()
		}
		require.NoError(t, replies.Encode(reply{from, a}))
	}
}
