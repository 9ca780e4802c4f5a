package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/purecuda/purecuda/cuda"
	"github.com/purecuda/purecuda/driver"
)

// A trial is how one device fared in check or bench.
type trial struct {
	identity
	OK      bool     `json:"ok"`
	Seconds float64  `json:"seconds"`
	Step    string   `json:"step,omitempty"` // what it is doing, or failed at
	Error   *failure `json:"error,omitempty"`
	Speed   *speed   `json:"speed,omitempty"`
}

func (t *trial) running() bool { return !t.OK && t.Error == nil }

type trials struct {
	loadedDriver
	Devices []trial `json:"devices"`
}

// trialState is what the child process reports.
type trialState struct {
	trials
	Simulated bool
	Failure   *failure // before any device was tried
	Status    int      // Failure's, which JSON leaves out
}

// An exercise uses an open device, and calls step before each part.
type exercise func(gpu *cuda.GPU, step func(string)) (*speed, error)

// runTrials runs an exercise on the selected devices in a child process, on all
// at once or on one after another. The error is that of the first that failed.
func runTrials(inv *invocation, atOnce bool, work exercise, watch func(trialState)) (*trials, error) {
	state, err := isolate(inv, func(save func(trialState)) {
		j := journal{save: save}
		if f := explain(j.tryAll(inv, atOnce, work)); f != nil {
			j.update(func() { j.Failure, j.Status = f, f.status })
		}
	}, watch)
	t := &state.trials
	t.mode, inv.sim = inv.mode, inv.sim || state.Simulated
	t.Devices = append([]trial{}, t.Devices...) // never null in JSON
	switch {
	case state.Failure != nil:
		state.Failure.status = state.Status
		return t, state.Failure
	case err != nil && len(t.Devices) == 0:
		return t, fmt.Errorf("start the driver: %w", err)
	}

	var first *failure
	for i := range t.Devices {
		d := &t.Devices[i]
		if d.running() {
			d.Error = deviceFailure(cmp.Or(err, errCrashed))
		}
		if d.Error != nil && first == nil {
			first = &failure{
				Message: fmt.Sprintf("device %d failed while %s: %s", d.Ordinal, d.Step, d.Error.Message),
				Code:    d.Error.Code, Hint: d.Error.Hint, status: exitUnusable, shown: true,
			}
		}
	}
	if first != nil {
		return t, first
	}
	return t, nil
}

func deviceFailure(err error) *failure {
	f := explain(err)
	switch {
	case errors.Is(err, cuda.ErrOutOfMemory):
		f.Hint = "Free some memory; nvidia-smi shows what holds the device's."
	case errors.Is(err, driver.CUDA_ERROR_DEVICE_UNAVAILABLE):
		f.Hint = "Another process may hold the device in exclusive mode; nvidia-smi shows it."
	case errors.Is(err, errHung):
		f.Hint = "If the device is only busy, raise -timeout. Otherwise look for Xid errors in the kernel's log."
	case errors.Is(err, errWrong), errors.Is(err, cuda.ErrDeviceLost):
		f.Hint = "Look for Xid errors in the kernel's log, and for ECC errors in nvidia-smi -q."
	}
	return f
}

// A journal is the child's state, which it saves at every change.
type journal struct {
	trialState
	mu   sync.Mutex
	save func(trialState)
}

func (j *journal) update(change func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	change()
	j.save(j.trialState)
}

func (j *journal) tryAll(inv *invocation, atOnce bool, work exercise) error {
	if err := j.load(inv); err != nil {
		return err
	}
	j.update(func() { j.Simulated = inv.sim })
	ordinals, _, err := inv.device.devices()
	if err != nil {
		return err
	}
	j.update(func() {
		for _, ordinal := range ordinals {
			j.Devices = append(j.Devices, trial{identity: identity{Ordinal: ordinal}, Step: "waiting for its turn"})
		}
	})
	var wg sync.WaitGroup
	for i := range j.Devices {
		wg.Go(func() { j.try(&j.Devices[i], work) })
		if !atOnce {
			wg.Wait()
		}
	}
	wg.Wait()
	return nil
}

func (j *journal) try(t *trial, work exercise) {
	start := time.Now()
	step := func(name string) { j.update(func() { t.Step, t.Seconds = name, time.Since(start).Seconds() }) }
	fail := func(err error) {
		j.update(func() { t.Error, t.Seconds = deviceFailure(err), time.Since(start).Seconds() })
	}

	step("identifying it")
	id, err := identify(t.Ordinal)
	j.update(func() { t.identity = id })
	if err != nil {
		fail(err)
		return
	}
	step("opening it")
	gpu, err := cuda.Open(t.Ordinal)
	if err != nil {
		fail(err)
		return
	}
	measured, err := work(gpu, step)
	if err != nil {
		fail(err)       // first, because closing a sick device may hang
		_ = gpu.Close() // it could only repeat the failure
		return
	}
	step("closing it")
	if err := gpu.Close(); err != nil {
		fail(err)
		return
	}
	j.update(func() { t.OK, t.Step, t.Speed, t.Seconds = true, "", measured, time.Since(start).Seconds() })
}

// failureText says where and why the device failed, and what to do.
func (t *trial) failureText(p *printer) {
	p.write(red, pad("  Failed", labelWidth))
	p.flow(labelWidth, strings.Split("while "+t.Step+": "+t.Error.Message, " "))
	p.write(plain, pad("  What to do", labelWidth))
	p.flow(labelWidth, strings.Split(t.Error.Hint, " "))
}
