package cuda

import (
	"context"
	"github.com/purecuda/purecuda/driver"

	"github.com/purecuda/purecuda/internal/engine/bridge"
	"github.com/purecuda/purecuda/internal/engine/errs"
	"github.com/purecuda/purecuda/internal/engine/panics"
	"github.com/purecuda/purecuda/internal/engine/track"
)

// Resource is something that queued work can use: a [Buffer], [HostBuffer], [Pitched],
// [Array], [Texture], [Surface], [Module], [Kernel], [Event], [Stream],
// [Partition] or [Graph].
type Resource interface {
	resource() *track.Resource
}

func init() {
	bridge.Resource = func(object any) *track.Resource {
		if r, ok := object.(Resource); ok {
			return r.resource()
		}
		return nil
	}
	bridge.Memory = func(object any) (*track.Resource, driver.CUdeviceptr, int) {
		if m, ok := object.(interface{ memory() *span }); ok {
			s := m.memory()
			return s.Res, s.Ptr, s.size
		}
		return nil, 0, 0
	}
	bridge.Stream = func(object any) *track.Stream {
		s, _ := object.(*Stream)
		return s.tracked()
	}
	bridge.Target = func(object any) (any, *track.Context, *track.Stream, error) {
		switch t := object.(type) {
		case *GPU:
			return t, t.tracker(), nil, nil
		case *Stream:
			if err := t.resource().Check(); err != nil {
				return nil, nil, nil, err
			}
			return t.gpu, t.gpu.engine, t.inner, nil
		case *Node:
			return nil, nil, nil, errs.Invalid("the target is a *cuda.Node, which takes only the launch of a kernel; pass a *cuda.Stream or a *cuda.GPU")
		}
		return nil, nil, nil, errs.Invalid("the target is nil; pass a *cuda.Stream or a *cuda.GPU")
	}
	bridge.Fail = func(object any, op string, err error) error {
		if e, ok := err.(*Error); ok { //nolint:errorlint // a step's error, which would otherwise have its log twice
			err = errs.About(e.Op, e.Err)
		}
		if s, ok := object.(*Stream); ok {
			return s.fail(op, err)
		}
		g, _ := object.(*GPU)
		return fail(g.tracker(), op, err)
	}
	bridge.Declare = func(object any, kernels []bridge.KernelSpec, sites []panics.Site) error {
		m, _ := object.(*Module)
		return m.declare(kernels, sites)
	}
}

// holding runs f, during which r is not released.
func holding(r *track.Resource, f func() error) error {
	if err := r.Check(); err != nil {
		return err
	}
	if err := r.Hold(); err != nil {
		return err
	}
	defer r.Drop()
	return f()
}

// call is holding for operation op.
func call(r *track.Resource, op string, f func() error) error {
	return fail(r.Context(), op, holding(r, f))
}

// ask is call for a question that the driver answers at once.
func ask(r *track.Resource, op string, f func() error) error {
	return call(r, op, func() error { return r.Context().Ask(f) })
}

// appendResources unwraps what a caller says that its work uses.
func appendResources(list []*track.Resource, uses []Resource) ([]*track.Resource, error) {
	for _, u := range uses {
		if u == nil || u.resource().Context() == nil {
			return nil, errs.ErrNotMade
		}
		list = append(list, u.resource())
	}
	return list, nil
}

// orBackground lets a nil context stand for one that never ends.
func orBackground(ctx context.Context) context.Context {
	if ctx == nil {
		return context.Background()
	}
	return ctx
}
