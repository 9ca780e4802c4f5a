//go:build !race

package sim

const raceEnabled = false

// relay has no work without the race detector.
type relay struct{}

func startRelay(*Machine) *relay { return nil }
func (*relay) stop()             {}

func beforeHostFunc() {}
func publish()        {}
