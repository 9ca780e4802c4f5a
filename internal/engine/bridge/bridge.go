// Package bridge lets our packages that stand above package cuda reach the engine's
// side of its objects, to call track.Foreign and the like. Package cuda exports no
// way to, and sets these when it is initialised. They take any, since this package
// cannot import its types, and give nil for what is not one that it made.
package bridge

import (
	"github.com/purecuda/purecuda/driver"
	"github.com/purecuda/purecuda/internal/engine/panics"
	"github.com/purecuda/purecuda/internal/engine/track"
)

// A KernelSpec is what a generated file knows of a kernel, and its PTX does not say.
type KernelSpec struct {
	Entry         string
	Block         [3]int // the only block size that it may be launched with; zero for any
	ReportsPanics bool
}

var (
	// Resource unwraps a cuda.Resource.
	Resource func(any) *track.Resource
	// Memory unwraps a cuda.Memory.
	Memory func(any) (r *track.Resource, ptr driver.CUdeviceptr, bytes int)
	// Stream unwraps a *cuda.Stream.
	Stream func(any) *track.Stream
	// Target unwraps and checks a cuda.Target. Of a *cuda.GPU, stream is nil.
	Target func(any) (gpu any, engine *track.Context, stream *track.Stream, err error)
	// Fail makes a *cuda.Error of the failure of operation op on a cuda.Target, and tells
	// the target's capture, if it is in one.
	Fail func(target any, op string, err error) error
	// Declare tells a new *cuda.Module, which nobody else has yet, about its kernels.
	// Its Kernel method then gives kernels that keep to that.
	Declare func(module any, kernels []KernelSpec, sites []panics.Site) error
)
