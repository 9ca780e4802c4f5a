//go:build !linux

package cuda

import "time"

// nap pauses for d, or for as little as the system's timers allow.
func nap(d time.Duration) { time.Sleep(d) }
