package cuda

import "math"

// An Option adjusts how a GPU is opened.
type Option struct{ apply func(*settings) }

type settings struct {
	contextFlags *uint32
	poolLimit    int64
	poolReserve  int64
	hostCache    int64
	staging      int64
}

// WithContextFlags sets the primary context's CU_CTX_* flags. They affect all
// users of the device in this process.
func WithContextFlags(flags uint32) Option {
	return Option{func(s *settings) { s.contextFlags = &flags }}
}

// WithPoolLimit caps the bytes that buffers from [Alloc] may hold at once.
// Beyond it Alloc fails with [ErrOutOfMemory]. The default is no limit.
func WithPoolLimit(bytes int64) Option {
	return Option{func(s *settings) { s.poolLimit = bytes }}
}

// WithPoolReserve sets how much device memory the pool keeps for reuse when
// buffers are closed; the rest returns to the driver. The default is 1 GiB.
func WithPoolReserve(bytes int64) Option {
	return Option{func(s *settings) { s.poolReserve = bytes }}
}

// WithHostCache sets how much pinned memory from closed host buffers is kept for
// reuse. The default is 256 MiB.
func WithHostCache(bytes int64) Option {
	return Option{func(s *settings) { s.hostCache = bytes }}
}

// WithStaging caps the pinned memory through which large slices and files are
// copied. The default is 64 MiB, and the least is 64 KiB.
func WithStaging(bytes int64) Option {
	return Option{func(s *settings) { s.staging = bytes }}
}

const minStaging = 64 << 10

func newSettings(options []Option) (settings, error) {
	s := settings{poolLimit: math.MaxInt64, poolReserve: 1 << 30, hostCache: 256 << 20, staging: 64 << 20}
	for _, o := range options {
		if o.apply != nil {
			o.apply(&s)
		}
	}
	if least := min(s.poolLimit, s.poolReserve, s.hostCache); least < 0 {
		return s, invalid("an option gives a negative size, %d", least)
	}
	if s.staging < minStaging {
		return s, invalid("WithStaging(%d) is below the least, %d", s.staging, minStaging)
	}
	return s, nil
}
