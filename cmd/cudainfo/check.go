package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/purecuda/purecuda/cuda"
)

var errWrong = errors.New("wrong result")

type health struct{ *trials }

func runCheck(inv *invocation) (result, error) {
	// All at once, so that a device that hangs leaves the others their answer.
	t, err := runTrials(inv, true, checkDevice, nil)
	return health{t}, err
}

func checkDevice(gpu *cuda.GPU, step func(string)) (*speed, error) {
	const (
		n      = 1<<18 + 3 // not a whole number of blocks
		factor = uint32(2654435761)
	)
	want, got := make([]uint32, n), make([]uint32, n)
	randomise(want)

	step("copying")
	x, err := cuda.Upload(gpu, want)
	if err != nil {
		return nil, err
	}
	if err := verify(x, got, want); err != nil {
		return nil, err
	}

	step("loading a kernel")
	kernel, err := loadKernel(gpu, "mix")
	if err != nil {
		return nil, err
	}
	step("running a kernel")
	if err := gpu.Launch(kernel, cuda.Cover(n, 256), x, factor, uint32(n)); err != nil {
		return nil, err
	}
	mix(want, factor)
	return nil, verify(x, got, want)
}

// randomise makes data that no earlier run can have left in device memory.
func randomise(x []uint32) {
	source := rand.NewPCG(rand.Uint64(), rand.Uint64())
	for i := range x {
		x[i] = uint32(source.Uint64())
	}
}

// verify downloads x into got, and compares.
func verify(x *cuda.Buffer[uint32], got, want []uint32) error {
	if err := x.CopyTo(got); err != nil {
		return err
	}
	return compare(got, want)
}

func compare(got, want []uint32) error {
	first, wrong := 0, 0
	for i := len(want) - 1; i >= 0; i-- {
		if got[i] != want[i] {
			first, wrong = i, wrong+1
		}
	}
	if wrong == 0 {
		return nil
	}
	return fmt.Errorf("%w in %d of %d elements: element %d is %#x, not %#x", errWrong, wrong, len(want), first, got[first], want[first])
}

func (h health) text(p *printer) {
	const statusWidth = 6
	for _, d := range h.Devices {
		status, colour, detail := "fail", red, d.Name+" "+d.UUID
		if d.OK {
			status, colour, detail = "ok", green, fmt.Sprintf("%s: copy and kernel verified in %.0f ms", d.Name, 1000*d.Seconds)
		}
		p.write(colour, pad(status, statusWidth))
		p.line(strings.TrimSpace(pad(fmt.Sprint("Device ", d.Ordinal), labelWidth-statusWidth) + detail))
		if !d.OK {
			d.failureText(p)
		}
	}
}
